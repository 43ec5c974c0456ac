package ledger

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
)

// EditAny drafts a change to an agent in any state, or to one that is not known.
func (s *State) EditAny(id string) *Draft {
	if a, known := s.Current.Agents.Get(id); known {
		return s.NewDraft(a)
	}
	return s.NewDraft(BlankAgent(id))
}

// Allocate adds holdings, and returns the distinct members that they belong to.
func (d *Draft) Allocate(used []model.Holding) (members []Pair) {
	holdings := make([]*Holding, len(used))
	for i, h := range used {
		holdings[i] = &Holding{Framework: h.Framework, Role: h.Role, Executor: h.Executor, Resources: h.Resources}
	}
	slices.SortStableFunc(holdings, (*Holding).Compare)
	for len(holdings) > 0 {
		h, n := holdings[0], 1
		for n < len(holdings) && holdings[n].Compare(h) == 0 {
			n++
		}
		if bag := Sum(holdings[:n]); !bag.Empty() {
			d.Give(h, bag)
			members = append(members, h.Member())
		}
		holdings = holdings[n:]
	}
	return slices.Compact(members)
}

// CommitUpdate commits news of an agent, counts a grant for each member that
// it brings, and asks for a cycle over the agent.
func (s *State) CommitUpdate(d *Draft, brought []Pair) error {
	if err := cmp.Or(s.Current.checkRoomForAgent(d, brought), s.CheckGrowth(d), s.checkSums(d)); err != nil {
		return err
	}
	d.Changed = s.NextSerial()
	s.Settle(d)
	for _, key := range brought {
		if _, known := s.Current.Frameworks.Get(key.Major); !known {
			s.putFramework(unknownFramework(key.Major))
		}
		s.count(key, 1)
	}
	s.Effects.Agents = append(s.Effects.Agents, d.ID)
	return nil
}

// ActivateAgent starts or stops offers from an agent that is present.
func (s *State) ActivateAgent(id string, active bool) error {
	d, err := s.Edit(id)
	if err != nil {
		return err
	}
	d.Active = active
	s.Settle(d)
	return nil
}
