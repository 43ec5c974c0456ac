package history

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"reflect"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Digest sums up one state of a replica after another. No record changes once a view
// of the state has been taken, so it is written out only the first time that it is seen.
type Digest struct {
	bytes.Buffer
	sums map[any]uint32 // by the record, which is a pointer or a small value
}

// Record writes a record's checksum in place of what write would, if w is a [Digest].
func Record[T any](w io.Writer, record T, write func() error) error {
	d, summing := w.(*Digest)
	if !summing || !reflect.TypeFor[T]().Comparable() {
		return write()
	}
	sum, known := d.sums[record]
	if start := d.Len(); !known {
		if err := write(); err != nil {
			return err
		}
		sum = crc32.Checksum(d.Bytes()[start:], castagnoli)
		d.sums[record] = sum
		d.Truncate(start)
	}
	_, err := d.Write(binary.BigEndian.AppendUint32(d.AvailableBuffer(), sum))
	return err
}

// NewDigest returns one that has seen no record.
func NewDigest() *Digest { return &Digest{sums: map[any]uint32{}} }

// Sum returns the checksum of what a function writes.
func (d *Digest) Sum(write func(io.Writer) error) (uint32, error) {
	d.Reset()
	err := write(d)
	return crc32.Checksum(d.Bytes(), castagnoli), err
}
