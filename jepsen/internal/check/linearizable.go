package check

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/allot/allot/jepsen/internal/history"
)

// patience bounds the time spent on checking one cell.
var patience = time.Minute

// Linearizable checks that the writes and reads of each cell fit one order that keeps to real time.
func Linearizable(h *history.History, picture string) Verdict {
	v, cells := Verdict{Checker: "linearizable"}, cellOperations(h.Ops)
	for _, key := range slices.Sorted(maps.Keys(cells)) {
		result, info := porcupine.CheckOperationsVerbose(model, cells[key], patience)
		v.Checked += len(cells[key])
		if result == porcupine.Ok {
			continue
		}
		what := map[porcupine.CheckResult]string{porcupine.Illegal: "fit no order", porcupine.Unknown: "could not be checked in time"}[result]
		v.Violations = []string{fmt.Sprintf("the %d operations on %s %s", len(cells[key]), key, what)}
		if picture == "" {
			break
		}
		v.Violations[0] += "; see " + picture
		if err := porcupine.VisualizePath(model, info, picture); err != nil {
			v.Violations = append(v.Violations, err.Error())
		}
		break
	}
	return v
}

// cellOperations relies on a promise of the client library: if a write whose outcome is unknown takes
// effect, it does so before any later call of its session is answered.
func cellOperations(ops []history.Op) map[string][]porcupine.Operation {
	cells, clients, nextAnswer := map[string][]porcupine.Operation{}, map[string]int{}, map[string]int64{}
	for _, op := range slices.Backward(untilDeferred(ops)) {
		if !strings.HasPrefix(string(op.Kind), "cell ") || op.Kind == history.CellRead && op.Outcome != history.OK {
			continue
		}
		if _, seen := clients[op.Client]; !seen {
			clients[op.Client], nextAnswer[op.Client] = len(clients), math.MaxInt64
		}
		if op.Outcome != history.Unknown {
			nextAnswer[op.Client] = int64(op.Return)
		}
		cells[op.Key] = append(cells[op.Key], porcupine.Operation{ClientId: clients[op.Client], Input: op, Call: int64(op.Call), Return: nextAnswer[op.Client]})
	}
	return cells
}

// untilDeferred ends each cell's history where an unreserve began that took several steps, which the model does not have.
func untilDeferred(ops []history.Op) (kept []history.Op) {
	ends := map[string]time.Duration{}
	for _, op := range ops {
		if end, seen := ends[op.Key]; op.Kind == history.CellDeferred && (!seen || op.Call < end) {
			ends[op.Key] = op.Call
		}
	}
	for _, op := range ops {
		switch end, ended := ends[op.Key]; {
		case !ended || op.Return < end:
			kept = append(kept, op)
		case op.Call < end:
			op.Outcome = history.Unknown
			kept = append(kept, op)
		}
	}
	return kept
}

var model = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{history.Cell{}} },
	Step: func(state, input, _ any) []any {
		before, op := state.(history.Cell), input.(history.Op)
		after, outcome := step(before, op.Kind)
		switch {
		case op.Outcome == history.Unknown:
			return []any{before, after}
		case op.Outcome != outcome,
			op.Kind == history.CellRead && op.Cell != before,
			op.Kind == history.CellReserve && outcome == history.OK && op.Cell.Version != after.Version:
			return nil
		}
		return []any{after}
	},
	DescribeOperation: func(input, _ any) string {
		op := input.(history.Op)
		return fmt.Sprintf("%s: %s %+v", op.Kind, op.Outcome, op.Cell)
	},
	DescribeState: func(state any) string { return fmt.Sprintf("%+v", state) },
}).ToModel()

// step is the model. The version counts operations on resources, so one that is done twice shows.
func step(c history.Cell, kind history.Kind) (history.Cell, history.Outcome) {
	switch {
	case kind == history.CellAdd:
		c.Known, c.Present, c.Reserved = true, true, 0
	case kind == history.CellRemove:
		c.Present = false
	case kind == history.CellReserve && !c.Present, kind == history.CellUnreserve && !c.Known:
		return c, "not_found"
	case kind == history.CellReserve:
		c.Reserved, c.Version = c.Reserved+1, c.Version+1
	case kind == history.CellUnreserve && c.Reserved > 0:
		c.Reserved, c.Version = 0, c.Version+1
	}
	return c, history.OK
}
