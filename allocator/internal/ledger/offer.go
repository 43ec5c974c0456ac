package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/validate"
	"github.com/allot/allot/allocator/resources"
)

// OfferID returns the ID that users know an offer by.
func (v *View) OfferID(number uint64) string {
	return string(v.appendOfferID(make([]byte, 0, usualOfferID), number))
}

// usualOfferID is room for an ID on the stack.
const usualOfferID = 64

func (v *View) appendOfferID(out []byte, number uint64) []byte {
	return strconv.AppendUint(append(append(out, v.Incarnation...), "-O"...), number, 10)
}

// OfferNumber returns 0, which no offer has, for an ID that this incarnation did not give.
func (v *View) OfferNumber(id string) uint64 {
	number, _ := strconv.ParseUint(id[strings.LastIndexByte(id, 'O')+1:], 10, 64)
	if string(v.appendOfferID(make([]byte, 0, usualOfferID), number)) != id {
		return 0
	}
	return number
}

func (v *View) offerDeadline() time.Duration {
	if _, oldest, found := v.Offers.Min(); found && v.Policy.OfferTimeout > 0 && !v.Mirroring {
		return oldest.Made + v.Policy.OfferTimeout
	}
	return Never
}

func (s *State) expireOffers() {
	for v := &s.Current; v.offerDeadline() <= v.Now && !s.Spent(); {
		_, oldest, _ := v.Offers.Min()
		d := s.EditKnown(oldest.Agent)
		due := []*Holding{oldest}
		if v.Uses(BoundedEntries) {
			due = slices.DeleteFunc(d.OffersByAge(), func(h *Holding) bool { return h.Made+v.Policy.OfferTimeout > v.Now })
		}
		d.rescind(due)
		s.Settle(d)
	}
}

// EditFor drafts a change to an agent on behalf of a framework.
func (s *State) EditFor(id, agent string) (*Framework, *Draft, error) {
	f, err := s.Current.Framework(id)
	if err != nil {
		return nil, nil, err
	}
	d, err := s.Edit(agent)
	return f, d, err
}

// EditHoldings is [State.EditFor] for a change to the holdings alone, which [State.Operate] may follow. Neither the
// framework nor the draft's details may be changed, and the draft lasts only until the next call.
func (s *State) EditHoldings(id, agent string) (*Framework, *Draft, error) {
	f, err := s.Current.knownFramework(id)
	if err != nil {
		return nil, nil, err
	}
	a, err := s.Current.Present(agent)
	if err != nil {
		return nil, nil, err
	}
	s.draft = s.draftHoldings(a)
	return f, &s.draft, nil
}

// Draw takes a bag from some holdings, or says what they lack.
func (d *Draft) Draw(holdings []*Holding, bag resources.Bag, how string) error {
	if lacking := d.Take(holdings, bag); !lacking.Empty() {
		return model.CodeInsufficient.Errorf("resources: %.200q is more than the framework is %s on agent %q under that role", lacking, how, d.ID)
	}
	return nil
}

// FindOffers looks up offers that are to be answered together. They must be one framework's, on one agent and under one role.
func (v *View) FindOffers(framework string, ids []string) (offers []*Holding, err error) {
	for _, id := range ids {
		h, outstanding := v.Offers.Get(v.OfferNumber(id))
		offers = append(offers, h)
		switch {
		case !outstanding:
			return nil, model.CodeOfferGone.Errorf("offers: %.64q is not outstanding: it was answered, rescinded or never made", id)
		case h.Framework != framework:
			return nil, validate.Field("offers", fmt.Errorf("%q was made to framework %q", id, h.Framework))
		case h.Agent != offers[0].Agent || h.Role != offers[0].Role:
			return nil, validate.Field("offers", fmt.Errorf("%q and %q differ in agent or role", ids[0], id))
		}
	}
	return offers, nil
}

// EditUnlessRemoved is [State.EditHoldings] for commands that can race with a removal, and then have nothing to do.
func (s *State) EditUnlessRemoved(framework, agent string) (*Draft, bool) {
	_, d, err := s.EditHoldings(framework, agent)
	return d, err == nil
}
