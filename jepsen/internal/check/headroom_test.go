package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestHeadroomIsKept(t *testing.T) {
	checker := func(h *history.History) (v Verdict) {
		v.headroomIsKept(h.Ledgers, h.Fleet.Guarantees)
		return v
	}
	good := func() *history.History {
		return &history.History{
			Fleet: history.Fleet{Guarantees: map[string]history.Amounts{"owed": cpus(5)}},
			Ledgers: []history.Ledger{{Index: 9, Agents: map[string]history.Agent{
				"a":          {Total: cpus(4), Holdings: []history.Holding{{Role: "r", Offered: 7, Amounts: cpus(3)}, {Role: "owed", Offered: 8, Amounts: cpus(1)}}},
				"lost since": {State: "gone", Total: cpus(4)},
				"missing":    {State: "recovering", Total: cpus(4)},
			}}},
		}
	}
	judges(t, checker, good, map[string]flaw{
		"an offer too large": {"had 4 of at most 8", func(h *history.History) { h.Ledgers[0].Agents["a"].Holdings[0].Amounts = cpus(4) }},
		"counting on an agent that had gone": {"had 3 of at most 4", func(h *history.History) {
			h.Ledgers = append(h.Ledgers, history.Ledger{Index: 6, Agents: map[string]history.Agent{"lost since": {State: "gone"}}})
		}},
	})
}
