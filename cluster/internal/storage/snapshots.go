package storage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot/allot/cluster/internal/raftdb"
)

const (
	// snapshotKey holds the index of the newest snapshot that was written whole.
	snapshotKey = "AllotSnapshot"
	// snapshotSumsKey holds the checksums of the snapshots' metadata, which Raft does not check.
	snapshotSumsKey = "AllotSnapshotSums"
)

// A SnapshotStore holds the snapshots' files. It stops the node if a snapshot cannot
// be written, because the log would then grow without end. It also does so if the
// newest cannot be read, because a leader would try to send that one for ever.
type SnapshotStore struct {
	files raft.SnapshotStore
	store *Store

	creating sync.Mutex
	// closing has snapshots finish one at a time, so that the newest on record is among the two that are kept.
	closing sync.Mutex
	// newest is as it was when it was checked. Its file may have been damaged since.
	newest atomic.Pointer[raft.SnapshotMeta]

	mu sync.Mutex
	// sums is by ID, and has every snapshot once the store is open.
	sums    map[string][]byte
	highest uint64 // as under snapshotKey
}

func openSnapshots(s *Store, log hclog.Logger) (*SnapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(s.Dir, 2, log.Named("snapshots"))
	if err != nil {
		return nil, err
	}
	listed, err := files.List()
	if err != nil {
		return nil, err
	}
	snapshots := &SnapshotStore{files: files, store: s, sums: map[string][]byte{}}
	if len(listed) > 0 {
		snapshots.newest.Store(listed[0])
	}
	snapshots.highest, err = s.GetUint64([]byte(snapshotKey))
	if err != nil && !errors.Is(err, raftdb.ErrNotFound) {
		return nil, err
	}
	sums, err := s.Get([]byte(snapshotSumsKey))
	if err == nil {
		err = json.Unmarshal(sums, &snapshots.sums)
	}
	if err != nil && !errors.Is(err, raftdb.ErrNotFound) {
		return nil, err
	}
	// This process builds on all that it finds or has just made. The last one may have died before it synced a name, be it a snapshot's or a file's.
	return snapshots, errors.Join(raftdb.SyncDir(snapshots.path()), raftdb.SyncDir(s.Dir))
}

func (s *SnapshotStore) path(names ...string) string {
	return filepath.Join(s.store.Dir, "snapshots", filepath.Join(names...))
}

// checkAndClean checks the snapshots that the last process left, and deletes those that it was writing or deleting.
func (s *SnapshotStore) checkAndClean() error {
	listed, err := s.files.List()
	if err != nil {
		return err
	}
	for _, meta := range listed {
		if !s.plausible(meta) {
			return errDamagedMetadata(meta.ID)
		}
		if s.sums[meta.ID] == nil { // An older release wrote it, or a crash followed it closely.
			s.sums[meta.ID] = sumOf(meta)
		}
	}
	if len(listed) > 0 {
		if err := s.record(s.Newest()); err != nil {
			return err
		}
	}
	dirs, err := os.ReadDir(s.path())
	for _, dir := range dirs {
		var term, index uint64
		_, nameErr := fmt.Sscanf(dir.Name(), "%d-%d-", &term, &index)
		kept := slices.ContainsFunc(listed, func(meta *raft.SnapshotMeta) bool { return meta.ID == dir.Name() })
		superseded := !kept && len(listed) > 0 && index < listed[0].Index
		if nameErr == nil && (superseded || strings.HasSuffix(dir.Name(), ".tmp")) {
			err = errors.Join(err, os.RemoveAll(s.path(dir.Name())))
		}
	}
	return err
}

// plausible checks metadata that may have no checksum against what repeats it:
// the snapshot's name, its file, and the members of the first entry.
func (s *SnapshotStore) plausible(meta *raft.SnapshotMeta) bool {
	// A file that is missing is found when Raft opens it, if it ever needs to.
	state, err := os.Stat(s.path(meta.ID, "state.bin"))
	founders := s.store.Identity.Members().Servers
	return strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) &&
		(err != nil || state.Size() == meta.Size) &&
		(meta.ConfigurationIndex > 1 || len(founders) == 0 || slices.Equal(meta.Configuration.Servers, founders))
}

