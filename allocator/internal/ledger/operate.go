package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/validate"
	"github.com/allot/allot/allocator/resources"
)

// unheld is what is available, as of the draft.
func (d *Draft) unheld() resources.Bag { return d.Total.Sub(Sum(d.Holdings).Filter(IsExclusive)) }

// MakeRoom rescinds offers until the operations have what they consume, or no offer has any of it.
func (d *Draft) MakeRoom(operations []resources.Operation) {
	needed, made := resources.Bag{}.Edit(), resources.Bag{}.Edit()
	for _, op := range operations {
		steps, _ := op.Steps() // They have been checked.
		for _, step := range steps {
			needed.Add(step.Consumed.Sub(made.Among(step.Consumed)))
			made.Replace(step.Consumed, step.Converted)
		}
	}
	d.RescindAny(needed.Bag().Filter(IsShared))
	lacking := needed.Bag().Sub(d.unheld()).Edit()
	d.Drop(func(h *Holding) bool {
		helps := h.Offered() && !h.Resources.Intersect(lacking.Among(h.Resources)).Empty()
		if helps {
			lacking.Sub(h.Resources)
		}
		return helps
	})
}

// An OfferHolder is a framework that converts some of its offers. Nil is an operator.
type OfferHolder struct {
	*Framework
	Role   string
	Offers func(*Holding) bool
}

// Operate applies checked operations to the agent's total and to the holder's offers, and lists them in the result.
func (s *State) Operate(d *Draft, holder *OfferHolder, operations []resources.Operation, confirmed bool) error {
	if len(operations) == 0 {
		return nil
	}
	if s.Current.Mirroring {
		if err := validate.Operations(operations, "with a Mesos master, send convert when it has ended"); err != nil {
			return err
		}
		confirmed = true
	}
	if len(d.Backlog)+len(operations) > validate.MaxBacklog {
		return model.CodeTooLarge.Errorf("operations: agent %q would have more than %d that it has not confirmed", d.ID, validate.MaxBacklog)
	}
	d.ownDetails()
	run := d.beginOperations(holder, operations)
	for i, request := range operations {
		field, op := fmt.Sprintf("operations[%d]", i), Operation{Request: &request, Role: request.Resources[0].Role()}
		if holder != nil {
			op.Framework, op.Role = holder.ID(), holder.Role
		}
		if request.ID != "" && s.inUse(d, Pair{op.Framework, request.ID}) {
			return model.CodeExists.Errorf("%s: id: %q is in use until its operation has ended and been acknowledged", field, request.ID)
		}
		if err := cmp.Or(holder.permits(request), run.volumes.permit(request)); err != nil {
			return validate.Field(field, err)
		}
		op.Steps, _ = request.Steps() // It has been checked.
		if err := run.apply(s.enqueue(d, op, confirmed)); errors.Is(err, model.CodeTooLarge) {
			return err
		} else if err != nil {
			return model.CodeInsufficient.Errorf("%s: %v", field, err)
		}
	}
	run.finish()
	s.Fold(d)
	s.Result.Operations = Statuses(d.Noted)
	return nil
}

// permits holds the rules that depend on who asks.
func (holder *OfferHolder) permits(op resources.Operation) error {
	if holder == nil {
		return nil
	}
	for _, r := range op.Resources {
		switch {
		case op.Type == resources.OpCreate && r.Shared && !slices.Contains(holder.Spec.Capabilities, model.SharedResources):
			return fmt.Errorf("a framework needs %s to create a shared volume", model.SharedResources)
		case op.Type != resources.OpReserve:
		case len(op.Source) > 0:
			return errors.New("only an operator can RESERVE from a source")
		case r.Role() != holder.Role:
			return fmt.Errorf("an offer to role %q cannot be reserved to %q", holder.Role, r.Role())
		case !holder.Subscribes(holder.Role):
			return fmt.Errorf("the framework no longer subscribes to role %q", holder.Role)
		}
	}
	return nil
}
