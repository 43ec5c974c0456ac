package ledger

import (
	"slices"
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// A Preemption is a plan's eviction of some of a request's members.
type Preemption struct {
	Cause   model.EvictionCause
	For     model.Requester
	At      time.Duration
	Serial  uint64
	LastRun uint64 // the newest member of the cluster at the time
}

// Preemptible reports whether it is a member that may borrow, and may be evicted for that.
func (h *Holding) Preemptible() bool { return h.Run != nil && h.Run.Preemptible }

// Firm returns the holdings that are not preemptible. The list may be the given one.
func Firm(holdings []*Holding) []*Holding {
	if !slices.ContainsFunc(holdings, (*Holding).Preemptible) {
		return holdings
	}
	return slices.DeleteFunc(slices.Clone(holdings), (*Holding).Preemptible)
}

// ProtectedUntil is when a member has run for long enough to be preempted.
func (v *View) ProtectedUntil(h *Holding) time.Duration { return h.Run.Started + v.Policy.MinRun }

// Requester names the request in the evictions that are made for it.
func (r *Request) Requester() model.Requester {
	return model.Requester{Framework: r.Spec.Framework, Request: r.Spec.Request, Role: r.Spec.Role}
}

func (s *State) noteInput() { s.Current.Requests.lastInput = s.Current.Serial }

// JustPreempted reports that a request has lost members to another, and that nothing but plans and the
// releases of victims has changed the cluster since. Such a request evicts nobody, which is why evictions come to an end.
func (v *View) JustPreempted(r *Request) bool {
	return r.Preempted != nil && v.Requests.lastInput < r.Preempted.Serial && v.Policy.Changed < r.Preempted.Serial
}

// stillRunning looks up a plan's victims, and leaves out those that have ended or been evicted since.
func (v *View) stillRunning(planned []Victim) (victims []Victim) {
	for _, key := range planned {
		if a, known := v.Agents.Get(key.Agent); known {
			i, found := slices.BinarySearchFunc(a.Holdings, key.Holding, (*Holding).Compare)
			if found && a.Holdings[i].Run != nil && !a.Holdings[i].Evicting() {
				victims = append(victims, Victim{a.Holdings[i], key.Cause})
			}
		}
	}
	return victims
}

func (s *State) evictFor(requester model.Requester, victims []Victim) {
	v := &s.Current
	for rest := victims; len(rest) > 0; {
		r := v.requestOf(rest[0].Holding).edit()
		r.Preempted = &Preemption{rest[0].Cause, requester, v.Now, v.Serial, v.Requests.lastRun}
		for ; len(rest) > 0 && rest[0].Run.RequestNumber == r.Number; rest = rest[1:] {
			r.noteEviction(rest[0])
		}
		s.settleRequest(r)
	}
	s.evictRuns(victims, &requester)
}

// nominate evicts the victims and keeps their room for a request. It does neither if the request would no longer fit there.
func (s *State) nominate(was *Request, c *Decision, planned uint64) {
	v := &s.Current
	victims := v.stillRunning(c.Victims)
	r := was.edit()
	r.Nominated = slices.Concat(was.Nominated, c.Nominated)
	outranks := func(victim Victim) bool {
		return victim.Cause == model.EvictedForPriority && v.requestOf(victim.Holding).Priority >= r.Priority
	}
	if r.trimNominated() || slices.ContainsFunc(victims, outranks) || !s.fitsWithout(r, c, victims, planned) {
		s.Effects.Place = s.Effects.Place || v.Serial > planned+1
		return
	}
	if r.Hold != nil && slices.ContainsFunc(c.Nominated, func(slot Slot) bool { return slot.Group == r.Hold.Slots[0].Group }) {
		r.Hold = nil
	}
	s.settleRequest(r)
	s.evictFor(r.Requester(), victims)
}

// fitsWithout reports whether a decision's nominated room will be free once its victims, and all earlier ones, have been released.
func (s *State) fitsWithout(r *Request, c *Decision, victims []Victim, planned uint64) bool {
	v := &s.Current
	leaving := make(map[*Holding]bool, len(victims))
	for _, victim := range victims {
		leaving[victim.Holding] = true
	}
	rooms := map[string]*draftRoom{}
	for i := range c.Nominated {
		slot := &c.Nominated[i]
		a, known := v.Agents.Get(slot.Agent)
		if !known || a.Changed > planned || !v.admits(r, slot.Group, a, c.UnixNow) {
			return false
		}
		if rooms[a.ID] == nil {
			room := &draftRoom{Draft: s.draftHoldings(a), free: a.Unclaimed()}
			room.Holdings = slices.DeleteFunc(room.Holdings, func(h *Holding) bool {
				gone := h.Evicting() || leaving[h]
				if gone {
					room.free = room.free.Add(h.Resources)
				}
				return gone
			})
			rooms[a.ID] = room
		}
		if !rooms[a.ID].fits(slot) {
			return false
		}
		rooms[a.ID].take(slot)
		s.Spend(requestWork)
	}
	return true
}

// useNominated gives up, in a copy of a request, the nominated room that some members have been placed on.
func (r *Request) useNominated(placed []Slot) {
	if len(r.Nominated) == 0 {
		return
	}
	byAgent := map[string][]*Slot{}
	for i := range placed {
		byAgent[placed[i].Agent] = append(byAgent[placed[i].Agent], &placed[i])
	}
	r.Nominated = slices.DeleteFunc(slices.Clone(r.Nominated), func(slot Slot) bool {
		i := slices.IndexFunc(byAgent[slot.Agent], slot.Same)
		if i >= 0 {
			byAgent[slot.Agent] = slices.Delete(byAgent[slot.Agent], i, i+1)
		}
		return i >= 0
	})
}

// Same reports whether two slots are the same room.
func (slot *Slot) Same(other *Slot) bool {
	return slot.Agent == other.Agent && slot.Group == other.Group && slot.Resources.Equal(other.Resources) &&
		slices.EqualFunc(slot.Devices, other.Devices, func(a, b Booking) bool { return slices.Equal(a.Indexes, b.Indexes) })
}

// trimNominated leaves a copy of a request no more slots than it has members that wait, and reports whether it had more.
func (r *Request) trimNominated() (trimmed bool) {
	if len(r.Nominated) == 0 {
		return false
	}
	placeable, counted := r.Placeable(), make([]int, len(r.Groups))
	var kept []Slot
	for _, slot := range r.Nominated {
		if counted[slot.Group]++; placeable && counted[slot.Group] <= r.Groups[slot.Group].Waiting() {
			kept = append(kept, slot)
		}
	}
	trimmed, r.Nominated = len(kept) < len(r.Nominated), kept
	return trimmed
}

// chargePreemptible keeps [Role.Preemptible] and the cluster's sum, for some holdings of one role.
func (s *State) chargePreemptible(by sign, holdings []*Holding) {
	var plain resources.Quantities
	for _, h := range holdings {
		if h.Preemptible() {
			plain = plain.Add(tallyOf(h.Resources).Plain)
		}
	}
	if plain.Empty() {
		return
	}
	s.Current.Preemptible = by(s.Current.Preemptible, plain)
	for ancestor := range quota.Lineage(holdings[0].Role) {
		r := s.EditRole(ancestor)
		r.Preemptible = by(r.Preemptible, plain)
	}
}

// AsEvicted returns a member as it will be once a plan has evicted it.
func (v *View) AsEvicted(h *Holding) *Holding {
	evicted := *h
	evicted.Run = new(*h.Run)
	evicted.Run.Evicted, evicted.Run.EvictedAt = model.EvictedForGuarantee, v.Now // A planner does not ask for the cause.
	return &evicted
}
