package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/packing"
	"github.com/allot/allot/allocator/resources"
)

// A guarantee comes back when its role has a candidate for offers. Offers have no shape, so this takes back
// amounts, on agents that the role could be offered. Nothing is nominated: headroom keeps what is freed for the guarantee.

// mayReclaim reports whether a cycle has to look at preemptible members although no request waits.
func mayReclaim(v *ledger.View, offers *Cycle) bool {
	return offers != nil && len(offers.candidates) > 0 && !v.Preemptible.Empty() && !v.Mirroring
}

func (p *placer) reclaimForOffers() {
	if p.quota.forOffers.Empty() || len(p.preemptible.byRole) == 0 || !p.mayEvict() {
		return
	}
	byRole := map[string][]*ledger.Member{}
	for _, m := range p.candidates() {
		byRole[m.Role] = append(byRole[m.Role], m)
	}
	allowance := &Allowance{Ctx: p.ctx, Left: p.offers.bounds.Matching}
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		unmet := p.quota.settled.Budgets.Governing(role, p.view.Policy.NestedQuota).Unmet(p.view.Total)
		if unmet.Empty() || p.unfinished() {
			continue
		}
		r := &reclaim{placer: p, role: role, members: byRole[role], unmet: unmet, allowance: allowance, free: p.quota.settled.free, gains: map[string]resources.Quantities{}}
		r.run()
		// The next role cannot count on the same room.
		due := packing.PlainUse(r.attainable())
		p.quota.take(role, due, settled)
		defer p.quota.give(role, due, settled)
	}
}

// A reclaim takes back the guarantee of one role.
type reclaim struct {
	*placer
	role      string
	members   []*ledger.Member
	unmet     resources.Quantities
	allowance *Allowance

	rights *entitlement
	chosen []*packing.Candidate
	gone   map[*ledger.Holding]bool
	free   resources.Quantities            // with the gains
	gains  map[string]resources.Quantities // what the chosen victims add to what the role could be offered, by agent
}

// attainable is the part of what the guarantee lacks that the role could be offered.
func (r *reclaim) attainable() resources.Quantities {
	amounts := lesser(r.unmet, r.free)
	for above := range r.quota.above(r.role) {
		amounts = amounts.Limit(above.Limits.Sub(above.limited))
	}
	return amounts
}

func (r *reclaim) lacking() resources.Quantities { return r.unmet.Sub(r.attainable()) }

func (r *reclaim) run() {
	var cover *quotaRole
	for above := range r.quota.above(r.role) {
		if cover == nil && overlap(above.forOffers, r.lacking()) {
			cover = above
		}
	}
	if cover == nil {
		return
	}
	r.gone = map[*ledger.Holding]bool{}
	r.rights = &entitlement{candidateList: r.newCandidateList(r.othersTiers(r.role, cover, false), 0), member: r.members[0].Key(), amounts: r.unmet, needed: r.lacking(), cover: cover}
	r.rights.From(0, func(_ int, c *packing.Candidate) bool {
		if r.couldHelp(c) && r.rights.Choose(c, r.chosen) {
			r.chosen = append(r.chosen, c)
			r.setGone(c, true)
		}
		return !r.lacking().Empty() && len(r.gone) < maxMembersPerCycle
	})
	victims := r.spareUnneeded()
	if len(victims) == 0 {
		return
	}
	for some := range slices.Chunk(r.evict(victims), maxMembersPerDecision) {
		r.decisions = append(r.decisions, ledger.Decision{ForRole: r.role, Victims: some})
	}
	r.index.Preempt(packing.MembersOf(victims), nil)
	r.quota.settled.free = r.free
}

// couldHelp is true of a member that shares a device too, although that frees nothing until the others have gone.
func (r *reclaim) couldHelp(c *packing.Candidate) bool {
	// A victim that has been placed again stays until there is new input, so that evictions end whatever the rules allow.
	first := c.Members[0]
	victim := r.view.Request(ledger.Pair{Major: first.Framework, Minor: first.Run.Request})
	if !overlap(c.Plain, r.lacking()) || r.view.JustPreempted(victim) && first.Run.Number > victim.Preempted.LastRun {
		return false
	}
	for above := range r.quota.above(r.role) {
		if resources.InSubtree(c.Members[0].Role, above.Name) && overlap(c.Plain, r.unmet.Sub(r.unmet.Limit(above.Limits.Sub(above.limited)))) {
			return true
		}
	}
	return overlap(c.Plain, r.unmet.Sub(r.free)) && slices.ContainsFunc(c.Members, func(h *ledger.Holding) bool {
		a, _ := r.view.Agents.Get(h.Agent)
		return r.couldBeOffered(a, a.Total)
	})
}

// spareUnneeded returns the victims without which less would be attainable, and leaves none counted as evicted.
func (r *reclaim) spareUnneeded() (needed []*packing.Candidate) {
	most := r.attainable()
	for _, c := range slices.Backward(r.chosen) {
		r.CountAsEvicted(c, false)
		if r.setGone(c, false); !most.Sub(r.attainable()).Empty() {
			r.CountAsEvicted(c, true)
			r.setGone(c, true)
			needed = append(needed, c)
		}
	}
	for _, c := range needed {
		r.CountAsEvicted(c, false)
	}
	return needed
}

func (r *reclaim) setGone(c *packing.Candidate, gone bool) {
	for _, h := range c.Members {
		if r.gone[h] = true; !gone {
			delete(r.gone, h)
		}
	}
	leaving := func(h *ledger.Holding) bool { return h.Evicting() || r.evicted[h] }
	for _, h := range c.Members {
		a, _ := r.view.Agents.Get(h.Agent)
		r.index.Work += 100 + 20*len(a.Holdings)
		var gain resources.Quantities
		if after := a.Without(func(h *ledger.Holding) bool { return leaving(h) || r.gone[h] }).OnOffer(); r.couldBeOffered(a, after) {
			gain = plainOf(after.Sub(a.Without(leaving).OnOffer()))
		}
		r.free, r.gains[a.ID] = r.free.Sub(r.gains[a.ID]).Add(gain), gain
	}
}

// couldBeOffered reports whether one of the role's frameworks could get an offer from some resources of an agent.
func (r *reclaim) couldBeOffered(a *ledger.Agent, available resources.Bag) bool {
	policy := &r.view.Policy
	return policy.Offerable(a) && slices.ContainsFunc(r.members, func(m *ledger.Member) bool {
		return policy.Bars(m.Prefs.Abilities, a) == "" && cmp.Or(m.Prefs.Minimum, r.offers.configured).MetBy(m.Prefs.Usable(available, m.Role)) && r.passes(m, a)
	})
}

// passes is false for every agent once the constraints have cost what one cycle allows.
func (r *reclaim) passes(m *ledger.Member, a *ledger.Agent) bool {
	if !m.Prefs.Constrained() {
		return true
	}
	match, index := Match{constraints: m.Prefs.Constraints}, newAttributeIndex()
	index.Slots = []traits{traitsOf(a)}
	index.seal(r.allowance.Ctx)
	match.advance(index, 1, r.allowance)
	return match.passes(0)
}
