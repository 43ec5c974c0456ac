package check

import (
	"cmp"
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// The rules here are about reservations, volumes and disks that were given up. They rely on each name being made once only.

// names returns those of a resource's reservation, volume and disk that it has.
func names(r history.Resource) []string {
	return slices.DeleteFunc([]string{r.Label(), r.Volume(), r.Disk()}, func(name string) bool { return name == "" })
}

type location struct {
	agent    string
	resource history.Resource
}

// madeIn finds each name in a ledger. A gone agent keeps its last total, which counts nowhere.
func madeIn(l history.Ledger) map[string]location {
	made := map[string]location{}
	for id, agent := range l.Agents {
		if agent.State == "gone" {
			continue
		}
		for r := range agent.Total {
			for _, name := range names(r) {
				made[name] = location{id, r}
			}
		}
	}
	return made
}

func failedNames(failures []history.Failure) map[string]bool {
	failed := map[string]bool{}
	for _, failure := range failures {
		for r := range failure.Resources {
			for _, name := range names(r) {
				failed[name] = true
			}
		}
	}
	return failed
}

// firstAcknowledged returns the lowest index of the acknowledged calls that have each name.
func firstAcknowledged(ops []history.Op, nameOf func(history.Op) string) map[string]uint64 {
	first := map[string]uint64{}
	for _, op := range ops {
		if name := nameOf(op); name != "" && op.Outcome == history.OK {
			first[name] = min(op.Index, cmp.Or(first[name], op.Index))
		}
	}
	return first
}

func unreservedByOperator(op history.Op) string {
	if op.Kind == history.Unreserve {
		return op.Key
	}
	return ""
}

// noneComesBack excuses a name if an operation on it failed, or its provider was only away. On an agent
// that has failed anything, a pending operation may be left out of the total for a while, so there a name
// has gone only if giving it up was acknowledged.
func (v *Verdict) noneComesBack(h *history.History) {
	failed, failing := failedNames(h.Fleet.Failures), map[string]bool{}
	for _, failure := range h.Fleet.Failures {
		failing[failure.Agent] = true
	}
	givenUpAt := firstAcknowledged(h.Ops, func(op history.Op) string { return cmp.Or(op.Unreserves, op.Destroys, unreservedByOperator(op)) })
	standing, goneAt := map[string]location{}, map[string]uint64{}
	for _, l := range byIndex(h.Ledgers) {
		made := madeIn(l)
		for name, was := range standing {
			if _, remains := made[name]; remains || isAway(l.Agents[was.agent], was.resource) {
				continue
			}
			if index, givenUp := givenUpAt[name]; !failing[was.agent] || givenUp && index <= l.Index || was.resource.Disk() == name {
				goneAt[name] = l.Index
				delete(standing, name)
			}
		}
		for name, is := range made {
			index, gone := goneAt[name]
			v.expect(!gone || failed[name], "%s was gone at index %d, and back at %d", name, index, l.Index)
			standing[name] = is
			delete(goneAt, name)
		}
	}
}

// unreservedIsNotOffered holds for an operator's unreserve, whatever the agent fails.
func (v *Verdict) unreservedIsNotOffered(h *history.History) {
	unreservedAt := firstAcknowledged(h.Ops, unreservedByOperator)
	for _, l := range h.Ledgers {
		for _, agent := range l.Agents {
			for _, held := range agent.Holdings {
				for r := range held.Amounts {
					if index, unreserved := unreservedAt[r.Label()]; unreserved && isOffer(held) {
						v.expect(l.Index < index, "%s was unreserved at index %d, and is on offer at %d", r, index, l.Index)
					}
				}
			}
		}
	}
}

func byIndex(ledgers []history.Ledger) []history.Ledger {
	return slices.SortedFunc(slices.Values(ledgers), func(a, b history.Ledger) int { return cmp.Compare(a.Index, b.Index) })
}
