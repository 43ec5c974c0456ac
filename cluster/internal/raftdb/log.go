package raftdb

import (
	"cmp"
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

// read passes entries as stored to use, from one downwards, for as long as they are consecutive and use returns true.
func (db *DB) read(from uint64, use func(index uint64, value []byte) (more bool)) error {
	x := db.index.Load()
	for ; x.findRecent(from) != nil; from-- {
		if !use(from, x.findRecent(from)) {
			return nil
		}
	}
	return db.transact(false, func(tx *bbolt.Tx) error {
		if uint64(tx.ID()) < x.transaction {
			return errLostTransaction
		}
		log := tx.Bucket([]byte(logBucket))
		for ; ; from-- {
			value := log.Get(Uint64(from))
			// A transaction after the index's may have deleted it.
			if _, stored := x.stored.search(from); value == nil && stored && uint64(tx.ID()) == x.transaction {
				return damaged("it has lost entry %d", from)
			}
			if value == nil || !use(from, value) {
				return nil
			}
		}
	})
}

// Back walks down the log from an entry, for as long as the indexes are
// consecutive and take, given the size of each entry as stored, returns true.
// It returns the lowest index that was taken, or from+1 if none was.
func (db *DB) Back(from uint64, take func(size int) bool) (lowest uint64, err error) {
	lowest = from + 1
	err = db.read(from, func(index uint64, value []byte) bool {
		if take(len(value)) {
			lowest = index
		}
		return lowest == index
	})
	return lowest, err
}

// GetLog checks the entry, so that a leader never passes on damage.
func (db *DB) GetLog(index uint64, entry *raft.Log) error {
	if value := db.index.Load().findRecent(index); value != nil {
		var err error
		*entry, err = decodeEntry(index, value)
		return err
	}
	decodeErr := raft.ErrLogNotFound
	err := db.read(index, func(_ uint64, value []byte) bool {
		*entry, decodeErr = decodeEntry(index, value)
		entry.Data = append([]byte(nil), entry.Data...) // The file is mapped only for the transaction.
		return false
	})
	return cmp.Or(err, decodeErr)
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
