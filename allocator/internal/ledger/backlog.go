package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// An agent's backlog is its operations that are not yet part of its confirmed
// total: the pending ones, and ended ones behind them. Three things hold.
//
//   - The total is the confirmed total with the backlog replayed in order.
//   - The backlog is in version order, but for taken disk operations, which come first.
//   - Each pending disk operation has a holding of what it consumes, unless the agent is removed.

// ConfirmedTotal is the total as of ConfirmedVersion.
func (a *Agent) ConfirmedTotal() resources.Bag {
	if len(a.Backlog) == 0 {
		return a.Total
	}
	return a.Confirmed
}

// FindOperation looks in the backlog, and returns nil if the operation is not there.
func (a *Agent) FindOperation(key Pair, version uint64) *Operation {
	for _, op := range a.Backlog {
		if op.Key() == key && op.Version == version {
			return op
		}
	}
	return nil
}

// A versionKey names an operation as its agent does.
type versionKey struct {
	Pair
	version uint64
}

// indexBacklog is [Agent.FindOperation] for many lookups. It does not follow later changes.
func (a *Agent) indexBacklog() map[versionKey]*Operation {
	index := make(map[versionKey]*Operation, len(a.Backlog))
	for _, op := range slices.Backward(a.Backlog) {
		index[versionKey{op.Key(), op.Version}] = op
	}
	return index
}

// CountPending counts the operations that the agent has yet to confirm.
func (a *Agent) CountPending() (n int) {
	for _, op := range a.Backlog {
		if op.Pending() {
			n++
		}
	}
	return n
}

// Busy reports whether something waits for the agent's word, or for its resources.
func (a *Agent) Busy() bool { return len(a.Backlog)+len(a.Claims) > 0 }

// OpenBacklog must come before any change to the backlog or the confirmed total, and [State.Rebuild] or [State.Fold] after.
func (d *Draft) OpenBacklog() {
	if !d.backlogOpen {
		d.Confirmed, d.Backlog, d.backlogOpen = d.ConfirmedTotal(), slices.Clone(d.Backlog), true
	}
}

// speculate appends an operation that is not on a disk, if it applies to the draft's total.
func (s *State) speculate(d *Draft, op Operation, confirmed bool) (_ *Operation, err error) {
	if op.Steps, err = op.Request.Steps(); err != nil {
		return nil, err
	}
	total, err := op.Request.ApplySteps(op.Steps, d.Total)
	if err != nil {
		return nil, err
	}
	appended := s.enqueue(d, op, confirmed)
	d.SetTotal(total)
	return appended, nil
}

// enqueue appends an operation, with a number, a version and, if it has none, an ID. The total is the caller's to change.
func (s *State) enqueue(d *Draft, op Operation, confirmed bool) *Operation {
	d.OpenBacklog()
	d.Version++
	op.Agent, op.Version, op.Number, op.State = d.ID, d.Version, s.nextNumber(d), model.OperationPending
	op.ID = cmp.Or(op.Request.ID, s.Current.OperationID(op.Framework, op.Number, func(key Pair) bool { return s.inUse(d, key) }))
	op.Request = new(*op.Request)
	op.Request.ID = op.ID
	if confirmed {
		op.State = model.OperationFinished
	}
	d.Backlog = append(d.Backlog, &op)
	d.note(&op)
	return &op
}

// note has settling write an operation's record.
func (d *Draft) note(op *Operation) {
	if d.notedKeys == nil {
		d.notedKeys = map[Pair]bool{}
	}
	d.Noted, d.notedKeys[op.Key()] = append(d.Noted, op), true
}

func (s *State) nextNumber(d *Draft) uint64 {
	d.numbered++
	return s.Current.LastOperation + d.numbered
}

func (s *State) inUse(d *Draft, key Pair) bool {
	return s.Current.Operation(key) != nil || d.notedKeys[key]
}

// revise replaces an operation of the backlog with a copy that may be changed.
func (d *Draft) revise(op *Operation) *Operation {
	d.OpenBacklog()
	next := new(*op)
	d.Backlog[slices.Index(d.Backlog, op)] = next
	if d.notedKeys[op.Key()] {
		d.Noted = slices.DeleteFunc(d.Noted, func(noted *Operation) bool { return noted == op })
	}
	d.note(next)
	return next
}

// End gives an operation of the backlog its final state, and returns the new record.
func (d *Draft) End(op *Operation, state model.OperationState, message string) *Operation {
	op = d.revise(op)
	op.State, op.Message = state, clip(message)
	d.ended = append(d.ended, op)
	d.Diverged = d.Diverged || state != model.OperationFinished
	return op
}

func clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}

