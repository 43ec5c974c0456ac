package resources

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
)

// A Bag holds one value for each divisible kind, and a number of copies for
// each indivisible kind and size. Compare bags with [Bag.Equal].
type Bag struct {
	items []item // sorted, distinct by item.compare, none empty
}

type item struct {
	kind    *kind
	amount  Scalar   // of one copy
	copies  uint64   // 1 for a divisible kind
	members *members // nil for a scalar
}

// New adds up resources, which must be well-formed. Empty ones vanish.
func New(resources ...Resource) (Bag, error) {
	items := make([]item, 0, len(resources))
	var last *kind
	for _, r := range resources {
		it, err := newItem(r, last)
		if err != nil {
			return Bag{}, err
		}
		last = it.kind
		if !it.empty() {
			items = append(items, it)
		}
	}
	if len(items) == 0 {
		return Bag{}, nil // There is one empty bag, so that omitzero treats all alike.
	}
	slices.SortStableFunc(items, item.compare)
	bag := Bag{items[:0]}
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[0].compare(items[n]) == 0 {
			n++
		}
		bag.items, items = append(bag.items, sumItems(items[:n])), items[n:]
	}
	return bag, bag.Quantities().Check()
}

// sumItems adds by halves, because adding one by one would copy a growing set each time.
func sumItems(alike []item) item {
	if n := len(alike); n > 1 {
		return sumItems(alike[:n/2]).plus(sumItems(alike[n/2:]))
	}
	return alike[0]
}

// newItem takes the kind of the resource before, if that is the same, since describing one is dear.
func newItem(r Resource, before *kind) (it item, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("resource %q: %w", r.Name, err)
		}
	}()
	k := before
	if k == nil || r.bare() || !reflect.DeepEqual(&k.Kind, new(r.Kind)) {
		k, err = newKind(r.Kind)
	}
	switch {
	case err != nil:
		return item{}, err
	case r.Scalar != 0 && r.Type != TypeScalar, len(r.Ranges) > 0 && r.Type != TypeRanges, len(r.Set) > 0 && r.Type != TypeSet:
		return item{}, fmt.Errorf("it has a value that is not of type %s", r.Type)
	case r.Scalar < 0:
		return item{}, fmt.Errorf("%v is negative", r.Scalar)
	}
	ranges, rangesErr := cleanRanges(r.Ranges)
	set, setErr := cleanSet(r.Set)
	return item{k, r.Scalar, 1, newMembers(ranges, set)}, errors.Join(rangesErr, setErr)
}

// Empty reports whether the bag holds nothing.
func (b Bag) Empty() bool { return len(b.items) == 0 }

// Len counts what [Bag.All] yields.
func (b Bag) Len() (n int) {
	for _, it := range b.items {
		n += int(it.copies)
	}
	return n
}

// Parts counts the ranges and set items in what [Bag.All] yields.
func (b Bag) Parts() (n int) {
	for _, it := range b.items {
		if it.members != nil {
			n += len(it.members.ranges) + len(it.members.set)
		}
	}
	return n
}

// All yields one resource for each divisible kind and one for each copy, by name.
func (b Bag) All() iter.Seq[Resource] {
	return func(yield func(Resource) bool) {
		for _, it := range b.items {
			for range it.copies {
				if !yield(it.resource()) {
					return
				}
			}
		}
	}
}

// Add returns the sum of two bags.
func (b Bag) Add(c Bag) Bag {
	if b.Empty() {
		return c
	}
	if c.Empty() {
		return b
	}
	sum := make([]item, 0, max(len(b.items), len(c.items)))
	rest := c.items
	for _, it := range b.items {
		for len(rest) > 0 {
			order := rest[0].compare(it)
			if order > 0 {
				break
			}
			if order == 0 {
				it = it.plus(rest[0])
			} else {
				sum = append(sum, rest[0])
			}
			rest = rest[1:]
		}
		sum = append(sum, it)
	}
	return Bag{append(sum, rest...)}
}

// Sub returns b without c. It stops at zero, and ignores what b does not have.
func (b Bag) Sub(c Bag) Bag {
	if c.Empty() {
		return b
	}
	if b.is(c) {
		return Bag{}
	}
	rest := c.items
	return b.rewrite(func(it item) item {
		if match, ok := seek(&rest, it); ok {
			return it.minus(match)
		}
		return it
	})
}

// Intersect returns the largest bag that both contain.
func (b Bag) Intersect(c Bag) Bag { return b.Sub(b.Sub(c)) }

// Contains reports whether b has all of c.
func (b Bag) Contains(c Bag) bool {
	if b.is(c) {
		return true
	}
	rest := b.items
	for _, it := range c.items {
		if match, ok := seek(&rest, it); !ok || !match.contains(it) {
			return false
		}
	}
	return true
}

// is reports that two bags are one in memory, as an offer of all that is available and what is available are.
func (b Bag) is(c Bag) bool {
	return len(b.items) == len(c.items) && (b.Empty() || &b.items[0] == &c.items[0])
}

// Equal reports whether each bag contains the other.
func (b Bag) Equal(c Bag) bool {
	return len(b.items) == len(c.items) && b.Contains(c) && c.Contains(b)
}

