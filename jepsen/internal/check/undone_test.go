package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestWhatWasGivenUpStaysSo(t *testing.T) {
	const volume, disk, failed, skipped, provided = "disk+v@r#x", "disk/p=d", "cpus@r#failed", "cpus@r#skipped", "disk/p@r#away"
	having := func(index uint64, resources ...history.Resource) history.Ledger {
		total := history.Amounts{}
		for _, r := range resources {
			total[r] = 1000
		}
		return history.Ledger{Index: index, Agents: map[string]history.Agent{"a": {State: "registered", Total: total}}}
	}
	good := func() *history.History {
		return &history.History{
			Ops: []history.Op{
				{Kind: history.Accept, Destroys: "v", Outcome: history.OK, Index: 2},
				{Kind: history.Unreserve, Key: "x", Outcome: history.OK, Index: 2},
				{Kind: history.Accept, Unreserves: "failed", Outcome: history.OK, Index: 2},
				{Kind: history.Unreserve, Key: "away", Outcome: history.OK, Index: 2},
			},
			Fleet: history.Fleet{Failures: []history.Failure{{Agent: "a", Resources: history.Amounts{failed: 1000}}}},
			Ledgers: []history.Ledger{
				having(1, volume, disk, failed, skipped, provided), having(2), having(3, failed, skipped, provided), having(4, "disk/p"),
			},
			End: &history.End{Ledger: having(5, failed)},
		}
	}
	has := func(l history.Ledger, r history.Resource) { l.Agents["a"].Total[r] = 1000 }
	judges(t, Durable, good, map[string]flaw{
		"a lost destroy":               {"the destroy of v", func(h *history.History) { has(h.End.Ledger, volume) }},
		"a volume that is back":        {"v was gone at index 2, and back at 3", func(h *history.History) { has(h.Ledgers[2], volume) }},
		"a disk that is back":          {"d was gone at index 3, and back at 4", func(h *history.History) { has(h.Ledgers[3], disk) }},
		"back, with its provider here": {"away was gone at index 2", func(h *history.History) { has(h.Ledgers[1], "disk/p") }},
		"undone without a failure":     {"unreserve of failed", func(h *history.History) { h.Fleet.Failures = nil }},
		"an operator's that gave up":   {"the unreserve of failed", func(h *history.History) { h.Ops[1].Key = "failed" }},
		"unreserved and offered": {"is on offer at 3", func(h *history.History) {
			a := h.Ledgers[2].Agents["a"]
			a.Holdings = []history.Holding{{Amounts: history.Amounts{provided: 1000}}}
			h.Ledgers[2].Agents["a"] = a
		}},
	})
}
