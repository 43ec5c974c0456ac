package ledger

import (
	"cmp"
	"iter"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/allocator/usage"
)

// The defaults come from the simulation in docs/oversubscription.md. Applying
// fills them in, so they are part of the format of the log.
const (
	defaultMargin        = 0.1
	defaultWindowSeconds = 900.0
)

// UsesSamples reports whether an estimator needs reports of usage.
func UsesSamples(o *model.Oversubscription) bool {
	return o.Estimator == model.EstimatorSlack || o.Estimator == model.EstimatorExternal
}

// Oversubscribe changes the setting. If that bears on the ledger, it reaches every agent, in as many entries as that takes.
func (s *State) Oversubscribe(next model.Oversubscription) {
	if next.Estimator == model.EstimatorSlack {
		next.Margin, next.WindowSeconds = cmp.Or(next.Margin, new(defaultMargin)), cmp.Or(next.WindowSeconds, new(defaultWindowSeconds))
	}
	was := s.Current.Policy.Oversubscription
	s.Current.Policy.Oversubscription = next
	if was.Estimator == next.Estimator && was.Resources.Equal(next.Resources) && was.LendReservations == next.LendReservations {
		return
	}
	s.Current.relending = &relending{Forget: was.Estimator != next.Estimator || s.Current.relending != nil && s.Current.relending.Forget}
	s.relend()
}

// Lend puts estimates in force, if the estimator is "slack" or "external".
// Their resources must pass [usage.CheckLendable]. Unknown agents are skipped,
// and so is what the budget does not reach.
func (s *State) Lend(estimates []model.Estimate) {
	s.Current.Changes++
	for _, e := range estimates {
		if s.Spent() {
			return
		}
		if d, err := s.Edit(e.Agent); err == nil && UsesSamples(&s.Current.Policy.Oversubscription) {
			d.Sampled = usage.Fixed{Resources: e.Resources}.Estimate(usage.View{})
			s.Settle(d)
			if !d.Was.Estimate.Contains(d.Estimate) {
				s.Effects.Agents = append(s.Effects.Agents, d.ID)
			}
		}
	}
}

// lend derives a draft's estimate, and takes back what is lent beyond it.
func (s *State) lend(d *Draft) {
	o := &s.Current.Policy.Oversubscription
	if s.Current.hasForeignSamples(d.ID) {
		d.ownDetails()
		d.Sampled = resources.Bag{}
	}
	if o.Estimator == model.EstimatorOff && d.Estimate.Empty() && d.Evictions == nil && !d.Overlent {
		return // As in Mesos, revocable resources that an agent has withdrawn stay with their holders.
	}
	s.Spend(2 * d.Footprint.Held)
	d.ownDetails()
	switch {
	case d.Removal != nil:
		d.Sampled, d.Estimate = resources.Bag{}, resources.Bag{}
	case o.Estimator == model.EstimatorFixed:
		d.Estimate = usage.Fixed{Resources: o.Resources}.Estimate(usage.View{})
	case o.LendReservations:
		d.Estimate = d.Sampled.Add(usage.Slack{LendReservations: true}.Estimate(usage.View{Total: d.Total, Executors: d.executors()}))
	default:
		d.Estimate = d.Sampled
	}
	if !d.Estimate.Equal(d.Was.Estimate) {
		d.totalChanged = true
		if s.checkSums(d) != nil {
			d.Estimate = resources.Bag{}
		}
	}
	if !s.Current.Mirroring {
		s.takeBack(d)
	}
}

// executors lists the allocations by framework and executor.
func (a *Agent) executors() (list []usage.Executor) {
	for _, h := range a.Holdings {
		if !h.Offered() {
			list = append(list, usage.Executor{Framework: h.Framework, Executor: h.Executor, Allocated: h.Resources})
		}
	}
	compare := func(e, f usage.Executor) int {
		return Pair{e.Framework, e.Executor}.Compare(Pair{f.Framework, f.Executor})
	}
	slices.SortStableFunc(list, compare)
	merged := list[:0]
	for _, e := range list {
		if last := len(merged) - 1; last >= 0 && compare(merged[last], e) == 0 {
			merged[last].Allocated = merged[last].Allocated.Add(e.Allocated)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

// A Lender is an agent, as whoever estimates its slack needs it.
type Lender struct{ agent *Agent }

// Lender finds an agent that is registered or recovering.
func (v *View) Lender(id string) (Lender, error) {
	a, err := v.Present(id)
	if err == nil && v.hasForeignSamples(id) {
		a = new(*a)
		a.AgentDetails = new(*a.AgentDetails)
		a.Sampled = resources.Bag{}
	}
	return Lender{a}, err
}

// Lenders yields the agents for which an estimate of [State.Lend] is in force, by ID.
func (v *View) Lenders() iter.Seq2[string, Lender] {
	return func(yield func(string, Lender) bool) {
		if !UsesSamples(&v.Policy.Oversubscription) {
			return
		}
		for a := range From(v.Agents, "") {
			if !a.Sampled.Empty() && !v.hasForeignSamples(a.ID) && !yield(a.ID, Lender{a}) {
				return
			}
		}
	}
}

// Allocations returns what [usage.History.View] takes.
func (l Lender) Allocations() (total resources.Bag, executors []usage.Executor) {
	return l.agent.Counted(), l.agent.executors()
}

// Estimate returns what [State.Lend] last gave the agent.
func (l Lender) Estimate() resources.Bag { return l.agent.Sampled }

// Same reports that nothing but offers has changed since another view of the agent.
func (l Lender) Same(m Lender) bool {
	allocations := func(a *Agent) []*Holding { return slices.DeleteFunc(slices.Clone(a.Holdings), (*Holding).Offered) }
	return l == m || m.agent != nil && l.agent.Sampled.Equal(m.agent.Sampled) && slices.Equal(allocations(l.agent), allocations(m.agent))
}