// Identical reports whether the bags are equal, and are also written alike.
func (b Bag) Identical(c Bag) bool {
	return b.Equal(c) && slices.EqualFunc(b.items, c.items, func(x, y item) bool { return x.kind.spelling == y.kind.spelling })
}

// Canonical returns the bag that is identical for all equal ones: it has labels
// in order, and nothing that is only carried along.
func (b Bag) Canonical() Bag {
	return b.rewrite(func(it item) item {
		if k := it.kind; !k.bare() && k.spelling != k.identity {
			it.kind = &kind{Kind: k.compared(), identity: k.identity, spelling: k.identity, divisible: k.divisible, slot: k.slot}
		}
		return it
	})
}

// Filter returns the resources whose kind is to be kept.
func (b Bag) Filter(keep func(*Kind) bool) Bag {
	for i := range b.items {
		if keep(&b.items[i].kind.Kind) {
			continue
		}
		kept := b.items[:i:i]
		for j, it := range b.items[i+1:] {
			if !keep(&it.kind.Kind) {
				continue
			}
			if len(kept) == cap(kept) {
				kept = append(make([]item, 0, len(b.items)-1-j), kept...)
			}
			kept = append(kept, it)
		}
		if len(kept) == 0 {
			return Bag{}
		}
		return Bag{kept}
	}
	return b
}

// Any reports whether the kind of any resource matches.
func (b Bag) Any(match func(*Kind) bool) bool {
	for i := range b.items {
		if match(&b.items[i].kind.Kind) {
			return true
		}
	}
	return false
}

// Reserved splits the bag's reserved resources by their reservation role.
func (b Bag) Reserved() map[string]Bag {
	var byRole map[string]Bag
	for i, it := range b.items {
		if role := it.kind.Role(); role != "" {
			if byRole == nil {
				byRole = map[string]Bag{role: {make([]item, 0, len(b.items)-i)}} // Often there is no other role.
			}
			byRole[role] = Bag{append(byRole[role].items, it)}
		}
	}
	return byRole
}

// Once returns the bag with one copy of each shared volume.
func (b Bag) Once() Bag {
	if !slices.ContainsFunc(b.items, func(it item) bool { return it.copies > 1 }) {
		return b
	}
	return b.rewrite(func(it item) item {
		if it.kind.Shared {
			it.copies = 1
		}
		return it
	})
}

// rewrite maps each item, in order, and drops the empty results. It allocates
// only if some item changes and some item remains.
func (b Bag) rewrite(change func(item) item) Bag {
	var out []item
	intact := true
	for i, it := range b.items {
		changed := change(it)
		if intact && changed == it {
			continue
		}
		if intact && i > 0 {
			out = append(make([]item, 0, len(b.items)), b.items[:i]...)
		}
		intact = false
		if changed.empty() {
			continue
		}
		if out == nil {
			out = make([]item, 0, len(b.items)-i)
		}
		out = append(out, changed)
	}
	if intact {
		return b
	}
	return Bag{out}
}

// farAhead is how many items a scan passes before it turns to a binary search.
const farAhead = 8

// seek advances sorted items past want's place, and returns want's match if there is one.
func seek(items *[]item, want item) (item, bool) {
	for passed := 0; len(*items) > 0; passed++ {
		if passed == farAhead {
			i, _ := slices.BinarySearchFunc(*items, want, item.compare)
			*items = (*items)[i:]
			continue
		}
		first := (*items)[0]
		order := first.compare(want)
		if order > 0 {
			break
		}
		*items = (*items)[1:]
		if order == 0 {
			return first, true
		}
	}
	return item{}, false
}

func (it item) compare(other item) int {
	if order := it.kind.compare(other.kind); order != 0 || it.kind.divisible {
		return order
	}
	return cmp.Compare(it.amount, other.amount)
}

func (it item) empty() bool { return it.copies == 0 || it.amount == 0 && it.members == nil }

func (it item) plus(other item) item {
	switch {
	case it.members != nil:
		it.members = it.members.union(other.members)
	case it.kind.divisible:
		it.amount = it.amount.plus(other.amount)
	default:
		it.copies += other.copies
	}
	return it
}

func (it item) minus(other item) item {
	switch {
	case it.members != nil:
		it.members = it.members.minus(other.members)
	case it.kind.divisible:
		it.amount -= min(it.amount, other.amount)
	default:
		it.copies -= min(it.copies, other.copies)
	}
	return it
}

func (it item) contains(other item) bool {
	if it.members != nil {
		return it.members.contains(other.members)
	}
	return it.amount >= other.amount && it.copies >= other.copies
}

// quantity is zero for ranges and sets, and counts a shared volume once.
func (it item) quantity() Scalar {
	if it.copies == 1 || it.kind.Shared {
		return it.amount
	}
	return it.amount.times(it.copies)
}

// size is the quantity of a scalar, and one [Unit] for each member of a range or set.
func (it item) size() Scalar {
	if it.members != nil {
		return it.members.size()
	}
	return it.quantity()
}

func (it item) resource() Resource {
	r := Resource{Kind: it.kind.Kind, Scalar: it.amount}
	if it.members != nil {
		r.Ranges, r.Set = it.members.ranges, it.members.set
	}
	return r
}
