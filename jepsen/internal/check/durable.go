package check

import (
	"github.com/allot/allot/jepsen/internal/history"
)

// Durable checks that what was acknowledged stays done, and that nothing was done twice. If an agent fails
// a framework's operation, that is the end of it, but an operator's unreserve is tried until it is done.
func Durable(h *history.History) Verdict {
	v := Verdict{Checker: "durable"}
	performed := map[string]bool{}
	for _, id := range h.Performed {
		v.expect(!performed[id], "an agent carried out %s twice", id)
		performed[id] = true
	}
	v.noneComesBack(h)
	v.unreservedIsNotOffered(h)
	v.expect(h.End != nil, "there is no final state")
	if h.End == nil {
		return v
	}
	final, reserved := h.End.Ledger.Agents, reservations(h.End.Ledger)
	remaining, failed := madeIn(h.End.Ledger), failedNames(h.Fleet.Failures)
	least, most := map[string]int64{}, map[string]int64{}
	for _, op := range h.Ops {
		switch ok := op.Outcome == history.OK; {
		case op.Kind == history.Remove && ok:
			v.expect(final[op.Key].Removed(), "the removal of %s was acknowledged at %v, and it ends as %q", op.Key, op.Return, final[op.Key].State)
		case op.Kind == history.Unreserve && ok:
			v.expect(reserved[op.Key] == 0, "the unreserve of %s was acknowledged at %v, and it is still there", op.Key, op.Return)
		case op.Unreserves != "" && ok:
			v.expect(reserved[op.Unreserves] == 0 || failed[op.Unreserves], "a framework's unreserve of %s was acknowledged at %v, and it is still there", op.Unreserves, op.Return)
		case op.Destroys != "" && ok:
			_, remains := remaining[op.Destroys]
			v.expect(!remains || failed[op.Destroys], "the destroy of %s was acknowledged at %v, and it is still there", op.Destroys, op.Return)
		case op.Kind == history.Queued:
			v.expect(ok, "queued call %d has the outcome %q: %s", op.Value, op.Outcome, op.Error)
			v.expect(!ok || op.Cell.Version == op.Value, "queued call %d took effect as number %d", op.Value, op.Cell.Version)
			fallthrough
		case op.Kind == history.Count && ok:
			least[op.Key] += 1000
			fallthrough
		case op.Kind == history.Count && op.Outcome == history.Unknown:
			most[op.Key] += 1000
		}
	}
	for key := range most {
		v.expect(least[key] <= reserved[key] && reserved[key] <= most[key], "%s should be from %d to %d, and is %d", key, least[key]/1000, most[key]/1000, reserved[key]/1000)
	}
	return v
}

// reservations returns the amount under each label. A gone agent keeps its last total, which counts nowhere.
func reservations(l history.Ledger) map[string]int64 {
	byLabel := map[string]int64{}
	for _, agent := range l.Agents {
		for resource, amount := range agent.Total {
			if label := resource.Label(); label != "" && agent.State != "gone" {
				byLabel[label] += amount
			}
		}
	}
	return byLabel
}
