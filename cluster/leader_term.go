package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/lending"
	"github.com/allot/allot/fsm"
)

// A leaderTerm is the state of one term in which this node leads. Nothing in it outlives the term.
type leaderTerm struct {
	node *Node
	raft *raft.Raft
	term uint64
	ctx  context.Context // ends with the term

	// Cluster time was base at the moment began.
	base  atomic.Int64
	began time.Time

	changing, verifying, restoring sync.Mutex

	writes chan *write
	turns  turns
	reads  chan chan<- error
	// refused has a value once Raft has refused an entry because of a transfer of leadership.
	refused chan struct{}

	estimator lending.Estimator
	// estimated has a value once a report has changed an estimate materially.
	estimated chan struct{}

	stranded atomic.Pointer[map[string]float64] // for metrics, as of the last full cycle
}

var errDeposed = errors.New("the leader changed")

// followLeadership starts a leaderTerm whenever the node is elected, and ends it when the node is
// deposed or stops.
func (n *Node) followLeadership(r *raft.Raft) {
	var duties sync.WaitGroup
	defer duties.Wait()
	for leads := false; n.ctx.Err() == nil; {
		ctx, end := context.WithCancelCause(n.ctx)
		if leads {
			lt := &leaderTerm{
				node: n, raft: r, term: r.CurrentTerm(), ctx: ctx,
				writes: make(chan *write, maxQueued), reads: make(chan chan<- error, maxQueued),
				turns:   turns{byBatch: map[batchID]*turn{}},
				refused: make(chan struct{}, 1), estimated: make(chan struct{}, 1),
			}
			duties.Go(lt.watchTransfers)
			duties.Go(lt.run)
		}
		// The channel keeps only the last change, so any value ends the term.
		select {
		case leads = <-r.LeaderCh():
		case <-ctx.Done():
		}
		end(errDeposed)
		duties.Wait()
	}
}

func (lt *leaderTerm) run() {
	if !lt.catchUp() {
		return
	}
	lt.node.log.Info("serving as the leader", "term", lt.term)
	lt.node.leading.Store(lt)
	defer lt.node.leading.Store(nil)

	var duties sync.WaitGroup
	duties.Go(lt.proposeWrites)
	duties.Go(lt.confirmReads)
	duties.Go(lt.reconcileMembers)
	if !lt.node.tuning.driven {
		duties.Go(lt.runTicks)
		duties.Go(lt.verifyRegularly)
		duties.Go(lt.runCycles)
		duties.Go(lt.runLending)
	}
	duties.Wait()
}

// catchUp waits until the state machine has all that earlier leaders
// committed, and reports whether that happened within the term.
func (lt *leaderTerm) catchUp() bool {
	for {
		err := lt.barrier()
		if summary := lt.node.fsm.Summary(); err == nil {
			lt.began = time.Now()
			lt.base.Store(int64(summary.Now))
			if !summary.Begun {
				// A new cluster begins in the newest format that its founders read.
				members, found := lt.probeMembers(lt.ctx)
				_, err = lt.commit(fsm.Entry{Incarnation: newIncarnation(), Format: found.readable(members)})
			}
		}
		if err == nil {
			return true
		}
		if !await.Sleep(lt.ctx, 10*time.Millisecond) {
			return false
		}
	}
}

// await waits for an entry that this term proposed.
func (lt *leaderTerm) await(future raft.Future) error {
	err := await.Future(lt.ctx, future)
	if errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		wake(lt.refused)
	}
	return err
}

// wake wakes the reader of a channel that has room for one value. It never blocks.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (lt *leaderTerm) barrier() error { return lt.await(lt.raft.Barrier(0)) }

// serving returns the present term, or an error that says that nothing was done.
func (n *Node) serving() (*leaderTerm, error) {
	if lt := n.leading.Load(); lt != nil && lt.ctx.Err() == nil {
		return lt, nil
	}
	return nil, allocator.CodeUnavailable.Errorf("node %s is not serving as the leader", n.config.Name)
}

// A duty that failed is tried again after this long.
const dutyRetry = 50 * time.Millisecond

// attempt reports whether a duty was done, after a pause if it was not.
func (lt *leaderTerm) attempt(duty string, do func() error) bool {
	err := do()
	if err != nil && await.Sleep(lt.ctx, dutyRetry) {
		lt.node.log.Debug("a duty of the leader failed", "duty", duty, "error", err)
	}
	return err == nil
}
