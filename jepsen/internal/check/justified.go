package check

import (
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// Justified checks that what each eviction gives as its cause was so.
func Justified(h *history.History) Verdict {
	v, absent := Verdict{Checker: "justified"}, absencesOf(h.Requests)
	for _, e := range h.Requests.Evictions {
		v.expect(hasCause(h, e, absent), "at index %d, %s of %q was evicted without the cause %q: %+v for %q, %+v",
			e.Index, e.Executor, e.Request, e.Cause, h.Requests.Jobs[e.Request], e.For, h.Requests.Jobs[e.For])
	}
	return v
}

func hasCause(h *history.History, e history.Eviction, absent absences) bool {
	r := h.Requests
	victim, requester := r.Jobs[e.Request], r.Jobs[e.For]
	if victim == nil { // Only an agent can bring back a member that no request has.
		return e.Cause == "removed" && slices.ContainsFunc(r.Runs, func(run history.Run) bool { return run.Executor == e.Executor })
	}
	switch e.Cause {
	case "guarantee":
		return victim.Preemptible && requester != nil && requester.Role != victim.Role && requester.GPUs <= r.Guarantees[requester.Role]["gpus"]
	case "priority":
		return victim.Preemptible && requester != nil && requester.Role == victim.Role && requester.Priority > victim.Priority
	case "hold":
		return requester != nil && (victim.Preemptible || victim.Duration > 0 && e.Seen >= victim.Asked+victim.Duration)
	case "drain":
		return slices.ContainsFunc(r.Drains, func(d history.Drain) bool {
			return d.Agent == e.Agent && d.From <= e.Index && d.End >= victim.Asked && d.Due <= e.Seen
		})
	case "removed":
		return victim.Cancelled
	case "gang":
		// Without an end, the history may lack the eviction that came first.
		return victim.Gang && (h.End == nil || victim.Cancelled || absent.ofAny(span{victim.Asked, e.Seen}) || lostMember(r, e))
	}
	return false
}

// lostMember reports whether another member of an eviction's gang was evicted for a cause of its own, or failed to launch.
func lostMember(r *history.Requests, e history.Eviction) bool {
	evicted := func(other history.Eviction) bool { return other.Request == e.Request && other.Cause != "gang" }
	failed := func(run history.Run) bool { return run.Request == e.Request && run.Ending == history.FailedLaunch }
	return slices.ContainsFunc(r.Evictions, evicted) || slices.ContainsFunc(r.Runs, failed)
}
