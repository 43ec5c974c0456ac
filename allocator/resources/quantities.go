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
	amounts amounts // none is zero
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
func NewQuantities(numbers map[string]float64) (Quantities, error) {
	limits, err := NewLimits(numbers)
	return Quantities{slices.DeleteFunc(limits.amounts, func(a amount) bool { return a.value == 0 })}, err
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
func (b Bag) Quantities() Quantities {
	var sums amounts
	for i, it := range b.items {
		switch last := len(sums) - 1; {
		case it.members != nil:
		case last < 0:
			sums = append(make(amounts, 0, min(len(b.items)-i, 4)), amount{it.kind.Name, it.quantity()})
		case sums[last].name == it.kind.Name:
			sums[last].value = sums[last].value.plus(it.quantity())
		default:
			sums = append(sums, amount{it.kind.Name, it.quantity()})
		}
	}
	return Quantities{sums}
}

// Size adds up the resources of one name. A member of a range or set is one [Unit].
func (b Bag) Size(name string) Scalar {
	var size Scalar
	for _, it := range b.items {
		switch {
		case it.kind.Name != name:
		case it.members != nil:
			size = size.plus(it.members.size())
		default:
			size = size.plus(it.quantity())
		}
	}
	return size
}

// Meets reports whether the bag's size is at least q for each name in q.
func (b Bag) Meets(q Quantities) bool {
	return !slices.ContainsFunc(q.amounts, func(a amount) bool { return b.Size(a.name) < a.value })
}

// Cut reduces a bag of scalars to a budget, dropping names that the budget lacks.
// An indivisible resource is kept whole or not at all.
func (b Bag) Cut(budget Quantities) Bag { return b.cut(budget.amounts, 0) }

// Limit is like [Bag.Cut], but keeps all of a name that has no limit.
func (b Bag) Limit(limits Limits) Bag {
	if limits.Empty() {
		return b
	}
	return b.cut(limits.amounts, saturated)
}

func (b Bag) cut(budget amounts, unnamed Scalar) Bag {
	var left amount
	return b.rewrite(func(it item) item {
		if it.kind.Name != left.name {
			left = amount{it.kind.Name, budget.get(it.kind.Name, unnamed)}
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
func (q Quantities) Empty() bool { return len(q.amounts) == 0 }

// Get returns the amount of one name.
func (q Quantities) Get(name string) Scalar { return q.amounts.get(name, 0) }

// All yields the amounts that are not zero, by name.
func (q Quantities) All() iter.Seq2[string, Scalar] { return q.amounts.all }

// Add returns the sum. An amount too large to hold is an error of [Quantities.Check].
func (q Quantities) Add(r Quantities) Quantities {
	return Quantities{q.amounts.merge(r.amounts, Scalar.plus)}
}

// Sub subtracts name by name, and stops at zero.
func (q Quantities) Sub(r Quantities) Quantities {
	if r.Empty() {
		return q
	}
	var rest amounts
	for i, a := range q.amounts {
		if a.value -= r.Get(a.name); a.value > 0 {
			rest = append(slices.Grow(rest, len(q.amounts)-i), a)
		}
	}
	return Quantities{rest}
}

// Limit lowers each amount to its limit.
func (q Quantities) Limit(limits Limits) Quantities {
	var within amounts
	for _, a := range q.amounts {
		if a.value = min(a.value, limits.amounts.get(a.name, saturated)); a.value > 0 {
			within = append(within, a)
		}
	}
	return Quantities{within}
}

// Filter returns the amounts whose name is to be kept.
func (q Quantities) Filter(keep func(name string) bool) Quantities {
	return Quantities{slices.DeleteFunc(slices.Clone(q.amounts), func(a amount) bool { return !keep(a.name) })}
}

// Check reports a sum that has overflowed.
func (q Quantities) Check() error {
	for _, a := range q.amounts {
		if a.value == saturated {
			return fmt.Errorf("the amounts of %q add up to more than %v", a.name, saturated)
		}
	}
	return nil
}

// Empty reports whether nothing is limited.
func (l Limits) Empty() bool { return len(l.amounts) == 0 }

// All yields the limits, by name.
func (l Limits) All() iter.Seq2[string, Scalar] { return l.amounts.all }

// Allow reports whether q is within the limits.
func (l Limits) Allow(q Quantities) bool {
	return !slices.ContainsFunc(q.amounts, func(a amount) bool { return a.value > l.amounts.get(a.name, saturated) })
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
