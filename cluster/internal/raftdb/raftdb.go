// Package raftdb keeps Raft's log and a few named values in a bolt file, and
// refuses to open one that does not hold what was written to it.
//
// The buckets, keys and encodings are those of hashicorp/raft-boltdb, through
// which older releases read and write the same file. That library cannot add to
// its transactions, and the [manifest] must change in each one. Once no older
// release will open the file again, appends go through a [journal] beside it.
package raftdb

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The buckets, in the order of their names.
const (
	manifestBucket = "allot"
	valuesBucket   = "conf"
	logBucket      = "logs"
)

// Raft's names for its term and its vote.
const (
	CurrentTerm   = "CurrentTerm"
	VoteTerm      = "LastVoteTerm"
	VoteCandidate = "LastVoteCand"
)

// ErrNotFound is the error for a value that was never set. Raft knows it by its text.
var ErrNotFound = raftboltdb.ErrKeyNotFound

// ErrInUse is the error for a file that another process has open.
var ErrInUse = bolterrors.ErrTimeout

// lockTimeout is how long to wait for another process to let go of the file.
const lockTimeout = time.Second

// JournalFile is the name of the journal, in the directory of the bolt file.
const JournalFile = "raft.journal"

// journalSalt names a value that is set once there is a journal.
const journalSalt = "AllotJournal"

// A DB is a [raft.LogStore] and a [raft.StableStore]. A crash leaves all of
// a write or none, and each is on the disk when it returns.
type DB struct {
	bolt *bbolt.DB

	writing sync.Mutex
	journal *journal // nil until it is started
	// recent is what the journal has: entries that follow the last one in bolt, without a gap.
	// They leave it only when bolt has them, so a reader looks here first.
	recent atomic.Pointer[[]record]
}

func newDB(bolt *bbolt.DB) *DB {
	db := &DB{bolt: bolt}
	db.recent.Store(new([]record))
	return db
}

// Open checks the whole file and its journal, or creates the file if there is none.
func Open(path string) (*DB, error) {
	options := &bbolt.Options{Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	if err := create(path, options); err != nil {
		return nil, err
	}
	found, err := check(path)
	if err != nil {
		return nil, err
	}
	bolt, err := bbolt.Open(path, 0o600, options)
	if err != nil {
		return nil, err
	}
	db := newDB(bolt)
	if err := db.load(found); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (db *DB) load(found *contents) error {
	if found.journalSalt == nil {
		return db.bolt.Update(found.adopt)
	}
	// An older release commits an empty transaction before it refuses the file, so the last one may not be ours.
	j, recent, err := openJournal(db.journalPath(), found.journalSalt, found.manifest.transaction)
	if err != nil {
		return err
	}
	db.journal = j
	db.recent.Store(&recent)
	return db.transact(found.adopt, logBucket, noChange)
}

func (db *DB) journalPath() string { return filepath.Join(filepath.Dir(db.bolt.Path()), JournalFile) }

// StartJournal makes appends faster from now on. An older release would not see the latest of them.
func (db *DB) StartJournal() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.journal != nil {
		return nil
	}
	salt := []byte(rand.Text())
	j, err := createJournal(db.journalPath(), salt)
	if err != nil {
		return err
	}
	db.journal = j
	if err = db.updateLocked(valuesBucket, func(c *change) error { return c.put([]byte(journalSalt), salt) }); err != nil {
		db.journal = nil // Open would not read it.
		return errors.Join(err, j.file.Close())
	}
	return nil
}

// EmptyJournal stores in bolt what only the journal has.
func (db *DB) EmptyJournal() error {
	if len(*db.recent.Load()) == 0 {
		return nil
	}
	return db.update(logBucket, noChange)
}

func noChange(*change) error { return nil }

// create gives a new file its name only once it is whole, so that a crash leaves nothing that looks like damage.
func create(path string, options *bbolt.Options) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return nil
	}
	// Unlike a rename, a link cannot replace a file that another process has just made.
	if initialize(draft, options) == nil && os.Link(draft, path) == nil {
		return os.Remove(draft)
	}
	// The file is there and empty, or the file system has no links.
	return errors.Join(os.RemoveAll(draft), initialize(path, options))
}

func initialize(path string, options *bbolt.Options) error {
	bolt, err := bbolt.Open(path, 0o600, options)
	if err != nil {
		return err
	}
	return bolt.Close()
}

// Close waits for transactions to end, and lets go of the file.
func (db *DB) Close() (err error) {
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.journal != nil {
		err = db.journal.file.Close()
	}
	return errors.Join(err, db.bolt.Close())
}

// guard makes an error of the panic with which bolt meets a page that was damaged after Open.
func guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	return do()
}

func (db *DB) view(bucket string, read func(*bbolt.Bucket) error) error {
	return guard(func() error {
		return db.bolt.View(func(tx *bbolt.Tx) error { return read(tx.Bucket([]byte(bucket))) })
	})
}

func (db *DB) update(bucket string, write func(*change) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.updateLocked(bucket, write)
}

func (db *DB) updateLocked(bucket string, write func(*change) error) error {
	return db.transact(func(*bbolt.Tx) error { return nil }, bucket, write)
}

// transact prepares the file, takes over the journal's entries and makes a change, in one transaction.
func (db *DB) transact(prepare func(*bbolt.Tx) error, bucket string, write func(*change) error) error {
	var transaction uint64
	err := guard(func() error {
		return db.bolt.Update(func(tx *bbolt.Tx) error {
			transaction = uint64(tx.ID())
			if err := prepare(tx); err != nil {
				return err
			}
			if err := applyChange(tx, logBucket, func(c *change) error { return c.putEntries(*db.recent.Load()) }); err != nil {
				return err
			}
			return applyChange(tx, bucket, write)
		})
	})
	if err == nil && db.journal != nil {
		db.journal.transaction, db.journal.used = transaction, 0
		db.recent.Store(new([]record))
	}
	return err
}

