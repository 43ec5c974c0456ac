package workload

import (
	"context"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// queueCalls makes calls in bursts without waiting for them, so that its session has several batches on their way.
// Each reserves a unit of one agent, whose version then says how many have taken effect.
func (a actor) queueCalls() {
	const agent, longestBurst = "pipeline", 8
	session, err := a.cluster.OpenSession(a.ctx)
	if err != nil {
		return
	}
	context.AfterFunc(a.ctx, func() { _ = session.Close(a.ctx) }) // It only ends the sender.
	if op, _ := a.write(a.ctx, session, history.Op{Key: agent}, allocator.AddAgent{Agent: agent, Total: units}); op.Outcome != history.OK {
		return
	}
	for queued := 0; a.pause(a.busy, 100*time.Millisecond*a.pace); {
		calls := make([]*client.Call, 1+a.IntN(longestBurst))
		for i := range calls {
			calls[i] = session.Queue(a.ctx, reserveUnit(agent, agent))
		}
		for _, call := range calls {
			queued++
			a.record(history.Op{Kind: history.Queued, Key: agent, Value: queued}, func(op *history.Op) error {
				result, err := call.Wait(a.ctx)
				for _, made := range result.Operations {
					op.Index, op.Cell.Version = result.Index, int(made.ResourceVersion)
					session.Queue(a.ctx, allocator.AcknowledgeOperation{ID: made.ID})
				}
				return err
			})
		}
	}
}
