package ledger

import (
	"slices"
	"time"
)

// Reincarnate makes a state that comes from a backup fit to go on from. IDs get
// a new incarnation, so none is given twice; recovery starts; and no agent's
// version is taken to mean what it would have, since it may have used the next
// ones for operations that the backup lacks.
func (s *State) Reincarnate(incarnation string, index uint64, now time.Duration) {
	backedUpAt := s.Current.Now
	s.skipTo(now) // The whole wait for agents lies ahead, however old the backup is.
	s.Recover()
	v, before := &s.Current, s.View()
	// The indexes in records were those of another log.
	v.Incarnation, v.Index, v.lastPlan = incarnation, index, PlanID{}
	for a := range From(before.Agents, "") {
		d := s.NewDraft(a)
		if d.RestoredAt == nil {
			d.RestoredAt = new(d.Version)
		}
		if d.Removal != nil {
			d.Removal = &removal{At: d.Removal.At}
		}
		d.postponeDrain(v.Now - backedUpAt)
		d.Inverse = slices.Clone(d.Inverse)
		for i := range d.Inverse {
			d.Inverse[i].Index = 0
		}
		d.Evictions = slices.Clone(d.Evictions)
		for i := range d.Evictions {
			d.Evictions[i].Index = 0
		}
		for i, h := range d.Holdings {
			if h.Run != nil {
				run := d.editRun(i)
				run.Index, run.EvictedIndex = 0, 0
			}
		}
		s.store(d)
	}
	for r := range Values(before.Requests.All) {
		r = r.edit()
		r.Index = 0
		s.putRequest(r)
	}
	for op := range Values(before.Operations) {
		op = new(*op)
		op.Index = 0
		s.putOperation(op)
	}
	for d := range From(before.Departed, 0) {
		d.Index = 0
		v.Departed.Set(d.Serial, d)
	}
	s.Drain()
}
