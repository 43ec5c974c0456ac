package check

import (
	"maps"
	"slices"

	"github.com/allot/allot/jepsen/internal/history"
)

// races are the refusals that a correct cluster may give the workload. Cells have their own model.
var races = map[history.Kind][]history.Outcome{
	history.Accept:        {"offer_gone"},
	history.Decline:       {"offer_gone"},
	history.CellReserve:   {"not_found"},
	history.CellUnreserve: {"not_found"},
	history.Usage:         {"not_found", "agent_gone"},
	history.RemoveRequest: {"not_found"},
	"agent's message":     {"not_found"},
	"register":            {"agent_gone"},
}

// Converged checks that every failure of a node or client is explained by a fault. It also checks all
// that [Settled] does.
func Converged(h *history.History) Verdict {
	v := Settled(h.End)
	for _, mishap := range h.Mishaps {
		v.expect(false, "%s", mishap)
	}
	for _, op := range h.Ops {
		// An elected master also gives up by itself, once it cannot renew its lease.
		deposed := op.Epoch > 0 && (op.Outcome == history.Fenced || h.Requests != nil && op.Outcome == "session_expired")
		v.expect(op.Outcome == history.OK || op.Outcome == history.Unknown || deposed || slices.Contains(races[op.Kind], op.Outcome),
			"%s had its %s of %s refused at %v: %s", op.Client, op.Kind, op.Key, op.Return, op.Error)
	}
	return v
}

// Settled checks that the cluster makes offers again, that nothing is pending or open,
// and that every agent has the total, version and tasks that the ledger says.
func Settled(end *history.End) Verdict {
	v := Verdict{Checker: "converged"}
	v.expect(end != nil, "the cluster did not answer after the faults")
	if end == nil {
		return v
	}
	v.expect(end.Probe == "" || len(end.Ledger.Agents[end.Probe].Holdings) > 0, "an agent that was added after the faults is not offered")
	v.expect(len(end.Ledger.Pending) == 0, "still pending: %q", end.Ledger.Pending[:min(5, len(end.Ledger.Pending))])
	for _, request := range end.Ledger.Requests {
		v.expect(!request.Open(), "still open: %+v", request)
	}
	for id, own := range end.Agents {
		booked := end.Ledger.Agents[id]
		total := maps.Clone(booked.Total)
		maps.DeleteFunc(total, func(r history.Resource, _ int64) bool { return revocable(r) })
		v.expect(booked.State == own.State, "%s is %q", id, booked.State)
		v.expect(booked.Version == own.Version && maps.Equal(total, own.Total), "%s has %v at version %d, and the ledger %v at %d", id, own.Total, own.Version, total, booked.Version)
		v.expect(maps.EqualFunc(tasks(own), tasks(booked), maps.Equal), "%s runs %v, and the ledger has %v", id, tasks(own), tasks(booked))
		v.inverseOffersHeard(id, own, booked)
	}
	return v
}

func tasks(agent history.Agent) map[string]history.Amounts {
	byName := map[string]history.Amounts{}
	for _, h := range agent.Holdings {
		if h.Task != "" {
			byName[h.Task] = h.Amounts
		}
	}
	return byName
}
