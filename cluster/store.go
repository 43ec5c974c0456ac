package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/internal/metrics/stats"
)

// A store is a data directory. It adds to bolt what Raft leaves out: a checksum
// on each log entry, and an end to the node when the disk fails or hangs. Raft
// would stay leader on a hung disk, and stand again on a failing one
// (hashicorp/raft#503, #614).
type store struct {
	disk
	dir       string
	snapshots raft.SnapshotStore
	identity  identity
	close     func() error
	meters    stats.Meters

	writeTimeout                           time.Duration
	started, finished                      atomic.Uint64 // writes
	appended, appendedBytes, snapshotBytes atomic.Uint64 // since it was opened, and of the latest
	failed                                 chan struct{}
	fail                                   func(error)
}

type disk interface {
	raft.LogStore
	raft.StableStore
}

// remedy goes with every failure of a node's data.
const remedy = `If the disk is full or failing, mend that and start the node again. If the data is damaged and the other
nodes serve, move the data directory aside and start the node with the same flags: it rejoins by itself.`

// lockTimeout is how long to wait for another process to let go of raft.db.
const lockTimeout = time.Second

var identityKey = []byte("AllotIdentity")

func openStore(config Config, log hclog.Logger, fail func(error)) (*store, error) {
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("data-dir: %w", err)
	}
	path := filepath.Join(config.DataDir, "raft.db")
	var bolt *raftboltdb.BoltStore
	err := checkPages(path)
	if err == nil {
		bolt, err = raftboltdb.New(raftboltdb.Options{
			Path:                    path,
			BoltOptions:             &bbolt.Options{Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
			MsgpackUseNewTimeFormat: true,
		})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("data-dir: %s is in use by another process", config.DataDir)
	} else if err != nil {
		return nil, fmt.Errorf("data-dir: opening raft.db in %s: %w\n%s", config.DataDir, err, remedy)
	}
	s := &store{disk: bolt, dir: config.DataDir, writeTimeout: 10 * time.Second, failed: make(chan struct{})}
	var once sync.Once
	s.fail = func(err error) {
		once.Do(func() {
			fail(fmt.Errorf("the storage in %s failed: %w", s.dir, err))
			close(s.failed)
		})
	}
	files, err := raft.NewFileSnapshotStoreWithLogger(s.dir, 2, log.Named("snapshots"))
	if err == nil {
		s.snapshots = snapshotStore{files, s}
		// The last process may have died between naming a snapshot and syncing that, and this one will build on it.
		err = errors.Join(syncDir(filepath.Join(s.dir, "snapshots")), s.claim(config.Name))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data-dir: %s: %w", s.dir, err), bolt.Close())
	}
	if config.tuneStore != nil {
		config.tuneStore(s)
	}
	// The watch lasts until the store is closed, because closing a node waits for its writes.
	ctx, cancel := context.WithCancel(context.Background())
	s.close = func() error {
		cancel()
		return bolt.Close()
	}
	go s.watch(ctx)
	return s, nil
}

// claim loads the directory's identity, or gives it one. The identity is in the
// same file as the log and the vote, so that none outlives the others.
func (s *store) claim(name string) error {
	snapshots, err := s.snapshots.List()
	if err != nil {
		return err
	}
	data, err := s.Get(identityKey)
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound) && len(snapshots) > 0:
		return errors.New("it has snapshots, but its raft.db is missing or new")
	case errors.Is(err, raftboltdb.ErrKeyNotFound) && name != "":
		s.identity = identity{Node: name + "/" + newName(12)}
		return errors.Join(s.saveIdentity(s.identity), syncDir(s.dir), syncDir(filepath.Dir(filepath.Clean(s.dir))))
	case err != nil:
		return err
	case len(data) < crc32.Size || !bytes.Equal(data[:crc32.Size], checksum(nil, data[crc32.Size:])):
		return errors.New("the node's identity in raft.db is damaged")
	}
	if s.identity, err = codec.Unmarshal[identity](data[crc32.Size:]); err != nil {
		return err
	}
	if name != "" && nameOf(s.identity.Node) != name {
		return fmt.Errorf("it belongs to the node %q, not %q", nameOf(s.identity.Node), name)
	}
	for _, meta := range snapshots {
		if !s.plausible(meta) {
			return fmt.Errorf("the metadata of snapshot %q is damaged", meta.ID)
		}
	}
	return nil
}

