// Package storage is a node's data directory: its identity, Raft's log and vote
// in raft.db, and the snapshots. It checks what it reads, repairs what a crash
// interrupted, and compacts the log.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/raftdb"
	"github.com/allot/allot/internal/stats"
)

// A Store is a data directory. It ends the node when the disk fails, hangs or
// returns damage. Raft would stay leader on a hung disk, and stand again on a
// failing one (hashicorp/raft#503, #614).
type Store struct {
	Disk
	Dir       string
	Snapshots *SnapshotStore
	// Identity is what the directory held when it was opened.
	Identity Identity
	Meters   stats.Meters
	// AppendedBytes counts since the store was opened, and SnapshotBytes is the size of the latest snapshot.
	AppendedBytes, SnapshotBytes atomic.Uint64

	tuning            Tuning
	started, finished atomic.Uint64 // writes
	close             func() error
	failOnce          sync.Once
	onFailure         func(error)
	failed            chan struct{}
}

// Tuning is what tests change. The zero value is for servers.
type Tuning struct {
	// LogBytes is the least that the log grows between snapshots, and keeps behind one.
	LogBytes uint64
	// WriteTimeout is how long a write may take before the store fails.
	WriteTimeout time.Duration
	// WrapDisk puts faults between the store and raft.db.
	WrapDisk func(Disk) Disk
}

// A Disk is raft.db, as [raftdb.DB] gives it.
type Disk interface {
	raft.LogStore
	raft.StableStore
	SetAll(values map[string][]byte) error
	StartJournal() error
	Back(from uint64, take func(size int) bool) (lowest uint64, err error)
}

// Remedy is the advice that goes with every failure of a node's data.
const Remedy = `If the disk is full or failing, mend that and start the node again. If the data is damaged and the other
nodes serve, move the data directory aside and start the node with the same flags: it rejoins by itself.`

// Open opens the data directory of the node of a name, and creates it if need be.
// An empty name accepts any node's. The store calls fail once if it fails later.
func Open(dir, name string, log hclog.Logger, fail func(error), tuning Tuning) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data-dir: %w", err)
	}
	db, err := raftdb.Open(filepath.Join(dir, "raft.db"))
	if errors.Is(err, raftdb.ErrInUse) {
		return nil, fmt.Errorf("data-dir: %s is in use by another process", dir)
	} else if err != nil {
		return nil, fmt.Errorf("data-dir: opening raft.db in %s: %w\n%s", dir, err, Remedy)
	}
	tuning.LogBytes, tuning.WriteTimeout = cmp.Or(tuning.LogBytes, 32<<20), cmp.Or(tuning.WriteTimeout, 10*time.Second)
	s := &Store{Disk: db, Dir: dir, tuning: tuning, onFailure: fail, failed: make(chan struct{})}
	if err := s.load(name, log); err != nil {
		return nil, errors.Join(fmt.Errorf("data-dir: %s: %w", s.Dir, err), db.Close())
	}
	if tuning.WrapDisk != nil {
		s.Disk = tuning.WrapDisk(s.Disk)
	}
	// The watch lasts until the store is closed, because closing a node waits for its writes.
	ctx, cancel := context.WithCancel(context.Background())
	s.close = func() error {
		cancel()
		select {
		case <-s.failed:
			return db.Close()
		default:
			return errors.Join(db.EmptyJournal(), db.Close())
		}
	}
	go s.watch(ctx)
	return s, nil
}

// Close releases the directory.
func (s *Store) Close() error { return s.close() }

// Fail stops the node because of its storage. Only the first call counts.
func (s *Store) Fail(err error) {
	s.failOnce.Do(func() {
		s.onFailure(fmt.Errorf("the storage in %s failed: %w", s.Dir, err))
		close(s.failed)
	})
}

// Failed is closed once the store has failed. Calls to it may then never return.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Writes counts the writes that have finished.
func (s *Store) Writes() uint64 { return s.finished.Load() }

// load checks the directory, and finishes what a crash interrupted. Here and
// below it, writes go straight to the disk, so that a failure is returned.
func (s *Store) load(name string, log hclog.Logger) (err error) {
	if s.Snapshots, err = openSnapshots(s, log); err != nil {
		return err
	}
	if err := s.loadIdentity(name); err != nil {
		return err
	}
	if err := s.Snapshots.checkAndClean(); err != nil {
		return fmt.Errorf("%w\n%s", err, Remedy)
	}
	return s.dropStaleLog()
}

// GetLog implements [raft.LogStore].
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	err := s.Disk.GetLog(index, log)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		s.Halt(fmt.Errorf("reading the log: %w", err))
	}
	return err
}

// StoreLog implements [raft.LogStore].
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements [raft.LogStore].
func (s *Store) StoreLogs(logs []*raft.Log) error {
	for _, log := range logs {
		s.AppendedBytes.Add(uint64(len(log.Data)))
		if log.Type == raft.LogNoop { // Each leader begins its term with one.
			s.Meters.LeaderChanges.Add(1)
		}
	}
	defer s.Meters.DiskWrite.Since(time.Now())
	return s.write(func() error { return s.Disk.StoreLogs(logs) })
}

// DeleteRange implements [raft.LogStore].
func (s *Store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.Disk.DeleteRange(first, last) })
}

// Set implements [raft.StableStore].
func (s *Store) Set(key, value []byte) error {
	return s.write(func() error { return s.Disk.Set(key, value) })
}

// SetUint64 implements [raft.StableStore].
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.write(func() error { return s.Disk.SetUint64(key, value) })
}

// SetAll sets several values in one write.
func (s *Store) SetAll(values map[string][]byte) error {
	return s.write(func() error { return s.Disk.SetAll(values) })
}

func (s *Store) write(do func() error) error {
	s.started.Add(1)
	defer s.finished.Add(1)
	if err := do(); err != nil {
		s.Halt(fmt.Errorf("writing: %w", err))
	}
	return nil
}

// Halt fails the node, and never returns: given the error, Raft would either
// carry on or panic, and bury the message under a stack trace.
func (s *Store) Halt(err error) {
	s.Fail(err)
	select {}
}

// watch fails the node when no write finishes for too long. It counts its own
// ticks and not the time, so that a pause of the whole process is no failure.
func (s *Store) watch(ctx context.Context) {
	const ticks = 20
	var stalled int
	var seen uint64
	for await.Sleep(ctx, s.tuning.WriteTimeout/ticks) {
		finished := s.finished.Load()
		stalled++
		if finished != seen || finished == s.started.Load() {
			stalled, seen = 0, finished
		}
		if stalled == ticks {
			s.Fail(fmt.Errorf("a write has taken more than %v", s.tuning.WriteTimeout))
		}
	}
}

// LastEntry returns the end of the log, or of the newest snapshot if that is later.
func (s *Store) LastEntry() (last raft.Log, err error) {
	index, err := s.LastIndex()
	if err == nil && index > 0 {
		err = s.GetLog(index, &last)
	}
	if newest := s.Snapshots.Newest(); newest.Index > last.Index {
		last = raft.Log{Index: newest.Index, Term: newest.Term}
	}
	return last, err
}
