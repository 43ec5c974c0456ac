package check

import (
	"slices"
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
	if r := h.Requests; r != nil {
		gangs := slices.DeleteFunc(slices.Clone(r.Placements), func(p history.Placement) bool { return !r.Jobs[p.Request].Gang })
		atLeast("changes of master", len(r.Terms)-1, 30*time.Second)
		atLeast("runs of members", len(r.Runs), 5*time.Second)
		atLeast("placements of gangs", len(gangs), 30*time.Second)
		atLeast("evictions", len(r.Evictions), 30*time.Second)
		atLeast("drains", len(r.Drains), 30*time.Second)
		atLeast("readings of the accounts after the first", len(r.Readings)-1, 5*time.Second*pace)
	} else {
		atLeast("calls by fenced masters", len(lateCalls(h.Ops)), 30*time.Second)
		atLeast("launches", len(h.Launches), 5*time.Second)
		atLeast("operations on agents", len(h.Performed), 30*time.Second)
		atLeast("of accept", done[history.Accept], 2*time.Second)
		atLeast("of decline", done[history.Decline], 2*time.Second)
		atLeast("of usage", done[history.Usage], 5*time.Second)
	}
	for _, least := range []struct {
		kind history.Kind
		each time.Duration
	}{
		{history.CellRead, time.Second / 4}, {history.CellReserve, time.Second}, {history.Count, time.Second * pace},
		{history.Remove, 10 * time.Second * pace}, {history.Unreserve, 10 * time.Second * pace}, {history.Open, 30 * time.Second},
	} {
		atLeast("of "+string(least.kind), done[least.kind], least.each)
	}
	return v
}
