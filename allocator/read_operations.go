package allocator

import (
	"iter"
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/inspect"
	"github.com/allot/allot/allocator/internal/ledger"
)

// Operations yields positions and operations, by framework and ID. It heeds
// Framework, ID, Agent, Role and State.
func (v *View) Operations(q Query) iter.Seq2[string, Operation] {
	return func(yield func(string, Operation) bool) {
		var after ledger.Pair
		after.Major, after.Minor, _ = strings.Cut(q.After, "/")
		start := slices.MaxFunc([]ledger.Pair{after, {Major: q.Framework, Minor: ""}}, ledger.Pair.Compare)
		v.ledger.Operations.Ascend(ledger.Keyed[*ledger.Operation]{Pair: start}, func(entry ledger.Keyed[*ledger.Operation]) bool {
			op := entry.Value
			if entry.Pair != after && ledger.Matches(q.Framework, op.Framework) && ledger.Matches(q.ID, op.ID) &&
				ledger.Matches(q.Agent, op.Agent) && ledger.MatchesRole(q, op.Role) && ledger.Matches(q.State, string(op.State)) {
				return yield(op.Framework+"/"+op.ID, inspect.DescribeOperation(v.ledger, op))
			}
			return ledger.Matches(q.Framework, op.Framework)
		})
	}
}
