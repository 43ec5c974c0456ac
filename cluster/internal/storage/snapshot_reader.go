package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc64"
	"io"
	"os"

	"github.com/hashicorp/raft"
)

// Open implements [raft.SnapshotStore].
func (s *SnapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.files.Open(id)
	if err != nil {
		return nil, nil, s.unreadable(id, err)
	}
	r := &snapshotReader{ReadCloser: state, snapshots: s, id: id, left: meta.Size, sum: crc64.New(crc64.MakeTable(crc64.ECMA))}
	text, readErr := os.ReadFile(s.path(id, "meta.json"))
	s.mu.Lock()
	err = errors.Join(s.check(id, meta), readErr, json.Unmarshal(text, &r.want))
	s.mu.Unlock()
	if err != nil {
		return nil, nil, s.unreadable(id, errors.Join(err, state.Close()))
	}
	s.store.SnapshotBytes.Store(uint64(meta.Size))
	return meta, r, nil
}

// unreadable fails the node if the snapshot is the newest. An older one may just have been removed to make room.
func (s *SnapshotStore) unreadable(id string, err error) error {
	if s.Newest().ID == id {
		s.store.Fail(fmt.Errorf("reading snapshot %q: %w", id, err))
	}
	return err
}

// A snapshotReader withholds the end of a file that has been damaged since Raft opened and
// checked it. A follower would store those bytes as its newest snapshot before it read them.
type snapshotReader struct {
	io.ReadCloser
	snapshots *SnapshotStore
	id        string
	left      int64
	sum       hash.Hash64
	want      struct{ CRC []byte } // as Raft has it in the metadata
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.sum.Write(p[:n])
	if r.left -= int64(n); r.left <= 0 && !bytes.Equal(r.sum.Sum(nil), r.want.CRC) {
		return 0, r.snapshots.unreadable(r.id, errors.New("it fails its checksum"))
	}
	return n, err
}
