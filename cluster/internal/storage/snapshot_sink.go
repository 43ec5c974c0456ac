package storage

import (
	"errors"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/cluster/internal/raftdb"
)

type snapshotSink struct {
	raft.SnapshotSink
	store *Store
	meta  raft.SnapshotMeta // as it should be read back
	ended bool              // Both the state machine and Raft close it.
}

func (s *snapshotSink) Write(data []byte) (n int, err error) {
	s.meta.Size += int64(len(data))
	return len(data), s.store.write(func() error {
		_, err := s.SnapshotSink.Write(data)
		if err != nil {
			_ = s.Cancel() // It only gives back the space.
		}
		return err
	})
}

func (s *snapshotSink) Cancel() error {
	s.ended = true
	return s.SnapshotSink.Cancel()
}

func (s *snapshotSink) Close() error {
	if s.ended {
		return nil
	}
	s.ended, s.meta.ID = true, s.ID()
	s.store.Snapshots.closing.Lock()
	defer s.store.Snapshots.closing.Unlock()
	s.store.SnapshotBytes.Store(uint64(s.meta.Size))
	// Raft syncs the files and the directory above, but not their own, and then drops the log behind them.
	listFiles := func() error { return raftdb.SyncDir(s.store.Snapshots.path(s.ID() + ".tmp")) }
	record := func() error { return s.store.Snapshots.record(s.meta) }
	return errors.Join(s.store.write(listFiles), s.store.write(s.SnapshotSink.Close), s.store.write(record))
}
