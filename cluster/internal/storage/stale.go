package storage

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// The log must have no gap, and must either hold the last entry of the newest
// snapshot or begin right after it. Raft keeps a follower's old log when it
// installs a snapshot. The end of that log may never have been committed, and if
// the node leads later, it sends those entries to a follower that applies them.

// StaleUpTo returns the last index to delete so that the log agrees with a snapshot, or 0 if it agrees already.
func (s *Store) StaleUpTo(snapshot raft.SnapshotMeta) (uint64, error) {
	last, err := s.LastIndex()
	if err != nil || last < snapshot.Index {
		return last, err
	}
	var entry raft.Log
	switch err := s.Disk.GetLog(snapshot.Index, &entry); {
	case errors.Is(err, raft.ErrLogNotFound):
		return 0, nil
	case err != nil || entry.Term == snapshot.Term:
		return 0, err
	}
	return last, nil
}

// unbrokenFrom returns the index from which the log runs to its end without a gap, and that end.
func (s *Store) unbrokenFrom() (from, last uint64, err error) {
	if last, err = s.LastIndex(); err == nil {
		from, err = s.Back(last, func(int) bool { return true })
	}
	return from, last, err
}

// dropStaleLog runs when the store is opened. A crash may have come between saving a snapshot
// and dropping the log, and an older release appends to a stale log, past a gap.
func (s *Store) dropStaleLog() error {
	snapshot := s.Snapshots.Newest()
	first, firstErr := s.FirstIndex()
	from, _, runErr := s.unbrokenFrom()
	stale, err := s.StaleUpTo(snapshot)
	if err = errors.Join(err, firstErr, runErr); err != nil {
		return err
	}
	// A gap that the snapshot does not cover is damage, and is left for CheckComplete to find.
	if from <= snapshot.Index+1 {
		stale = max(stale, from-1)
	}
	if first == 0 || stale < first {
		return nil
	}
	return s.Disk.DeleteRange(first, stale)
}

// CheckComplete requires the snapshot and the log together to hold all that the node has had.
// Raft would panic at a gap, and let a node that has lost its only snapshot vote as an empty one.
func (s *Store) CheckComplete() error {
	snapshot := s.Snapshots.Newest()
	from, last, err := s.unbrokenFrom()
	switch {
	case err != nil:
		return err
	case from > snapshot.Index+1:
		return errors.New("the newest snapshot is damaged or missing, and the log does not reach back far enough to do without it")
	case max(last, snapshot.Index) < s.Snapshots.HighestIndex():
		return fmt.Errorf("the newest snapshot, of index %d, is damaged or missing", s.Snapshots.HighestIndex())
	}
	return nil
}
