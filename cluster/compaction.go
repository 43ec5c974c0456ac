package cluster

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// logBytes is the least that the log grows between snapshots, and keeps behind one.
	logBytes = 32 << 20
	// A follower whose uncommitted tail reaches past the leader's snapshot would
	// be sent that snapshot without end (hashicorp/raft#697). A tail has at most
	// the entries that one leader has in flight, and this keeps far more.
	leastTrailing = 64 * maxEntriesInFlight
	mostTrailing  = 32_768
)

// compact takes snapshots by bytes, where Raft counts only entries. The log may
// grow to twice a snapshot's size, and as much is kept behind one: writing
// snapshots then costs less than the log does, and a follower that is sent one
// still finds the entries after it.
func (n *Node) compact(r *raft.Raft) {
	for entries, bytes := uint64(0), uint64(0); sleep(n.ctx, 250*time.Millisecond); {
		budget := max(n.config.logBytes, 2*n.store.snapshotBytes.Load())
		newEntries, newBytes := n.store.appended.Load()-entries, n.store.appendedBytes.Load()-bytes
		if newBytes < budget {
			continue
		}
		err := n.reload(r, func(c *raft.ReloadableConfig) {
			c.TrailingLogs = min(max(newEntries*budget/newBytes, leastTrailing), mostTrailing)
		})
		if err == nil {
			err = await(n.ctx, r.Snapshot())
		}
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			entries, bytes = entries+newEntries, bytes+newBytes
		}
	}
}

// snapshotStore stops the node when it cannot write a snapshot, after which its
// log would grow without end, or read its newest, which as leader it would offer
// a follower without end.
type snapshotStore struct {
	raft.SnapshotStore
	store *store
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.SnapshotStore.Open(id)
	if err == nil {
		s.store.snapshotBytes.Store(uint64(meta.Size))
	} else if listed, _ := s.List(); len(listed) > 0 && listed[0].ID == id {
		// An older one may just have been removed to make room.
		s.store.fail(fmt.Errorf("reading snapshot %q: %w", id, err))
	}
	return meta, state, err
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, via raft.Transport) (raft.SnapshotSink, error) {
	sink := &snapshotSink{store: s.store, index: index}
	return sink, s.store.write(func() (err error) {
		sink.SnapshotSink, err = s.SnapshotStore.Create(version, index, term, members, membersIndex, via)
		return err
	})
}

type snapshotSink struct {
	raft.SnapshotSink
	store        *store
	index, bytes uint64
	ended        bool // Both the state machine and Raft close it.
}

func (s *snapshotSink) Write(data []byte) (n int, err error) {
	s.bytes += uint64(len(data))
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
	s.ended = true
	s.store.snapshotBytes.Store(s.bytes)
	// Raft syncs the files and the directory above, but not their own, and then drops the log behind them.
	listFiles := func() error { return syncDir(filepath.Join(s.store.dir, "snapshots", s.ID()+".tmp")) }
	return errors.Join(s.store.write(listFiles), s.store.write(s.SnapshotSink.Close), s.store.SetUint64(snapshotKey, s.index))
}
