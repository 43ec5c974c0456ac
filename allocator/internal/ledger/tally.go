package ledger

import (
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// The sums that shares and quota need follow the ledger here. They are exact
// integers, so the order in which maps yield their terms does not matter.

// A Tally is the scalars of some holdings, in three parts that do not overlap.
type Tally struct {
	Plain     resources.Quantities // neither reserved nor revocable
	Reserved  resources.Quantities
	Revocable resources.Quantities // and not reserved
}

func tallyOf(bag resources.Bag) Tally {
	if !bag.Any(func(k *resources.Kind) bool { return k.Reserved() || k.Revocable }) {
		return Tally{Plain: bag.Quantities()}
	}
	return Tally{
		Plain:     bag.Filter(IsPlain).Quantities(),
		Reserved:  bag.Filter((*resources.Kind).Reserved).Quantities(),
		Revocable: bag.Filter(func(k *resources.Kind) bool { return k.Revocable && !k.Reserved() }).Quantities(),
	}
}

func (t *Tally) onlyPlain() bool { return t.Reserved.Empty() && t.Revocable.Empty() }

// All adds up the three parts.
func (t *Tally) All() resources.Quantities {
	if t.onlyPlain() {
		return t.Plain
	}
	return t.Plain.Add(t.Reserved).Add(t.Revocable)
}

// A sign is add or sub.
type sign func(a, b resources.Quantities) resources.Quantities

var add, sub sign = resources.Quantities.Add, resources.Quantities.Sub

func (t *Tally) change(by sign, u *Tally) {
	t.Plain = by(t.Plain, u.Plain)
	if !u.onlyPlain() {
		t.Reserved, t.Revocable = by(t.Reserved, u.Reserved), by(t.Revocable, u.Revocable)
	}
}

// updateSums moves members, roles and the cluster from an agent's old holdings to its new ones.
func (s *State) updateSums(d *Draft, lost, gained []*Holding) {
	// Joining comes first and leaving last, so that a member who only trades one
	// holding for another keeps its grant count. Between them losses come before
	// gains, so that no sum passes its final value.
	for _, h := range gained {
		if h.Framework != "" {
			s.editMember(h.Member()).Agents.Insert(d.Number)
			s.Current.IdleFrameworks.Delete(h.Framework)
		}
	}
	hasShared := func(h *Holding) bool { return h.Resources.Any(IsShared) }
	sharedChanged := slices.ContainsFunc(lost, hasShared) || slices.ContainsFunc(gained, hasShared)
	charge := func(by sign, changed, all []*Holding) {
		for len(changed) > 0 {
			h, n := changed[0], 1
			for n < len(changed) && changed[n].Member() == h.Member() && changed[n].Offered() == h.Offered() {
				n++
			}
			t := new(tallyOf(Sum(changed[:n]).Filter(IsExclusive)))
			s.chargePreemptible(by, changed[:n])
			changed = changed[n:]
			if h.Framework == "" {
				s.Current.Held.change(by, t)
				continue
			}
			s.chargeMember(by, h.Member(), t)
			s.chargeRole(by, h.Role, t)
			if h.Offered() {
				s.chargeOffered(by, h.Role, t)
			}
		}
		if sharedChanged {
			s.chargeShared(by, all)
		}
	}
	charge(sub, lost, d.Was.Holdings)
	charge(add, gained, d.Holdings)
	var left []string // frameworks of which a member holds nothing any more
	for _, h := range lost {
		if h.Framework != "" && !d.holds(h.Member()) && s.member(h.Member()) != nil {
			m := s.editMember(h.Member())
			m.Agents.Delete(d.Number)
			s.pruneMember(m)
			if m.Agents.Len() == 0 {
				left = append(left, h.Framework)
			}
		}
	}
	for _, framework := range slices.Compact(left) {
		s.reindexIdle(framework)
	}
}

// chargeShared counts each shared volume of one agent once for each member and
// once for each role that holds it.
func (s *State) chargeShared(by sign, holdings []*Holding) {
	byMember, byRole := map[Pair][]resources.Bag{}, map[string][]resources.Bag{}
	for _, h := range holdings {
		if shared := h.Resources.Filter(IsShared); !shared.Empty() {
			byMember[h.Member()] = append(byMember[h.Member()], shared)
			byRole[h.Role] = append(byRole[h.Role], shared)
		}
	}
	for key, shared := range byMember {
		s.chargeMember(by, key, new(tallyOf(SumBags(shared))))
	}
	for role, shared := range byRole {
		s.chargeRole(by, role, new(tallyOf(SumBags(shared))))
	}
}

func (s *State) chargeMember(by sign, key Pair, t *Tally) {
	m := s.editMember(key)
	if s.Current.Policy.ShareHalfLife > 0 {
		s.chargeHistory(by, key, m.Held, t.All())
	}
	m.Held = by(m.Held, t.All())
}

func (s *State) chargeRole(by sign, name string, t *Tally) {
	s.spendOnRole(name)
	if s.Current.Policy.ShareHalfLife > 0 {
		s.chargeRoleHistories(by, name, t.All())
	}
	s.Current.Held.change(by, t)
	s.EditRole(name).Own.change(by, t)
	for ancestor := range quota.Lineage(quota.Parent(name)) {
		s.EditRole(ancestor).Below.change(by, t)
	}
}

// updateTotals moves the cluster, and the roles with reservations, from an agent's old total to its new one.
func (s *State) updateTotals(before, after *Agent) {
	v := &s.Current
	v.Total = v.Total.Sub(before.Counted().Quantities()).Add(after.Counted().Quantities())
	v.Estimated = v.Estimated.Sub(before.Estimate.Quantities()).Add(after.Estimate.Quantities())
	charge := func(by sign, a, other *Agent, reservations, others map[string]resources.Bag, agents int) {
		for name, bag := range reservations {
			if bag.Equal(others[name]) && (a.Removal == nil) == (other.Removal == nil) {
				continue
			}
			mark(v.Reserves, Pair{name, a.ID}, agents > 0)
			if a.Removal != nil {
				continue
			}
			s.spendOnRole(name)
			q := bag.Quantities()
			v.Reserved = by(v.Reserved, q)
			for ancestor := range quota.Lineage(name) {
				r := s.EditRole(ancestor)
				r.Reserved, r.Reserves = by(r.Reserved, q), r.Reserves+agents
				s.PruneRole(r)
			}
		}
	}
	was, is := before.reservations(), after.reservations()
	charge(sub, before, after, was, is, -1)
	charge(add, after, before, is, was, +1)
}

// reservations are those that an unreserve must find. An unreachable agent's count nowhere else.
func (a *Agent) reservations() map[string]resources.Bag {
	if a.State == model.Gone {
		return nil
	}
	return a.Total.Reserved()
}

// chargeOffered keeps [Role.Offered] and [Role.OfferedRest].
func (s *State) chargeOffered(by sign, name string, t *Tally) {
	for ancestor := range quota.Lineage(name) {
		r := s.EditRole(ancestor)
		r.Offered = by(r.Offered, t.Plain)
		if !t.onlyPlain() {
			r.OfferedRest = by(r.OfferedRest, t.Reserved.Add(t.Revocable))
		}
	}
}
