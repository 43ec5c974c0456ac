package check

import (
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// inverseOffersHeard is for a world at rest, in which frameworks no longer answer, and their filters have run out.
func (v *Verdict) inverseOffersHeard(id string, own, booked history.Agent) {
	v.expect(own.Window == booked.Window, "%s has the window %v, and the ledger %v", id, own.Window, booked.Window)
	for _, h := range booked.Holdings {
		v.expect(booked.Window == 0 || slices.Contains(booked.Asked, h.Framework), "%s is not asked to leave %s", h.Framework, id)
	}
	for _, framework := range booked.Asked {
		v.expect(slices.Contains(own.Asked, framework), "%s is asked to leave %s, and has not heard", framework, id)
	}
}
