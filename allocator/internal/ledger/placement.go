package ledger

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// A Decision is what a plan does for one request. It is never split over entries.
type Decision struct {
	Request Pair
	Number  uint64 // the request's

	Rescinds []uint64 // the offers that are in the way
	Members  []Slot   // to place
	// UnixNow is the planner's wall clock, which maintenance windows are compared with.
	UnixNow float64

	Hold     *Hold // replaces the request's
	DropHold bool

	Nominated     []Slot // are added to the request's, if all of them fit once the victims have gone
	DropNominated bool
	Victims       []Victim
	// ForRole stands in for the request if the victims are for a guarantee that is served through offers.
	ForRole string

	Expire bool // it has had its one cycle
}

// A Slot is the room of one member.
type Slot struct {
	Agent     string
	Group     int
	Resources resources.Bag
	Devices   []Booking
	Backfills uint64 // as in [Run]
}

// A Hold is the room that is kept for a request, as it becomes free. The ledger
// only remembers it, so that it outlasts a leader. It is plans that respect it.
type Hold struct {
	// Since is the number of the last run when the request first got a hold. Later work must not delay it.
	Since uint64
	Slots []Slot // at least one
}

// StaleOfferAge is how long an offer may go unanswered before any request can have its room.
const StaleOfferAge = 5 * time.Second

// Stale reports whether an offer has reached [StaleOfferAge].
func (h *Holding) Stale(now time.Duration) bool { return h.Made+StaleOfferAge <= now }

// commitDecision carries out what the state has not overtaken since some serial.
func (s *State) commitDecision(c *Decision, planned, sequence uint64) {
	v := &s.Current
	r := s.requestToEdit(c.Request)
	switch {
	case c.ForRole != "":
		if !v.Policy.Paused {
			s.evictFor(model.Requester{Role: c.ForRole}, v.stillRunning(c.Victims))
		}
	case r == nil || r.Number != c.Number:
		s.promptPlacement()
	case c.Expire:
		if r.GetsOneCycle() {
			s.expireRequest(r)
		}
	case c.DropHold:
		s.setHold(r, nil)
	case c.DropNominated:
		r = r.edit()
		r.Nominated = nil
		s.settleRequest(r)
	case !r.Placeable() || !v.Placing() || v.Policy.Paused || !v.Serves(r.Member()):
	case c.Hold != nil:
		s.rescindFor(c.Rescinds)
		s.setHold(r, c.Hold)
	case len(c.Nominated) > 0:
		s.rescindFor(c.Rescinds)
		s.nominate(r, c, planned)
	default:
		s.rescindFor(c.Rescinds)
		s.place(r, c, planned, sequence)
	}
}

func (s *State) setHold(was *Request, hold *Hold) {
	r := was.edit()
	r.Hold = hold
	s.settleRequest(r)
}

// rescindFor takes back offers. A framework that let one go stale is taken to have declined it, or it would get the next.
func (s *State) rescindFor(offers []uint64) {
	for _, number := range offers {
		if h, outstanding := s.Current.Offers.Get(number); outstanding {
			d := s.EditKnown(h.Agent)
			d.rescind([]*Holding{h})
			s.Settle(d)
			if h.Stale(s.Current.Now) {
				s.Refuse(Filter{Framework: h.Framework, Role: h.Role, Agent: h.Agent, Resources: h.Resources}, StaleOfferAge.Seconds())
			}
		}
	}
}

// A placement is the members of one decision that still fit, on drafts that have not been settled.
type placement struct {
	request  *Request // a copy
	domain   string   // of "within", once a member has it
	sequence uint64   // of the master's last batch
	rooms    []*draftRoom
	byAgent  map[string]*draftRoom // nil if there is one member
	plain    resources.Quantities
	headroom resources.Quantities // that they take
	members  []model.Member
}

// A draftRoom is what a placement has left on one agent.
type draftRoom struct {
	Draft
	free        resources.Bag
	devices     namedDevices
	firmDevices namedDevices // without the members that are preemptible
	runs        int
}

// place allocates a gang whole or not at all, and of any other request the members that still fit.
func (s *State) place(was *Request, c *Decision, planned, sequence uint64) {
	v := &s.Current
	p := placement{request: was.edit(), sequence: sequence, domain: v.SharedDomain(was)}
	if len(c.Members) > 1 {
		p.byAgent = map[string]*draftRoom{}
	}
	lastRun := v.Requests.lastRun
	for i := range c.Members {
		if !s.addMember(&p, &c.Members[i], c.UnixNow, planned) {
			// Only a change can have overtaken the plan, so the next one will differ.
			s.Effects.Place = s.Effects.Place || v.Serial > planned+1
		}
	}
	if len(p.members) == 0 || was.Spec.Gang && p.request.Waiting() > 0 {
		v.Requests.lastRun = lastRun
		return
	}
	for _, room := range p.rooms {
		if room.runs > 0 {
			s.Settle(&room.Draft)
		}
	}
	s.count(was.Member(), uint64(len(p.members)))
	if !was.Started {
		s.Effects.Waits = append(s.Effects.Waits, v.Now-was.Added)
	}
	p.request.Started = true
	if hold := was.Hold; hold != nil && slices.ContainsFunc(p.members, func(m model.Member) bool { return m.Group == hold.Slots[0].Group }) {
		p.request.Hold = nil
	}
	p.request.useNominated(c.Members)
	s.settleRequest(p.request)
	s.emit(PlacementEvent(was, p.members, sequence))
}

