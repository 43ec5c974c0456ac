package raftdb

import (
	"bytes"
	"hash/crc32"

	"go.etcd.io/bbolt"
)

// A manifest says what the file held when a transaction ended.
//
// Older releases write to the file and leave the manifest as it is. So it binds
// only if its transaction is the file's last, which bolt's checksummed meta page
// tells. Damage must not be able to make it look outdated or absent. It is
// therefore small enough to be stored within the root page, to which the meta
// page points, and its bucket is the first there.
type manifest struct {
	transaction uint64
	// sum adds up the [hashItem] of every entry and value, so a change costs only what it touches.
	sum uint64
}

const (
	manifestKey  = "manifest"
	manifestSize = 8 + 8 + crc32.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(head, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, data)
}

// hashItem includes the length of the key, and so is never zero.
func hashItem(key, value []byte) uint64 { return uint64(len(key))<<32 | uint64(checksum(key, value)) }

func decodeManifest(data []byte) (manifest, error) {
	if len(data) != manifestSize || be.Uint32(data[16:]) != checksum(nil, data[:16]) {
		return manifest{}, damaged("its manifest fails its checksum")
	}
	return manifest{be.Uint64(data), be.Uint64(data[8:])}, nil
}

func writeManifest(tx *bbolt.Tx, sum uint64) error {
	data := be.AppendUint64(Uint64(uint64(tx.ID())), sum)
	return tx.Bucket([]byte(manifestBucket)).Put([]byte(manifestKey), be.AppendUint32(data, checksum(nil, data)))
}

// A change edits one bucket, and keeps the manifest's sum up to date.
type change struct {
	bucket *bbolt.Bucket
	sum    uint64
}

func applyChange(tx *bbolt.Tx, bucket string, write func(*change) error) error {
	m, err := decodeManifest(tx.Bucket([]byte(manifestBucket)).Get([]byte(manifestKey)))
	if err != nil {
		return err
	}
	c := &change{tx.Bucket([]byte(bucket)), m.sum}
	if err := write(c); err != nil {
		return err
	}
	return writeManifest(tx, c.sum)
}

func (c *change) put(key, value []byte) error {
	if old := c.bucket.Get(key); old != nil {
		c.sum -= hashItem(key, old)
	}
	c.sum += hashItem(key, value)
	return c.bucket.Put(key, value)
}

func (c *change) putEntries(records []record) error {
	c.bucket.FillPercent = 1 // The log grows only at its end, so no page needs room to spare.
	for _, r := range records {
		if err := c.put(Uint64(r.index), r.value); err != nil {
			return err
		}
	}
	return nil
}

// deleteRange collects the keys first, since a cursor can skip one when it moves on from a deletion.
func (c *change) deleteRange(first, last []byte) error {
	var keys [][]byte
	cursor := c.bucket.Cursor()
	for key, value := cursor.Seek(first); key != nil && bytes.Compare(key, last) <= 0; key, value = cursor.Next() {
		c.sum -= hashItem(key, value)
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := c.bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
