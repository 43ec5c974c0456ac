package resources

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Quantities are amounts by resource name. A missing name is zero.
type Quantities struct {
	// Sums of the common names, which are nearly all sums, allocate nothing.
	common [len(commonNames)]Scalar
	others amounts // none is zero
}

var commonNames = [...]string{"cpus", "disk", "gpus", "mem"} // sorted

// slotOf returns a name's place in commonNames, or -1.
func slotOf(name string) int {
	switch name {
	case "cpus":
		return 0
	case "disk":
		return 1
	case "gpus":
		return 2
	case "mem":
		return 3
	}
	return -1
}

// push adds to a name that is not before any other that q has. Nothing may share q's memory yet.
func (q *Quantities) push(name string, slot int, value Scalar) {
	switch last := len(q.others) - 1; {
	case slot >= 0:
		q.common[slot] = q.common[slot].plus(value)
	case value == 0:
	case last >= 0 && q.others[last].name == name:
		q.others[last].value = q.others[last].value.plus(value)
	default:
		q.others = append(q.others, amount{name, value})
	}
}

// mapped returns each amount as a function changes it.
func (q Quantities) mapped(change func(name string, value Scalar) Scalar) (r Quantities) {
	for name, value := range q.all {
		r.push(name, slotOf(name), change(name, value))
	}
	return r
}

// Limits are ceilings by resource name. A missing name is unlimited.
type Limits struct {
	amounts amounts
}

// amounts are sorted by name, and distinct.
type amounts []amount

type amount struct {
	name  string
	value Scalar
}

// NewQuantities rounds each number to thousandths.
func NewQuantities(numbers map[string]float64) (q Quantities, err error) {
	limits, err := NewLimits(numbers)
	for _, a := range limits.amounts {
		q.push(a.name, slotOf(a.name), a.value)
	}
	return q, err
}

// NewLimits rounds each number to thousandths.
func NewLimits(numbers map[string]float64) (Limits, error) {
	var limits Limits
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		if name == "" || !utf8.ValidString(name) {
			return Limits{}, errors.New("a resource name is empty, or is not UTF-8")
		}
		value, err := NewScalar(numbers[name])
		if err != nil {
			return Limits{}, fmt.Errorf("%q: %w", name, err)
		}
		limits.amounts = append(limits.amounts, amount{name, value})
	}
	return limits, nil
}

// Quantities adds up the bag's scalars by name. A shared volume counts once.
func (b Bag) Quantities() (q Quantities) {
	for _, it := range b.items {
		if slot := it.kind.slot; slot >= 0 {
			q.common[slot] = q.common[slot].plus(it.quantity())
		} else if it.members == nil {
			q.push(it.kind.Name, slot, it.quantity())
		}
	}
	return q
}

// Size adds up the resources of one name. A member of a range or set is one [Unit].
func (b Bag) Size(name string) Scalar {
	var size Scalar
	for _, it := range b.items {
		if it.kind.Name == name {
			size = size.plus(it.size())
		}
	}
	return size
}

// Meets reports whether the bag's size is at least q for each name in q.
func (b Bag) Meets(q Quantities) bool {
	for i := range b.items {
		if it := &b.items[i]; it.kind.slot >= 0 && q.common[it.kind.slot] > 0 {
			q.common[it.kind.slot] -= it.size()
		}
	}
	return max(q.common[0], q.common[1], q.common[2], q.common[3]) <= 0 &&
		!slices.ContainsFunc(q.others, func(a amount) bool { return b.Size(a.name) < a.value })
}

// Cut reduces a bag of scalars to a budget, dropping names that the budget lacks.
// An indivisible resource is kept whole or not at all.
func (b Bag) Cut(budget Quantities) Bag { return b.cut(budget.Get) }

// Limit is like [Bag.Cut], but keeps all of a name that has no limit.
func (b Bag) Limit(limits Limits) Bag {
	if limits.Empty() {
		return b
	}
	return b.cut(limits.get)
}

func (b Bag) cut(budget func(name string) Scalar) Bag {
	var left amount
	return b.rewrite(func(it item) item {
		if it.kind.Name != left.name {
			left = amount{it.kind.Name, budget(it.kind.Name)}
		}
		if it.kind.divisible {
			it.amount = min(it.amount, left.value)
		} else {
			it.copies = min(it.copies, uint64(left.value/it.amount))
		}
		left.value -= it.amount.times(it.copies)
		return it
	})
}

// Empty reports whether every amount is zero.
func (q Quantities) Empty() bool {
	return q.common[0]|q.common[1]|q.common[2]|q.common[3] == 0 && len(q.others) == 0
}

// Len counts the names whose amounts are not zero.
func (q Quantities) Len() int {
	n := len(q.others)
	for _, value := range &q.common {
		if value != 0 {
			n++
		}
	}
	return n
}

// Get returns the amount of one name.
func (q Quantities) Get(name string) Scalar {
	if slot := slotOf(name); slot >= 0 {
		return q.common[slot]
	}
	return q.others.get(name, 0)
}

