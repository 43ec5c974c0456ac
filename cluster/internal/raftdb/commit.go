package raftdb

import (
	"fmt"
	"io"
	"log"
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// A committer is bolt's logger, through which it leaves a commit at the first error.
//
// Bolt logs that error, and then reads every page in another goroutine to find the free ones.
// A disk that fails a write often has a bad page too, and a panic there would end the
// process without a word of the cause. Bolt's plain Rollback, which follows, reads no page.
type committer struct {
	bbolt.Logger
	committing atomic.Bool
}

type commitError struct{ error }

func newCommitter() *committer {
	return &committer{Logger: &bbolt.DefaultLogger{Logger: log.New(io.Discard, "", 0)}}
}

func (c *committer) Errorf(format string, args ...any) {
	if c.committing.Load() {
		panic(commitError{fmt.Errorf(format, args...)})
	}
}

// commit must be called within [DB.transact], which recovers.
func (c *committer) commit(tx *bbolt.Tx) error {
	c.committing.Store(true)
	defer c.committing.Store(false)
	return tx.Commit()
}