func damaged(format string, args ...any) error { return fmt.Errorf("it is damaged: "+format, args...) }

// Uint64 is the stored form of a number, be it a value or the index of an entry.
func Uint64(n uint64) []byte { return be.AppendUint64(nil, n) }

// indexOf reads the key of an entry. A cursor gives none past the ends of the log.
func indexOf(key []byte) uint64 {
	if key == nil {
		return 0
	}
	return be.Uint64(key)
}

// FirstIndex returns 0 if the log is empty.
func (db *DB) FirstIndex() (uint64, error) { return db.edge((*bbolt.Cursor).First) }

// LastIndex returns 0 if the log is empty.
func (db *DB) LastIndex() (uint64, error) {
	if recent := *db.recent.Load(); len(recent) > 0 {
		return recent[len(recent)-1].index, nil
	}
	return db.edge((*bbolt.Cursor).Last)
}

// find returns an entry as stored, or nil.
func find(recent []record, index uint64) []byte {
	if len(recent) == 0 || index-recent[0].index >= uint64(len(recent)) {
		return nil
	}
	return recent[index-recent[0].index].value
}

func (db *DB) edge(move func(*bbolt.Cursor) (key, value []byte)) (index uint64, err error) {
	err = db.view(logBucket, func(log *bbolt.Bucket) error {
		key, _ := move(log.Cursor())
		index = indexOf(key)
		return nil
	})
	return index, err
}

// Back walks down the log from an entry, for as long as the indexes are
// consecutive and take, given the size of each entry as stored, returns true.
// It returns the lowest index that was taken, or from+1 if none was.
func (db *DB) Back(from uint64, take func(size int) bool) (lowest uint64, err error) {
	lowest = from + 1
	for recent := *db.recent.Load(); find(recent, lowest-1) != nil; lowest-- {
		if !take(len(find(recent, lowest-1))) {
			return lowest, nil
		}
	}
	err = db.view(logBucket, func(log *bbolt.Bucket) error {
		c := log.Cursor()
		for key, value := c.Seek(Uint64(lowest - 1)); key != nil && indexOf(key) == lowest-1 && take(len(value)); key, value = c.Prev() {
			lowest--
		}
		return nil
	})
	return lowest, err
}

// GetLog checks the entry, so that a leader never passes on damage.
func (db *DB) GetLog(index uint64, entry *raft.Log) (err error) {
	if value := find(*db.recent.Load(), index); value != nil {
		*entry, err = decodeEntry(index, value)
		return err
	}
	return db.view(logBucket, func(log *bbolt.Bucket) (err error) {
		value := log.Get(Uint64(index))
		if value == nil {
			return raft.ErrLogNotFound
		}
		*entry, err = decodeEntry(index, value)
		entry.Data = append([]byte(nil), entry.Data...) // The file is mapped only for the transaction.
		return err
	})
}

// StoreLog writes one entry.
func (db *DB) StoreLog(entry *raft.Log) error { return db.StoreLogs([]*raft.Log{entry}) }

// StoreLogs writes entries without their Extensions, where it keeps a checksum.
func (db *DB) StoreLogs(entries []*raft.Log) error {
	records := recordsOf(entries)
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.journal != nil && db.continuesLog(records) {
		if fit, err := db.journal.append(records); err != nil {
			return err
		} else if fit {
			db.recent.Store(new(append(*db.recent.Load(), records...)))
			return nil
		}
	}
	return db.updateLocked(logBucket, func(c *change) error { return c.putEntries(records) })
}

func (db *DB) continuesLog(records []record) bool {
	last, err := db.LastIndex()
	for i, r := range records {
		if r.index != last+1+uint64(i) {
			return false
		}
	}
	return err == nil && last > 0
}

// DeleteRange deletes the entries from first to last, both included.
func (db *DB) DeleteRange(first, last uint64) error {
	return db.update(logBucket, func(c *change) error { return c.deleteRange(Uint64(first), Uint64(last)) })
}

// Get returns a value, or [ErrNotFound].
func (db *DB) Get(key []byte) (value []byte, err error) {
	err = db.view(valuesBucket, func(values *bbolt.Bucket) error {
		mapped := values.Get(key)
		if mapped == nil {
			return ErrNotFound
		}
		value = append(value, mapped...)
		return nil
	})
	return value, err
}

// GetUint64 returns a number, or [ErrNotFound].
func (db *DB) GetUint64(key []byte) (uint64, error) {
	value, err := db.Get(key)
	if err != nil {
		return 0, err
	}
	return decodeUint64(string(key), value)
}

func decodeUint64(name string, value []byte) (uint64, error) {
	if len(value) != 8 {
		return 0, damaged("%s is not a number", name)
	}
	return be.Uint64(value), nil
}

// Set writes a value.
func (db *DB) Set(key, value []byte) error { return db.SetAll(map[string][]byte{string(key): value}) }

// SetUint64 writes a number.
func (db *DB) SetUint64(key []byte, value uint64) error { return db.Set(key, Uint64(value)) }

// SetAll writes several values, of which a crash leaves all or none.
func (db *DB) SetAll(values map[string][]byte) error {
	return db.update(valuesBucket, func(c *change) error {
		for key, value := range values {
			// Within its transaction, bolt would take a nil value for a missing one.
			if err := c.put([]byte(key), append([]byte{}, value...)); err != nil {
				return err
			}
		}
		return nil
	})
}
