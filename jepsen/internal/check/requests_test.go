package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/jepsen/internal/history"
)

func member(executor, agent string, gpus int64, devices ...int) history.Member {
	return history.Member{Executor: executor, Agent: agent, Amounts: history.Amounts{"gpus": gpus}, Devices: devices}
}

// withRequests has a gang on a1 and a2 and half a GPU on a1, which all run from 2 s to 6 s, and a second master from 9 s on.
func withRequests() *history.History {
	const s = time.Second
	gang, half := []history.Member{member("e1", "a1", 1000, 0), member("e2", "a2", 1000, 0)}, []history.Member{member("e3", "a1", 500, 1)}
	r := &history.Requests{
		Machines:   map[string]history.Machine{"a1": {Rack: "r1", GPUs: 2}, "a2": {Rack: "r1", GPUs: 2}, "a3": {Rack: "r2", GPUs: 2}},
		Guarantees: map[string]history.Amounts{"vision": {"gpus": 2000}}, AgentTimeout: time.Minute,
		Terms: []history.Term{{Epoch: 1, Name: "m1", Lease: 2 * s, End: 8 * s}, {Epoch: 2, Name: "m2", Lease: 2 * s, Won: 9 * s, End: 10 * s}},
		Jobs: map[string]*history.Job{
			"gang": {Role: "vision", Count: 2, GPUs: 1000, Gang: true, InRack: true, Index: 5, Asked: s, Final: &history.Request{State: "finished", Done: 2}},
			"half": {Role: "batch", Count: 1, GPUs: 500, Preemptible: true, Index: 6, Asked: s, Final: &history.Request{State: "finished", Done: 1}},
		},
		Placements: []history.Placement{{Index: 10, Request: "gang", Members: gang}, {Index: 11, Request: "half", Members: half}},
		Drains:     []history.Drain{{Agent: "a1", From: 12, Until: 20, Due: 5 * s, End: 7 * s}},
		Evictions:  []history.Eviction{{Index: 15, Seen: 6 * s, Executor: "e3", Agent: "a1", Cause: "guarantee", Request: "half", For: "gang"}},
	}
	for _, agent := range []string{"a1", "a2", "a3"} {
		r.Reports = append(r.Reports, history.Report{Agent: agent, Epoch: 1, Taken: true})
	}
	held := map[string]history.Held{}
	for _, p := range r.Placements {
		for _, m := range p.Members {
			role := r.Jobs[p.Request].Role
			r.Runs = append(r.Runs, history.Run{Member: m, Request: p.Request, Role: role, Ending: history.Completed, Start: 2 * s, End: 6 * s, Forgotten: 7 * s})
			held[m.Executor] = history.Held{Role: role, Amounts: m.Amounts}
		}
	}
	for _, t := range []time.Duration{3 * s, 5 * s} {
		accounts := map[string]map[history.Resource]float64{"vision": {"gpus": 2 * t.Seconds()}, "batch": {"gpus": t.Seconds() / 2}}
		r.Readings = append(r.Readings, history.Reading{Call: t, Return: t, Before: t, After: t, Accounts: accounts, Held: held})
	}
	return &history.History{
		Requests: r, End: &history.End{Ledger: history.Ledger{Index: 100}},
		Ledgers: []history.Ledger{{Index: 13, Requests: []history.Request{{ID: "gang", Members: gang}, {ID: "half", Members: half}}}},
		Ops: []history.Op{
			{Kind: history.Mark, Epoch: 1, Call: 6 * s, Outcome: history.OK, Index: 30}, {Kind: history.Mark, Epoch: 2, Call: 9 * s, Outcome: history.OK, Index: 40},
		},
	}
}

// runAgain starts the half a second time, on another agent.
func runAgain(at time.Duration) func(*history.History) {
	return func(h *history.History) {
		h.Requests.Runs = append(h.Requests.Runs, history.Run{Member: member("e4", "a3", 500, 0), Request: "half", Start: at, End: at + 1, Forgotten: at + 1})
	}
}

func TestElected(t *testing.T) {
	judges(t, Elected, withRequests, map[string]flaw{
		"one epoch twice": {"both won epoch 1", func(h *history.History) { h.Requests.Terms[1].Epoch = 1 }},
		"a live lease":    {"renewed its lease", func(h *history.History) { h.Ops[0].Call = 8 * time.Second }},
		"two writers":     {"epoch 1 wrote at index 41", func(h *history.History) { h.Ops[0].Index = 41 }},
	})
}

func TestAMasterThatResignedNeedNotBeWaitedFor(t *testing.T) {
	h := withRequests()
	h.Ops[0].Call, h.Requests.Terms[0].Resigned = 8*time.Second, true
	assert.True(t, Elected(h).Passed())
}

