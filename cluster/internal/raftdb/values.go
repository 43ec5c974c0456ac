package raftdb

import (
	"slices"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Raft's names for its term and its vote.
const (
	CurrentTerm   = "CurrentTerm"
	VoteTerm      = "LastVoteTerm"
	VoteCandidate = "LastVoteCand"
)

// ErrNotFound is the error for a value that was never set. Raft knows it by its text.
var ErrNotFound = raftboltdb.ErrKeyNotFound

// Uint64 is the stored form of a number, be it a value or the index of an entry.
func Uint64(n uint64) []byte { return be.AppendUint64(nil, n) }

// Get returns a value, or [ErrNotFound].
func (db *DB) Get(key []byte) ([]byte, error) {
	value, found := db.index.Load().values[string(key)]
	if !found {
		return nil, ErrNotFound
	}
	return slices.Clone(value), nil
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
	return db.update(func(c *change) error {
		for key, value := range values {
			if err := c.putValue(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}
