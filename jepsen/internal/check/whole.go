package check

import (
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// entriesToEvictGang is ample for evicting the rest of a gang that has lost a member, which need not fit in the same entry.
const entriesToEvictGang = 20

// Whole checks that a gang is placed all at once, in one rack if it asks for that, and that no part of one is left to run.
func Whole(h *history.History) Verdict {
	v, r := Verdict{Checker: "whole"}, h.Requests
	inOneRack := func(id string, members []history.Member, index uint64) {
		if r.Jobs[id].InRack && len(members) > 0 {
			elsewhere := func(m history.Member) bool { return r.Machines[m.Agent].Rack != r.Machines[members[0].Agent].Rack }
			v.expect(!slices.ContainsFunc(members, elsewhere), "at index %d, %s is in two racks: %v", index, id, members)
		}
	}
	for _, p := range r.Placements {
		if job := r.Jobs[p.Request]; job.Gang {
			v.expect(len(p.Members) == job.Count, "at index %d, %d of the %d members of the gang %s were placed", p.Index, len(p.Members), job.Count, p.Request)
		}
		inOneRack(p.Request, p.Members, p.Index)
	}
	partSince := map[string]uint64{} // by executor
	for _, l := range h.Ledgers {
		for _, request := range l.Requests {
			inOneRack(request.ID, request.Members, l.Index)
			job := r.Jobs[request.ID]
			if !job.Gang || len(request.Members)+request.Done >= job.Count {
				continue
			}
			for _, m := range request.Members {
				if slices.Contains(l.Evicted, m.Executor) {
					continue
				}
				if partSince[m.Executor] == 0 {
					partSince[m.Executor] = l.Index
				}
				v.expect(l.Index <= partSince[m.Executor]+entriesToEvictGang, "from index %d to %d, %s runs without the rest of the gang %s", partSince[m.Executor], l.Index, m.Executor, request.ID)
			}
		}
	}
	return v
}
