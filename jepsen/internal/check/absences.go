package check

import (
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

type span struct{ from, until time.Duration }

func (s span) overlaps(t span) bool { return s.from <= t.until && t.from <= s.until }

// absences are, by agent, the times at which the cluster may have given up its members as lost:
// because it had restarted, or because its master had not heard from it and may have removed it.
type absences map[string][]span

func absencesOf(r *history.Requests) absences {
	all := absences{}
	for agent := range r.Machines {
		reports := slices.DeleteFunc(slices.Clone(r.Reports), func(report history.Report) bool { return report.Agent != agent })
		for _, restart := range r.Restarts {
			if restart.Agent == agent {
				all[agent] = append(all[agent], span{restart.At, nextTaken(reports, 0, restart.At)})
			}
		}
		for _, report := range reports {
			if report.Restart {
				all[agent] = append(all[agent], span{report.Call, nextTaken(reports, report.Epoch, report.Call)})
			}
		}
		// A master begins to count silence a moment before the history has it as elected, or has a report as answered.
		timeout := r.AgentTimeout * 3 / 4
		for _, term := range r.Terms {
			heard := term.Won
			silentUntil := func(t time.Duration) {
				if t > heard && t-heard >= timeout {
					all[agent] = append(all[agent], span{heard + timeout, nextTaken(reports, term.Epoch, t)})
				}
			}
			for _, report := range reports {
				if report.Epoch == term.Epoch {
					silentUntil(report.Call)
					heard = max(heard, report.Return)
				}
			}
			silentUntil(term.End)
		}
	}
	return all
}

// nextTaken is when the master of an epoch, or a later one, had taken the first report that came from some time on.
func nextTaken(reports []history.Report, epoch uint64, from time.Duration) time.Duration {
	for _, report := range reports {
		if report.Taken && report.Epoch >= epoch && report.Call >= from {
			return report.Return
		}
	}
	return history.Forever
}

func (a absences) of(agent string, during span) bool {
	return slices.ContainsFunc(a[agent], during.overlaps)
}

func (a absences) ofAny(during span) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(a)), func(agent string) bool { return a.of(agent, during) })
}

// certainRuns are those that took time, and that the cluster had no reason to give up as lost.
func certainRuns(r *history.Requests) []history.Run {
	absent := absencesOf(r)
	return slices.DeleteFunc(slices.Clone(r.Runs), func(run history.Run) bool {
		return run.Ending == history.NeverStarted || run.Ending == history.FailedLaunch || absent.of(run.Agent, span{r.Jobs[run.Request].Asked, run.Forgotten})
	})
}
