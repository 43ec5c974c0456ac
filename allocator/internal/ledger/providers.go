package ledger

import (
	"slices"
	"sync"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/validate"
	"github.com/allot/allot/allocator/resources"
)

// A resource provider can leave an agent's total and come back later, with the
// reservations that it had. Its disk operations change the total too, at a
// moment that no version marks.

// ProvidersOf returns the IDs of a total's providers. The agent's own resources have the empty ID.
func ProvidersOf(total resources.Bag) map[string]bool {
	providers := map[string]bool{}
	total.Any(func(k *resources.Kind) bool {
		providers[k.Provider] = true
		return false
	})
	return providers
}

// AwayOf returns the part of a bag that is on providers which the agent does not have.
func (a *Agent) AwayOf(bag resources.Bag) resources.Bag {
	if bag = bag.Filter(func(k *resources.Kind) bool { return k.Provider != "" }); bag.Empty() {
		return bag
	}
	present := ProvidersOf(a.Total)
	return bag.Filter(func(k *resources.Kind) bool { return !present[k.Provider] })
}

// trackAway keeps the dynamic reservations of the providers that a report lacks, until they return.
func (s *State) trackAway(d *Draft) {
	if d.State == model.Gone {
		d.Away = resources.Bag{}
	}
	d.convertAway()
	if !d.Reported || !s.Current.Uses(rememberAwayProviders) {
		return
	}
	provided := func(k *resources.Kind) bool { return k.Provider != "" }
	if d.Away.Empty() && !d.Was.Total.Any(provided) && !d.Was.ConfirmedTotal().Any(provided) {
		return
	}
	total := d.Total // A function that held the draft would move every draft to the heap.
	present := sync.OnceValue(func() map[string]bool { return ProvidersOf(total) })
	away := func(k *resources.Kind) bool { return k.Provider != "" && k.Dynamic() && !present()[k.Provider] }
	d.Away = d.Away.Filter(away)
	if s.Current.Mirroring {
		return
	}
	// A pending operation may or may not have reached the provider, so what it had before and after both count.
	left := d.Was.Total.Filter(away)
	left = left.Add(d.Was.ConfirmedTotal().Filter(away).Sub(left))
	left = left.Sub(consumedOnDisk(d.Noted))
	if d.Away = d.Away.Add(left); validate.Bag("", d.Away) != nil {
		d.Away = left
	}
}

// convertAway moves a reservation that is away to what a disk operation has just made of its disk.
func (d *Draft) convertAway() {
	if d.Away.Empty() || !slices.ContainsFunc(d.Noted, (*Operation).finishedOnDisk) {
		return
	}
	away := d.Away.Edit()
	for _, op := range d.Noted {
		if made := op.Converted(); op.finishedOnDisk() && !made.Empty() && away.Among(op.consumed()).Contains(op.consumed()) {
			away.Replace(op.consumed(), made.Filter(func(k *resources.Kind) bool { return k.Provider != "" && k.Dynamic() }))
		}
	}
	if converted := away.Bag(); validate.Bag("", converted) == nil {
		d.Away = converted
	}
}

func (op *Operation) finishedOnDisk() bool { return op.OnDisk() && op.State == model.OperationFinished }

// consumedOnDisk adds up what the finished disk operations among some have consumed.
func consumedOnDisk(operations []*Operation) resources.Bag {
	var bags []resources.Bag
	for _, op := range operations {
		if op.finishedOnDisk() {
			bags = append(bags, op.consumed())
		}
	}
	return SumBags(bags)
}

// SkipShownConversions is for a total that brings providers back. It already
// shows their finished disk operations, so those must not be replayed on it.
func (d *Draft) SkipShownConversions(total resources.Bag) {
	if !slices.ContainsFunc(d.Backlog, (*Operation).finishedOnDisk) {
		return
	}
	known, reported := ProvidersOf(d.Confirmed), ProvidersOf(total)
	for i, op := range d.Backlog {
		if op.finishedOnDisk() && !known[op.provider()] && reported[op.provider()] {
			shown := *op
			shown.Steps = []resources.Conversion{{Consumed: op.Steps[0].Consumed, Converted: op.Steps[0].Consumed}}
			d.Backlog[i] = &shown
		}
	}
}

