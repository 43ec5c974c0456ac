package check

import (
	"testing"

	"github.com/allot/allot/jepsen/internal/history"
)

func TestFenced(t *testing.T) {
	good := func() *history.History {
		return &history.History{
			Ops: []history.Op{
				0: {Epoch: 1, Kind: history.Open, Call: 0, Return: 1, Outcome: history.OK},
				1: {Epoch: 2, Kind: history.Open, Call: 10, Return: 20, Outcome: history.OK},
				2: {Epoch: 1, Kind: history.Mark, Key: "m", Value: 2, Call: 15, Return: 25, Index: 6, Outcome: history.OK}, // It won the race.
				3: {Epoch: 1, Kind: history.Mark, Key: "m", Value: 3, Call: 30, Return: 35, Outcome: history.Unknown},
				4: {Epoch: 1, Kind: history.Open, Call: 40, Return: 45, Outcome: history.Fenced},
				5: {Kind: history.Count, Call: 50, Return: 55, Index: 9, Outcome: history.OK}, // An operator has no epoch.
			},
			Streams: []history.Stream{{Messages: []history.Message{{Index: 2, Fence: 1}, {Index: 7, Fence: 2}}}},
			End:     &history.End{Ledger: history.Ledger{Weights: map[string]float64{"m": 2}}},
		}
	}
	judges(t, Fenced, good, map[string]flaw{
		"applied behind the fence":  {"applied at index 8", func(h *history.History) { h.Ops[2].Index = 8 }},
		"a late write succeeds":     {"sent its mark", func(h *history.History) { h.Ops[3].Outcome = history.OK }},
		"an old epoch opens again":  {"sent its open master", func(h *history.History) { h.Ops[4].Outcome = history.OK }},
		"an unanswered write lands": {"m has the weight 3", func(h *history.History) { h.End.Ledger.Weights["m"] = 3 }},
	})
}
