package check

import (
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// Enough checks that a run did enough for its duration, since a cluster that does
// nothing breaks no promise. The bounds are about a tenth of what two cores give.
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
	atLeast("faults", len(h.Faults), 10*time.Second)
	atLeast("reads of the state", len(h.Ledgers), 2*time.Second)
	atLeast("streams of events", len(h.Streams), 5*time.Second)
	for kind, each := range map[history.Kind]time.Duration{
		history.CellRead: time.Second / 4, history.CellReserve: time.Second, history.Count: time.Second, history.Accept: time.Second,
		history.Remove: 10 * time.Second, history.Unreserve: 10 * time.Second, history.Open: 30 * time.Second,
	} {
		atLeast("of "+string(kind), done[kind], each)
	}
	return v
}
