package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// A batch waits this long for the one before it to arrive. The state machine then refuses it, and the client sends both again.
const turnPatience = time.Second

// turns has the batches of a session's window enter the log in order, though they come on separate connections.
// It only saves retries: the state machine refuses a batch that is out of order.
type turns struct {
	mu      sync.Mutex
	byBatch map[batchID]*turn
}

type batchID struct {
	session  string
	sequence uint64
}

// A turn lasts while its batch, or the next one, is being submitted.
type turn struct {
	queued, ended         chan struct{}
	markQueued, markEnded func()
	users                 int
}

func (ts *turns) join(id batchID) (t *turn, leave func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t = ts.byBatch[id]; t == nil {
		t = &turn{queued: make(chan struct{}), ended: make(chan struct{})}
		t.markQueued = sync.OnceFunc(func() { close(t.queued) })
		t.markEnded = sync.OnceFunc(func() { t.markQueued(); close(t.ended) })
		ts.byBatch[id] = t
	}
	t.users++
	return t, func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t.users--; t.users == 0 {
			delete(ts.byBatch, id)
		}
	}
}

// inTurn calls submit once the batch before is in the queue. That one may take several entries, so
// that this one overtakes it and is refused. It is then submitted again, after that one has ended.
func (lt *leaderTerm) inTurn(ctx context.Context, batch api.Batch, submit func(queued func()) error) error {
	if batch.Session == "" {
		return submit(func() {})
	}
	own, leave := lt.turns.join(batchID{batch.Session, batch.Sequence})
	defer leave()
	defer own.markEnded()
	if batch.Unanswered == 0 {
		return submit(own.markQueued)
	}
	before, leave := lt.turns.join(batchID{batch.Session, batch.Sequence - 1})
	defer leave()
	if !isClosed(before.queued) && !lt.node.fsm.Reached(batch.Session, batch.Sequence-1) {
		select {
		case <-before.queued:
		case <-time.After(turnPatience):
		case <-ctx.Done():
		}
	}
	err := submit(own.markQueued)
	if !errors.Is(err, allocator.CodeBadSequence) || !isClosed(before.queued) {
		return err
	}
	select {
	case <-before.ended:
		return submit(own.markQueued)
	case <-ctx.Done():
		return err
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
