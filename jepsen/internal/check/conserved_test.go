package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func cpus(n int64) history.Amounts { return history.Amounts{"cpus": n} }

func TestConserved(t *testing.T) {
	good := func() *history.History {
		return &history.History{
			Ledgers: []history.Ledger{{
				Agents: map[string]history.Agent{
					"a": {Total: cpus(4), Available: cpus(1), Holdings: []history.Holding{
						{Framework: "f", Role: "r", Amounts: cpus(1)},
						{Framework: "f", Role: "r", Task: "t", Amounts: cpus(2)},
						{Framework: "g", Role: "s", Task: "borrower", Amounts: history.Amounts{"cpus!": 1}},
					}},
					"b": {State: "gone", Total: cpus(4)},
				},
				Frameworks: map[string]history.Amounts{"f": cpus(3), "g": {"cpus!": 1}, "idle": {}},
				Roles:      map[string]history.Amounts{"r": cpus(3), "s": cpus(1)},
			}},
			Limits:   map[string]history.Amounts{"r": cpus(3)},
			Launches: []history.Launch{{Agent: "a", Task: "t", Running: cpus(4), Capacity: cpus(4)}},
			Ops:      []history.Op{{Kind: history.Accept, Key: "o1", Outcome: history.OK}, {Kind: history.Decline, Key: "o1", Outcome: "offer_gone"}},
		}
	}
	a := func(h *history.History) history.Agent { return h.Ledgers[0].Agents["a"] }
	judges(t, Conserved, good, map[string]flaw{
		"a leak":                     {"left over", func(h *history.History) { clear(a(h).Available) }},
		"both held and available":    {"left over", func(h *history.History) { a(h).Available["cpus"] = 2 }},
		"a debt that adds up":        {"more cpus than it has", func(h *history.History) { a(h).Total["cpus"], a(h).Available["cpus"] = 2, -1 }},
		"an offer past the estimate": {"more cpus! than it has", func(h *history.History) { a(h).Holdings[2].Task = "" }},
		"a framework's wrong sum":    {"frameworks hold", func(h *history.History) { h.Ledgers[0].Frameworks["idle"] = cpus(1) }},
		"a role's wrong sum":         {"roles hold", func(h *history.History) { h.Ledgers[0].Roles["r"] = cpus(2) }},
		"a limit passed":             {"past its limit", func(h *history.History) { h.Limits["r"] = cpus(2) }},
		"an agent overfilled":        {"a ran", func(h *history.History) { h.Launches[0].Running = cpus(5) }},
		"an offer answered twice":    {"o1 was answered twice", func(h *history.History) { h.Ops[1].Outcome = history.OK }},
		"holdings on a removed agent": {"b is removed and has", func(h *history.History) {
			h.Ledgers[0].Agents["b"] = history.Agent{State: "gone", Holdings: a(h).Holdings}
		}},
	})
}

func TestConservedOnDisks(t *testing.T) {
	const pool, disk, volume = "disk/p", "disk/p=d", "disk+v@r#x"
	holding := func(agent history.Agent, held history.Holding, r history.Resource) history.Ledger {
		held.Framework, held.Role, held.Amounts = "f", "r", history.Amounts{r: 1}
		agent.Holdings = []history.Holding{held}
		return history.Ledger{
			Agents:     map[string]history.Agent{"a": agent},
			Frameworks: map[string]history.Amounts{"f": held.Amounts}, Roles: map[string]history.Amounts{"r": {"disk": 1}},
		}
	}
	good := func() *history.History {
		return &history.History{Ledgers: []history.Ledger{
			holding(history.Agent{Total: history.Amounts{pool: 2}, Available: history.Amounts{pool: 1}}, history.Holding{Converting: true}, pool),
			holding(history.Agent{Total: history.Amounts{pool: 1, disk: 1}, Available: history.Amounts{pool: 1}}, history.Holding{}, disk),
			holding(history.Agent{Total: history.Amounts{}, Available: history.Amounts{}}, history.Holding{}, disk),
			holding(history.Agent{Overdrawn: true}, history.Holding{Task: "t"}, volume),
		}}
	}
	a := func(h *history.History, i int) history.Agent { return h.Ledgers[i].Agents["a"] }
	judges(t, Conserved, good, map[string]flaw{
		"available while it is converted": {"left over", func(h *history.History) { a(h, 0).Available[pool] = 2 }},
		"converted and not consumed":      {"have the size 3, and had 2", func(h *history.History) { a(h, 1).Total[pool], a(h, 1).Available[pool] = 2, 2 }},
		"a disk that its provider lacks":  {"more disk/p=d than it has", func(h *history.History) { a(h, 2).Total[pool], a(h, 2).Available[pool] = 2, 2 }},
		"an offer of what was not made":   {"more disk+v@r#x than it has", func(h *history.History) { a(h, 3).Holdings[0].Task = "" }},
	})
}
