package check

import (
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// rounding covers that accounts and ages are both kept in whole milliseconds.
const rounding = 3 * time.Millisecond

// Accounted checks how each role's account grows from one reading to the next, in cluster time: by no less
// than what it held throughout, and no more than all that it held at any moment. Often the two are equal.
func Accounted(h *history.History) Verdict {
	v, r := Verdict{Checker: "accounted"}, h.Requests
	unseen := unseenLosses(r)
	for i := 1; i < len(r.Readings); i++ {
		first, second := r.Readings[i-1], r.Readings[i]
		between := span{first.Call, second.Return}
		throughout, ever := map[string]history.Held{}, maps.Collect(maps.All(second.Held))
		for executor, held := range second.Held {
			if _, before := first.Held[executor]; before && !held.Returned {
				throughout[executor] = held
			}
		}
		for _, run := range r.Runs {
			if between.overlaps(span{run.Start, run.Forgotten}) {
				ever[run.Executor] = history.Held{Role: run.Role, Amounts: run.Amounts}
			}
		}
		least := resourceSeconds(throughout, second.Before-first.After-rounding)
		most := resourceSeconds(ever, second.After-first.Before+rounding)
		keys := map[account]bool{}
		for key := range least {
			keys[key] = true
		}
		for _, reading := range []history.Reading{first, second} {
			for role, totals := range reading.Accounts {
				for resource := range totals {
					keys[account{role, resource}] = true
				}
			}
		}
		for key := range keys {
			const floatError = 1e-6
			grown := second.Accounts[key.role][key.resource] - first.Accounts[key.role][key.resource]
			v.expect(grown >= least[key]-floatError, "from %v to %v, %v grew by %.3f, and should by at least %.3f", first.Call, second.Return, key, grown, least[key])
			if !slices.ContainsFunc(unseen, between.overlaps) {
				v.expect(grown <= most[key]+floatError, "from %v to %v, %v grew by %.3f, and should by at most %.3f", first.Call, second.Return, key, grown, most[key])
			}
		}
	}
	return v
}

type account struct {
	role     string
	resource history.Resource
}

func resourceSeconds(all map[string]history.Held, d time.Duration) map[account]float64 {
	sums := map[account]float64{}
	for _, held := range all {
		for resource, amount := range held.Amounts {
			sums[account{held.Role, resource}] += float64(amount) / 1000 * max(0, d.Seconds())
		}
	}
	return sums
}

// unseenLosses are the times at which a member may have been lost without its agent having heard of it:
// in an absence, and when a new master adds the agent.
func unseenLosses(r *history.Requests) (all []span) {
	for agent, absent := range absencesOf(r) {
		all = append(all, absent...)
		reports := slices.DeleteFunc(slices.Clone(r.Reports), func(report history.Report) bool { return report.Agent != agent })
		for _, term := range r.Terms {
			all = append(all, span{term.Won, nextTaken(reports, term.Epoch, term.Won)})
		}
	}
	return all
}
