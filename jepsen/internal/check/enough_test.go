package check

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/jepsen/internal/history"
)

// busy has 100 of everything, and 400 reads of cells.
func busy() *history.History {
	ops := []history.Op{{Kind: history.Mark, Epoch: 1, Outcome: history.Fenced}, {Kind: history.Open, Epoch: 2, Outcome: history.OK}}
	for _, kind := range []history.Kind{
		history.CellRead, history.CellRead, history.CellRead, history.CellRead, history.CellReserve,
		history.Count, history.Accept, history.Decline, history.Usage, history.Remove, history.Unreserve,
	} {
		ops = append(ops, history.Op{Kind: kind, Outcome: history.OK})
	}
	return &history.History{
		Ops: slices.Repeat(ops, 100), Faults: make([]history.Fault, 100), Ledgers: make([]history.Ledger, 100),
		Streams: make([]history.Stream, 100), Launches: make([]history.Launch, 100), Performed: make([]string, 100),
	}
}

func without(kind history.Kind) func(*history.History) {
	return func(h *history.History) {
		h.Ops = slices.DeleteFunc(h.Ops, func(op history.Op) bool { return op.Kind == kind })
	}
}

func TestEnough(t *testing.T) {
	judges(t, func(h *history.History) Verdict { return Enough(h, time.Minute) }, busy, map[string]flaw{
		"few faults":       {"6 faults, and there were 5", func(h *history.History) { h.Faults = h.Faults[:5] }},
		"no removal":       {"of remove", without(history.Remove)},
		"no fenced master": {"calls by fenced masters", without(history.Mark)},
		"idle agents":      {"operations on agents", func(h *history.History) { h.Performed = nil }},
		"no answers": {"of cell read, and there were 0", func(h *history.History) {
			for i := range h.Ops {
				h.Ops[i].Outcome = history.Unknown
			}
		}},
	})
}

func TestEnoughAllowsForThePaceOfALongRun(t *testing.T) {
	h := busy()
	h.Ledgers = h.Ledgers[:3]
	assert.False(t, Enough(h, time.Minute).Passed())
	h.Pace = 10
	assert.True(t, Enough(h, time.Minute).Passed())
}
