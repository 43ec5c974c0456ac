package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
)

// wording has a text and a remedy for each cause. What is in braces is filled in.
var wording = map[model.Cause][2]string{
	model.CauseOffered:        {"The next cycle would make it an offer.", ""},
	model.CausePaused:         {"Allocation is paused.", `Submit the command {"op": "resume"}.`},
	model.CauseInactive:       {"The framework is inactive, or has not come back since the master changed.", "Its scheduler must connect, so that the master adds or activates it."},
	model.CauseNoRoles:        {"The framework subscribes to no role.", "Give it one with update_framework."},
	model.CauseNoAgents:       {"The cluster has no agents.", "Add one."},
	model.CauseSuppressed:     {"The framework has suppressed offers under this role.", "It must revive them."},
	model.CauseAgentAway:      {"The agent has not come back since the master changed.", "It must register again."},
	model.CauseAgentDraining:  {"The agent is draining.", `"allot agent show" gives the reason, and "allot agent undrain" ends the drain.`},
	model.CauseAgentInactive:  {"The agent is deactivated.", `If an operator did that, run "allot agent activate". Otherwise wait until it connects again.`},
	model.CauseAgentOverdrawn: {"An operation failed on the agent, and its total is not yet in line with what is held.", "Wait for its operations to end, or end the tasks that use what it lacks."},
	model.CauseAllowlist:      {"The agent's hostname is not on the allowlist.", "Add it with set_allowlist."},
	model.CauseGPUs:           {"The agent has GPUs, and is kept for frameworks that use them.", "Give the framework the GPU_RESOURCES capability, or turn filter_gpu_resources off."},
	model.CauseRegion:         {"The agent is in another region than the cluster's own.", "Give the framework the REGION_AWARE capability, or configure the region."},
	model.CauseConstraint:     {"The framework's own offer constraints rule the agent out.", "Loosen them, or change the agent's attributes."},
	model.CauseUnanswered:     {"The resources sit in unanswered offers to {who}; the oldest has waited {age}.", "The offers must be accepted or declined. Configure offer_timeout_seconds to take back those that are not."},
	model.CauseCapability:     {"What is free is of a kind that the framework cannot take: revocable, shared, or with a refined reservation.", "Give it the REVOCABLE_RESOURCES or SHARED_RESOURCES capability, or refined_reservations."},
	model.CauseReserved:       {"The resources are reserved to {who}.", "Subscribe to such a role or one under it, or unreserve them. Only the agent can give up a static reservation."},
	model.CauseInUse:          {"Tasks are using the resources.", "Wait for tasks to end, or add agents."},
	model.CauseBelowMinimum:   {"What is free is less than the smallest offer, {minimum}.", "Lower min_allocatable: the framework's own, if it has one. On an agent that is large enough, wait for tasks to end."},
	model.CauseLimit:          {"The quota limit of {who} leaves too little room.", "Raise the limit, release what is held or reserved under it, or lower other roles' guarantees under it."},
	model.CauseGuarantee:      {"What is free is held back for the unmet guarantee of {who}.", "Lower that guarantee, add agents, or give this role one of its own, which for a nested role takes nested_quota."},
	model.CauseHeld:           {"What is free is held for a request that is first in line.", "Wait until that request has started, or remove it."},
	model.CauseFiltered:       {"The framework declined these resources, and its filter lasts {left}.", "It can revive offers, and decline with a shorter refuse_seconds."},
	model.CauseBehind:         {"The offers go to {who}, ahead of it in the fair order or by a guarantee.", "Frameworks with nothing to run must suppress offers, since one that declines keeps its place. A guarantee moves this role ahead of other roles, and a higher weight ahead of those that hold resources."},
}

// maxNamed is how many agents, roles or frameworks a reason names.
const maxNamed = 3

// A finding sums up the verdicts that have one cause.
type finding struct {
	agents      int
	examples    []string
	who         map[string]int // on how many agents
	first, last time.Duration  // the earliest and latest of the verdicts' times
}

func (in *roleReport) record(a *ledger.Agent, v verdict) {
	f := in.findings[v.cause]
	if f == nil {
		f = &finding{who: map[string]int{}, first: v.when}
		in.findings[v.cause] = f
	}
	f.agents, f.first, f.last = f.agents+1, min(f.first, v.when), max(f.last, v.when)
	if len(f.examples) < maxNamed {
		f.examples = append(f.examples, a.ID)
	}
	for _, name := range ledger.SortedSet(v.who) {
		f.who[name]++
	}
}

func (in *roleReport) reasons(now time.Duration) (reasons []model.Reason) {
	for cause, f := range in.findings {
		who := slices.SortedFunc(maps.Keys(f.who), func(a, b string) int { return cmp.Or(cmp.Compare(f.who[b], f.who[a]), cmp.Compare(a, b)) })
		left := roughly(f.first-now) + " more"
		if longest := roughly(f.last-now) + " more"; longest != left {
			left = "from " + roughly(f.first-now) + " to " + longest
		}
		var least string
		if cause == model.CauseBelowMinimum {
			least = in.candidate.class.minimum.String()
		}
		blanks := strings.NewReplacer("{who}", enumerate(who), "{age}", roughly(now-f.first), "{left}", left, "{minimum}", least)
		reasons = append(reasons, model.Reason{Role: in.role, Cause: cause, Agents: f.agents, Examples: f.examples, Who: who[:min(len(who), maxNamed)], Text: blanks.Replace(wording[cause][0]), Remedy: wording[cause][1]})
	}
	slices.SortFunc(reasons, func(a, b model.Reason) int {
		return cmp.Or(cmp.Compare(b.Agents, a.Agents), cmp.Compare(a.Cause, b.Cause))
	})
	return reasons
}

// roughly rounds up to a second, and gives a long time in days.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= 2*day {
		return fmt.Sprint(int(d/day), " days")
	}
	return (max(d, 0) + time.Second - 1).Truncate(time.Second).String()
}

// enumerate gives `"a", "b" and "c"`, or `"a", "b", "c" and 4 more`.
func enumerate(names []string) string {
	var words []string
	for _, name := range names[:min(len(names), maxNamed)] {
		words = append(words, strconv.Quote(name))
	}
	if more := len(names) - maxNamed; more > 0 {
		words = append(words, fmt.Sprint(more, " more"))
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
