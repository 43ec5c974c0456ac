package ledger

import (
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/model"
)

// InverseOffer is where one framework stands on one agent's window.
type InverseOffer struct {
	Framework   string
	Outstanding bool
	Answer      string // the last status given
	Index       uint64 // of the last time it was asked
}

// Announced returns the window of the agent's inverse offers. It is nil only if the agent has none of those.
func (a *Agent) Announced() *model.Window {
	if a.Draining() {
		return &a.Operator.Drain.Window
	}
	return a.Maintenance()
}

// AnnounceAnew settles a draft whose window or drain has been set or cleared. It
// forgets the agent's inverse offers, their answers and its inverse filters.
func (s *State) AnnounceAnew(d *Draft) {
	d.Inverse = nil
	s.Settle(d)
	s.DropAgentFilters(d.ID, func(f *Filter) bool { return f.Role == InverseRole })
	s.Effects.Agents = append(s.Effects.Agents, d.ID)
}

func (a *Agent) findInverse(framework string) (int, bool) {
	return slices.BinarySearchFunc(a.Inverse, framework, func(inverse InverseOffer, id string) int {
		return strings.Compare(inverse.Framework, id)
	})
}

// EditInverse returns a framework's entry, which may be changed, and makes one if there is none.
func (d *Draft) EditInverse(framework string) *InverseOffer {
	i, found := d.findInverse(framework)
	d.Inverse = slices.Clone(d.Inverse)
	if !found {
		d.Inverse = slices.Insert(d.Inverse, i, InverseOffer{Framework: framework})
	}
	return &d.Inverse[i]
}

func (d *Draft) dropInverse(match func(InverseOffer) bool) {
	d.Inverse = slices.DeleteFunc(slices.Clone(d.Inverse), match)
}

// AwaitsAnswer reports whether a framework has an inverse offer outstanding on the agent.
func (a *Agent) AwaitsAnswer(framework string) bool {
	i, found := a.findInverse(framework)
	return found && a.Inverse[i].Outstanding
}

// WantsInverse reports whether a framework that holds something on an agent is due an inverse offer.
func (v *View) WantsInverse(a *Agent, framework string) bool {
	if v.Mirroring && a.Window == nil {
		return false // A Mesos master passes on inverse offers only for the windows of its own schedule.
	}
	f, known := v.Frameworks.Get(framework)
	return known && f.Reachable() && a.Announced() != nil && a.State == model.Registered &&
		!a.AwaitsAnswer(framework) && len(v.Filters.of(Pair{framework, InverseRole}, a.ID)) == 0
}

// InverseEvent announces an inverse offer.
func (a *Agent) InverseEvent(framework string) model.Event {
	return model.Event{Type: model.EventInverseOffer, Framework: framework, Agent: a.ID, Unavailability: a.Announced()}
}
