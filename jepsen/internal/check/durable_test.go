package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestDurable(t *testing.T) {
	holding := func(index uint64, total history.Amounts) history.Ledger {
		return history.Ledger{Index: index, Agents: map[string]history.Agent{"a": {State: "registered", Total: total}}}
	}
	good := func() *history.History {
		end := holding(9, history.Amounts{"units@r#counter": 2000})
		end.Agents["removed"] = history.Agent{State: "unreachable"}
		return &history.History{
			Ops: []history.Op{
				{Kind: history.Remove, Key: "removed", Outcome: history.OK},
				{Kind: history.Remove, Key: "a", Outcome: history.Unknown},
				{Kind: history.Unreserve, Key: "x", Outcome: history.OK},
				{Kind: history.Accept, Unreserves: "y", Outcome: history.OK},
				{Kind: history.Count, Key: "counter", Outcome: history.OK},
				{Kind: history.Count, Key: "counter", Outcome: history.Unknown},
				{Kind: history.Count, Key: "counter", Outcome: "overloaded"},
			},
			Performed: []string{"1", "2"},
			Ledgers:   []history.Ledger{holding(2, nil), holding(1, history.Amounts{"cpus@r#x": 1000})},
			End:       &history.End{Ledger: end},
		}
	}
	endsWith := func(r history.Resource, amount int64) func(*history.History) {
		return func(h *history.History) { h.End.Ledger.Agents["a"].Total[r] = amount }
	}
	judges(t, Durable, good, map[string]flaw{
		"a lost removal":               {"the removal of removed", func(h *history.History) { h.End.Ledger.Agents["removed"] = history.Agent{State: "registered"} }},
		"an operator's lost unreserve": {"unreserve of x", endsWith("cpus@r#x", 1000)},
		"a framework's lost unreserve": {"unreserve of y", endsWith("cpus@r#y", 1000)},
		"a lost write":                 {"from 1 to 2, and is 0", endsWith("units@r#counter", 0)},
		"a write applied twice":        {"from 1 to 2, and is 3", endsWith("units@r#counter", 3000)},
		"an operation done twice":      {"carried out 1 twice", func(h *history.History) { h.Performed = append(h.Performed, "1") }},
		"no end":                       {"no final state", func(h *history.History) { h.End = nil }},
		"a reservation that is back for a while": {"x was gone at index 2, and back at 3", func(h *history.History) {
			h.Ledgers = append(h.Ledgers, holding(3, history.Amounts{"cpus@r#x": 1000}))
		}},
	})
}
