package check

import (
	"maps"
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// Served checks that once the faults have healed, every request that was acknowledged and not
// cancelled has finished, and that its members really ran to their ends. All of them are feasible.
func Served(h *history.History) Verdict {
	v, r := Verdict{Checker: "served"}, h.Requests
	if h.End == nil {
		return v
	}
	completed := map[string]int{}
	for _, run := range r.Runs {
		if run.Ending == history.Completed {
			completed[run.Request]++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.Jobs)) {
		job := r.Jobs[id]
		final := job.Final
		if i := slices.IndexFunc(h.End.Ledger.Requests, func(request history.Request) bool { return request.ID == id }); i >= 0 {
			final = &h.End.Ledger.Requests[i]
		}
		switch {
		case job.Cancelled:
		case final == nil:
			v.expect(job.Index == 0 || job.Index > h.End.Ledger.Index, "%s was added at index %d, and has vanished", id, job.Index)
		default:
			v.expect(final.State == "finished" && final.Done == job.Count, "%s is %s, with %d of %d members done", id, final.State, final.Done, job.Count)
			v.expect(completed[id] >= final.Done, "%s has %d members done, and %d completed", id, final.Done, completed[id])
		}
	}
	return v
}
