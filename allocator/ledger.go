package allocator

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/allocator/resources"
)

// The ledger is the agents' records. Each holding is recorded once, on its
// agent. A command edits a draft of one agent, and can give up at any point;
// settle then derives every index and sum from the difference, in one step.

// agent is an immutable record.
type agent struct {
	ID         string               `msgpack:"id"`
	State      Status               `msgpack:"state"`
	Active     bool                 `msgpack:"active"`
	Hostname   string               `msgpack:"hostname"`
	Region     string               `msgpack:"region"`
	Zone       string               `msgpack:"zone"`
	Attributes resources.Attributes `msgpack:"attributes"`
	Window     *Window              `msgpack:"window"`
	Total      resources.Bag        `msgpack:"total"`    // one copy of each shared volume
	Holdings   []*holding           `msgpack:"holdings"` // sorted; none is empty
	Inverse    []inverseOffer       `msgpack:"inverse"`  // sorted by framework
	// Changed is the serial of its latest addition, update or removal. Older plans do not apply.
	Changed uint64   `msgpack:"changed"`
	Removal *removal `msgpack:"removal"` // nil unless unreachable or gone

	available resources.Bag
}

// holding is an immutable record of one offer, or of one executor's allocation.
type holding struct {
	Agent     string        `msgpack:"agent"`
	Framework string        `msgpack:"framework"`
	Role      string        `msgpack:"role"`
	Executor  string        `msgpack:"executor"`
	Resources resources.Bag `msgpack:"resources"`

	// These are zero for an allocation.
	Offer    uint64        `msgpack:"offer"`
	Made     time.Duration `msgpack:"made"`
	Index    uint64        `msgpack:"index"`
	Sequence uint64        `msgpack:"sequence"`
}

// compare puts a member's holdings in the order in which commands draw on
// them: what names no executor before what does, and old offers before new.
func (h *holding) compare(g *holding) int {
	if order := h.member().compare(g.member()); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(h.Offer, g.Offer), strings.Compare(h.Executor, g.Executor))
}

func (h *holding) member() pair    { return pair{h.Framework, h.Role} }
func (h *holding) offered() bool   { return h.Offer != 0 }
func (h *holding) allocated() bool { return h.Offer == 0 }

func sum(holdings []*holding) (bag resources.Bag) {
	for _, h := range holdings {
		bag = bag.Add(h.Resources)
	}
	return bag
}

func isShared(k *resources.Kind) bool    { return k.Shared }
func isExclusive(k *resources.Kind) bool { return !k.Shared }

// isPlain picks the resources that quota limits and holds back.
func isPlain(k *resources.Kind) bool {
	return k.Type == resources.TypeScalar && !k.Reserved() && !k.Revocable
}

// heldBy returns one framework's part of the holdings.
func (a *agent) heldBy(framework string) []*holding {
	start, _ := slices.BinarySearchFunc(a.Holdings, framework, func(h *holding, id string) int { return strings.Compare(h.Framework, id) })
	end := start
	for end < len(a.Holdings) && a.Holdings[end].Framework == framework {
		end++
	}
	return a.Holdings[start:end]
}

// find returns a copy of the list of a member's holdings that match.
func (a *agent) find(framework, role string, match func(*holding) bool) []*holding {
	return slices.DeleteFunc(slices.Clone(a.heldBy(framework)), func(h *holding) bool { return h.Role != role || !match(h) })
}

func (a *agent) hosts(framework string) bool {
	_, asked := a.findInverse(framework)
	return asked || len(a.heldBy(framework)) > 0
}

// counted is what the agent adds to the cluster's total.
func (a *agent) counted() resources.Bag {
	if a.Removal != nil {
		return resources.Bag{}
	}
	return a.Total
}

// unusable is what is available on the agent, and cannot serve a guarantee.
func (a *agent) unusable() resources.Quantities {
	return a.available.Filter(func(k *resources.Kind) bool {
		return k.Revocable || a.State == Recovering && !k.Reserved()
	}).Quantities()
}

// A draft is an agent being changed. Nothing sees it until it is settled.
type draft struct {
	*agent
	was *agent // the zero agent for a new one

	retotaled bool
	rescinded []*holding
}

func newDraft(was *agent) *draft {
	next := *was
	next.Holdings = append(make([]*holding, 0, len(was.Holdings)+1), was.Holdings...)
	return &draft{agent: &next, was: was}
}

// edit drafts a change to an agent that is registered or recovering.
func (s *State) edit(id string) (*draft, error) {
	switch a, known := s.view.agents.Get(id); {
	case !known:
		return nil, CodeNotFound.Errorf("agent: %q is not known", id)
	case a.State == Gone:
		return nil, CodeAgentGone.Errorf("agent: %q is gone", id)
	case a.State == Unreachable:
		return nil, CodeNotFound.Errorf("agent: %q was removed", id)
	default:
		return newDraft(a), nil
	}
}

// editKnown drafts a change to an agent that an index names.
func (s *State) editKnown(id string) *draft {
	a, _ := s.view.agents.Get(id)
	return newDraft(a)
}

