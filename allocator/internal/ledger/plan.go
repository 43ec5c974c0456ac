package ledger

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/resources"
)

// A Plan is the evictions, placements and offers that a cycle would make, or a part of them. Only plans
// go into the log, never the policy that made them, so a new planner cannot
// change what an old log means.
type Plan struct {
	ID        PlanID
	Victims   []*Holding // to evict, by agent
	Decisions []Decision
	Grants    []Grant
	// Unfinished says that the planner stopped at a bound, and the next cycle would do more.
	Unfinished bool
	View       *View // that it came from; nil once it has been through the log
}

// A PlanID orders plans: by the view that they came from, and then by part.
type PlanID struct {
	Serial uint64
	Part   uint64
}

// Grant is one offer or, with InverseRole, one inverse offer.
type Grant struct {
	Framework string
	Agent     string
	Role      string
	Resources resources.Bag
	Count     uint64 // 2 if both stages gave to it
}

// Empty reports that the plan does nothing.
func (p Plan) Empty() bool { return len(p.Victims)+len(p.Decisions)+len(p.Grants) == 0 }

// Commit makes a plan's evictions, placements and offers, except those that the state has overtaken since
// it was planned. A plan that is no newer than the last one committed does
// nothing. Each offer and placement carries sequence, the number of the master's last batch.
func (s *State) Commit(p Plan, sequence uint64) {
	v := &s.Current
	newer := cmp.Or(cmp.Compare(p.ID.Serial, v.lastPlan.Serial), cmp.Compare(p.ID.Part+1, v.lastPlan.Part)) > 0
	outdated := v.Policy.Changed > p.ID.Serial
	if v.Policy.Paused {
		p.Grants = nil
	}
	if !newer || p.Empty() || outdated && !v.Uses(CheckEachGrant) {
		return
	}
	var configured *Minimum
	if outdated {
		configured, _ = NewMinimum(v.Policy.Minimum) // Configure checked it.
		s.RefreshBudgets()
	}
	v.Changes++
	v.lastPlan = PlanID{p.ID.Serial, p.ID.Part + 1} // the first part yet to come
	s.NextSerial()
	s.commitEvictions(p.Victims)
	if len(p.Decisions) > 0 {
		s.RefreshBudgets()
	}
	for i := range p.Decisions {
		s.commitDecision(&p.Decisions[i], p.ID.Serial, sequence)
	}
	s.EvictSurplus()
	s.Expect(len(p.Grants))
	for g, a := range v.Agents.withAgents(p.Grants) {
		switch {
		case g.Role == InverseRole:
			if len(a.HeldBy(g.Framework)) > 0 && v.WantsInverse(a, g.Framework) {
				s.askToLeave(a, g.Framework)
			}
		case s.stillHolds(g, a, p.ID.Serial) && (!outdated || s.stillAllowed(g, a, configured)):
			s.offer(g, a, sequence)
		}
	}
}

// commitEvictions leaves it to settling to pass over those that are no longer needed.
func (s *State) commitEvictions(victims []*Holding) {
	for len(victims) > 0 {
		agent, n := victims[0].Agent, 1
		for n < len(victims) && victims[n].Agent == agent {
			n++
		}
		switch {
		case !s.Current.Overlent.Contains(agent):
		case s.Spent():
			s.Effects.Agents = append(s.Effects.Agents, agent)
		default:
			d := s.EditKnown(agent)
			d.victims = victims[:n]
			s.Settle(d)
		}
		victims = victims[n:]
	}
}

// stillHolds reports whether a grant that was planned at some serial can be made now.
func (s *State) stillHolds(g *Grant, a *Agent, planned uint64) bool {
	v, key := &s.Current, Pair{g.Framework, g.Role}
	m := s.member(key)
	refusedSince := func(f *Filter) bool { return f.Serial > planned && f.Covers(g.Resources) }
	q := tallyOf(g.Resources)
	return m != nil && m.Prefs != nil && m.Prefs.Changed <= planned &&
		v.Policy.Offerable(a) && a.Changed <= planned && (!v.awaitsRelending(a.ID) || !g.Resources.Any(IsRevocable)) &&
		!g.Resources.Empty() && a.OnOffer().Contains(g.Resources.Once()) &&
		(v.Filters.newest <= planned || !slices.ContainsFunc(v.Filters.of(key, a.ID), refusedSince)) &&
		s.withinLimits(g.Role, q.Plain) &&
		v.Held.All().Add(q.All()).Check() == nil
}

// stillAllowed reports whether a grant that holds is also within the present settings and guarantees.
func (s *State) stillAllowed(g *Grant, a *Agent, configured *Minimum) bool {
	t := s.member(Pair{g.Framework, g.Role}).Prefs
	return s.Current.Policy.Bars(t.Abilities, a) == "" && cmp.Or(t.Minimum, configured).MetBy(g.Resources) &&
		s.sparesGuarantees(g.Role, tallyOf(g.Resources).Plain)
}

func (s *State) offer(g *Grant, a *Agent, sequence uint64) {
	v := &s.Current
	v.lastOffer++
	h := Holding{
		Agent: a.ID, Framework: g.Framework, Role: g.Role, Resources: g.Resources,
		Offer: v.lastOffer, Made: v.Now, Index: v.Index, Sequence: sequence,
	}
	d := s.draftHoldings(a)
	d.Give(&h, g.Resources)
	s.Settle(&d)
	s.count(h.Member(), g.Count)
	s.emit(v.OfferEvent(&h))
}

func (s *State) askToLeave(a *Agent, framework string) {
	d := s.NewDraft(a)
	inverse := d.EditInverse(framework)
	inverse.Outstanding, inverse.Index = true, s.Current.Index
	s.Settle(d)
	s.emit(a.InverseEvent(framework))
}
