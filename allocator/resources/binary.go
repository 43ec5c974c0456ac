package resources

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
)

// The binary form is what logs and snapshots hold, so it never changes.
// Numbers are unsigned varints, and a string is its length and its bytes.
//
//	bag   = count item...
//	item  = kind value
//	kind  = 1 + its position in commonKinds | 0 spelling
//	value = thousandths copies | count (begin end)... | count string...

var errDamaged = errors.New("resources: damaged binary bag")

// MarshalBinary returns a compact form that keeps every amount exactly.
func (b Bag) MarshalBinary() ([]byte, error) {
	return b.AppendBinary(make([]byte, 0, 1+8*len(b.items)))
}

// AppendBinary appends what [Bag.MarshalBinary] returns.
func (b Bag) AppendBinary(out []byte) ([]byte, error) {
	number := func(n uint64) { out = binary.AppendUvarint(out, n) }
	text := func(s string) {
		number(uint64(len(s)))
		out = append(out, s...)
	}
	number(uint64(len(b.items)))
	for _, it := range b.items {
		common := slices.Index(commonKinds, it.kind)
		number(uint64(common + 1))
		if common < 0 {
			text(it.kind.spelling)
		}
		if it.members == nil {
			number(uint64(it.amount))
			number(it.copies)
			continue
		}
		number(uint64(len(it.members.ranges) + len(it.members.set)))
		for _, r := range it.members.ranges {
			number(r.Begin)
			number(r.End)
		}
		for _, s := range it.members.set {
			text(s)
		}
	}
	return out, nil
}

// UnmarshalBinary reads what [Bag.MarshalBinary] wrote.
func (b *Bag) UnmarshalBinary(data []byte) error {
	bag, err := recentBinaries.read(data, readBinary)
	if err == nil {
		*b = bag
	}
	return err
}

var (
	recentBinaries  recent[Bag]
	recentSpellings recent[*kind]
)

func readBinary(data []byte) (Bag, error) {
	in := binaryReader{rest: data}
	items := make([]item, in.count())
	for i := range items {
		it, err := in.item()
		if err != nil || i > 0 && items[i-1].compare(it) >= 0 {
			return Bag{}, errors.Join(errDamaged, err)
		}
		items[i] = it
	}
	switch {
	case in.short || len(in.rest) > 0:
		return Bag{}, errDamaged
	case len(items) == 0:
		return Bag{}, nil
	}
	return Bag{items}, nil
}

// binaryReader gives zeros once its input has run short.
type binaryReader struct {
	rest  []byte
	short bool
}

func (in *binaryReader) number() uint64 {
	n, size := binary.Uvarint(in.rest)
	if size <= 0 {
		in.short = true
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

// count reads a number of things that take at least a byte each.
func (in *binaryReader) count() int {
	n := in.number()
	if n > uint64(len(in.rest)) {
		in.short = true
		return 0
	}
	return int(n)
}

func (in *binaryReader) bytes() (data []byte) {
	n := in.count()
	data, in.rest = in.rest[:n], in.rest[n:]
	return data
}

func (in *binaryReader) kind() (*kind, error) {
	if n := in.number(); n > uint64(len(commonKinds)) {
		return nil, errors.New("unknown kind")
	} else if n > 0 {
		return commonKinds[n-1], nil
	}
	return recentSpellings.read(in.bytes(), readSpelling)
}

func readSpelling(spelling []byte) (*kind, error) {
	var w wireResource
	if err := json.Unmarshal(spelling, &w); err != nil {
		return nil, err
	}
	k, err := w.kind()
	if err != nil {
		return nil, err
	}
	return newKind(k)
}

func (in *binaryReader) item() (it item, err error) {
	if it.kind, err = in.kind(); err != nil {
		return it, err
	}
	var ranges []Range
	var set []string
	it.copies = 1
	switch it.kind.Type {
	case TypeRanges:
		for range in.count() {
			ranges = append(ranges, Range{in.number(), in.number()})
		}
		ranges, err = cleanRanges(ranges)
	case TypeSet:
		for range in.count() {
			set = append(set, string(in.bytes()))
		}
		set, err = cleanSet(set)
	default:
		it.amount, it.copies = Scalar(in.number()), in.number()
	}
	it.members = newMembers(ranges, set)
	if err == nil && (it.empty() || it.amount < 0 || it.kind.divisible && it.copies != 1) {
		err = errors.New("impossible value")
	}
	return it, err
}
