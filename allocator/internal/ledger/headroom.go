package ledger

import (
	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// A BudgetIndex keeps a [quota.Tree] in step with the roles' records, so that committing
// a plan can check a grant against guarantees. It catches up on demand, and is in no view.
// It leaves out preemptible members, since a guarantee can take their room back.
type BudgetIndex struct {
	*quota.Tree
	Stale btree.Set[string] // the roles whose records may have changed since the last refresh
}

// NewBudgetIndex returns an index with no role in it.
func NewBudgetIndex() *BudgetIndex { return &BudgetIndex{Tree: quota.NewTree()} }

// Refresh reads the records of the stale roles again.
func (x *BudgetIndex) Refresh(v *View) {
	for x.Stale.Len() > 0 {
		name, _ := x.Stale.PopMin()
		r, known := v.Roles.Get(name)
		if !known {
			r = &Role{}
		}
		x.Set(name, r.Guarantees, r.Limits, r.FirmlyConsumed())
	}
}

// RefreshBudgets leaves the index the same on every replica.
func (s *State) RefreshBudgets() {
	s.Budgets.Refresh(&s.Current)
	if !s.Budgets.Overflowed {
		return
	}
	s.reindexBudgets()
	// Only sums that still overflow count as work, since only those are rebuilt by every replica.
	if s.Budgets.Overflowed {
		s.Spend(RoleWork * s.Current.Roles.Len())
	}
}

// reindexBudgets starts the index afresh, which gives the same sums on every replica even if they overflow.
func (s *State) reindexBudgets() {
	s.Budgets = NewBudgetIndex()
	for r := range From(s.Current.Roles, "") {
		if r.Quota != nil {
			s.Budgets.Stale.Insert(r.Name)
		}
	}
	s.Budgets.Refresh(&s.Current)
}

// sparesGuarantees reports whether a role can be granted plain resources at no cost to other roles' guarantees.
func (s *State) sparesGuarantees(role string, plain resources.Quantities) bool {
	s.Budgets.Refresh(&s.Current)
	return s.Budgets.SparesGuarantees(role, s.Current.Policy.NestedQuota, plain, s.Current.FirmHeadroom())
}

// placementSparesGuarantees is sparesGuarantees for members, which may take more or less headroom than they have resources.
func (s *State) placementSparesGuarantees(role string, plain, taken resources.Quantities) bool {
	s.Budgets.Refresh(&s.Current)
	return s.Budgets.PlacementSpares(role, s.Current.Policy.NestedQuota, plain, taken, s.Current.FirmHeadroom())
}

// Headroom is what could serve a guarantee: neither held, reserved nor revocable, nor the rest of a shared device, and on a registered agent that is not draining.
func (v *View) Headroom() resources.Quantities { return v.headroom(v.Held.All(), v.SharedRest) }

// FirmHeadroom is what the headroom would be without the preemptible members.
func (v *View) FirmHeadroom() resources.Quantities {
	return v.headroom(v.Held.All().Sub(v.Preemptible), v.FirmRest)
}

func (v *View) headroom(held, sharedRest resources.Quantities) resources.Quantities {
	return v.Total.Sub(held).Sub(v.Reserved.Sub(v.Held.Reserved)).Sub(v.Unusable).Sub(sharedRest)
}

// mayCostHeadroom reports whether a draft can leave guarantees with less than
// plans have counted on. Offers and releases on a registered agent that is not draining cannot.
func (d *Draft) mayCostHeadroom() bool {
	drained := d.Draining() && (!d.Was.Draining() || len(d.Holdings) < len(d.Was.Holdings))
	return drained || d.Changed != d.Was.Changed || d.State == model.Recovering || d.totalChanged && !d.Total.Equal(d.Was.Total)
}
