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
		return api.Reply{}, allocator.CodeInvalid.Errorf("the batch cannot be stored: %v", err)
	}
	for {
		switch outcome, err := lt.submitNext(ctx, submission); {
		case err != nil && submission.Begun():
			return api.Reply{}, allocator.CodeOutcomeUnknown.Errorf("the first commands of the batch took effect, and the rest may or may not: %v", err)
		case err != nil:
			return api.Reply{}, err
		case submission.Take(outcome):
			return submission.Reply(), nil
		}
	}
}

// submitNext puts a part behind the writes that wait, so that a long batch holds up none of them.
func (lt *leaderTerm) submitNext(ctx context.Context, submission *fsm.Submission) (_ fsm.Outcome, err error) {
	w := &write{done: make(chan error, 1)}
	if w.batch, err = submission.Next(); err != nil {
		return fsm.Outcome{}, allocator.CodeInvalid.Errorf("the batch cannot be stored: %v", err)
	}
	select {
	case lt.writes <- w:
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
		go func() {
			defer func() { <-slots }()
			lt.commitWrites(writes)
		}()
	}
}

// commitWrites proposes again, in order, the writes for which an entry had no budget left.
func (lt *leaderTerm) commitWrites(writes []*write) {
	for len(writes) > 0 {
		var entry fsm.Entry
		for _, w := range writes {
			entry.Batches = append(entry.Batches, w.batch)
		}
		outcomes, err := lt.commit(entry)
		for i := range entry.Batches {
			w := writes[0]
			if err == nil {
				w.outcome = outcomes[i]
			}
			if err == nil && w.outcome.Deferred {
				break
			}
			w.done <- err
			writes = writes[1:]
		}
	}
}

// commit stamps an entry with the time, and waits until this node has applied it.
func (lt *leaderTerm) commit(entry fsm.Entry) ([]fsm.Outcome, error) {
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
		return nil, err
	}
	start := time.Now()
	future := lt.raft.Apply(data, 0)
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
