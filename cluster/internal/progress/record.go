package progress

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/raftdb"
	"github.com/allot/allot/cluster/internal/storage"
)

// A Record is kept twice. The store has it as of a second ago, which
// survives a power cut. A small file has each change at once but is never synced,
// which costs a write next to nothing and survives the death of the process.
// An older record is still true, so losing the file or a change is harmless.
type Record struct {
	Node    string `msgpack:"node"`
	Cluster string `msgpack:"cluster"`
	// Revision tells which of the two copies is newer.
	Revision uint64 `msgpack:"revision"`

	Committed  EntryID               `msgpack:"committed"`
	TermStarts []EntryID             `msgpack:"term_starts"`
	Voters     int                   `msgpack:"voters"`
	Peers      map[string]PeerRecord `msgpack:"peers"`
	// RolledBackBy is the node that has seen this one with more, until this one has caught up.
	RolledBackBy string `msgpack:"rolled_back_by"`
}

// A PeerRecord is what a node knows of another.
type PeerRecord struct {
	// Committed is the highest committed entry that the peer has reported.
	Committed EntryID `msgpack:"committed"`
	// Conflict is an index by which its log contradicts this node's, and Reported one by which it says so. Zero is none.
	Conflict uint64 `msgpack:"conflict"`
	Reported uint64 `msgpack:"reported"`
}

func (r PeerRecord) diverged() bool { return r.Conflict > 0 || r.Reported > 0 }

var progressKey = []byte("AllotProgress")

const (
	saveProgressEvery = time.Second
	// The committed entry changes far more often than the rest, and has its own place in the file.
	committedOffset = 0
	recordOffset    = 128
)

// Stored returns the record in raft.db, which is zero if there is none.
func Stored(s *storage.Store) (Record, error) {
	data, err := s.Get(progressKey)
	if err != nil && !errors.Is(err, raftdb.ErrNotFound) {
		return Record{}, err
	}
	record, intact := storage.Unframe[Record](data, 0)
	if !intact && len(data) > 0 {
		return Record{}, errors.New("the record of the members' progress in raft.db is damaged")
	}
	return record, nil
}

// Load reads the record. One from before a recovery is of another cluster, and is dropped.
func (p *Tracker) Load(self storage.Identity) error {
	record := Record{Node: self.Node, Cluster: self.Cluster}
	adopt := func(other Record) {
		if other.Node == record.Node && other.Cluster == record.Cluster && other.Revision > record.Revision {
			record = other
		}
	}
	stored, err := Stored(p.store)
	if err != nil {
		return err
	}
	adopt(stored)
	saved := record.Revision

	file, err := os.OpenFile(filepath.Join(p.store.Dir, storage.ProgressFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	data, _ := io.ReadAll(file) // The file may be lost.
	// It may also be newer than the log, if only raft.db was put back.
	if recent, intact := storage.Unframe[Record](data, recordOffset); intact && p.holds(recent.Committed) {
		adopt(recent)
	}
	committed, _ := storage.Unframe[EntryID](data, committedOffset)
	entry, found := p.entryAt(committed.Index)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.Record, p.saved, p.recent = record, saved, file
	if len(record.TermStarts) > 0 {
		p.searchedTerm = record.TermStarts[len(record.TermStarts)-1].Term
	}
	if found && idOf(entry) == committed {
		p.noteCommitted(committed)
	}
	return nil
}

// update changes a copy of the record, so that what has been handed out stays as it is. The caller holds p.mu.
func (p *Tracker) update(change func(next *Record)) {
	next := p.Record
	next.TermStarts, next.Peers = slices.Clip(next.TermStarts), map[string]PeerRecord{}
	maps.Copy(next.Peers, p.Peers)
	change(&next)
	if next.Voters != p.Voters || next.RolledBackBy != p.RolledBackBy || !slices.Equal(next.TermStarts, p.TermStarts) || !maps.Equal(next.Peers, p.Peers) {
		next.Revision++
		p.Record = next
		p.writeRecent(recordOffset, next)
	}
}

func (p *Tracker) writeRecent(offset int64, value any) {
	if data, err := storage.Frame(value); err == nil {
		_, _ = p.recent.WriteAt(data, offset) // The store follows, and stops the node if the disk fails.
	}
}

// Save writes the record to the store, if it has changed.
func (p *Tracker) Save() {
	p.saving.Lock()
	defer p.saving.Unlock()
	if record := p.record(); record.Revision != p.saved {
		p.save(record)
	}
}

// save writes a record to the store. The caller holds p.saving.
func (p *Tracker) save(record Record) {
	data, err := storage.Frame(record)
	if err == nil {
		err = p.store.Set(progressKey, data)
	}
	if err != nil {
		p.store.Fail(err)
	}
	p.saved = record.Revision
}

// SaveRegularly saves the record every second, until the context ends.
func (p *Tracker) SaveRegularly(ctx context.Context) {
	for await.Sleep(ctx, saveProgressEvery) {
		p.Save()
	}
}

// Close releases the file of recent changes.
func (p *Tracker) Close() error {
	if p.recent == nil {
		return nil
	}
	return p.recent.Close()
}
