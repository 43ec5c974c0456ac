package workload

import (
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/jepsen/internal/history"
)

// ownView is the agent as it sees itself.
func (g *agent) ownView() history.Agent {
	return history.Agent{
		State: string(allocator.Registered), Version: g.state.ResourceVersion, Total: amounts(g.state.Total.Add(g.away)),
		Holdings: holdings(nil, g.holdings()), Window: start(g.window), Asked: slices.Clone(g.asked),
	}
}

// bookedView is an agent as the ledger has it.
func bookedView(a allocator.Agent, inverseOffers []allocator.InverseOffer) history.Agent {
	view := history.Agent{
		State: string(a.State), Version: a.ResourceVersion, Total: amounts(a.Total), Available: amounts(a.Available),
		Holdings: append(holdings(a.Offered, a.Allocated), converting(a.Converting)...), Overdrawn: a.Overdrawn, Window: start(a.Unavailability),
	}
	for _, inverse := range inverseOffers {
		if inverse.Agent == a.Agent && inverse.State == "outstanding" {
			view.Asked = append(view.Asked, inverse.Framework)
		}
	}
	return view
}

func converting(consumed []allocator.Holding) (list []history.Holding) {
	for _, h := range consumed {
		list = append(list, history.Holding{Framework: h.Framework, Role: h.Role, Amounts: amounts(h.Resources), Converting: true})
	}
	return list
}