// PlacementEvent announces some members of a request.
func PlacementEvent(r *Request, members []model.Member, sequence uint64) model.Event {
	return model.Event{Type: model.EventPlacement, Framework: r.Spec.Framework, Request: r.Spec.Request, Role: r.Spec.Role, Members: members, Sequence: sequence}
}

// addMember reports whether a member can still have its slot, and gives it if so.
func (s *State) addMember(p *placement, slot *Slot, unixNow float64, planned uint64) bool {
	v, r := &s.Current, p.request
	a, known := v.Agents.Get(slot.Agent)
	if !known || a.Changed > planned || r.Groups[slot.Group].Waiting() == 0 || r.NotBefore > v.Now || !v.admits(r, slot.Group, a, unixNow) {
		return false
	}
	domain := p.domain
	if r.Spec.Within != "" {
		if domain = a.Domain(r.Spec.Within); domain != cmp.Or(p.domain, domain) {
			return false
		}
	}
	room := p.byAgent[a.ID]
	if room == nil {
		room = &draftRoom{Draft: s.draftHoldings(a), free: a.Unclaimed()}
		p.rooms = append(p.rooms, room)
		if p.byAgent != nil {
			p.byAgent[a.ID] = room
		}
	}
	if !room.fits(slot) {
		return false
	}
	plain, headroom := p.plain.Add(tallyOf(slot.Resources).Plain), p.headroom.Add(slot.Headroom(a, room.firmFreeDevices))
	if !s.withinLimits(r.Spec.Role, plain) || !r.Spec.Preemptible && !s.placementSparesGuarantees(r.Spec.Role, plain, headroom) ||
		v.Held.All().Add(plain).Check() != nil {
		return false
	}
	room.take(slot)
	p.domain, p.plain, p.headroom = domain, plain, headroom
	r.Groups[slot.Group].Running++
	h := s.newRun(r, slot, a)
	h.Sequence = p.sequence
	room.Give(h, slot.Resources)
	p.members = append(p.members, h.Run.Member(h))
	s.Spend(requestWork + Size(slot.Resources))
	return true
}

// admits holds the rules on an agent that can change without a change to its attributes.
func (v *View) admits(r *Request, group int, a *Agent, unixNow float64) bool {
	return v.Policy.Offerable(a) && !a.RunsIntoWindow(unixNow, r.Spec.DurationSeconds) &&
		(!v.Policy.Remote(a) || v.MayGoRemote(r.Spec.Framework, &r.Spec.Groups[group]))
}

// MaxHoldingsForMembers bounds what placements add to one agent, since each change to it copies the list.
const MaxHoldingsForMembers = 10_000

func (room *draftRoom) freeDevices(name string) []resources.Scalar {
	return room.devices.load(name, func() []resources.Scalar { return FreeDevices(room.Total, room.Holdings, name) })
}

func (room *draftRoom) firmFreeDevices(name string) []resources.Scalar {
	return room.firmDevices.load(name, func() []resources.Scalar { return FreeDevices(room.Total, Firm(room.Holdings), name) })
}

func (room *draftRoom) fits(slot *Slot) bool {
	return room.free.Contains(slot.Resources) && len(room.Holdings) < MaxHoldingsForMembers &&
		!slices.ContainsFunc(slot.Devices, func(b Booking) bool { return !b.HasRoomFor(room.freeDevices(b.Name)) })
}

func (room *draftRoom) take(slot *Slot) {
	for _, b := range slot.Devices {
		Book(room.freeDevices(b.Name), b.Name, slot.Devices)
		Book(room.firmDevices.get(b.Name), b.Name, slot.Devices)
	}
	room.free, room.runs = room.free.Sub(slot.Resources), room.runs+1
}

// newRun skips any executor's name that the framework has happened to choose itself.
func (s *State) newRun(r *Request, slot *Slot, a *Agent) *Holding {
	v := &s.Current
	h := &Holding{Agent: a.ID, Framework: r.Spec.Framework, Role: r.Spec.Role, Resources: slot.Resources}
	for taken := true; taken; {
		v.Requests.lastRun++
		h.Executor = v.executorPrefix() + strconv.FormatUint(v.Requests.lastRun, 10)
		_, taken = slices.BinarySearchFunc(a.Holdings, h, (*Holding).Compare)
	}
	h.Run = &Run{
		Request: r.Spec.Request, RequestNumber: r.Number, Number: v.Requests.lastRun, Group: slot.Group, Devices: slot.Devices,
		Started: v.Now, Ends: r.EndIfStarted(v.Now), Preemptible: r.Spec.Preemptible, Backfills: slot.Backfills, Index: v.Index,
	}
	return h
}

// work estimates what committing a decision costs.
func (c *Decision) work(v *View) int {
	n := requestWork * (1 + len(c.Rescinds))
	if slots := len(c.Members) + len(c.Nominated); slots > 0 {
		n += slots * v.workOnRole(v.Request(c.Request).Spec.Role)
	}
	for _, slots := range [...][]Slot{c.Members, c.Nominated} {
		for i := range slots {
			a, _ := v.Agents.Get(slots[i].Agent)
			n += a.Footprint.Work()
		}
	}
	for _, victim := range c.Victims {
		a, _ := v.Agents.Get(victim.Agent)
		n += evictionWork + a.Footprint.Work()
	}
	return n
}