// plausible checks a snapshot's metadata, which no checksum covers, against what
// repeats it: the snapshot's name, its file, and the members of the first entry.
func (s *store) plausible(meta *raft.SnapshotMeta) bool {
	// A file that is missing is found when Raft opens it, if it ever needs to.
	state, err := os.Stat(filepath.Join(s.dir, "snapshots", meta.ID, "state.bin"))
	return strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) &&
		(err != nil || state.Size() == meta.Size) &&
		(meta.ConfigurationIndex > 1 || len(s.identity.Founders) == 0 || slices.Equal(meta.Configuration.Servers, s.identity.members().Servers))
}

// syncDir makes the creation of a directory's entries survive a power cut, which bolt does not.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil // Then we did not create anything in it.
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (s *store) saveIdentity(id identity) error {
	data, err := codec.Marshal(id)
	if err != nil {
		return err
	}
	return s.disk.Set(identityKey, append(checksum(nil, data), data...))
}

// found writes the first entry, which all founders write alike, and then the
// identity, which alone says that this is done. raft.BootstrapCluster cannot be
// run again after a crash between its own two writes.
func (s *store) found(id identity) error {
	if err := s.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(id.members())}); err != nil {
		return err
	}
	return s.saveIdentity(id)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(head, data []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, data))
}

func logChecksum(log *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(log.Type)}, log.Index), log.Term)
	return checksum(head, log.Data)
}

// GetLog checks the entry, so that a leader never passes on damage.
func (s *store) GetLog(index uint64, log *raft.Log) error {
	err := s.disk.GetLog(index, log)
	switch {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil:
		s.halt(fmt.Errorf("reading log entry %d: %w", index, err))
	case log.Index != index || !bytes.Equal(log.Extensions, logChecksum(log)):
		s.halt(fmt.Errorf("log entry %d is damaged", index))
	}
	log.Extensions = nil
	return nil
}

func (s *store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *store) StoreLogs(logs []*raft.Log) error {
	sealed := make([]*raft.Log, len(logs))
	for i, log := range logs {
		sealed[i] = new(*log)
		sealed[i].Extensions = logChecksum(log)
		s.appended.Add(1)
		s.appendedBytes.Add(uint64(len(log.Data)))
		if log.Type == raft.LogNoop { // Each leader begins its term with one.
			s.meters.LeaderChanges.Add(1)
		}
	}
	defer s.meters.DiskWrite.Since(time.Now())
	return s.write(func() error { return s.disk.StoreLogs(sealed) })
}

func (s *store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.disk.DeleteRange(first, last) })
}

func (s *store) Set(key, value []byte) error {
	return s.write(func() error { return s.disk.Set(key, value) })
}

func (s *store) SetUint64(key []byte, value uint64) error {
	return s.write(func() error { return s.disk.SetUint64(key, value) })
}

func (s *store) write(do func() error) error {
	s.started.Add(1)
	defer s.finished.Add(1)
	if err := do(); err != nil {
		s.halt(fmt.Errorf("writing: %w", err))
	}
	return nil
}

// halt fails the node, and never returns: given the error, Raft would either
// carry on or panic, and bury the message under a stack trace.
func (s *store) halt(err error) {
	s.fail(err)
	select {}
}

// watch fails the node when no write finishes for too long. It counts its own
// ticks and not the time, so that a pause of the whole process is no failure.
func (s *store) watch(ctx context.Context) {
	const ticks = 20
	var stalled int
	var seen uint64
	for sleep(ctx, s.writeTimeout/ticks) {
		finished := s.finished.Load()
		if stalled++; finished != seen || finished == s.started.Load() {
			stalled, seen = 0, finished
		}
		if stalled == ticks {
			s.fail(fmt.Errorf("a write has taken more than %v", s.writeTimeout))
		}
	}
}
