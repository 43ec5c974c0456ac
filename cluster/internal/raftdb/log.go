package raftdb

import (
	"crypto/rand"
	"errors"
	"path/filepath"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// JournalFile is the name of the journal, in the directory of the bolt file.
const JournalFile = "raft.journal"

// journalSalt names a value that is set once there is a journal.
const journalSalt = "AllotJournal"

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
	if err = db.updateLocked(func(c *change) error { return c.putValue(journalSalt, salt) }); err != nil {
		db.journal = nil // Open would not read it.
		return errors.Join(err, j.file.Close())
	}
	return nil
}

// EmptyJournal stores in bolt what only the journal has.
func (db *DB) EmptyJournal() error {
	if len(db.index.Load().recent) == 0 {
		return nil
	}
	return db.update(noChange)
}

// FirstIndex returns 0 if the log is empty.
func (db *DB) FirstIndex() (uint64, error) {
	if stored := db.index.Load().stored; len(stored) > 0 {
		return stored[0].first, nil
	}
	return 0, nil
}

// LastIndex returns 0 if the log is empty.
func (db *DB) LastIndex() (uint64, error) { return db.index.Load().last(), nil }

func (x *index) last() uint64 {
	if len(x.stored) == 0 {
		return 0
	}
	return x.stored[len(x.stored)-1].last + uint64(len(x.recent))
}

// Back walks down the log from an entry, for as long as the indexes are
// consecutive and take, given the size of each entry as stored, returns true.
// It returns the lowest index that was taken, or from+1 if none was.
func (db *DB) Back(from uint64, take func(size int) bool) (lowest uint64, err error) {
	x := db.index.Load()
	lowest = from + 1
	for ; x.findRecent(lowest-1) != nil; lowest-- {
		if !take(len(x.findRecent(lowest - 1))) {
			return lowest, nil
		}
	}
	err = db.transact(false, func(tx *bbolt.Tx) error {
		for log := tx.Bucket([]byte(logBucket)); x.stored.has(lowest-1) && take(len(log.Get(Uint64(lowest-1)))); {
			lowest--
		}
		return nil
	})
	return lowest, err
}

// GetLog checks the entry, so that a leader never passes on damage.
func (db *DB) GetLog(index uint64, entry *raft.Log) error {
	if err := db.getLog(index, entry); err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	// Bolt is ahead of the index while a write ends. Only between writes does a difference mean damage.
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.getLog(index, entry)
}

func (db *DB) getLog(index uint64, entry *raft.Log) (err error) {
	x := db.index.Load()
	if value := x.findRecent(index); value != nil {
		*entry, err = decodeEntry(index, value)
		return err
	}
	i, stored := x.stored.search(index)
	if !stored {
		return raft.ErrLogNotFound
	}
	return db.transact(false, func(tx *bbolt.Tx) (err error) {
		value := tx.Bucket([]byte(logBucket)).Get(Uint64(index))
		if value == nil {
			return errLostEntry(index)
		}
		if *entry, err = decodeEntry(index, value); err == nil && entry.Term != x.stored[i].term {
			return errLostEntry(index)
		}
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
	if next := *db.index.Load(); db.journal != nil && continues(next.last(), records) {
		if fit, err := db.journal.append(records); err != nil {
			return err
		} else if fit {
			next.recent = append(next.recent, records...)
			db.index.Store(&next)
			return nil
		}
	}
	return db.updateLocked(func(c *change) error { return c.putEntries(records) })
}

func continues(last uint64, records []record) bool {
	for i, r := range records {
		if r.index != last+1+uint64(i) {
			return false
		}
	}
	return last > 0
}

// DeleteRange deletes the entries from first to last, both included.
func (db *DB) DeleteRange(first, last uint64) error {
	return db.update(func(c *change) error { return c.deleteEntries(first, last) })
}
