package compact

import (
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// A coder handles the addressable values of one type.
type coder struct {
	write func(out []byte, v reflect.Value) []byte
	read  func(in []byte, v reflect.Value) (rest []byte, err error)
}

// ownForm is a type with a binary form of its own. Appending that must not fail.
type ownForm interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

func coderOf(t reflect.Type) coder {
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[ownForm]()):
		return coder{writeOwn, readOwn}
	case kind == reflect.Bool:
		return coder{writeBool, readBool}
	case kind == reflect.Int || kind == reflect.Int64:
		return coder{func(out []byte, v reflect.Value) []byte { return binary.AppendVarint(out, v.Int()) }, readInt}
	case kind == reflect.Uint64:
		return coder{func(out []byte, v reflect.Value) []byte { return binary.AppendUvarint(out, v.Uint()) }, readUint}
	case kind == reflect.Float64:
		return coder{writeFloat, readFloat}
	case kind == reflect.String:
		return coder{func(out []byte, v reflect.Value) []byte { return AppendBytes(out, v.String()) }, readString}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return coder{func(out []byte, v reflect.Value) []byte { return AppendBytes(out, v.Bytes()) }, readByteSlice}
	case kind == reflect.Slice:
		return sliceCoder(t)
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return mapCoder(t)
	case kind == reflect.Pointer:
		return optional(pointerCoder(t))
	case kind == reflect.Struct && t.NumField() <= 64:
		return structCoder(t)
	}
	panic(fmt.Sprintf("compact: cannot encode %v", t))
}