// All yields the amounts that are not zero, by name.
func (q Quantities) All() iter.Seq2[string, Scalar] {
	return func(yield func(string, Scalar) bool) { q.all(yield) }
}

func (q *Quantities) all(yield func(string, Scalar) bool) {
	others := q.others
	for slot, value := range &q.common {
		for ; len(others) > 0 && others[0].name < commonNames[slot]; others = others[1:] {
			if !yield(others[0].name, others[0].value) {
				return
			}
		}
		if value != 0 && !yield(commonNames[slot], value) {
			return
		}
	}
	others.all(yield)
}

// Add returns the sum. An amount too large to hold is an error of [Quantities.Check].
func (q Quantities) Add(r Quantities) Quantities {
	for slot, value := range &r.common {
		q.common[slot] = q.common[slot].plus(value)
	}
	if len(r.others) > 0 {
		q.others = q.others.merge(r.others, Scalar.plus)
	}
	return q
}

// Sub subtracts name by name, and stops at zero.
func (q Quantities) Sub(r Quantities) Quantities {
	if len(q.others) > 0 && len(r.others) > 0 {
		q.others = q.others.minus(r.others)
	}
	for slot, value := range &r.common {
		q.common[slot] = max(0, q.common[slot]-value)
	}
	return q
}

// Limit lowers each amount to its limit.
func (q Quantities) Limit(limits Limits) Quantities {
	return q.mapped(func(name string, value Scalar) Scalar { return min(value, limits.get(name)) })
}

// Filter returns the amounts whose name is to be kept.
func (q Quantities) Filter(keep func(name string) bool) Quantities {
	return q.mapped(func(name string, value Scalar) Scalar {
		if keep(name) {
			return value
		}
		return 0
	})
}

// Check reports a sum that has overflowed.
func (q Quantities) Check() error {
	if len(q.others) == 0 && !slices.Contains(q.common[:], saturated) {
		return nil
	}
	for name, value := range q.all {
		if value == saturated {
			return fmt.Errorf("the amounts of %q add up to more than %v", name, saturated)
		}
	}
	return nil
}

func (l Limits) get(name string) Scalar { return l.amounts.get(name, saturated) }

// Empty reports whether nothing is limited.
func (l Limits) Empty() bool { return len(l.amounts) == 0 }

// All yields the limits, by name.
func (l Limits) All() iter.Seq2[string, Scalar] { return l.amounts.all }

// Allow reports whether q is within the limits.
func (l Limits) Allow(q Quantities) bool {
	return !slices.ContainsFunc(l.amounts, func(limit amount) bool { return q.Get(limit.name) > limit.value })
}

// Sub lowers each limit by q, and stops at zero.
func (l Limits) Sub(q Quantities) Limits {
	if q.Empty() {
		return l
	}
	rest := slices.Clone(l.amounts)
	for i, a := range rest {
		rest[i].value -= min(a.value, q.Get(a.name))
	}
	return Limits{rest}
}

// Min returns the tighter limit for each name.
func (l Limits) Min(m Limits) Limits {
	return Limits{l.amounts.merge(m.amounts, func(a, b Scalar) Scalar { return min(a, b) })}
}

func (as amounts) get(name string, missing Scalar) Scalar {
	// A cluster has a handful of names, for which a scan beats a search.
	if len(as) > 8 {
		i, _ := slices.BinarySearchFunc(as, name, func(a amount, name string) int { return strings.Compare(a.name, name) })
		as = as[i:min(i+1, len(as))]
	}
	for _, a := range as {
		if a.name == name {
			return a.value
		}
	}
	return missing
}

func (as amounts) all(yield func(string, Scalar) bool) {
	for _, a := range as {
		if !yield(a.name, a.value) {
			return
		}
	}
}

// minus stops at zero, and leaves out the names that reach it.
func (as amounts) minus(bs amounts) (rest amounts) {
	for i, a := range as {
		for len(bs) > 0 && bs[0].name < a.name {
			bs = bs[1:]
		}
		if len(bs) > 0 && bs[0].name == a.name {
			a.value -= min(a.value, bs[0].value)
		}
		if a.value == 0 {
			continue
		}
		if rest == nil {
			rest = make(amounts, 0, len(as)-i)
		}
		rest = append(rest, a)
	}
	return rest
}

// merge returns every name of either, combining the values of those in both.
func (as amounts) merge(bs amounts, combine func(a, b Scalar) Scalar) amounts {
	if len(as) == 0 {
		return bs
	}
	if len(bs) == 0 {
		return as
	}
	merged := make(amounts, 0, max(len(as), len(bs)))
	for len(as) > 0 && len(bs) > 0 {
		switch a, b := as[0], bs[0]; {
		case a.name == b.name:
			merged, as, bs = append(merged, amount{a.name, combine(a.value, b.value)}), as[1:], bs[1:]
		case a.name < b.name:
			merged, as = append(merged, a), as[1:]
		default:
			merged, bs = append(merged, b), bs[1:]
		}
	}
	return append(append(merged, as...), bs...)
}