func (d *draft) setTotal(total resources.Bag) { d.Total, d.retotaled = total.Once(), true }

// give adds resources to the holding that has like's key, or makes one like it.
func (d *draft) give(like *holding, bag resources.Bag) {
	if bag.Empty() {
		return
	}
	next := *like
	next.Agent, next.Resources = d.ID, bag
	if i, found := slices.BinarySearchFunc(d.Holdings, like, (*holding).compare); found {
		next.Resources = d.Holdings[i].Resources.Add(bag)
		d.Holdings[i] = &next
	} else {
		d.Holdings = slices.Insert(d.Holdings, i, &next)
	}
}

// take removes a bag from holdings that together contain it, each in turn, and
// returns the first that it drew on.
func (d *draft) take(holdings []*holding, bag resources.Bag) (first *holding) {
	for _, h := range holdings {
		taken := h.Resources.Intersect(bag)
		if taken.Empty() {
			continue
		}
		first, bag = cmp.Or(first, h), bag.Sub(taken)
		i, _ := slices.BinarySearchFunc(d.Holdings, h, (*holding).compare)
		if rest := h.Resources.Sub(taken); rest.Empty() {
			d.Holdings = slices.Delete(d.Holdings, i, i+1)
		} else {
			next := *h
			next.Resources = rest
			d.Holdings[i] = &next
		}
	}
	return first
}

// drop removes the holdings that match. The offers among them are rescinded.
func (d *draft) drop(match func(*holding) bool) {
	d.Holdings = slices.DeleteFunc(d.Holdings, func(h *holding) bool {
		dropped := match(h)
		if dropped && h.offered() {
			d.rescinded = append(d.rescinded, h)
		}
		return dropped
	})
}

// difference lists the holdings that the draft has lost and gained. One that changed is in both.
func (d *draft) difference() (lost, gained []*holding) {
	before, after := d.was.Holdings, d.Holdings
	for len(before) > 0 && len(after) > 0 {
		switch {
		case before[0] == after[0]:
			before, after = before[1:], after[1:]
		case before[0].compare(after[0]) <= 0:
			lost, before = append(lost, before[0]), before[1:]
		default:
			gained, after = append(gained, after[0]), after[1:]
		}
	}
	return append(lost, before...), append(gained, after...)
}

// commit settles a draft that may bring in new amounts, unless the cluster's
// sums would overflow. Every other sum is part of one of those.
func (s *State) commit(d *draft) error {
	lost, gained := d.difference()
	held := s.view.held.all().Sub(sum(lost).Filter(isExclusive).Quantities())
	for _, h := range gained {
		held = held.Add(h.Resources.Quantities())
	}
	total := s.view.total.Sub(d.was.counted().Quantities()).Add(d.counted().Quantities())
	if err := first(invalid("total: in the whole cluster", total.Check()), invalid("held in the whole cluster", held.Check())); err != nil {
		return err
	}
	s.settle(d)
	return nil
}

// settle makes a draft the agent's record. It costs in proportion to what is on the agent.
func (s *State) settle(d *draft) {
	v := &s.view
	lost, gained := d.difference()
	retotaled := d.retotaled || (d.Removal == nil) != (d.was.Removal == nil)

	// Subtraction stops at zero, so it cannot be undone: only a gain is incremental.
	taken := gained
	if retotaled || len(lost) > 0 {
		d.available, taken = d.counted(), d.Holdings
	}
	for _, h := range taken {
		d.available = d.available.Sub(h.Resources.Filter(isExclusive))
	}
	v.unusable = v.unusable.Sub(d.was.unusable()).Add(d.unusable())

	if retotaled {
		s.retotal(d.ID, d.was.counted(), d.counted())
	}
	s.recharge(d, lost, gained)
	s.reindex(d, lost, gained)
	v.agents.Set(d.ID, d.agent)
	for _, h := range d.rescinded {
		s.emit(Event{Type: EventRescind, ID: v.offerID(h.Offer), Framework: h.Framework, Agent: h.Agent, Role: h.Role})
	}
}

func (s *State) reindex(d *draft, lost, gained []*holding) {
	v := &s.view
	revisit := func(framework string) {
		if present := d.hosts(framework); present != d.was.hosts(framework) {
			mark(v.presence, pair{framework, d.ID}, present)
		}
	}
	for _, h := range lost {
		revisit(h.Framework)
		if _, remains := slices.BinarySearchFunc(gained, h, (*holding).compare); h.offered() && !remains {
			v.offers.Delete(h.Offer)
			s.effects.Ended = append(s.effects.Ended, v.offerID(h.Offer))
		}
	}
	for _, h := range gained {
		revisit(h.Framework)
		if h.offered() {
			v.offers.Load(h.Offer, h)
		}
	}
	if !slices.Equal(d.was.Inverse, d.Inverse) {
		for _, inverse := range slices.Concat(d.was.Inverse, d.Inverse) {
			revisit(inverse.Framework)
		}
	}
	if d.was.Removal != nil {
		v.removed.Delete(d.was.Changed)
	}
	if d.Removal != nil {
		v.removed.Set(d.Changed, d.agent)
	}
}