// inferConversions works out what disk operations have made, from a report whose
// total shows more than the ledger expects. It must follow [Draft.EndListedOnDisk].
func (d *Draft) inferConversions(r *Report) {
	known, unknown := ProvidersOf(d.Confirmed), d.ended
	for _, op := range d.Backlog {
		if _, listed := r.find(op); op.Pending() && op.OnDisk() && !listed {
			unknown = append(slices.Clip(unknown), op)
		}
	}
	if len(unknown) == 0 {
		return
	}
	shown := originals(r.Total)
	gained := shown.Sub(originals(d.replayed()).Sub(originals(consumedOnDisk(d.ended))))
	confirmed := d.Confirmed.Edit()
	defer func() { d.Confirmed = confirmed.Bag() }()
	for _, op := range unknown {
		if d.Work.Step(kindWork+gained.Len()) != nil {
			return // Committing refuses the report.
		}
		listed, _ := r.find(op)
		consumed, made := op.Steps[0].Consumed, listed.Converted
		if made.Empty() {
			made = op.resultAmong(gained, r.Total, d.Work)
		}
		switch destroys := op.Request.Type == resources.OpDestroyDisk; {
		case !known[op.provider()]:
			continue
		case op.State == model.OperationFinished && (destroys || !made.Empty()):
			op.Steps = []resources.Conversion{{Consumed: consumed, Converted: made}}
		case op.Pending() && !made.Empty() && (!destroys || !shown.Contains(originals(consumed))):
			// Only its status can end it. Until then the result keeps its reservation.
			confirmed.Replace(consumed, made)
		default:
			continue
		}
		gained = gained.Sub(originals(made))
	}
}

// resultAmong picks what a disk operation can have made, of what its provider has
// gained. A result has the reservations of its source. It prefers one that a total shows so.
func (op *Operation) resultAmong(gained, total resources.Bag, w *work) (result resources.Bag) {
	source, typ := op.Request.Resources[0], op.Request.TargetType
	if op.Request.Type == resources.OpDestroyDisk {
		typ = resources.SourceRaw
	}
	for r := range gained.All() {
		if r.Provider != source.Provider || r.Disk == nil || r.Disk.Source == nil || r.Disk.Source.Type != typ {
			continue
		}
		if w.Step(kindWork) != nil {
			break
		}
		r.Reservations = source.Reservations
		if r.Disk.Source.ID == nil && typ == resources.SourceRaw {
			r.Scalar = min(r.Scalar, source.Scalar) // A pool may have grown by more.
		}
		if candidate := BagOf(r); total.Contains(candidate) {
			return candidate
		} else if result.Empty() {
			result = candidate
		}
	}
	return result
}

// beforeConversions returns a reported total as it was before the backlog's
// finished disk operations, which are still to be replayed. It has no dynamic reservations or volumes.
func (d *Draft) beforeConversions(total resources.Bag) resources.Bag {
	before, reported := originals(total).Edit(), ProvidersOf(total)
	for _, op := range slices.Backward(d.Backlog) {
		if !op.finishedOnDisk() || !reported[op.provider()] {
			continue
		}
		consumed, converted := originals(op.Steps[0].Consumed), originals(op.Steps[0].Converted)
		// A pool does not tell what has returned to it, but the disk that was destroyed is gone.
		if before.Among(converted).Contains(converted) && (op.Request.Type == resources.OpCreateDisk || !before.Among(consumed).Contains(consumed)) {
			before.Replace(converted, consumed)
		}
	}
	return before.Bag()
}

// takeNewDisks takes into the confirmed total the disks of a report that the ledger does not know, with their reservations.
func (d *Draft) takeNewDisks(total resources.Bag) {
	if !total.Any(hasDiskID) {
		return
	}
	known := originals(d.Confirmed).Add(originals(d.replayed()))
	disks := slices.DeleteFunc(slices.Collect(total.Once().Filter(hasDiskID).All()), func(r resources.Resource) bool {
		return known.Contains(BagOf(original(r)))
	})
	d.Confirmed = d.Confirmed.Add(BagOf(disks...))
}

func hasDiskID(k *resources.Kind) bool {
	return k.Disk != nil && k.Disk.Source != nil && k.Disk.Source.ID != nil
}

// Unconvert is for a disk operation that has just finished. If a report has shown
// its result already, it takes that out of the confirmed total, so that replaying converts once.
func (d *Draft) Unconvert(op *Operation) {
	step := op.Steps[0]
	shown := step.Converted.Any(hasDiskID)
	if op.Request.Type == resources.OpDestroyDisk {
		shown = !step.Converted.Empty() && !originals(d.Confirmed).Contains(originals(step.Consumed))
	}
	if shown && d.Confirmed.Contains(step.Converted) {
		d.Confirmed = d.Confirmed.Sub(step.Converted).Add(step.Consumed)
	}
}
