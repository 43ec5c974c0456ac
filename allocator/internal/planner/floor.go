package planner

import (
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

// A Floor sums up several minimums, to rule out an agent quickly: a bag that does not meet the floor meets none of them.
// It keeps only the lowest entries. Past MaxFloorEntries it merges them, so a bag may meet the floor and no minimum.
type Floor []resources.Quantities

// MaxFloorEntries bounds what testing one agent against a floor costs.
const MaxFloorEntries = 32

// MetBy reports whether a bag could meet one of the minimums.
func (f Floor) MetBy(bag resources.Bag) bool {
	for i := 0; i < len(f) && !bag.Empty(); i++ {
		if bag.Meets(f[i]) {
			return true
		}
	}
	return false
}

// Covers reports whether all that meets a minimum is sure to meet the floor.
func (f Floor) Covers(m *ledger.Minimum) bool {
	if len(m.Entries) == 0 {
		return f.coversEntry(resources.Quantities{})
	}
	return !slices.ContainsFunc(m.Entries, func(entry resources.Quantities) bool { return !f.coversEntry(entry) })
}

func (f Floor) coversEntry(entry resources.Quantities) bool {
	return slices.ContainsFunc(f, func(kept resources.Quantities) bool { return atMost(kept, entry) })
}

// Lowered returns a floor that covers a minimum too. It may change f.
func (f Floor) Lowered(m *ledger.Minimum) Floor {
	if len(m.Entries) == 0 {
		return Floor{{}}
	}
	for _, entry := range m.Entries {
		if f.coversEntry(entry) {
			continue
		}
		f = slices.DeleteFunc(f, func(kept resources.Quantities) bool { return atMost(entry, kept) })
		if last := len(f) - 1; len(f) == MaxFloorEntries {
			f, entry = f[:last], lesser(entry, f[last])
		}
		f = append(f, entry)
	}
	return f
}

func atMost(q, r resources.Quantities) bool {
	for name, amount := range q.All() {
		if amount > r.Get(name) {
			return false
		}
	}
	return true
}
