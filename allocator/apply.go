package allocator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/allot/allot/allocator/resources"
)

func init() {
	register[Apply]()
	register[Convert]()
}

// Apply runs speculative operations on an agent, in order, all or nothing.
// With a framework and a role it converts what is offered to them, and the
// results stay offered. Without, it is an operator's, and converts what is available.
type Apply struct {
	Agent      string                `json:"agent"`
	Framework  string                `json:"framework,omitzero"`
	Role       string                `json:"role,omitzero"`
	Operations []resources.Operation `json:"operations"`
}

// Op returns "apply".
func (Apply) Op() string { return "apply" }

func (c Apply) check() error {
	if c.Framework == "" && c.Role == "" {
		return first(checkID("agent", c.Agent), checkOperations(c.Operations))
	}
	return first(checkHolder(c.Framework, c.Agent, c.Role), checkOperations(c.Operations))
}

func checkOperations(operations []resources.Operation) error {
	for i, op := range operations {
		_, err := op.Steps()
		if err == nil && !op.Speculative() {
			err = fmt.Errorf("%s is not speculative", op.Type)
		}
		if err = first(err, checkOptionalID("id", op.ID)); err != nil {
			return invalid(fmt.Sprintf("operations[%d]", i), err)
		}
	}
	return nil
}

func (c Apply) apply(s *State) error {
	d, err := s.edit(c.Agent)
	if err != nil {
		return err
	}
	var holder *offerHolder
	if c.Framework != "" {
		f, err := s.view.framework(c.Framework)
		if err != nil {
			return err
		}
		holder = &offerHolder{f, c.Role, (*holding).offered}
	}
	if err := d.operate(holder, c.Operations); err != nil {
		return err
	}
	return s.commit(d)
}

// An offerHolder is a framework that converts some of its offers. Nil is an operator.
type offerHolder struct {
	*framework
	role   string
	offers func(*holding) bool
}

// operate applies checked operations to the agent's total, and to the holder's offers.
func (d *draft) operate(holder *offerHolder, operations []resources.Operation) error {
	available := d.available
	for i, op := range operations {
		field := fmt.Sprintf("operations[%d]", i)
		if err := first(holder.permits(op), d.permits(op)); err != nil {
			return invalid(field, err)
		}
		total, totalErr := op.Apply(d.Total)
		var err error
		if holder == nil {
			available, err = op.Apply(available)
			err = within("what is available", err)
		} else {
			err = within("what is offered", d.operateOnOffers(holder, op))
		}
		if err = first(err, within("the agent's total", totalErr), d.checkUnheld(op)); err != nil {
			return CodeInsufficient.Errorf("%s: %v", field, err)
		}
		d.setTotal(total)
	}
	return nil
}

func within(where string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w in %s", err, where)
}

func (d *draft) operateOnOffers(holder *offerHolder, op resources.Operation) error {
	if _, err := op.Apply(sum(d.find(holder.id(), holder.role, holder.offers))); err != nil {
		return err
	}
	steps, err := op.Steps()
	for _, step := range steps {
		d.give(d.take(d.find(holder.id(), holder.role, holder.offers), step.Consumed), step.Converted)
	}
	return err
}

// permits holds the rules that depend on who asks.
func (holder *offerHolder) permits(op resources.Operation) error {
	if holder == nil {
		return nil
	}
	for _, r := range op.Resources {
		switch {
		case op.Type == resources.OpCreate && r.Shared && !slices.Contains(holder.Spec.Value.Capabilities, SharedResources):
			return fmt.Errorf("a framework needs %s to create a shared volume", SharedResources)
		case op.Type != resources.OpReserve:
		case len(op.Source) > 0:
			return errors.New("only an operator can RESERVE from a source")
		case r.Role() != holder.role:
			return fmt.Errorf("an offer to role %q cannot be reserved to %q", holder.role, r.Role())
		case !holder.subscribes(holder.role):
			return fmt.Errorf("the framework no longer subscribes to role %q", holder.role)
		}
	}
	return nil
}

// permits holds the rule that a role's volumes on an agent have distinct IDs.
func (d *draft) permits(op resources.Operation) error {
	if op.Type != resources.OpCreate {
		return nil
	}
	taken := map[pair]bool{}
	for v := range d.Total.Filter((*resources.Kind).Persistent).All() {
		taken[pair{v.Role(), v.Disk.Persistence.ID}] = true
	}
	for _, v := range op.Resources {
		key := pair{v.Role(), v.Disk.Persistence.ID}
		if taken[key] {
			return fmt.Errorf("role %q already has a volume %q on this agent", key.major, key.minor)
		}
		taken[key] = true
	}
	return nil
}

// checkUnheld refuses to take a shared volume from under those who still have
// a copy. Anything else that is held cannot have been available or offered.
func (d *draft) checkUnheld(op resources.Operation) error {
	ended := op.Source
	if op.Type == resources.OpDestroy {
		ended = op.Resources
	}
	volumes, err := resources.New(ended...)
	for _, h := range d.Holdings {
		if held := h.Resources.Intersect(volumes.Filter(isShared)); !held.Empty() {
			return fmt.Errorf("framework %q still holds a copy of %.200q", h.Framework, held)
		}
	}
	return err
}

// Convert is Mesos's updateAllocation: it replaces resources in a framework's
// offers and in the agent's total, and checks only that they are there. A
// conversion that consumes nothing adds copies of shared volumes to the offers alone.
type Convert struct {
	Framework   string                 `json:"framework"`
	Agent       string                 `json:"agent"`
	Role        string                 `json:"role"`
	Conversions []resources.Conversion `json:"conversions"`
}

// Op returns "convert".
func (Convert) Op() string     { return "convert" }
func (c Convert) check() error { return checkHolder(c.Framework, c.Agent, c.Role) }

func (c Convert) apply(s *State) error {
	_, d, err := s.editFor(c.Framework, c.Agent)
	if err != nil {
		return err
	}
	for i, step := range c.Conversions {
		offers := d.find(c.Framework, c.Role, (*holding).offered)
		needed := step.Consumed
		if needed.Empty() {
			if step.Converted.Any(isExclusive) {
				return CodeInvalid.Errorf("conversions[%d]: only copies of shared volumes can be made from nothing", i)
			}
			needed = step.Converted.Once()
		}
		if lacking := needed.Sub(sum(offers).Intersect(d.Total)); !lacking.Empty() {
			return CodeInsufficient.Errorf("conversions[%d]: %.200q is not both offered and in the agent's total", i, lacking)
		}
		if !step.Consumed.Empty() {
			d.give(d.take(offers, step.Consumed), step.Converted)
			d.setTotal(d.Total.Sub(step.Consumed).Add(step.Converted))
		} else if !step.Converted.Empty() {
			d.give(offers[0], step.Converted)
		}
	}
	return s.commit(d)
}