// endAll is for an agent that will never answer.
func (s *State) endAll(d *Draft, state model.OperationState, message string) {
	d.Claims = nil
	for _, op := range d.Backlog {
		if op.Pending() {
			d.End(op, state, message)
		}
	}
	s.Rebuild(d)
}

// Replay applies the operation to a total, all or nothing, and reports whether that has changed it.
func (op *Operation) Replay(total *resources.Editor) (changed bool) {
	if op.State != model.OperationFinished && (!op.Pending() || op.OnDisk()) {
		return false
	}
	before := total.Among(touched(op.Steps))
	after, err := resources.Operation{}.ApplySteps(op.Steps, before)
	if err != nil {
		return false
	}
	total.Replace(before, after.Once())
	return !after.Once().Equal(before)
}

// replayed is the total that an open backlog makes of the confirmed one.
func (d *Draft) replayed() resources.Bag {
	total := d.Confirmed.Edit()
	for _, op := range d.Backlog {
		op.Replay(total)
	}
	return total.Bag()
}

// Rebuild derives the total again, and folds.
func (s *State) Rebuild(d *Draft) {
	d.OpenBacklog()
	d.SetTotal(d.replayed())
	s.Fold(d)
}

// Fold moves what it can into the confirmed total, and derives holdings and claims
// again. It is enough while all has gone as speculated, since the total is then right.
func (s *State) Fold(d *Draft) {
	d.OpenBacklog()
	blocked, confirmed := false, d.Confirmed.Edit()
	d.Backlog = slices.DeleteFunc(d.Backlog, func(op *Operation) bool {
		if blocked = blocked || op.Pending() && !op.Taken; blocked || op.Pending() {
			return false
		}
		op.Replay(confirmed)
		if !op.Taken {
			d.ConfirmedVersion = max(d.ConfirmedVersion, op.Version)
		}
		return true
	})
	d.backlogOpen = false
	if len(d.Backlog) == 0 {
		d.Confirmed, d.Backlog = resources.Bag{}, nil
	} else {
		d.Confirmed = confirmed.Bag()
	}
	s.holdForOperations(d)
	if d.Diverged {
		d.refit()
	}
	s.reviseClaims(d)
}

// holdForOperations keeps what pending disk operations consume from being
// offered. Without its framework, such a holding counts for no one.
func (s *State) holdForOperations(d *Draft) {
	d.Drop((*Holding).Converting)
	for _, op := range d.Backlog {
		if op.Pending() && op.OnDisk() && d.Removal == nil {
			h := Holding{Operation: op.Number}
			if _, known := s.Current.Frameworks.Get(op.Framework); known || d.introduced[op.Framework] {
				h.Framework, h.Role = op.Framework, op.Role
			}
			d.Give(&h, op.Steps[0].Consumed)
		}
	}
}

// refit rescinds the offers that a total has no room for, newest first, after
// it has turned out otherwise than was speculated. Settling lifts Overdrawn
// again if the allocations fit.
func (d *Draft) refit() {
	if offers := d.OffersByAge(); len(offers) > 0 {
		room := d.Counted().Sub(Sum(slices.DeleteFunc(slices.Clone(d.Holdings), (*Holding).Offered)).Filter(IsExclusive)).Edit()
		d.rescind(slices.DeleteFunc(offers, func(offer *Holding) bool {
			fits := room.Among(offer.Resources).Contains(offer.Resources.Once())
			if fits {
				room.Sub(offer.Resources.Filter(IsExclusive))
			}
			return fits
		}))
	}
	d.Overdrawn, d.Diverged = true, false
}

// coversAllocations leaves out what is revocable, which no operation changes.
func (a *Agent) coversAllocations() bool {
	allocations := slices.DeleteFunc(slices.Clone(a.Holdings), func(h *Holding) bool { return !h.Allocated() })
	return a.Total.Contains(Sum(allocations).Filter(isFirm).Once())
}

// skipsUnreserve reports that a pending UNRESERVE no longer applies as a whole, which leaves some of its reservations in the total.
// With volumes, they count in any form, such as under a volume: a later DESTROY would bare them while no claim has them.
func (a *Agent) skipsUnreserve(volumes bool) bool {
	total := a.ConfirmedTotal().Edit()
	var skipped []resources.Bag
	for _, op := range a.Backlog {
		if !op.Replay(total) && op.Pending() && op.Request.Type == resources.OpUnreserve {
			if given := op.consumed(); !given.Intersect(total.Among(given)).Empty() {
				return true
			}
			skipped = append(skipped, op.consumed())
		}
	}
	return volumes && len(skipped) > 0 && !SumBags(skipped).Intersect(Flatten(a.Total)).Empty()
}
