package check

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/allot/allot/jepsen/internal/history"
)

// Conserved checks that each resource is in exactly one place, that no role passes its limit, and that
// offers leave room for guarantees.
func Conserved(h *history.History) Verdict {
	v := Verdict{Checker: "conserved"}
	for _, l := range h.Ledgers {
		v.balances(l, h.Limits)
	}
	v.disksKeepTheirSize(h.Ledgers)
	v.headroomIsKept(h.Ledgers, h.Fleet.Guarantees)
	for _, launch := range h.Launches {
		for name, amount := range launch.Running {
			v.expect(amount <= launch.Capacity[name], "with %s, %s ran %v on %v", launch.Task, launch.Agent, launch.Running, launch.Capacity)
		}
	}
	answered := map[string]bool{}
	for _, op := range h.Ops {
		if (op.Kind == history.Accept || op.Kind == history.Decline) && op.Outcome == history.OK {
			v.expect(!answered[op.Key], "offer %s was answered twice", op.Key)
			answered[op.Key] = true
		}
	}
	return v
}

func revocable(r history.Resource) bool { return strings.HasSuffix(string(r), "!") }

func isOffer(h history.Holding) bool { return h.Task == "" && !h.Converting }

// isAway reports whether a resource is of a provider that an agent's total lacks.
func isAway(agent history.Agent, r history.Resource) bool {
	for other := range agent.Total {
		if other.Provider() == r.Provider() {
			return false
		}
	}
	return r.Provider() != ""
}

// disksKeepTheirSize finds a disk operation whose result was counted twice, or not at all.
func (v *Verdict) disksKeepTheirSize(ledgers []history.Ledger) {
	type place struct{ agent, provider string }
	first := map[place]int64{}
	for _, l := range ledgers {
		sizes := map[place]int64{}
		for id, agent := range l.Agents {
			for r, amount := range agent.Total {
				if r.Name() == "disk" {
					sizes[place{id, r.Provider()}] += amount
				}
			}
		}
		for p, size := range sizes {
			first[p] = cmp.Or(first[p], size)
			v.expect(size == first[p], "at index %d, the disks of %+v have the size %d, and had %d", l.Index, p, size, first[p])
		}
	}
}

func add(sums map[string]history.Amounts, key string, r history.Resource, amount int64) {
	if sums[key] == nil {
		sums[key] = history.Amounts{}
	}
	sums[key][r] += amount
}

func (v *Verdict) balances(l history.Ledger, limits map[string]history.Amounts) {
	where := fmt.Sprintf("on %s at index %d", l.Node, l.Index)
	byFramework, byRole, consumed := map[string]history.Amounts{}, map[string]history.Amounts{}, map[string]history.Amounts{}
	for id, agent := range l.Agents {
		if agent.Removed() {
			v.expect(len(agent.Holdings)+len(agent.Available) == 0, "%s, %s is removed and has %v", where, id, agent.Holdings)
			continue
		}
		free, offered, converting := maps.Collect(maps.All(agent.Total)), history.Amounts{}, history.Amounts{}
		for _, h := range agent.Holdings {
			for r, amount := range h.Amounts {
				free[r] -= amount
				if isOffer(h) {
					offered[r] += amount
				} else if h.Converting {
					converting[r] += amount
				}
				add(byFramework, h.Framework, r, amount)
				add(byRole, h.Role, r.Name(), amount)
				add(consumed, h.Role, r, amount)
			}
		}
		// Borrowers keep what was lent beyond a fallen estimate until they are evicted, but no offer does.
		// So it is with tasks and disk operations on what a failed operation did not make.
		// Even offers stay when their provider leaves.
		maps.DeleteFunc(free, func(r history.Resource, left int64) bool {
			mayLack := offered[r] == 0 && (revocable(r) || agent.Overdrawn || -left <= converting[r])
			return left == 0 || left < 0 && (mayLack || isAway(agent, r))
		})
		for r, left := range free {
			v.expect(left > 0, "%s, %s has given out %d thousandths more %s than it has", where, id, -left, r)
		}
		v.expect(maps.Equal(free, agent.Available), "%s, %s has %v left over, and %v available", where, id, free, agent.Available)
	}
	claimed := maps.Collect(maps.All(l.Frameworks))
	maps.DeleteFunc(claimed, func(_ string, held history.Amounts) bool { return len(held) == 0 })
	v.expect(maps.EqualFunc(claimed, byFramework, maps.Equal), "%s, frameworks hold %v, and by the agents %v", where, claimed, byFramework)
	v.expect(maps.EqualFunc(l.Roles, byRole, maps.Equal), "%s, roles hold %v, and by the agents %v", where, l.Roles, byRole)
	for role, limit := range limits {
		for r, most := range limit {
			v.expect(consumed[role][r] <= most, "%s, %s holds %v, past its limit of %v", where, role, consumed[role], limit)
		}
	}
}
