package raftdb

import (
	"errors"
	"os"
	"slices"

	"go.etcd.io/bbolt"
)

// contents is what a walk of the whole file found.
type contents struct {
	index
	buckets  []string
	manifest manifest // zero if there is none

	currentTerm, voteTerm, lastEntryTerm uint64
}

func newContents(transaction uint64) *contents {
	return &contents{index: index{transaction: transaction, values: map[string][]byte{}}}
}

// check reads a whole file, before bolt reads any more of it than the meta pages.
func check(path string) (_ *contents, err error) {
	// Opened read-only, bolt takes the lock and finds the page size, and does no more.
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, bolt.Close()) }()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size, pageSize := uint64(info.Size()), uint64(bolt.Info().PageSize)
	latest, previous, err := readMetas(file, pageSize)
	if err != nil {
		return nil, err
	}
	read := func(m meta, buckets ...string) (*contents, error) {
		c := newContents(m.transaction)
		w, err := newWalk(file, size, pageSize, m)
		if err != nil {
			return c, err
		}
		if err := w.bucket(m.root, nil, func(e element) error { return c.addBucket(w, e, buckets) }); err != nil {
			return c, err
		}
		return c, w.freelist(m.freelist)
	}
	c, err := read(latest, manifestBucket, valuesBucket, logBucket)
	if err != nil {
		return nil, err
	}
	if c.manifest.transaction != latest.transaction {
		// Either an older release has written since, or an earlier root page has taken the place of
		// the last. An older release changes nothing in its first transaction, so a new root page
		// right after a manifest was written is not its work. The pages of the previous transaction
		// may have been reused, so an error in them means nothing.
		before, _ := read(previous, manifestBucket)
		if before.manifest.transaction == previous.transaction && previous.root != latest.root {
			return nil, damaged("its root page is out of date")
		}
	}
	return c, c.verify()
}

// addBucket reads an element of the root page, if it is among the buckets that are wanted.
func (c *contents) addBucket(w *walk, bucket element, wanted []string) error {
	name := string(bucket.key)
	if bucket.flags != bucketElement || len(bucket.value) < bucketHeaderSize {
		return damaged("a bucket is malformed")
	}
	c.buckets = append(c.buckets, name)
	if !slices.Contains(wanted, name) {
		return nil
	}
	return w.bucket(native.Uint64(bucket.value), bucket.value[bucketHeaderSize:], func(e element) (err error) {
		switch {
		case e.flags != 0:
			return damaged("a value is marked as a bucket")
		case name == manifestBucket && string(e.key) == manifestKey:
			c.manifest, err = decodeManifest(e.value)
			return err
		case name == valuesBucket:
			return c.addValue(e)
		case name == logBucket && len(e.key) == 8:
			return c.addEntry(e)
		}
		return damaged("the bucket %q has a key that does not belong there", name)
	})
}

func (c *contents) addValue(e element) (err error) {
	c.sum += hashItem(e.key, e.value)
	name := string(e.key)
	switch c.values[name] = slices.Clone(e.value); name {
	case CurrentTerm:
		c.currentTerm, err = decodeUint64(name, e.value)
	case VoteTerm:
		c.voteTerm, err = decodeUint64(name, e.value)
	}
	return err
}

func (c *contents) addEntry(e element) error {
	c.sum += hashItem(e.key, e.value)
	entry, err := decodeEntry(be.Uint64(e.key), e.value)
	c.lastEntryTerm = entry.Term
	c.stored.add(be.Uint64(e.key), entry.Term)
	return err
}

// verify holds the contents against the manifest or, if an older release wrote them, against each other.
func (c *contents) verify() error {
	buckets := []string{manifestBucket, valuesBucket, logBucket}
	switch {
	case c.transaction <= 1: // Bolt has only created the file.
		buckets = nil
	case c.manifest == manifest{}:
		buckets = buckets[1:]
	}
	switch {
	case !slices.Equal(c.buckets, buckets):
		return damaged("its buckets are %.20q", c.buckets)
	case c.manifest.transaction > c.transaction:
		return damaged("its meta pages are out of date")
	case c.manifest.transaction == c.transaction:
		if c.manifest.sum != c.sum {
			return damaged("its log and values are not those that were written")
		}
	// Raft stores a term before any vote or entry of that term, except for the entry that founds a cluster.
	case c.voteTerm > c.currentTerm || c.lastEntryTerm > max(c.currentTerm, 1):
		return damaged("its term is behind its vote or its log")
	}
	return nil
}
