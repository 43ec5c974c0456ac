package check

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/jepsen/internal/history"
)

func cellOp(client string, kind history.Kind, call time.Duration, outcome history.Outcome, cell history.Cell) history.Op {
	return history.Op{Client: client, Kind: kind, Key: "c", Call: call, Return: call + 5, Outcome: outcome, Cell: cell}
}

func present(reserved, version int) history.Cell {
	return history.Cell{Known: true, Present: true, Reserved: reserved, Version: version}
}

func TestLinearizable(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "picture.html")
	good := func() *history.History {
		return &history.History{Ops: []history.Op{
			0: cellOp("w", history.CellReserve, 0, "not_found", history.Cell{}),
			1: cellOp("w", history.CellAdd, 10, history.OK, history.Cell{}),
			2: cellOp("w", history.CellReserve, 20, history.OK, history.Cell{Version: 1}),
			3: cellOp("r", history.CellRead, 22, history.OK, present(0, 0)), // It overlaps the reserve.
			4: cellOp("r", history.CellRead, 30, history.OK, present(1, 1)),
			5: cellOp("w", history.CellReserve, 40, history.Unknown, history.Cell{}),
			6: cellOp("r", history.CellRead, 50, history.OK, present(1, 1)),
			7: cellOp("r", history.CellRead, 60, history.OK, present(2, 2)), // The unknown one lands late.
			8: cellOp("w", history.CellUnreserve, 70, history.OK, history.Cell{}),
			9: cellOp("r", history.CellRead, 80, history.OK, present(0, 3)),
		}}
	}
	judges(t, func(h *history.History) Verdict { return Linearizable(h, picture) }, good, map[string]flaw{
		"a stale read":       {"fit no order", func(h *history.History) { h.Ops[4].Cell = present(0, 0) }},
		"applied twice":      {"fit no order", func(h *history.History) { h.Ops[7].Cell, h.Ops[9].Cell = present(3, 3), present(0, 4) }},
		"a wrong version":    {"fit no order", func(h *history.History) { h.Ops[2].Cell.Version = 2 }},
		"a lost unreserve":   {"fit no order", func(h *history.History) { h.Ops[9].Cell = present(2, 2) }},
		"a baseless refusal": {"fit no order", func(h *history.History) { h.Ops[8].Outcome = "not_found" }},
		"overtaken by its own session": {"fit no order", func(h *history.History) {
			h.Ops[7].Cell, h.Ops[9].Cell = present(1, 1), present(0, 2)
			h.Ops = append(h.Ops, cellOp("r", history.CellRead, 90, history.OK, present(1, 3)))
		}},
	})
	assert.FileExists(t, picture)
}

// Refuting the read takes a visit to each of 2^60 subsets of the writes, so no machine is fast enough.
func TestRunningOutOfTimeIsAFailure(t *testing.T) {
	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 10 * time.Millisecond
	h := &history.History{}
	for i := range 60 {
		h.Ops = append(h.Ops, cellOp(fmt.Sprint(i), history.CellAdd, 0, history.OK, history.Cell{}))
	}
	h.Ops = append(h.Ops, cellOp("r", history.CellRead, 10, history.OK, present(1, 1)))
	v := Linearizable(h, filepath.Join(t.TempDir(), "picture.html"))
	require.False(t, v.Passed())
	assert.Contains(t, v.Violations[0], "could not be checked in time")
}

func TestACellIsCheckedUntilAnUnreserveIsDeferred(t *testing.T) {
	h := &history.History{Ops: []history.Op{
		cellOp("w", history.CellAdd, 0, history.OK, history.Cell{}),
		cellOp("w", history.CellReserve, 10, history.OK, history.Cell{Version: 1}),
		cellOp("r", history.CellRead, 20, history.OK, present(1, 1)),
		cellOp("w", history.CellUnreserve, 30, history.OK, history.Cell{}),
		cellOp("w", history.CellDeferred, 30, history.OK, history.Cell{}),
		cellOp("r", history.CellRead, 40, history.OK, present(1, 1)),
	}}
	picture := filepath.Join(t.TempDir(), "picture.html")
	assert.True(t, Linearizable(h, picture).Passed())
	h.Ops[2].Cell = present(0, 0)
	assert.False(t, Linearizable(h, picture).Passed())
}
