package raftdb

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// fuzzPageSize is small, so that a short input has many pages.
const fuzzPageSize = 128

// onePage returns a page with a header and a body, padded to whole pages.
func onePage(id uint64, flags, count uint16, body []byte) []byte {
	overflow := (pageHeaderSize + len(body) - 1) / fuzzPageSize
	header := native.AppendUint32(native.AppendUint16(native.AppendUint16(native.AppendUint64(nil, id), flags), count), uint32(overflow))
	return slices.Concat(header, body, make([]byte, (overflow+1)*fuzzPageSize-pageHeaderSize-len(body)))
}

func oneLeaf(id uint64, flags uint32, key, value []byte) []byte {
	var body []byte
	for _, field := range []uint32{flags, elementSize, uint32(len(key)), uint32(len(value))} {
		body = native.AppendUint32(body, field)
	}
	return onePage(id, leafPage, 1, slices.Concat(body, key, value))
}

// FuzzFile takes its input as an entry, and as the pages after the meta pages: a freelist, a root page and the rest.
func FuzzFile(f *testing.F) {
	const freelist, root = 2, 3
	entry := encodeEntry(&raft.Log{Index: 7, Term: 300, Data: []byte("data"), AppendedAt: time.Unix(1<<30, 5)})
	sums := make([]byte, 16)
	bucket := func(name string, page uint64, inline []byte) []byte {
		header := native.AppendUint64(native.AppendUint64(nil, page), 0)
		return slices.Concat(onePage(freelist, freelistPage, 0, nil), oneLeaf(root, bucketElement, []byte(name), append(header, inline...)))
	}
	walkPages := func(pages []byte) (*contents, error) {
		file := slices.Concat(make([]byte, 2*fuzzPageSize), pages, make([]byte, fuzzPageSize))
		size, c := uint64(len(file)), newContents(0)
		w, err := newWalk(bytes.NewReader(file), size, fuzzPageSize, meta{pages: size / fuzzPageSize})
		if err != nil {
			return nil, err
		}
		if err := w.freelist(freelist); err != nil {
			return nil, err
		}
		return c, w.bucket(root, nil, func(e element) error { return c.addBucket(w, e, []string{manifestBucket, valuesBucket, logBucket}) })
	}
	branch := slices.Concat(native.AppendUint64(native.AppendUint32(native.AppendUint32(nil, elementSize), 8), 5), Uint64(7))
	for _, pages := range [][]byte{
		bucket(manifestBucket, 0, oneLeaf(0, 0, []byte(manifestKey), be.AppendUint32(sums, checksum(nil, sums)))),
		bucket(valuesBucket, 0, oneLeaf(0, 0, []byte(CurrentTerm), Uint64(3))),
		slices.Concat(bucket(logBucket, 4, nil), onePage(4, branchPage, 1, branch), oneLeaf(5, 0, Uint64(7), entry)),
	} {
		_, err := walkPages(pages)
		require.NoError(f, err)
		f.Add(pages)
	}
	f.Add(entry)

	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := walkPages(data); err == nil {
			require.True(t, slices.IsSorted(c.buckets))
		}
		if decoded, err := decodeEntry(7, data); err == nil {
			again, err := decodeEntry(7, encodeEntry(&decoded))
			require.NoError(t, err)
			require.Equal(t, decoded, again)
		}
	})
}