func writeOwn(out []byte, v reflect.Value) []byte {
	start := len(out)
	out, err := v.Addr().Interface().(ownForm).AppendBinary(out)
	if err != nil {
		panic(err)
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(out, start, binary.AppendUvarint(length[:0], uint64(len(out)-start))...)
}

func readOwn(in []byte, v reflect.Value) ([]byte, error) {
	data, rest, err := ReadBytes(in)
	if err != nil {
		return nil, err
	}
	return rest, v.Addr().Interface().(ownForm).UnmarshalBinary(data)
}

func writeBool(out []byte, v reflect.Value) []byte {
	if v.Bool() {
		return append(out, 1)
	}
	return append(out, 0)
}

func readFlag(in []byte) (set bool, rest []byte, err error) {
	if len(in) == 0 || in[0] > 1 {
		return false, nil, errors.New("want 0 or 1")
	}
	return in[0] == 1, in[1:], nil
}

func readBool(in []byte, v reflect.Value) ([]byte, error) {
	set, rest, err := readFlag(in)
	v.SetBool(set)
	return rest, err
}

func readInt(in []byte, v reflect.Value) ([]byte, error) {
	n, size := binary.Varint(in)
	if size <= 0 || v.OverflowInt(n) {
		return nil, errShort
	}
	v.SetInt(n)
	return in[size:], nil
}

func readUint(in []byte, v reflect.Value) ([]byte, error) {
	n, rest, err := readNumber(in)
	v.SetUint(n)
	return rest, err
}

func writeFloat(out []byte, v reflect.Value) []byte {
	return binary.LittleEndian.AppendUint64(out, math.Float64bits(v.Float()))
}

func readFloat(in []byte, v reflect.Value) ([]byte, error) {
	if len(in) < 8 {
		return nil, errShort
	}
	v.SetFloat(math.Float64frombits(binary.LittleEndian.Uint64(in)))
	return in[8:], nil
}

func readString(in []byte, v reflect.Value) ([]byte, error) {
	data, rest, err := ReadBytes(in)
	v.SetString(string(data))
	return rest, err
}

func readByteSlice(in []byte, v reflect.Value) ([]byte, error) {
	data, rest, err := ReadBytes(in)
	v.SetBytes(data)
	return rest, err
}

func isNilable(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Map }

// elementCoder is for a value that is no field, so that nothing else says whether it is nil.
func elementCoder(t reflect.Type) coder {
	if isNilable(t) && t != reflect.TypeFor[[]byte]() {
		return optional(coderOf(t))
	}
	return coderOf(t)
}

func optional(c coder) coder {
	return coder{
		write: func(out []byte, v reflect.Value) []byte {
			if v.IsNil() {
				return append(out, 0)
			}
			return c.write(append(out, 1), v)
		},
		read: func(in []byte, v reflect.Value) ([]byte, error) {
			present, rest, err := readFlag(in)
			if !present {
				return rest, err
			}
			return c.read(rest, v)
		},
	}
}

// pointerCoder is for a pointer that is not nil.
func pointerCoder(t reflect.Type) coder {
	element := elementCoder(t.Elem())
	return coder{
		write: func(out []byte, v reflect.Value) []byte { return element.write(out, v.Elem()) },
		read: func(in []byte, v reflect.Value) ([]byte, error) {
			v.Set(reflect.New(t.Elem()))
			return element.read(in, v.Elem())
		},
	}
}

func sliceCoder(t reflect.Type) coder {
	element, empty := elementCoder(t.Elem()), reflect.MakeSlice(t, 0, 0)
	return coder{
		write: func(out []byte, v reflect.Value) []byte {
			out = binary.AppendUvarint(out, uint64(v.Len()))
			for i := range v.Len() {
				out = element.write(out, v.Index(i))
			}
			return out
		},
		read: func(in []byte, v reflect.Value) ([]byte, error) {
			n, in, err := readLength(in)
			v.Set(empty)
			v.Grow(n)
			v.SetLen(n)
			v.SetCap(n)
			for i := 0; i < n && err == nil; i++ {
				in, err = element.read(in, v.Index(i))
			}
			return in, err
		},
	}
}

func mapCoder(t reflect.Type) coder {
	element := elementCoder(t.Elem())
	return coder{
		write: func(out []byte, v reflect.Value) []byte {
			keys, value := v.MapKeys(), reflect.New(t.Elem()).Elem()
			slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
			out = binary.AppendUvarint(out, uint64(len(keys)))
			for _, key := range keys {
				value.Set(v.MapIndex(key))
				out = element.write(AppendBytes(out, key.String()), value)
			}
			return out
		},
		read: func(in []byte, v reflect.Value) ([]byte, error) {
			n, in, err := readLength(in)
			v.Set(reflect.MakeMapWithSize(t, n))
			key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			for i := 0; i < n && err == nil; i++ {
				if in, err = readString(in, key); err == nil {
					value.SetZero()
					in, err = element.read(in, value)
					v.SetMapIndex(key, value)
				}
			}
			return in, err
		},
	}
}

type field struct {
	coder
	index int
}

func structCoder(t reflect.Type) coder {
	var fields []field
	for f := range t.Fields() {
		switch {
		case !f.IsExported() && f.Type.Size() == 0:
		case !f.IsExported():
			panic(fmt.Sprintf("compact: %v would lose its field %s", t, f.Name))
		case f.Type.Kind() == reflect.Pointer:
			fields = append(fields, field{pointerCoder(f.Type), f.Index[0]})
		default:
			fields = append(fields, field{coderOf(f.Type), f.Index[0]})
		}
	}
	return coder{
		write: func(out []byte, v reflect.Value) []byte {
			var present uint64
			for i := range fields {
				if !isZero(v.Field(fields[i].index)) {
					present |= 1 << i
				}
			}
			for out = binary.AppendUvarint(out, present); present != 0; present &= present - 1 {
				f := &fields[bits.TrailingZeros64(present)]
				out = f.write(out, v.Field(f.index))
			}
			return out
		},
		read: func(in []byte, v reflect.Value) ([]byte, error) {
			present, in, err := readNumber(in)
			if present>>len(fields) != 0 {
				return nil, fmt.Errorf("%v has no field %d", t, bits.Len64(present))
			}
			for ; present != 0 && err == nil; present &= present - 1 {
				f := &fields[bits.TrailingZeros64(present)]
				in, err = f.read(in, v.Field(f.index))
			}
			return in, err
		},
	}
}

// isZero keeps the sign of a zero, which would show in a snapshot. A struct is always written, and has its own bits.
func isZero(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float64:
		return math.Float64bits(v.Float()) == 0
	case reflect.Struct:
		return false
	}
	return v.IsZero()
}
