package check

import "github.com/allot/allot/jepsen/internal/history"

// Once checks that no member runs twice at once, or again after it has completed unless its gang starts
// over. Only a member whose agent restarted or fell silent is exempt. An executor's name is never given twice.
func Once(h *history.History) Verdict {
	v, r := Verdict{Checker: "once"}, h.Requests
	placed := map[string]bool{}
	for _, p := range r.Placements {
		for _, m := range p.Members {
			v.expect(!placed[m.Executor], "at index %d, %s was placed again", p.Index, m.Executor)
			placed[m.Executor] = true
		}
	}
	for _, l := range h.Ledgers {
		for _, request := range l.Requests {
			count := r.Jobs[request.ID].Count
			v.expect(len(request.Members)+request.Done <= count, "at index %d, %s has %d members placed and %d done, of %d", l.Index, request.ID, len(request.Members), request.Done, count)
		}
	}
	started := map[string][]history.Run{}
	for _, run := range certainRuns(r) {
		job, counted := r.Jobs[run.Request], []string{run.Executor}
		for _, earlier := range started[run.Request] {
			v.expect(earlier.Executor != run.Executor, "%s was started again at %v", run.Executor, run.Start)
			if earlier.End > run.Start || earlier.Ending == history.Completed && !job.Gang {
				counted = append(counted, earlier.Executor)
			}
		}
		v.expect(len(counted) <= job.Count, "%s has %d members, and at %v these run or have completed: %v", run.Request, job.Count, run.Start, counted)
		started[run.Request] = append(started[run.Request], run)
	}
	return v
}
