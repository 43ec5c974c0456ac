package fsm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/codec"
)

// Format is the newest format that this version reads. It covers entries,
// snapshots and what Apply does with them. A cluster stays in its format until
// its leader has heard from every member that it reads a newer, and has committed that.
const Format = allocator.NewestFormat

const firstFormat = allocator.FirstFormat

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An Entry is what the leader puts in the log. One with only a time is a tick.
// It is stored as a version byte, msgpack, and the CRC-32C of both.
type Entry struct {
	// Version is the format in force when the entry was made. Zero means the first.
	Version uint32
	// Time is cluster time: what was last committed, plus the leader's monotonic time since.
	Time time.Duration
	// Wall is the leader's wall clock at Time, in Unix milliseconds, or zero. It names the days of the accounts, and dates changes.
	Wall int64
	// Incarnation names the state's history. Only the first entry that sets it has an effect.
	Incarnation string
	// Work is the budget for its batches. Zero is no bound, and is all that the first format has.
	Work int
	// Batches come from [Submission.Next].
	Batches []msgpack.RawMessage
	// Plan is a part of an [allocator.Plan]. It and Estimates count only in the term that made them.
	Estimates []allocator.Estimate
	Plan      []byte
	Term      uint64

	// Each of the fields below is alone in its entry. Restore and Verify give one Outcome.
	Restore *RestorePart
	// Reincarnation begins a new incarnation with the state as it is.
	Reincarnation string
	// Verify has each replica hash its state, for [FSM.Digest].
	Verify bool
	// Divergence raises the alarm that replicas differ or, if it is empty, clears it.
	Divergence *string
	// Format raises the format that the cluster writes.
	Format uint32
	// Change announces a change of the members. It may also come with Restore, and is then recorded if that succeeds.
	Change *api.Change
	// ChangeMade says whether the announced change was made, and so is to be recorded. It gives one Outcome.
	ChangeMade *bool
}

// Encode returns the data of a Raft log entry.
func (e Entry) Encode() ([]byte, error) {
	body, err := codec.Marshal(storeEntry(e))
	data := append(append(make([]byte, 0, 1+len(body)+4), byte(max(e.Version, firstFormat))), body...)
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli)), err
}

// decoded is an entry that has been decoded in full. Only such an entry is applied, so none is applied
// in part.
type decoded struct {
	Entry
	batches []part
	plan    allocator.Plan
}

func decode(data []byte) (d decoded, err error) {
	end := len(data) - 4
	if end < 1 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return d, errors.New("its checksum does not match")
	}
	version := uint32(data[0])
	if err := checkVersion(version); err != nil {
		return d, err
	}
	entry, err := codec.Unmarshal[storedEntry](data[1:end])
	if err = cmp.Or(err, checkVersion(max(entry.Format, firstFormat))); err != nil {
		return d, err
	}
	d.Entry = entry.value()
	d.Version, d.batches = version, make([]part, len(d.Batches))
	for i, encoded := range d.Batches {
		if d.batches[i], err = decodeBatch(encoded, version); err != nil {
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
