package ledger

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/validate"
)

// TrySettle settles a draft that may bring in new amounts, unless it would pass a limit or the cluster's
// sums would overflow.
func (s *State) TrySettle(d *Draft) error {
	err := cmp.Or(s.CheckGrowth(d), s.checkSums(d))
	if err == nil {
		s.Settle(d)
	}
	return err
}

// checkSums need check only two: every other sum is part of one of them.
func (s *State) checkSums(d *Draft) error {
	lost, gained := d.difference()
	total, more := s.Current.Total, Sum(gained)
	if !d.sharesDetails() {
		total = total.Sub(d.Was.Counted().Quantities()).Add(d.Counted().Quantities())
	}
	held := s.Current.Held.All().Sub(Sum(lost).Filter(IsExclusive).Quantities())
	if total.Add(held).Add(more.Quantities()).Len() > validate.MaxScalarNames {
		return model.CodeTooLarge.Errorf("total or used: the cluster would have more than %d names of scalar resources", validate.MaxScalarNames)
	}
	held = held.Add(more.Filter(IsExclusive).Quantities())
	for _, h := range gained {
		held = held.Add(h.Resources.Filter(IsShared).Quantities())
	}
	return cmp.Or(validate.Field("total: in the whole cluster", total.Check()), validate.Field("held in the whole cluster", held.Check()))
}

// Settle makes a draft the agent's record. It costs in proportion to what is on the agent.
func (s *State) Settle(d *Draft) {
	s.Current.Changes++
	s.trackAway(d)
	d.Postponed = false
	if len(d.Claims) > 0 {
		d.ownDetails()
		s.advanceClaims(d)
	}
	s.watchReservations(d)
	s.lend(d)
	d.Overdrawn = d.Overdrawn && (!d.coversAllocations() || d.skipsUnreserve(s.Current.Uses(overdrawnByVolumes)))
	if s.Current.Uses(CheckEachGrant) && d.mayCostHeadroom() {
		s.Current.Policy.Changed = s.NextSerial()
	}
	lost, gained := s.store(d)
	s.meterChange(d, lost, gained)
	s.concludeRuns(d, lost, gained)
	if s.Current.Placing() && (len(lost) > 0 || d.Activated() != d.Was.Activated()) {
		// Frameworks that take offers have their turn at this room in the same cycle as requests.
		s.Effects.Agents = append(s.Effects.Agents, d.ID)
	}
	s.Current.LastOperation += d.numbered
	for _, op := range d.Noted {
		s.Record(*op)
	}
	s.concludeClaims(d)
}

// store writes the agent and updates the indexes. It applies no policy, so Load can use it.
func (s *State) store(d *Draft) (lost, gained []*Holding) {
	v := &s.Current
	lost, gained = d.difference()
	totalChanged := d.totalChanged || d.State != d.Was.State && (d.Removal != nil || d.Was.Removal != nil)

	d.deriveAvailable(lost, gained, totalChanged)
	d.Footprint = d.Measure(lost, gained)
	if d.Was.hasUnusable() || d.hasUnusable() {
		v.Unusable = v.Unusable.Sub(d.Was.unusable()).Add(d.unusable())
	}

	if totalChanged {
		d.hasGPUs = d.Total.Any(isGPUs)
		s.updateTotals(d.Was, d.Agent)
	}
	v.Agents.put(d.Agent)
	s.updateSums(d, lost, gained)
	s.reindexOffers(lost, gained)
	if !d.sharesDetails() {
		v.reindexDetails(d)
	}
	if d.Overlent != d.Was.Overlent {
		include(v.Overlent, d.ID, d.Overlent)
	}
	v.reindexRuns(d, lost, gained)
	if d.Was.runs+d.runs > 0 {
		was, wasFirm := d.Was.lostHeadroom()
		is, isFirm := d.lostHeadroom()
		v.SharedRest, v.FirmRest = v.SharedRest.Sub(was).Add(is), v.FirmRest.Sub(wasFirm).Add(isFirm)
	}
	s.noteChange(Pair{Minor: d.ID})
	for _, h := range d.rescinded {
		s.emit(model.Event{Type: model.EventRescind, ID: v.OfferID(h.Offer), Framework: h.Framework, Agent: h.Agent, Role: h.Role})
	}
	s.Effects.Events = append(s.Effects.Events, d.announced...)
	v.Evictions += len(d.Evictions) - len(d.Was.Evictions)
	return lost, gained
}

func (s *State) reindexOffers(lost, gained []*Holding) {
	v := &s.Current
	for _, h := range lost {
		if _, remains := slices.BinarySearchFunc(gained, h, (*Holding).Compare); h.Offered() && !remains {
			v.Offers.Delete(h.Offer)
			s.Effects.Ended = append(s.Effects.Ended, v.OfferID(h.Offer))
		}
	}
	for _, h := range gained {
		if h.Offered() {
			v.Offers.Load(h.Offer, h)
		}
	}
}

func (v *View) reindexDetails(d *Draft) {
	if !slices.Equal(d.Was.Inverse, d.Inverse) {
		for _, inverse := range slices.Concat(d.Was.Inverse, d.Inverse) {
			_, asked := d.findInverse(inverse.Framework)
			mark(v.asked, Pair{inverse.Framework, d.ID}, asked)
		}
	}
	if d.Was.Removal != nil {
		v.Removed.Delete(d.Was.Changed)
		v.Forgettable.Delete(d.Was.Changed)
	}
	if d.Removal != nil {
		v.Removed.Set(d.Changed, d.Agent)
		if !d.Busy() && !d.Operator.Any() {
			v.Forgettable.Set(d.Changed, d.Agent)
		}
	}
	if d.State != d.Was.State {
		include(v.MissingAgents, d.ID, d.State == model.Recovering)
	}
	if d.Was.State == model.Gone {
		v.Gone--
	}
	if d.State == model.Gone {
		v.Gone++
	}
	if d.Was.hasResurrected() {
		v.resurrectedAgents--
	}
	if d.hasResurrected() {
		v.resurrectedAgents++
	}
	if d.Operator.Drain != d.Was.Operator.Drain {
		v.reindexDrain(d)
	}
	if d.Busy() != d.Was.Busy() {
		include(v.Busy, d.ID, d.Busy())
	}
	if len(d.Was.Claims)+len(d.Claims) > 0 {
		v.reindexClaims(d)
	}
	if !d.Away.Equal(d.Was.Away) {
		for role := range d.Was.Away.Reserved() {
			v.Away.Delete(Pair{role, d.ID})
		}
		for role := range d.Away.Reserved() {
			v.Away.Set(Pair{role, d.ID})
		}
	}
}

func (v *View) reindexClaims(d *Draft) {
	if !slices.EqualFunc(d.Was.Claims, d.Claims, func(a, b Claim) bool { return a.ID == b.ID }) {
		for _, c := range d.Was.Claims {
			v.Claims.Delete(Pair{c.ID, d.ID})
		}
		for _, c := range d.Claims {
			v.Claims.Set(Pair{c.ID, d.ID})
		}
	}
	v.Retries.Delete(d.Was.NextRetry())
	if next := d.NextRetry(); next.At != Never {
		v.Retries.Set(next)
	}
	if slices.ContainsFunc(d.Was.Claims, Claim.Failing) {
		v.Failing--
	}
	if slices.ContainsFunc(d.Claims, Claim.Failing) {
		v.Failing++
	}
}
