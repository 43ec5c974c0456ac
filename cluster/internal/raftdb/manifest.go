package raftdb

import (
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
	bucket, err := tx.CreateBucketIfNotExists([]byte(manifestBucket))
	if err != nil {
		return err
	}
	data := be.AppendUint64(Uint64(uint64(tx.ID())), sum)
	return bucket.Put([]byte(manifestKey), be.AppendUint32(data, checksum(nil, data)))
}
