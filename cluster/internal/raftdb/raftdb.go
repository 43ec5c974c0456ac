// Package raftdb keeps Raft's log and a few named values in a bolt file, and
// refuses to open one that does not hold what was written to it.
//
// The buckets, keys and encodings are those of hashicorp/raft-boltdb, through
// which older releases read and write the same file. That library cannot add to
// its transactions, and the [manifest] must change in each one. Once no older
// release will open the file again, appends go through a [journal] beside it.
package raftdb

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The buckets, in the order of their names.
const (
	manifestBucket = "allot"
	valuesBucket   = "conf"
	logBucket      = "logs"
)

// ErrInUse is the error for a file that another process has open.
var ErrInUse = bolterrors.ErrTimeout

// lockTimeout is how long to wait for another process to let go of the file.
const lockTimeout = time.Second

// A DB is Raft's LogStore and its StableStore. A crash leaves all of
// a write or none, and each is on the disk when it returns.
type DB struct {
	bolt *bbolt.DB

	writing sync.Mutex
	journal *journal // nil until it is started
	index   atomic.Pointer[index]
}

func newDB(bolt *bbolt.DB, found index) *DB {
	db := &DB{bolt: bolt}
	db.index.Store(&found)
	return db
}

// Open checks the whole file and its journal, or creates the file if there is none.
func Open(path string) (*DB, error) {
	options := &bbolt.Options{Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, Logger: newCommitter()}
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
	db := newDB(bolt, found.index)
	if err := db.load(found); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// load makes the manifest that of the contents, whichever release wrote them.
func (db *DB) load(found *contents) (err error) {
	if salt := found.values[journalSalt]; salt != nil {
		// An older release commits an empty transaction before it refuses the file, so the last one may not be ours.
		if db.journal, found.recent, err = openJournal(db.journalPath(), salt, found.manifest.transaction); err != nil {
			return err
		}
		db.index.Store(&found.index)
	}
	return db.update(noChange)
}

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
