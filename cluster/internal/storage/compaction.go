package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/cluster/internal/await"
)

// logBudget is how many bytes the log may grow by between snapshots, and how many
// are kept behind one. At twice a snapshot's size, writing snapshots costs less
// than the log does, and a follower that is sent one still finds the entries after it.
func (s *Store) logBudget() uint64 { return max(s.tuning.LogBytes, 2*s.SnapshotBytes.Load()) }

// Compact has Raft take a snapshot whenever the log has grown by its budget, until
// the context ends. Raft itself counts only entries, and not their bytes.
func (s *Store) Compact(ctx context.Context, r *raft.Raft) {
	for covered := uint64(0); await.Sleep(ctx, 250*time.Millisecond); {
		appended := s.AppendedBytes.Load()
		if appended-covered < s.logBudget() {
			continue
		}
		if err := await.Future(ctx, r.Snapshot()); err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			covered = appended
		}
	}
}

// A TrailingLog keeps entries behind a snapshot by their bytes, whatever caused
// the snapshot. Raft's TrailingLogs counts entries, and from the end of the log,
// so it must be zero: Raft then asks to delete all that a snapshot covers.
type TrailingLog struct {
	*Overlap
	// MinEntries and MaxEntries bound how many are kept, whatever their bytes.
	MinEntries, MaxEntries uint64
}

// DeleteRange deletes less than it is asked to if a snapshot covers the range.
func (l TrailingLog) DeleteRange(first, last uint64) error {
	oldest, err := l.FirstIndex()
	if err != nil {
		return err
	}
	// Raft's other deletion is of a tail that a leader has overruled, which no snapshot covers.
	if first > oldest || last > l.Snapshots.HighestIndex() {
		return l.Overlap.DeleteRange(first, last)
	}
	var entries, bytes uint64
	budget := l.logBudget()
	kept, err := l.Back(last, func(size int) bool {
		keep := entries < l.MaxEntries && (entries < l.MinEntries || bytes < budget)
		entries, bytes = entries+1, bytes+uint64(size)
		return keep
	})
	if err != nil {
		l.Halt(fmt.Errorf("reading the log: %w", err))
	}
	if kept <= first {
		return nil
	}
	return l.Overlap.DeleteRange(first, kept-1)
}
