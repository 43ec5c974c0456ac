package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
)

const (
	// maxEntriesInFlight bounds the entries of writes that are proposed and not
	// yet applied. While they are, further writes gather for the next entry.
	maxEntriesInFlight = 4
	// An entry takes no further batch once it has this many bytes.
	fullEntryBytes = 256 << 10
)

// A write is a batch, or a part of one, on its way through the log.
type write struct {
	batch   []byte
	outcome fsm.Outcome
	done    chan error
}

// Submit applies a batch, if this node leads. An error is an
// [*allocator.Error]; only with outcome_unknown may the batch have been applied.
func (n *Node) Submit(ctx context.Context, batch api.Batch) (api.Reply, error) {
	lt, err := n.serving()
	if err != nil {
		return api.Reply{}, err
	}
	if !n.tuning.driven { // A replay must give what the embedded allocator does.
		batch = n.fsm.CheckQuotaNames(batch)
	}
	batch.By = api.ActorOf(ctx)
	submission, err := fsm.NewSubmission(batch, n.fsm.Format())
	if err != nil {
		return api.Reply{}, err
	}
	if err := lt.inTurn(ctx, batch, func(queued func()) error { return lt.submit(ctx, submission, queued) }); err != nil {
		return api.Reply{}, err
	}
	return submission.Reply(), nil
}

func (lt *leaderTerm) submit(ctx context.Context, submission *fsm.Submission, queued func()) error {
	for {
		switch outcome, err := lt.submitNext(ctx, submission, queued); {
		case err != nil && submission.Begun():
			return allocator.CodeOutcomeUnknown.Errorf("the first commands of the batch took effect, and the rest may or may not: %v", err)
		case err != nil, submission.Take(outcome):
			return err
		}
	}
}

// submitNext puts a part behind the writes that wait, so that a long batch holds up none of them.
func (lt *leaderTerm) submitNext(ctx context.Context, submission *fsm.Submission, queued func()) (_ fsm.Outcome, err error) {
	w := &write{done: make(chan error, 1)}
	if w.batch, err = submission.Next(); err != nil {
		return fsm.Outcome{}, allocator.CodeInvalid.Errorf("the batch cannot be stored: %v", err)
	}
	select {
	case lt.writes <- w:
		queued()
	default:
		lt.node.meters().Overloads.Add(1)
		return fsm.Outcome{}, allocator.CodeOverloaded.Errorf("%d writes are waiting", maxQueued)
	}
	if err := lt.wait(ctx, w.done); err != nil {
		return fsm.Outcome{}, lt.node.classifyWriteError(err)
	}
	if w.outcome.Refusal != nil {
		return fsm.Outcome{}, w.outcome.Refusal
	}
	return w.outcome, nil
}

// classifyWriteError turns the error of a write into one whose code says whether the write may have taken effect.
func (n *Node) classifyWriteError(err error) error {
	switch _, explained := errors.AsType[*allocator.Error](err); {
	case err == nil || explained:
		return err
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
		// Only these never reach the log.
		return allocator.CodeUnavailable.Errorf("node %s did not take the write: %v", n.config.Name, err)
	default:
		return allocator.CodeOutcomeUnknown.Errorf("the write may or may not take effect: %v", err)
	}
}

func (lt *leaderTerm) proposeWrites() {
	slots := make(chan struct{}, maxEntriesInFlight)
	for {
		select {
		case slots <- struct{}{}:
		case <-lt.ctx.Done():
			return
		}
		size := 0
		writes := gather(lt.ctx, lt.writes, func(w *write) bool {
			size += len(w.batch)
			return size < fullEntryBytes
		})
		if len(writes) == 0 {
			return
		}
		// Entries are proposed here, so that writes keep the order of the queue.
		proposed := lt.proposeBatches(writes)
		go func() {
			defer func() { <-slots }()
			lt.answerWrites(writes, proposed)
		}()
	}
}

func (lt *leaderTerm) proposeBatches(writes []*write) proposal {
	var entry fsm.Entry
	for _, w := range writes {
		entry.Batches = append(entry.Batches, w.batch)
	}
	return lt.propose(entry)
}

// answerWrites proposes again, in order, the writes for which an entry had no budget left.
func (lt *leaderTerm) answerWrites(writes []*write, proposed proposal) {
	outcomes, err := proposed()
	for i, w := range writes {
		if err == nil {
			w.outcome = outcomes[i]
		}
		if w.outcome.Deferred && err == nil {
			lt.answerWrites(writes[i:], lt.proposeBatches(writes[i:]))
			return
		}
		w.done <- err
	}
}

// A proposal waits until this node has applied an entry.
type proposal func() ([]fsm.Outcome, error)

func (lt *leaderTerm) commit(entry fsm.Entry) ([]fsm.Outcome, error) { return lt.propose(entry)() }

// propose stamps an entry with the time, and puts it behind those proposed before.
func (lt *leaderTerm) propose(entry fsm.Entry) proposal {
	entry.Version, entry.Time = lt.node.fsm.Format(), max(entry.Time, lt.now())
	if entry.Version > allocator.FirstFormat {
		entry.Work = fsm.EntryWork
	}
	// The entry that upgrades is in the old format, so that an old node can read it and say why it stops.
	if entry.Version > allocator.FirstFormat && !lt.node.tuning.driven {
		entry.Wall = lt.wallAt(entry.Time).UnixMilli()
	}
	data, err := entry.Encode()
	if err != nil {
		return func() ([]fsm.Outcome, error) { return nil, err }
	}
	start, future := time.Now(), lt.raft.Apply(data, 0)
	return func() ([]fsm.Outcome, error) { return lt.outcomesOf(future, start) }
}

func (lt *leaderTerm) outcomesOf(future raft.ApplyFuture, start time.Time) ([]fsm.Outcome, error) {
	if err := lt.await(future); err != nil {
		return nil, err
	}
	lt.node.meters().Commit.Since(start)
	outcomes, applied := future.Response().([]fsm.Outcome)
	if !applied {
		return nil, errors.New("the state machine has halted")
	}
	lt.node.logChanges(outcomes)
	return outcomes, nil
}
