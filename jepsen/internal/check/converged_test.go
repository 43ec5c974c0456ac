package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestConverged(t *testing.T) {
	good := func() *history.History {
		task, offer := history.Holding{Task: "t", Amounts: cpus(1)}, history.Holding{Amounts: cpus(2)}
		return &history.History{
			Ops: []history.Op{{Kind: history.Accept, Outcome: "offer_gone"}, {Kind: history.Mark, Epoch: 1, Outcome: history.Fenced}, {Kind: history.Count, Outcome: history.Unknown}},
			End: &history.End{
				Probe:  "probe",
				Agents: map[string]history.Agent{"a": {State: "registered", Version: 2, Total: cpus(4), Holdings: []history.Holding{task}}},
				Ledger: history.Ledger{Agents: map[string]history.Agent{
					"a":     {State: "registered", Version: 2, Total: history.Amounts{"cpus": 4, "cpus!": 1}, Holdings: []history.Holding{task, offer}},
					"probe": {Holdings: []history.Holding{offer}},
				}},
			},
		}
	}
	booked := func(change func(*history.Agent)) func(*history.History) {
		return func(h *history.History) {
			a := h.End.Ledger.Agents["a"]
			change(&a)
			h.End.Ledger.Agents["a"] = a
		}
	}
	judges(t, Converged, good, map[string]flaw{
		"no answer":            {"did not answer", func(h *history.History) { h.End = nil }},
		"no offers":            {"is not offered", func(h *history.History) { delete(h.End.Ledger.Agents, "probe") }},
		"an endless operation": {"still pending", func(h *history.History) { h.End.Ledger.Pending = []string{"op"} }},
		"a mishap":             {"n1 stopped", func(h *history.History) { h.Mishaps = []string{"n1 stopped"} }},
		"a baseless refusal":   {"refused", func(h *history.History) { h.Ops[0].Outcome = "invalid" }},
		"an operator fenced":   {"refused", func(h *history.History) { h.Ops[2].Outcome = history.Fenced }},
		"another state":        {`a is "recovering"`, booked(func(a *history.Agent) { a.State = "recovering" })},
		"another version":      {"at version 2", booked(func(a *history.Agent) { a.Version = 3 })},
		"another total":        {"at version 2", booked(func(a *history.Agent) { a.Total = cpus(5) })},
		"other tasks":          {"a runs", booked(func(a *history.Agent) { a.Holdings = nil })},
	})
}
