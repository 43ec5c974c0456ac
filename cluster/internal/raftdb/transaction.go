package raftdb

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"go.etcd.io/bbolt"
)

func damaged(format string, args ...any) error { return fmt.Errorf("it is damaged: "+format, args...) }

// transact rolls back whatever do has not committed. It makes an error of the panic with which bolt meets a damaged page.
func (db *DB) transact(writable bool, do func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	// After a panic, bolt's own Update walks the pages in another goroutine, where a second panic would end the process.
	tx, err := db.bolt.Begin(writable)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	return do(tx)
}

var errLostTransaction = damaged("it has lost its last transaction")

// A change edits bolt and the next index alike.
type change struct {
	index
	log, valuesBucket *bbolt.Bucket
}

func noChange(*change) error { return nil }

func (db *DB) update(write func(*change) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.updateLocked(write)
}

// updateLocked takes over the journal's entries, makes a change and writes the manifest, in one transaction.
func (db *DB) updateLocked(write func(*change) error) error {
	was := db.index.Load()
	c := &change{index: index{transaction: was.transaction + 1, sum: was.sum, values: maps.Clone(was.values), stored: slices.Clone(was.stored)}}
	err := db.transact(true, func(tx *bbolt.Tx) error {
		if err := c.begin(tx); err != nil {
			return err
		}
		if err := cmp.Or(c.putEntries(was.recent), write(c), writeManifest(tx, c.sum)); err != nil {
			return err
		}
		return tx.Commit()
	})
	if err != nil {
		return err
	}
	if db.journal != nil {
		db.journal.transaction, db.journal.used = c.transaction, 0
	}
	db.index.Store(&c.index)
	return nil
}

func (c *change) begin(tx *bbolt.Tx) (err error) {
	switch id := uint64(tx.ID()); {
	case id < c.transaction:
		return errLostTransaction
	case id > c.transaction:
		return ErrInUse // The lock was let go of after the check, and another process has written since.
	}
	if c.log, err = tx.CreateBucketIfNotExists([]byte(logBucket)); err == nil {
		c.valuesBucket, err = tx.CreateBucketIfNotExists([]byte(valuesBucket))
	}
	return err
}

func (c *change) putValue(key string, value []byte) error {
	if old, found := c.values[key]; found {
		c.sum -= hashItem([]byte(key), old)
	}
	c.sum += hashItem([]byte(key), value)
	c.values[key] = append([]byte{}, value...)
	return c.valuesBucket.Put([]byte(key), c.values[key])
}

func (c *change) putEntries(records []record) error {
	c.log.FillPercent = 1 // The log grows only at its end, so no page needs room to spare.
	for _, r := range records {
		key := Uint64(r.index)
		if _, found := c.stored.search(r.index); found {
			c.sum -= hashItem(key, c.log.Get(key))
		}
		c.sum += hashItem(key, r.value)
		c.stored.add(r.index)
		if err := c.log.Put(key, r.value); err != nil {
			return err
		}
	}
	return nil
}

// deleteEntries collects the keys first, since a cursor can skip one when it moves on from a deletion.
func (c *change) deleteEntries(first, last uint64) error {
	if first > last {
		return nil
	}
	c.stored = c.stored.without(first, last)
	var keys [][]byte
	cursor, end := c.log.Cursor(), Uint64(last)
	for key, value := cursor.Seek(Uint64(first)); key != nil && bytes.Compare(key, end) <= 0; key, value = cursor.Next() {
		c.sum -= hashItem(key, value)
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := c.log.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
