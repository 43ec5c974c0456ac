package allocator

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/resources"
)

// A draft is an agent being changed. Nothing sees it until it is settled.
type draft struct {
	*agent
	was *agent // the zero agent for a new one

	retotaled bool
	reported  bool // the total is the agent's word, and no operation's result
	rescinded []*holding
	announced []Event // evictions and alarms, which follow the rescinds
	readded   bool    // a master has added it, and may not have heard of the evictions that stand

	backlogOpen bool
	numbered    uint64       // operations that it has given a number
	noted       []*operation // those whose records are to be written
	ended       []*operation // those whose end the claims have yet to take in
	shaken      bool         // the total may have turned out otherwise than was speculated
	vouched     []string     // frameworks that will be known once it is settled
	abandoned   []claim
}

func newDraft(was *agent) *draft {
	next := *was
	next.Holdings = append(make([]*holding, 0, len(was.Holdings)+1), was.Holdings...)
	return &draft{agent: &next, was: was}
}

// present finds an agent that is registered or recovering.
func (v *View) present(id string) (*agent, error) {
	switch a, known := v.agents.Get(id); {
	case !known:
		return nil, CodeNotFound.Errorf("agent: %.255q is not known", id)
	case a.State == Gone:
		return nil, CodeAgentGone.Errorf("agent: %q is gone", id)
	case a.State == Unreachable:
		return nil, CodeNotFound.Errorf("agent: %q was removed", id)
	default:
		return a, nil
	}
}

// edit drafts a change to an agent that is present.
func (s *State) edit(id string) (*draft, error) {
	a, err := s.view.present(id)
	if err != nil {
		return nil, err
	}
	return newDraft(a), nil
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
