package allocator

import (
	"iter"
	"strconv"

	"github.com/allot/allot/allocator/internal/ledger"
)

// Evictions yields positions and the evictions that stand, by agent. It heeds Agent, Framework, Role and Request.
// If State is "released", it yields the members' latest evictions that have been honoured, oldest first.
func (v *View) Evictions(q Query) iter.Seq2[string, Eviction] {
	all := v.standingEvictions(q)
	if q.State == "released" {
		all = v.releasedEvictions(q)
	}
	return func(yield func(string, Eviction) bool) {
		for position, e := range all {
			if ledger.Matches(q.Agent, e.Agent) && ledger.Matches(q.Framework, e.Framework) && ledger.MatchesRole(q, e.Role) &&
				ledger.Matches(q.Request, e.Request) && !yield(position, e) {
				return
			}
		}
	}
}

func (v *View) standingEvictions(q Query) iter.Seq2[string, Eviction] {
	return func(yield func(string, Eviction) bool) {
		for a, after := range agentsWithin(v.ledger, q) {
			for _, e := range v.ledger.EvictionsOn(a) {
				// No name has a NUL, so these sort as holdings do.
				if name := e.Framework + "\x00" + e.Role + "\x00" + e.Executor; name > after && !yield(a.ID+"/"+name, e) {
					return
				}
			}
		}
	}
}

func (v *View) releasedEvictions(q Query) iter.Seq2[string, Eviction] {
	return func(yield func(string, Eviction) bool) {
		after, _ := strconv.ParseUint(q.After, 10, 64) // Anything else starts at the beginning.
		for past := range ledger.From(v.ledger.Requests.PastEvictions, after+1) {
			e := v.ledger.EvictionOf(past.Holding)
			e.Released, e.Overdue = true, false
			if !yield(strconv.FormatUint(past.Number, 10), e) {
				return
			}
		}
	}
}
