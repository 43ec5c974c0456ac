package raftdb

import (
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
		switch cause := recover().(type) {
		case nil:
		case commitError:
			err = cause.error
		default:
			err = damaged("%v", cause)
		}
	}()
	// After a panic, bolt's own Update would read every page, as it does after a failed commit. See [committer].
	tx, err := db.bolt.Begin(writable)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit.
	return do(tx)
}

func errLostEntry(index uint64) error { return damaged("it has lost entry %d", index) }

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
		if err := c.putEntries(was.recent); err != nil {
			return err
		}
		if err := write(c); err != nil {
			return err
		}
		if err := writeManifest(tx, c.sum); err != nil {
			return err
		}
		return db.bolt.Logger().(*committer).commit(tx)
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
		return damaged("it has lost its last transaction")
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
		if c.stored.has(r.index) {
			if err := c.deleteEntries(r.index, r.index); err != nil {
				return err
			}
		}
		key := Uint64(r.index)
		c.sum += hashItem(key, r.value)
		c.stored.add(r.index, r.term)
		if err := c.log.Put(key, r.value); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) deleteEntries(first, last uint64) error {
	var deleted runs
	deleted, c.stored = c.stored.cut(first, last)
	for _, r := range deleted {
		for i := range r.last - r.first + 1 {
			key := Uint64(r.first + i)
			value := c.log.Get(key)
			if value == nil {
				return errLostEntry(r.first + i)
			}
			c.sum -= hashItem(key, value)
			if err := c.log.Delete(key); err != nil {
				return err
			}
		}
	}
	return nil
}
