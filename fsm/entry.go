package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/api"
	"github.com/allot/allot/internal/codec"
)

// Format is the newest format that this version reads. It covers entries,
// snapshots and what Apply does with them: any change to what a released entry
// does, even a fix, makes a new one. A cluster writes the first until its leader
// has heard from every member that it reads a newer, and has committed that.
const Format = 1

const firstFormat = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An Entry is what the leader puts in the log. One with only a time is a tick.
// It is stored as a version byte, msgpack, and the CRC-32C of both.
type Entry struct {
	// Time is cluster time: what was last committed, plus the leader's monotonic time since.
	Time time.Duration `msgpack:"time"`
	// Incarnation names the state's history. Only the first one counts.
	Incarnation string `msgpack:"incarnation,omitempty"`
	// Batches are encoded by [EncodeBatch].
	Batches []msgpack.RawMessage `msgpack:"batches,omitempty"`
	// Plan is a part of an [allocator.Plan]. It and Estimates count only in the term that made them.
	Estimates []allocator.Estimate `msgpack:"estimates,omitempty"`
	Plan      []byte               `msgpack:"plan,omitempty"`
	Term      uint64               `msgpack:"term,omitempty"`

	// Each of the rest has an entry to itself. Restore and Verify give one Outcome.
	Restore *RestorePart `msgpack:"restore,omitempty"`
	// Reincarnation begins a new incarnation with the state as it is.
	Reincarnation string `msgpack:"reincarnation,omitempty"`
	// Verify has each replica hash its state, for [FSM.Digest].
	Verify bool `msgpack:"verify,omitempty"`
	// Divergence raises the alarm that replicas differ or, if it is empty, clears it.
	Divergence *string `msgpack:"divergence,omitempty"`
	// Format raises the one that the cluster writes.
	Format uint32 `msgpack:"format,omitempty"`
}

// EncodeBatch lets each request do its own encoding, before the leader gathers them.
func EncodeBatch(batch api.Batch) (msgpack.RawMessage, error) { return codec.Marshal(batch) }

// Encode returns the data of a Raft log entry.
func (e Entry) Encode() ([]byte, error) {
	body, err := codec.Marshal(e)
	data := append(append(make([]byte, 0, 1+len(body)+4), firstFormat), body...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), err
}

// decoded is an entry of which all has been understood, so that none is applied by half.
type decoded struct {
	Entry
	batches []api.Batch
	plan    allocator.Plan
}

func decode(data []byte) (d decoded, err error) {
	end := len(data) - 4
	if end < 1 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return d, errors.New("its checksum does not match")
	}
	if err := checkVersion(uint32(data[0])); err != nil {
		return d, err
	}
	if d.Entry, err = codec.Unmarshal[Entry](data[1:end]); err != nil {
		return d, err
	}
	if err := checkVersion(max(d.Format, firstFormat)); err != nil {
		return d, err
	}
	d.batches = make([]api.Batch, len(d.Batches))
	for i, encoded := range d.Batches {
		if d.batches[i], err = codec.Unmarshal[api.Batch](encoded); err != nil {
			return d, err
		}
	}
	if d.Plan != nil {
		err = d.plan.UnmarshalBinary(d.Plan)
	}
	return d, err
}

func checkVersion(version uint32) error {
	if version < firstFormat || version > Format {
		return fmt.Errorf("it is in format %d, and this version of allot reads up to format %d; upgrade it", version, Format)
	}
	return nil
}
