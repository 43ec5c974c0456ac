package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/allot/allot/allocator/internal/model"
)

// An AgentDrain keeps new work off an agent, and asks what runs there to leave. It is immutable.
type AgentDrain struct {
	Reason string
	// Since is when it began, in Unix seconds. Like Window, it only informs.
	Since float64
	// Window is what inverse offers announce. It starts at the deadline, or at Since if there is none.
	Window model.Window
	// Deadline is the cluster time at which members are evicted, or [Never].
	Deadline time.Duration
	// Evicted says that the deadline has passed, and every member has been evicted. None can be placed afterwards.
	Evicted bool
	// ByOperator says that it came from outside the master's session, which then cannot change it.
	ByOperator bool
}

// Draining reports whether the agent has a drain.
func (a *Agent) Draining() bool { return a.Operator.Drain != nil }

// StartDrain settles a draft with a drain whose deadline is some seconds away, or which has none.
// If it replaces another, it keeps the time at which that began.
func (s *State) StartDrain(d *Draft, reason string, seconds *float64, byOperator bool) {
	v := &s.Current
	drain := &AgentDrain{Reason: reason, Since: v.unixSecondsIn(0), Deadline: Never, ByOperator: byOperator}
	if d.Draining() {
		drain.Since = d.Operator.Drain.Since
	}
	drain.Window.StartSeconds = drain.Since
	if seconds != nil {
		drain.Deadline, drain.Window.StartSeconds = v.Now+Duration(*seconds), v.unixSecondsIn(Duration(*seconds))
	}
	d.Operator.Drain = drain
	if !v.Mirroring { // A Mesos master cannot be told that an offer is withdrawn.
		d.Drop((*Holding).Offered)
	}
	s.AnnounceAnew(d)
	s.promptPlacement() // Holds and nominated room must move.
	s.evictDrained()
}

// EndDrain settles a draft without its drain. Evictions that have been announced stand.
func (s *State) EndDrain(d *Draft) {
	if d.Draining() {
		d.Operator.Drain = nil
		s.AnnounceAnew(d)
		s.promptPlacement()
	}
}

// nextDrainWork is the agent's key in the index of deadlines. It is due never if no eviction lies ahead.
func (a *Agent) nextDrainWork() Retry {
	if !a.Draining() || a.Operator.Drain.Evicted {
		return Retry{Never, a.ID}
	}
	return Retry{a.Operator.Drain.Deadline, a.ID}
}

func (v *View) reindexDrain(d *Draft) {
	v.drainDeadlines.Delete(d.Was.nextDrainWork())
	if next := d.nextDrainWork(); next.At != Never {
		v.drainDeadlines.Set(next)
	}
	if d.Was.Draining() {
		v.DrainingAgents--
	}
	if d.Draining() {
		v.DrainingAgents++
	}
}

func (v *View) drainDeadline() time.Duration {
	if next, found := v.drainDeadlines.Min(); found {
		return next.At
	}
	return Never
}

// evictDrained evicts the members on agents whose deadlines have passed, until the budget is spent.
// [State.EvictSurplus] must follow, for the rest of their gangs.
func (s *State) evictDrained() {
	for v := &s.Current; v.drainDeadline() <= v.Now && !s.Spent(); {
		next, _ := v.drainDeadlines.Min()
		d := s.EditKnown(next.agent)
		members := slices.DeleteFunc(slices.Clone(d.Holdings), func(h *Holding) bool { return h.Run == nil || h.Evicting() })
		if len(members) > 0 {
			s.evictSomeForDrain(members)
			continue
		}
		d.Operator.Drain = new(*d.Operator.Drain)
		d.Operator.Drain.Evicted = true
		s.Settle(d)
	}
}

// evictSomeForDrain evicts at least one of an agent's members, and as many more as the budget allows.
func (s *State) evictSomeForDrain(members []*Holding) {
	slices.SortStableFunc(members, func(h, g *Holding) int { return cmp.Compare(h.Run.RequestNumber, g.Run.RequestNumber) })
	if s.Work.budget > 0 {
		members = members[:min(len(members), 1+s.Work.budget/evictionWork)]
	}
	var victims []Victim
	for len(members) > 0 && (victims == nil || !s.Spent()) {
		r := s.Current.requestOf(members[0]).edit()
		for ; len(members) > 0 && members[0].Run.RequestNumber == r.Number; members = members[1:] {
			victim := Victim{members[0], model.EvictedForDrain}
			victims = append(victims, victim)
			r.noteEviction(victim)
		}
		s.settleRequest(r)
	}
	s.evictRuns(victims, nil)
}

// postponeDrain keeps the time that a drain has left when a restore makes cluster time jump.
func (d *Draft) postponeDrain(by time.Duration) {
	if d.nextDrainWork().At != Never {
		d.Operator.Drain = new(*d.Operator.Drain)
		d.Operator.Drain.Deadline += by
	}
}

// DescribeDrain returns an agent's drain as users see it, or nil.
func (v *View) DescribeDrain(a *Agent) *model.Drain {
	drain := a.Operator.Drain
	if drain == nil {
		return nil
	}
	at := func(unixSeconds float64) time.Time { return time.Unix(int64(unixSeconds), 0).UTC() }
	described := &model.Drain{Reason: drain.Reason, Since: at(drain.Since)}
	if drain.Deadline != Never {
		described.Deadline = new(at(drain.Window.StartSeconds))
		described.SecondsLeft = new(max(0, drain.Deadline-v.Now).Round(time.Millisecond).Seconds())
	}
	return described
}
