package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// The operators' agents have only the resource "units", which meets no framework's minimum and so is
// never offered.
var (
	units   = resources.MustParse("units:1000000")
	oneUnit = resources.MustParse("units:1")
)

const unitsRole = "operators"

func labelled(role, label string) resources.Reservation {
	return resources.Reservation{Type: resources.Dynamic, Role: role, Labels: &resources.Labels{Labels: []resources.Label{{Key: "id", Value: label}}}}
}

func reserveUnit(agent, label string) allocator.Apply {
	return allocator.Apply{Agent: agent, Confirmed: true, Operations: []resources.Operation{resources.Reserve(oneUnit, labelled(unitsRole, label))}}
}

// cell moves on to new agents now and then, since the cost of checking one's history grows faster than its length.
func (a actor) cell() string {
	return fmt.Sprintf("cell-%d-%d", a.recorder.Now()/(10*time.Second), a.IntN(2))
}

// operate runs an operator's command, and acknowledges its operations. Now and then it stops waiting
// early, which leaves the outcome unknown.
func (a actor) operate(session *client.Session, op history.Op, command allocator.Command) history.Outcome {
	patience := time.Hour
	if a.IntN(4) == 0 {
		patience = 300 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(a.ctx, patience)
	defer cancel()
	op, result := a.write(ctx, session, op, command)
	if op.Kind == history.CellUnreserve && result.State == allocator.OperationPending {
		op.Kind = history.CellDeferred
		a.recorder.With(func(h *history.History) { h.Ops = append(h.Ops, op) })
	}
	for _, made := range append(result.Operations, allocator.OperationStatus{ID: result.ID}) {
		if made.ID != "" {
			session.Queue(ctx, allocator.AcknowledgeOperation{ID: made.ID})
		}
	}
	return op.Outcome
}

func (a actor) writeCells(session *client.Session) {
	for a.pause(a.busy, 40*time.Millisecond) {
		key := a.cell()
		kind, command := history.CellReserve, allocator.Command(reserveUnit(key, "cell"))
		switch a.IntN(8) {
		case 0, 1:
			kind, command = history.CellAdd, allocator.AddAgent{Agent: key, Total: units}
		case 2:
			kind, command = history.CellUnreserve, allocator.Unreserve{Role: unitsRole, Agent: key, Confirmed: true}
		case 3:
			kind, command = history.CellRemove, allocator.RemoveAgent{Agent: key}
		}
		a.operate(session, history.Op{Kind: kind, Key: key}, command)
	}
}

func (a actor) readCells(node *client.Client) {
	for a.pause(a.busy, 30*time.Millisecond) {
		a.record(history.Op{Kind: history.CellRead, Key: a.cell()}, func(op *history.Op) error {
			agent, err := node.Agent(a.ctx, op.Key)
			if errors.Is(err, allocator.CodeNotFound) {
				return nil
			}
			reserved := agent.Total.Filter((*resources.Kind).Reserved).Size("units") / resources.Unit
			op.Cell = history.Cell{Known: err == nil, Present: agent.State != allocator.Unreachable, Reserved: int(reserved), Version: int(agent.ResourceVersion)}
			return err
		})
	}
}

// makeLastingChanges makes changes that nothing undoes, so the final state must show each exactly once.
func (a actor) makeLastingChanges(session *client.Session, clerk int) {
	counter := fmt.Sprint("counter-", clerk)
	if op, _ := a.write(a.ctx, session, history.Op{Key: counter}, allocator.AddAgent{Agent: counter, Total: units}); op.Outcome != history.OK {
		return
	}
	for n := 0; a.pause(a.busy, 60*time.Millisecond*a.pace); n++ {
		a.operate(session, history.Op{Kind: history.Count, Key: counter}, reserveUnit(counter, counter))
		if n%3 > 0 {
			continue
		}
		key := fmt.Sprintf("once-%d-%d", clerk, n)
		total, _ := resources.Reserve(oneUnit, labelled(unitsRole, key)).Apply(oneUnit) // It is all there.
		switch {
		case a.operate(session, history.Op{Key: key}, allocator.AddAgent{Agent: key, Total: total}) != history.OK:
		case a.pause(a.busy, 60*time.Millisecond) && a.IntN(2) == 0:
			a.operate(session, history.Op{Kind: history.Remove, Key: key}, allocator.RemoveAgent{Agent: key, Gone: a.IntN(2) == 0})
		default:
			a.operate(session, history.Op{Kind: history.Unreserve, Key: key}, allocator.Unreserve{Role: unitsRole, Agent: key, Confirmed: true})
		}
	}
}
