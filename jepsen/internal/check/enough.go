package check

import (
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// Enough checks that a run did enough for its duration, since a cluster that does
// nothing breaks no promise. The bounds are about a tenth of what two cores give,
// and never below one.
func Enough(h *history.History, duration time.Duration) Verdict {
	v, done := Verdict{Checker: "enough"}, map[history.Kind]int{}
	for _, op := range h.Ops {
		if op.Outcome == history.OK {
			done[op.Kind]++
		}
	}
	atLeast := func(what string, count int, each time.Duration) {
		want := max(1, int(duration/each))
		v.expect(count >= want, "%v calls for %d %s, and there were %d", duration, want, what, count)
	}
	pace := time.Duration(max(1, h.Pace))
	atLeast("faults", len(h.Faults), 10*time.Second)
	atLeast("reads of the state", len(h.Ledgers), 2*time.Second*pace)
	atLeast("streams of events", len(h.Streams), 5*time.Second)
	atLeast("calls by fenced masters", len(lateCalls(h.Ops)), 30*time.Second)
	atLeast("launches", len(h.Launches), 5*time.Second)
	atLeast("operations on agents", len(h.Performed), 30*time.Second)
	for _, least := range []struct {
		kind history.Kind
		each time.Duration
	}{
		{history.CellRead, time.Second / 4}, {history.CellReserve, time.Second}, {history.Count, time.Second * pace},
		{history.Accept, 2 * time.Second}, {history.Decline, 2 * time.Second}, {history.Usage, 5 * time.Second},
		{history.Remove, 10 * time.Second * pace}, {history.Unreserve, 10 * time.Second * pace}, {history.Open, 30 * time.Second},
	} {
		atLeast("of "+string(least.kind), done[least.kind], least.each)
	}
	return v
}
