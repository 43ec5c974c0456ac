package check

import "github.com/allot/allot/jepsen/internal/history"

// Drained checks that nothing is placed on an agent while it drains.
func Drained(h *history.History) Verdict {
	v := Verdict{Checker: "drained"}
	for _, d := range h.Requests.Drains {
		for _, p := range h.Requests.Placements {
			for _, m := range p.Members {
				v.expect(m.Agent != d.Agent || p.Index <= d.From || p.Index >= d.Until,
					"at index %d, %s was placed on %s, which drained from %d to %d", p.Index, m.Executor, d.Agent, d.From, d.Until)
			}
		}
	}
	return v
}
