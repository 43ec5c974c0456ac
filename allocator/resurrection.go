package allocator

import (
	"fmt"
	"slices"

	"github.com/allot/allot/allocator/resources"
)

// A Mesos master sends an UNRESERVE once. If the agent never gets it, the
// reservation is back when the agent next registers. Only what the ledger has
// seen given up counts as resurrected: a reservation that it merely lacks may be
// one that a master made just before it died.

// maxGivenUp is how many of an agent's unreserves are remembered until it is added again.
const maxGivenUp = 256

// layers lists a total's dynamic reservations, without their volumes. A refined
// one counts at each of its levels, so refining gives nothing up.
func layers(total resources.Bag) resources.Bag {
	var list []resources.Resource
	for r := range flatten(total.Filter((*resources.Kind).Dynamic)).All() {
		for ; r.Dynamic(); r.Reservations = r.Reservations[:len(r.Reservations)-1] {
			list = append(list, r)
		}
	}
	return bagOf(list...)
}

// watchReservations follows a change of an agent's total.
func (s *State) watchReservations(d *draft) {
	if !d.retotaled || !s.view.mirroring && d.GivenUp == nil && d.Resurrected.Empty() {
		return
	}
	was, is := layers(d.was.Total), layers(d.Total)
	lost, gained := was.Sub(is), is.Sub(was)
	var remembered []resources.Bag
	var back resources.Bag
	for _, givenUp := range d.GivenUp {
		again := givenUp.Intersect(gained)
		back, gained = back.Add(again), gained.Sub(again)
		// An agent that is added has spoken for itself, though not yet for its providers.
		rest := givenUp.Sub(again).Filter(func(k *resources.Kind) bool { return !d.readded || k.Provider != "" })
		if !rest.Empty() {
			remembered = append(remembered, rest)
		}
	}
	if d.Resurrected = d.Resurrected.Sub(lost); d.reported && !back.Empty() {
		d.Resurrected = d.Resurrected.Add(back)
		d.announced = append(d.announced, Event{
			Type: EventAlarm, Alarm: "resurrected", Message: fmt.Sprintf("agent %q has brought back %.200q, which was unreserved", d.ID, back),
		})
	}
	if s.view.mirroring && !d.reported && !lost.Empty() {
		remembered = append(remembered, lost)
	}
	d.GivenUp = slices.Clip(remembered[max(0, len(remembered)-maxGivenUp):])
}

func (a *agent) haunted() bool { return a.Removal == nil && !a.Resurrected.Empty() }

// Resurrected counts the agents that have brought back a reservation that a Mesos master had given up.
func (v *View) Resurrected() int { return v.haunted }
