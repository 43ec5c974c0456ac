// Package compact is the encoding of commands and plans in the log, from format 2. Every replica
// decodes every command, and msgpack with its field names took as long as applying one.
//
//	bool, unsigned   an unsigned varint
//	signed           a signed varint
//	float64          eight bytes, little-endian
//	string, []byte   its length, and its bytes
//	slice            its length, and its elements
//	map              its length, and its keys and values, by key
//	pointer          its value
//	struct           a varint with a bit for each field that is a struct or is not zero, and those fields
//
// A slice, map or pointer that is not a field is 0 if it is nil, and otherwise follows a 1.
// A type with a binary form of its own is the length of that, and its bytes. A field is known by its
// position, so new ones go at the end, and a reader refuses one that it does not know. Nil and empty
// fields stay apart. Equal values give equal bytes.
package compact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
)

// A Codec encodes and decodes one type.
type Codec[T any] struct{ coder coder }

// For panics if the type has something that cannot be encoded, or refers to itself.
func For[T any]() Codec[T] { return Codec[T]{coderOf(reflect.TypeFor[T]())} }

// Append appends a value's encoding.
func (c Codec[T]) Append(out []byte, value *T) []byte {
	return c.coder.write(out, reflect.ValueOf(value).Elem())
}

// Read decodes the next value into one that is zero, and returns the bytes that follow it. Only a []byte in it shares the data's memory.
func (c Codec[T]) Read(data []byte, value *T) (rest []byte, err error) {
	return c.coder.read(data, reflect.ValueOf(value).Elem())
}

// ReadAll is [Codec.Read] for data that has exactly one value.
func (c Codec[T]) ReadAll(data []byte, value *T) error {
	rest, err := c.Read(data, value)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the value", len(rest))
	}
	return err
}

var errShort = errors.New("the data ends within a value")

func readNumber(in []byte) (n uint64, rest []byte, err error) {
	n, size := binary.Uvarint(in)
	if size <= 0 {
		return 0, nil, errShort
	}
	return n, in[size:], nil
}

// readLength relies on each element taking at least a byte, so that no input can claim more than it has.
func readLength(in []byte) (n int, rest []byte, err error) {
	claimed, rest, err := readNumber(in)
	if err != nil || claimed > uint64(len(rest)) {
		return 0, nil, errShort
	}
	return int(claimed), rest, nil
}

// AppendBytes appends a length and some bytes.
func AppendBytes[S string | []byte](out []byte, data S) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

// ReadBytes reads what [AppendBytes] wrote, without copying it.
func ReadBytes(in []byte) (data, rest []byte, err error) {
	n, rest, err := readLength(in)
	return rest[:n:n], rest[n:], err
}
