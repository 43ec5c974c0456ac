package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// checkPages walks a bolt file read-only. Opening it to write walks it too, but
// in a goroutine whose panic on a damaged page nothing can catch.
func checkPages(path string) (err error) {
	info, _ := os.Stat(path)
	if info == nil || info.Size() == 0 {
		return nil // The open that follows makes the file, or says why it cannot.
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	// The process that had the lock until now may have grown it.
	if info, err = os.Stat(path); err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("it is cut short, to %d of %d bytes", info.Size(), tx.Size())
		}
		return checkKeys(tx.Cursor().Bucket())
	})
}

// checkKeys reads a bucket both ways that bolt can: along its leaves, and down from its root.
func checkKeys(bucket *bbolt.Bucket) error {
	var previous []byte
	return bucket.ForEach(func(key, value []byte) error {
		inner := bucket.Bucket(key)
		if bytes.Compare(previous, key) >= 0 || inner == nil && (value == nil || bucket.Get(key) == nil) {
			return errors.New("it is damaged: its keys are out of order")
		}
		if previous = key; inner != nil {
			return checkKeys(inner)
		}
		return nil
	})
}

// snapshotKey holds the index of the newest snapshot that was written whole.
var snapshotKey = []byte("AllotSnapshot")

// checkReach finds a snapshot that has gone missing from behind an empty log.
// Raft would take the node for one that has never had an entry, and let it vote so.
func (s *store) checkReach() error {
	reached, err := s.GetUint64(snapshotKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	last, lastErr := s.LastIndex()
	snapshots, listErr := s.snapshots.List()
	if len(snapshots) > 0 {
		last = max(last, snapshots[0].Index)
	}
	if err = errors.Join(err, lastErr, listErr); err == nil && last < reached {
		err = fmt.Errorf("the newest snapshot, of index %d, is damaged or missing", reached)
	}
	return err
}