func TestWhole(t *testing.T) {
	judges(t, Whole, withRequests, map[string]flaw{
		"placed in part": {"1 of the 2 members", func(h *history.History) { h.Requests.Placements[0].Members = h.Requests.Placements[0].Members[:1] }},
		"two racks":      {"in two racks", func(h *history.History) { h.Requests.Placements[0].Members[1].Agent = "a3" }},
		"a part is left": {"without the rest", func(h *history.History) {
			part := []history.Request{{ID: "gang", Members: h.Ledgers[0].Requests[0].Members[:1]}}
			h.Ledgers = []history.Ledger{{Index: 13, Requests: part}, {Index: 90, Requests: part}}
		}},
	})
}

func TestBooked(t *testing.T) {
	judges(t, Booked, withRequests, map[string]flaw{
		"in the ledger":  {"at index 13, GPU 0 of a1 is booked for 1500", func(h *history.History) { h.Ledgers[0].Requests[1].Members[0].Devices = []int{0} }},
		"on the agent":   {"started at 2s, GPU 0 of a1", func(h *history.History) { h.Requests.Runs[2].Devices = []int{0} }},
		"no such device": {"has no GPU 2", func(h *history.History) { h.Requests.Runs[2].Devices = []int{2} }},
		"no device":      {"asked for 500", func(h *history.History) { h.Ledgers[0].Requests[1].Members[0].Devices = nil }},
	})
}

func TestOnce(t *testing.T) {
	judges(t, Once, withRequests, map[string]flaw{
		"twice at once":    {"[e4 e3]", runAgain(3 * time.Second)},
		"after completing": {"[e4 e3]", runAgain(8 * time.Second)},
		"a name twice":     {"e1 was placed again", func(h *history.History) { h.Requests.Placements[1].Members[0].Executor = "e1" }},
		"too many":         {"1 members placed and 1 done", func(h *history.History) { h.Ledgers[0].Requests[1].Done = 1 }},
	})
}

func TestOnlyTheAbsenceOfItsOwnAgentLetsAMemberRunAgain(t *testing.T) {
	for agent, excused := range map[string]bool{"a1": true, "a2": false} {
		h := withRequests()
		runAgain(3 * time.Second)(h)
		h.Requests.Reports = append(h.Requests.Reports, history.Report{Agent: agent, Epoch: 1, Call: 2 * time.Second, Return: 3 * time.Second, Restart: true, Taken: true})
		assert.Equal(t, excused, Once(h).Passed(), agent)
	}
	h := withRequests()
	h.Requests.AgentTimeout = 4 * time.Second
	assert.True(t, absencesOf(h.Requests).of("a1", span{4 * time.Second, 5 * time.Second}), "it was silent")
	assert.False(t, absencesOf(h.Requests).of("a1", span{time.Second, 2 * time.Second}), "not yet for long")
}

func TestJustified(t *testing.T) {
	flaws := map[string]flaw{
		"not preemptible": {`cause "guarantee"`, func(h *history.History) { h.Requests.Jobs["half"].Preemptible = false }},
		"no guarantee":    {`cause "guarantee"`, func(h *history.History) { h.Requests.Guarantees = nil }},
		"an early drain": {`cause "drain"`, func(h *history.History) {
			h.Requests.Evictions[0].Cause, h.Requests.Evictions[0].Seen = "drain", 4*time.Second
		}},
		"a firm member for a hold": {`cause "hold"`, func(h *history.History) {
			h.Requests.Evictions[0].Cause, h.Requests.Jobs["half"].Preemptible = "hold", false
		}},
		"a whole gang": {`cause "gang"`, func(h *history.History) {
			h.Requests.Evictions[0].Cause, h.Requests.Evictions[0].Request = "gang", "gang"
		}},
	}
	for _, cause := range []string{"priority", "removed", "fair_share"} {
		flaws[cause] = flaw{cause, func(h *history.History) { h.Requests.Evictions[0].Cause = cause }}
	}
	judges(t, Justified, withRequests, flaws)
}

func TestDrained(t *testing.T) {
	judges(t, Drained, withRequests, map[string]flaw{
		"placed meanwhile": {"e3 was placed on a1", func(h *history.History) { h.Requests.Placements[1].Index = 13 }},
	})
}

func TestServed(t *testing.T) {
	judges(t, Served, withRequests, map[string]flaw{
		"still waiting": {"half is waiting", func(h *history.History) { h.End.Ledger.Requests = []history.Request{{ID: "half", State: "waiting"}} }},
		"lost":          {"has vanished", func(h *history.History) { h.Requests.Jobs["half"].Final = nil }},
		"never run":     {"1 members done, and 0 completed", func(h *history.History) { h.Requests.Runs[2].Ending = history.Stopped }},
	})
}

func TestAccounted(t *testing.T) {
	judges(t, Accounted, withRequests, map[string]flaw{
		"too little": {"at least", func(h *history.History) { h.Requests.Readings[1].Accounts["vision"]["gpus"] -= 0.1 }},
		"too much":   {"at most", func(h *history.History) { h.Requests.Readings[1].Accounts["vision"]["gpus"] += 0.1 }},
		"another role": {"{speech gpus}", func(h *history.History) {
			h.Requests.Readings[1].Accounts["speech"] = map[history.Resource]float64{"gpus": 1}
		}},
	})
}
