// Package usage works out how much of an agent is allocated and idle, and how
// much of that to lend as revocable resources.
//
// A [History] turns reports into a [View], and an [Estimator] turns a view into
// an estimate. Allot's leader does both for every agent. Nothing here reads a
// clock or a network, so an agent can do the same for itself:
//
//	history.Record(now, window, report)
//	estimate := usage.Slack{Margin: 0.2}.Estimate(history.View(now, total, executors))
//
// What is not known is taken to be fully used.
package usage

import (
	"github.com/allot/allot/allocator/resources"
)

// A View is one agent's total and allocations at one moment, beside what its executors use.
type View struct {
	Total     resources.Bag `json:"total"`
	Executors []Executor    `json:"executors"`
	// UsageSlack is the cpus and mem that are allocated and not used, and
	// AllocationSlack the scalars that are not allocated. Neither counts what is revocable.
	UsageSlack      map[string]float64 `json:"usage_slack"`
	AllocationSlack map[string]float64 `json:"allocation_slack"`
}

// An Executor is an allocation. What a framework has allocated to no executor has no name here.
type Executor struct {
	Framework string        `json:"framework"`
	Executor  string        `json:"executor"`
	Allocated resources.Bag `json:"allocated"`
	// Statistics are the latest, unless they are stale.
	Statistics *Statistics `json:"statistics,omitzero"`
	// Used is the latest reading of cpus and of mem, and Peak the highest in the
	// window. Both lack a name whose present use is not known.
	Used map[string]float64 `json:"used,omitzero"`
	Peak map[string]float64 `json:"peak,omitzero"`
}

type name struct{ framework, executor string }

func (e Executor) name() name { return name{e.Framework, e.Executor} }

// An Estimator says how much of an agent may be lent in all, what is lent already included.
type Estimator interface {
	Estimate(View) resources.Bag
}

// Fixed lends the same on every agent, whatever is used.
type Fixed struct {
	Resources resources.Bag
}

// Estimate implements [Estimator].
func (f Fixed) Estimate(View) resources.Bag { return revocable(f.Resources.Quantities()) }

// Slack lends what executors have left idle even at their peak. What one uses
// beyond its allocation is taken from what the others leave, unless it has
// only borrowed that resource.
type Slack struct {
	// Margin is the fraction of that to keep back.
	Margin float64
	// LendReservations adds what is reserved and not allocated. Disk is left
	// out, since evicting a borrower does not free what it has written.
	LendReservations bool
}

// Estimate implements [Estimator].
func (s Slack) Estimate(v View) resources.Bag {
	idle := map[string]float64{}
	var allocated resources.Bag
	for _, e := range v.Executors {
		owned := e.Allocated.Filter(isFirm)
		for name, peak := range e.Peak {
			own, all := owned.Size(name).Float(), e.Allocated.Size(name).Float()
			if onlyBorrowed := own == 0 && all > 0; !onlyBorrowed {
				idle[name] += max(own-peak, 0) - max(peak-all, 0)
			}
		}
		if s.LendReservations {
			allocated = allocated.Add(owned.Filter(isLendableReservation))
		}
	}
	for name, amount := range idle {
		idle[name] = max(amount, 0) * (1 - s.Margin)
	}
	lendable, _ := resources.NewQuantities(idle) // Amounts that it refuses lend nothing.
	if s.LendReservations {
		lendable = lendable.Add(v.Total.Filter(isLendableReservation).Sub(allocated).Quantities())
	}
	return revocable(lendable)
}

func isFirm(k *resources.Kind) bool { return !k.Revocable }

func isLendableReservation(k *resources.Kind) bool {
	return k.Reserved() && !k.Revocable && k.Name != "disk"
}

func revocable(q resources.Quantities) resources.Bag {
	var list []resources.Resource
	for name, amount := range q.All() {
		list = append(list, resources.Resource{Kind: resources.Kind{Name: name, Type: resources.TypeScalar, Revocable: true}, Scalar: amount})
	}
	bag, _ := resources.New(list...) // The names and amounts came from bags.
	return bag
}
