package ledger

import (
	"slices"

	"github.com/allot/allot/allocator/internal/model"
)

// Drain returns the effects that have gathered since it was last called.
func (s *State) Drain() (effects model.Effects) {
	effects, s.Effects = s.Effects, model.Effects{}
	return effects
}

func (s *State) emit(event model.Event) {
	if n := len(s.Effects.Events); n == cap(s.Effects.Events) {
		s.Expect(n)
	}
	s.Effects.Events = append(s.Effects.Events, event)
}

// Expect makes room for many events, since a long list that grows by appending allocates five times its size.
func (s *State) Expect(events int) { s.Effects.Events = slices.Grow(s.Effects.Events, events) }

// OfferEvent announces an offer.
func (v *View) OfferEvent(h *Holding) model.Event {
	return model.Event{
		Type: model.EventOffer, ID: v.OfferID(h.Offer), Framework: h.Framework, Agent: h.Agent, Role: h.Role,
		Resources: h.Resources, Sequence: h.Sequence,
	}
}
