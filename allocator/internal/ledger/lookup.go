package ledger

import (
	"iter"
	"strings"

	"github.com/allot/allot/allocator/internal/model"
)

// Matches compares a field of a query, which matches everything if it is empty.
func Matches(want, have string) bool { return want == "" || want == have }

// MatchesRole is [Matches] for a query's role, which may stand for its subtree.
func MatchesRole(q model.Query, role string) bool {
	below, hasPrefix := strings.CutPrefix(role, q.Role)
	return Matches(q.Role, role) || q.Subtree && hasPrefix && below[0] == '/'
}

// HasMember reports whether a framework is a member of a role that a query matches, or the query names none.
func (v *View) HasMember(framework string, q model.Query) (found bool) {
	if q.Role == "" || v.Member(Pair{framework, q.Role}) != nil {
		return true
	}
	v.Members.Ascend(Keyed[*Member]{Pair: Pair{framework, q.Role + "/"}}, func(first Keyed[*Member]) bool {
		found = first.Major == framework && MatchesRole(q, first.Minor)
		return false
	})
	return found
}

// Lookup yields the records after a position, or only the one that a query names.
func Lookup[V any](scan func(start string) iter.Seq[V], key func(V) string, only, after string) iter.Seq[V] {
	return func(yield func(V) bool) {
		for record := range scan(max(only, after)) {
			if k := key(record); !Matches(only, k) || k != after && !yield(record) {
				return
			}
		}
	}
}

// AgentsAfter is [Lookup] for agents.
func (v *View) AgentsAfter(only, after string) iter.Seq[*Agent] {
	return Lookup(func(start string) iter.Seq[*Agent] { return From(v.Agents, start) }, func(a *Agent) string { return a.ID }, only, after)
}

// Orphaned reports that no framework could be offered what is reserved to a role.
func (v *View) Orphaned(name string) bool {
	r, known := v.Roles.Get(name)
	return !known || !r.InTree()
}
