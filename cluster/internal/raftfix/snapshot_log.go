package raftfix

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/cluster/internal/storage"
)

// logBoundary is the type of an entry that stands in for the last one of a
// snapshot. It has only an index and a term, and is never written or sent.
const logBoundary raft.LogType = 255

// A SnapshotLog is the log as Raft has it. It drops a stale log when a snapshot is installed.
type SnapshotLog struct {
	*raft.LogCache
	overlap *storage.Overlap

	// boundary is read where the log lacks the last entry of a snapshot. Without it, a
	// follower that has later entries could not accept an append that begins there.
	boundary atomic.Pointer[raft.Log]
	// dropped is the last index of a log that was dropped though it reached the
	// snapshot, for as long as Raft remembers that as its last. See [installer].
	dropped atomic.Uint64
}

// NewSnapshotLog caches the entries of a log, which is a view of the overlap.
func NewSnapshotLog(log raft.LogStore, o *storage.Overlap) (*SnapshotLog, error) {
	cache, err := raft.NewLogCache(512, log)
	snapshot := o.Snapshots.Newest()
	l := &SnapshotLog{LogCache: cache, overlap: o}
	l.boundary.Store(&raft.Log{Type: logBoundary, Index: snapshot.Index, Term: snapshot.Term})
	return l, err
}

// IsMonotonic is Raft's one call to its log between restoring a snapshot that it was
// sent and answering. True would have it drop the whole log, even one that agrees
// with the snapshot and has entries after it that this node has acknowledged.
func (l *SnapshotLog) IsMonotonic() bool {
	if err := l.followSnapshot(); err != nil {
		l.overlap.Halt(fmt.Errorf("dropping the log behind a snapshot: %w", err))
	}
	return false
}

func (l *SnapshotLog) followSnapshot() error {
	l.overlap.Drain()
	snapshot := l.overlap.Snapshots.Newest()
	stale, err := l.overlap.StaleUpTo(snapshot)
	if err != nil {
		return err
	}
	boundary := &raft.Log{Type: logBoundary, Index: snapshot.Index, Term: snapshot.Term}
	if dropped := max(stale, l.dropped.Load()); dropped >= snapshot.Index {
		// No leader's append can match this entry, and the installer's append conflicts with it.
		boundary.Term = 0
		l.dropped.Store(dropped)
	} else {
		l.dropped.Store(0)
	}
	l.boundary.Store(boundary)
	if stale == 0 {
		return nil
	}
	// Deleting through the cache empties that too. An open end keeps any entry from trailing.
	return l.DeleteRange(0, math.MaxUint64)
}

// GetLog implements [raft.LogStore].
func (l *SnapshotLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogCache.GetLog(index, entry)
	if boundary := l.boundary.Load(); errors.Is(err, raft.ErrLogNotFound) && index == boundary.Index && index > 0 {
		*entry = *boundary
		return nil
	}
	return err
}

// StoreLogs implements [raft.LogStore].
func (l *SnapshotLog) StoreLogs(entries []*raft.Log) error {
	if len(entries) != 1 || entries[0].Type != logBoundary {
		return l.LogCache.StoreLogs(entries)
	}
	l.boundary.Store(entries[0])
	l.dropped.Store(0)
	return nil
}