func errDamagedMetadata(id string) error {
	return fmt.Errorf("the metadata of snapshot %q is damaged", id)
}

func sumOf(meta *raft.SnapshotMeta) []byte {
	text := fmt.Appendf(nil, "%q %d %d %d %d %d", meta.ID, meta.Version, meta.Index, meta.Term, meta.Size, meta.ConfigurationIndex)
	for _, server := range meta.Configuration.Servers {
		text = fmt.Appendf(text, " %d %q %q", server.Suffrage, server.ID, server.Address)
	}
	return checksum(nil, text)
}

// check compares metadata that was read with the checksum on record. The caller holds mu.
func (s *SnapshotStore) check(id string, meta *raft.SnapshotMeta) error {
	if !bytes.Equal(s.sums[id], sumOf(meta)) {
		return errDamagedMetadata(id)
	}
	return nil
}

// record follows the addition of a snapshot, and notes in raft.db all that are kept. It must come before any log is dropped for their sake.
func (s *SnapshotStore) record(added raft.SnapshotMeta) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sums[added.ID] == nil {
		s.sums[added.ID] = sumOf(&added)
	}
	listed, err := s.files.List()
	if err != nil {
		return err
	}
	// Raft's list leaves out a snapshot whose metadata it cannot read.
	for _, meta := range []raft.SnapshotMeta{added, s.Newest()} {
		if len(listed) == 0 || listed[0].Index < meta.Index {
			return errDamagedMetadata(meta.ID)
		}
	}
	sums := map[string][]byte{}
	for _, meta := range listed {
		if err := s.check(meta.ID, meta); err != nil {
			return err
		}
		sums[meta.ID] = s.sums[meta.ID]
	}
	data, err := json.Marshal(sums)
	if err != nil {
		return err
	}
	s.sums, s.highest = sums, max(s.highest, listed[0].Index)
	s.newest.Store(listed[0])
	return s.store.Disk.SetAll(map[string][]byte{snapshotSumsKey: data, snapshotKey: raftdb.Uint64(s.highest)})
}

// HighestIndex is that of the newest snapshot that the node has ever had.
func (s *SnapshotStore) HighestIndex() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.highest
}

// List gives only the newest snapshot. If Raft could not restore that, it would
// start from an older one, though the log between them may be gone.
func (s *SnapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if newest := s.Newest(); newest.ID != "" {
		return []*raft.SnapshotMeta{&newest}, nil
	}
	return nil, nil
}

// Newest describes the newest snapshot, or returns zeros if there is none.
func (s *SnapshotStore) Newest() raft.SnapshotMeta {
	return *cmp.Or(s.newest.Load(), new(raft.SnapshotMeta))
}

// Create implements [raft.SnapshotStore].
func (s *SnapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, via raft.Transport) (raft.SnapshotSink, error) {
	// Raft names a snapshot by its term, its index and the millisecond. The node's own and
	// one from the leader can have the same term and index, and would be written to one file.
	s.creating.Lock()
	defer s.creating.Unlock()
	defer time.Sleep(time.Millisecond)
	sink := &snapshotSink{store: s.store, meta: raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}}
	return sink, s.store.write(func() (err error) {
		sink.SnapshotSink, err = s.files.Create(version, index, term, members, membersIndex, via)
		return err
	})
}

// SnapshotIndex is like [SnapshotStore.HighestIndex], but waits for no write. It rises before any entry is dropped for the sake of a snapshot.
func (s *Store) SnapshotIndex() uint64 {
	index, _ := s.GetUint64([]byte(snapshotKey)) // It is missing until there is a snapshot.
	return index
}
