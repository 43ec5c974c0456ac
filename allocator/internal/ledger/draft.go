package ledger

import (
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// A Draft is an agent being changed. Nothing sees it until it is settled.
type Draft struct {
	*Agent
	Was  *Agent // the zero agent for a new one
	Work *work

	totalChanged bool
	Reported     bool // the total is the agent's word, and no operation's result
	rescinded    []*Holding
	announced    []model.Event // evictions and alarms, which follow the rescinds
	Readded      bool          // a master has added it, and may not have heard of the evictions that stand

	backlogOpen bool
	numbered    uint64       // operations that it has given a number
	Noted       []*Operation // those whose records are to be written
	ended       []*Operation // those whose end the claims have yet to take in
	Diverged    bool         // the total may have turned out otherwise than was speculated
	notedKeys   map[Pair]bool
	introduced  map[string]bool // frameworks that will be known once it is settled
	abandoned   []Claim
	retried     bool // it is settled only for its claims, so it must get on with them whatever the budget

	ending  ending     // of the runs that it no longer has
	victims []*Holding // whom a plan would evict
}

// NewDraft counts the work of changing an agent, since a command may do much of it and then be refused.
func (s *State) NewDraft(was *Agent) *Draft {
	d := s.draftHoldings(was)
	d.ownDetails()
	return &d
}

// draftHoldings is [State.NewDraft] for a change to the holdings alone. The draft shares the details with the record that views see.
func (s *State) draftHoldings(was *Agent) Draft {
	s.Spend(was.Footprint.Work())
	next := *was
	next.Holdings = append(make([]*Holding, 0, len(was.Holdings)+1), was.Holdings...)
	return Draft{Agent: &next, Was: was, Work: &s.Work}
}

func (d *Draft) sharesDetails() bool { return d.AgentDetails == d.Was.AgentDetails }

// ownDetails must come before a change to the details, wherever the draft may be from [State.draftHoldings].
func (d *Draft) ownDetails() {
	if d.sharesDetails() {
		d.AgentDetails = new(*d.AgentDetails)
	}
}

// Present finds an agent that is registered or recovering.
func (v *View) Present(id string) (*Agent, error) {
	switch a, known := v.Agents.Get(id); {
	case !known:
		return nil, model.CodeNotFound.Errorf("agent: %.255q is not known", id)
	case a.State == model.Gone:
		return nil, model.CodeAgentGone.Errorf("agent: %q is gone", id)
	case a.State == model.Unreachable:
		return nil, model.CodeNotFound.Errorf("agent: %q was removed", id)
	default:
		return a, nil
	}
}

// Edit drafts a change to an agent that is present.
func (s *State) Edit(id string) (*Draft, error) {
	a, err := s.Current.Present(id)
	if err != nil {
		return nil, err
	}
	return s.NewDraft(a), nil
}

// EditKnown drafts a change to an agent that an index names.
func (s *State) EditKnown(id string) *Draft {
	a, _ := s.Current.Agents.Get(id)
	return s.NewDraft(a)
}

// SetTotal replaces the total. Settling then derives all that depends on it.
func (d *Draft) SetTotal(total resources.Bag) { d.Total, d.totalChanged = total.Once(), true }

// Give adds resources to the holding that has like's key, or makes one like it.
func (d *Draft) Give(like *Holding, bag resources.Bag) {
	if bag.Empty() {
		return
	}
	next := *like
	next.Agent, next.Resources = d.ID, bag
	if i, found := slices.BinarySearchFunc(d.Holdings, &next, (*Holding).Compare); found {
		next.Resources, next.Run = d.Holdings[i].Resources.Add(bag), d.Holdings[i].Run
		d.Holdings[i] = &next
	} else {
		d.Holdings = slices.Insert(d.Holdings, i, &next)
	}
}

// replace gives one of the draft's holdings other resources, or makes it again. [Draft.dropEmpty] must follow.
func (d *Draft) replace(h *Holding, bag resources.Bag) {
	if i, found := slices.BinarySearchFunc(d.Holdings, h, (*Holding).Compare); found {
		next := *h
		next.Resources, d.Holdings[i] = bag, &next
	} else {
		d.Give(h, bag)
	}
}

func (d *Draft) dropEmpty() {
	d.Holdings = slices.DeleteFunc(d.Holdings, func(h *Holding) bool { return h.Resources.Empty() })
}

// Take removes a bag from some holdings, each in turn, and returns what they lack of it.
func (d *Draft) Take(holdings []*Holding, bag resources.Bag) (lacking resources.Bag) {
	if bag.Empty() {
		return bag
	}
	if len(holdings) == 1 { // Nearly always.
		h := holdings[0]
		if rest := h.Resources.Sub(bag); !rest.Empty() {
			d.replace(h, rest)
		} else if i, found := slices.BinarySearchFunc(d.Holdings, h, (*Holding).Compare); found {
			d.Holdings = slices.Delete(d.Holdings, i, i+1)
		}
		d.dropEmpty()
		return bag.Sub(h.Resources)
	}
	rest := bag.Edit()
	for i := 0; i < len(holdings) && !rest.Empty(); i++ {
		h := holdings[i]
		if taken := h.Resources.Intersect(rest.Among(h.Resources)); !taken.Empty() {
			rest.Sub(taken)
			d.replace(h, h.Resources.Sub(taken))
		}
	}
	d.dropEmpty()
	return rest.Bag()
}

// rescind drops some of the draft's offers, and announces that in the order given.
func (d *Draft) rescind(offers []*Holding) {
	for _, h := range offers {
		d.replace(h, resources.Bag{})
	}
	d.rescinded = append(d.rescinded, offers...)
	if len(offers) > 0 {
		d.dropEmpty()
	}
}

// Introduce notes that the frameworks of some members will be known, and returns the members.
func (d *Draft) Introduce(members []Pair) []Pair {
	for _, key := range members {
		if d.introduced == nil {
			d.introduced = map[string]bool{}
		}
		d.introduced[key.Major] = true
	}
	return members
}

// Drop removes the holdings that match. The offers among them are rescinded.
func (d *Draft) Drop(match func(*Holding) bool) {
	d.Holdings = slices.DeleteFunc(d.Holdings, func(h *Holding) bool {
		dropped := match(h)
		if dropped && h.Offered() {
			d.rescinded = append(d.rescinded, h)
		}
		return dropped
	})
}

// difference lists the holdings that the draft has lost and gained. One that changed is in both.
// The lists may be parts of the records' own, so they are true only until the draft is changed again.
func (d *Draft) difference() (lost, gained []*Holding) {
	before, after := d.Was.Holdings, d.Holdings
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if len(before) == 0 || len(after) == 0 || len(before)+len(after) == 2 {
		return slices.Clip(before), slices.Clip(after)
	}
	for len(before) > 0 && len(after) > 0 {
		switch {
		case before[0] == after[0]:
			before, after = before[1:], after[1:]
		case before[0].Compare(after[0]) <= 0:
			lost, before = append(lost, before[0]), before[1:]
		default:
			gained, after = append(gained, after[0]), after[1:]
		}
	}
	return append(lost, before...), append(gained, after...)
}
