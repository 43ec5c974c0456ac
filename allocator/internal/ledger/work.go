package ledger

import (
	"math"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// Work is counted, so that a log entry can stop at the same point on every
// replica and leave the rest to later entries. The count follows from stored
// records alone. It is part of the format: faster code must still count the same.
//
// A unit is at most about a quarter of a microsecond, or 64 bytes allocated.
const (
	commandWork  = 16  // of any command
	agentWork    = 32  // of drafting and settling, beside the agent's size
	holdingWork  = 4   // of a holding, an operation or a claim, beside its resources
	kindWork     = 48  // of making a resource's kind anew, as each change of its reservation or volume does
	RoleWork     = 8   // of changing the record of a role or a member, beside the names in its sums
	filterWork   = 16  // of dropping a filter
	recordWork   = 16  // of writing the record of an operation
	requestWork  = 32  // of writing the record of a request, or of placing or evicting a member
	evictionWork = 128 // of evicting a member that is alone on its agent
	replyPerWork = 16  // bytes of a reply

	// maxCommandWork bounds the steps of one command, which cannot be spread over entries.
	maxCommandWork = 1_000_000
	// partWork ends a part of a plan. It is the leader's choice, and no part of the format.
	partWork = 400_000
)

type work struct {
	budget int // zero is no bound
	Done   int
	// stepsLeft is what the steps of the present command may still take.
	stepsLeft int
}

// Budget starts a count of work, with a bound unless that is zero. Once it is
// [State.Spent], what falls due waits for a later [State.Advance], and a command
// that has more to prepare is refused as overloaded and must be applied again.
func (s *State) Budget(units int) { s.Work = work{budget: units} }

// Spent reports whether the budget is used up.
func (s *State) Spent() bool { return s.Work.budget > 0 && s.Work.Done >= s.Work.budget }

// Spend counts work against the entry's budget.
func (s *State) Spend(units int) { s.Work.Done += units }

// BeginCommand clears the result, and starts the count of one command's steps.
func (s *State) BeginCommand() {
	s.Result = model.Result{}
	s.Current.Changes++
	s.Work.stepsLeft = math.MaxInt
	if s.Current.Uses(BoundedEntries) {
		s.Work.stepsLeft = maxCommandWork
	}
	s.Spend(commandWork)
}

// Step counts one of a command's steps, and refuses the command once they add up to too much.
func (w *work) Step(units int) error {
	w.Done += units
	if w.stepsLeft -= units; w.stepsLeft < 0 {
		return model.CodeTooLarge.Errorf("the command has too many steps for all that is on its agents; send fewer operations, launches or inquiries at a time")
	}
	return nil
}

// Size counts resources, ranges and set items.
func Size(bag resources.Bag) int { return bag.Len() + bag.Parts() }

// workOnRole is that of a change to the sums of a role and its ancestors.
func (v *View) workOnRole(role string) int { return quota.Depth(role) * (RoleWork + v.Total.Len()) }

func (s *State) spendOnRole(role string) { s.Spend(s.Current.workOnRole(role)) }

// A Footprint measures an agent's record.
type Footprint struct {
	Total int // the resources in its total
	kinds int // the dynamic reservations and volumes among them
	Held  int // the size of its holdings
	rest  int // the size of all else
}

func (f Footprint) size() int { return f.Total + f.Held + f.rest }

// Work is that of changing the agent.
func (f Footprint) Work() int { return agentWork + f.size() + kindWork*f.kinds }

func isMade(k *resources.Kind) bool { return k.Dynamic() || k.Persistent() }

// Measure takes time for the holdings that have changed, and not for the others.
func (d *Draft) Measure(lost, gained []*Holding) Footprint {
	f := d.Was.Footprint
	for _, h := range lost {
		f.Held -= holdingWork + Size(h.Resources)
	}
	for _, h := range gained {
		f.Held += holdingWork + Size(h.Resources)
	}
	if d.sharesDetails() {
		return f
	}
	members := d.Total.Parts() + d.Away.Parts()
	f.Total, f.kinds = d.Total.Len()+d.Away.Len(), 0
	for _, total := range [...]resources.Bag{d.Total, d.Away} {
		for r := range total.Filter(isMade).All() {
			f.kinds += max(1, len(r.Reservations))
		}
	}
	f.rest = members + len(d.Inverse) + len(d.Evictions) + Size(d.Confirmed) + Size(d.Resurrected)
	for _, op := range d.Backlog {
		f.rest += holdingWork
		for _, step := range op.Steps {
			f.rest += Size(step.Consumed) + Size(step.Converted)
			if step.Consumed.Any(isDiscrete) {
				f.rest += members // Replaying it copies them.
			}
		}
	}
	for i := range d.Claims {
		c := &d.Claims[i]
		f.rest += holdingWork + Size(c.Remaining)
		f.kinds += len(c.Volumes)
	}
	for _, givenUp := range d.GivenUp {
		f.rest += Size(givenUp)
	}
	return f
}

// replayWork is that of replaying the backlog on a total, whose ranges and set items each step on them copies.
func (d *Draft) replayWork(total resources.Bag) (n int) {
	members := total.Parts()
	for _, op := range d.Backlog {
		for _, step := range op.Steps {
			if step.Consumed.Any(isDiscrete) {
				n += members
			}
		}
	}
	return n
}

// Size estimates the bytes that a result takes in memory and in JSON, and counts
// them as work. It does not depend on the wording of messages.
func (s *State) Size(r model.Result) int {
	const statusBytes = 128
	n := statusBytes * (1 + len(r.Operations))
	for _, op := range r.Operations {
		if n += len(op.ID) + len(op.Framework) + len(op.Agent); op.Message != "" {
			n += maxMessageBytes
		}
	}
	if r.Checkpoint != nil || len(r.Resend)+len(r.Reconcile) > 0 {
		encoded, _ := model.Result{Checkpoint: r.Checkpoint, Resend: r.Resend, Reconcile: r.Reconcile}.MarshalBinary() // It is only measured.
		n += len(encoded)
	}
	s.Spend(n / replyPerWork)
	return n
}
