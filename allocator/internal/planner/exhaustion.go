package planner

import (
	"slices"

	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// In the second stage, the room under a role's limits and the surplus headroom only
// shrink. Once they are too small for any of the role's minimums, the role leaves the
// order. Otherwise it would waste a turn on every remaining agent.

// An exemption lists the kinds of resources on a cycle's agents that quota never holds back.
type exemption struct {
	reservedTo map[string]bool
	revocable  bool
	discrete   map[string]bool // the names of ranges and sets
}

func (e *exemption) add(available resources.Bag) {
	note := func(set *map[string]bool, key string) {
		if *set == nil {
			*set = map[string]bool{}
		}
		if !(*set)[key] { // Reading is cheaper than writing.
			(*set)[key] = true
		}
	}
	available.Any(func(k *resources.Kind) bool {
		switch {
		case k.Reserved():
			note(&e.reservedTo, k.Role())
		case k.Type != resources.TypeScalar:
			note(&e.discrete, k.Name)
		case k.Revocable:
			e.revocable = true
		}
		return false
	})
}

// Exhausted reports that no agent has anything more for a role in this cycle.
func (c *Cycle) Exhausted(rq *roleQueue) bool {
	if !rq.Budget.Restricts(&c.Headroom) {
		return false
	}
	for role := range quota.Lineage(rq.Role) {
		if c.exempt.reservedTo[role] {
			return false
		}
	}
	attainable := func(entry resources.Quantities) bool {
		entry = entry.Filter(func(name string) bool { return !c.exempt.discrete[name] })
		return rq.Budget.CouldAllow(&c.Headroom, entry)
	}
	return !slices.ContainsFunc(rq.Classes, func(class *class) bool {
		return class.Revocable && c.exempt.revocable || len(class.minimum.Entries) == 0 || slices.ContainsFunc(class.minimum.Entries, attainable)
	})
}
