package ledger

import (
	"github.com/allot/allot/allocator/resources"
)

// deriveAvailable works out what nothing holds. Subtraction stops at zero, so what is
// released can be added back only if the holdings fit. Otherwise they are all added up again.
func (d *Draft) deriveAvailable(lost, gained []*Holding, totalChanged bool) {
	released := Sum(lost).Filter(IsExclusive)
	free := d.Available.Add(released)
	switch {
	case !d.holdingsFit && (totalChanged || !released.Empty()), totalChanged && len(d.Holdings) <= 2: // So few are cheap to add up.
		free, gained, d.holdingsFit = d.Counted(), d.Holdings, true
	case totalChanged || released.Any(hasSpellings): // What is free must be written as the total is.
		total, kept := d.Counted(), d.Was.Counted().Sub(free)
		free, d.holdingsFit = total.Sub(kept), total.Contains(kept)
	}
	taken, disjoint := sumDisjoint(gained)
	d.Available, d.holdingsFit = free.Sub(taken), d.holdingsFit && disjoint && free.Contains(taken)
}

// hasSpellings reports whether an equal kind could be written otherwise.
func hasSpellings(k *resources.Kind) bool { return k.Reserved() || k.Disk != nil }

// sumDisjoint adds up what is not shared, and reports that no range or set item
// is held twice.
func sumDisjoint(holdings []*Holding) (held resources.Bag, disjoint bool) {
	n := len(holdings)
	if n < 2 {
		return Sum(holdings).Filter(IsExclusive), true
	}
	a, aDisjoint := sumDisjoint(holdings[:n/2])
	b, bDisjoint := sumDisjoint(holdings[n/2:])
	return a.Add(b), aDisjoint && bDisjoint && !overlap(a, b)
}

func isDiscrete(k *resources.Kind) bool { return k.Type != resources.TypeScalar }

func overlap(a, b resources.Bag) bool { return !b.Filter(isDiscrete).Intersect(a).Empty() }
