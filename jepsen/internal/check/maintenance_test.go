package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestInverseOffersAreHeard(t *testing.T) {
	good := func() *history.History {
		return &history.History{End: &history.End{
			Probe:  "a",
			Agents: map[string]history.Agent{"a": {Window: 7, Asked: []string{"f"}}},
			Ledger: history.Ledger{Agents: map[string]history.Agent{"a": {Window: 7, Asked: []string{"f"}, Holdings: []history.Holding{{Framework: "f"}}}}},
		}}
	}
	judges(t, Converged, good, map[string]flaw{
		"a lost window": {"has the window 8", func(h *history.History) { h.End.Agents["a"] = history.Agent{Window: 8} }},
		"not asked":     {"g is not asked", func(h *history.History) { h.End.Ledger.Agents["a"].Holdings[0].Framework = "g" }},
		"not heard":     {"has not heard", func(h *history.History) { h.End.Agents["a"] = history.Agent{Window: 7} }},
	})
}
