package ledger

import (
	"github.com/allot/allot/allocator/internal/model"
)

// A format is a version of what is stored, and of what applying it does. Any
// change to what a released command does, even a fix, needs a new one, or
// replicas of different versions would differ and an old log would change its meaning.
const (
	FirstFormat  uint32 = 1
	NewestFormat uint32 = 2
)

// A Gate names one difference between formats. Its value is the first format that has it.
type Gate uint32

const (
	// RetryUnreserves has an unreserve try again after growing pauses, until it is done or cancelled. Before, it failed after five failures.
	RetryUnreserves Gate = 2
	// An agent's record keeps the reservations of providers that are away, and an unreserve waits for them.
	rememberAwayProviders Gate = 2
	// FollowConversions has a report without a version keep the reservation of a converted disk, whatever else is pending on its provider.
	FollowConversions Gate = 2
	// CheckEachGrant checks a plan's grants one by one against settings and guarantees. Before, a change to
	// either voided the whole plan, and nothing checked the headroom that agents took with them.
	CheckEachGrant Gate = 2
	// A recovery raises its alarm if not one of several agents has returned.
	alarmIfNoneReturns Gate = 2
	// A recovering framework is removed whenever it holds nothing after the deadline, and not only at it.
	removeIdleFrameworks Gate = 2
	// No estimator lends under a Mesos master. Before, only slack was turned off.
	noLendingUnderMesos Gate = 2
	// Filters are saved in one spelling. Before, a filter took that of an equal one, which a restart could change.
	canonicalFilters Gate = 2
	// The hash of a replica leaves out the wording of messages.
	hashWithoutWording Gate = 2
	// BoundedEntries puts limits on roles, members, claims, one agent's size and filters, and one command's steps. Records
	// are reconciled in pages, an agent's due offers expire together, and an unreserve's operations are of bounded size.
	BoundedEntries Gate = 2
	// An unreserve that repeats a pending one shares its claims, and ends with it.
	mergeUnreserves Gate = 2
	// A plan says whom to evict. Before, settling chose.
	plannedEvictions Gate = 2
	// HasRequests adds requests, with their commands, their setting and their section of a snapshot.
	HasRequests Gate = 2
	// The ledger keeps accounts and the histories of shares, which have their sections of a snapshot.
	keepsAccounts Gate = 2
	// CompactLog has the log hold commands and plans in the encoding of package compact. Before, they were msgpack.
	CompactLog Gate = 2
	// A report that has no news is not settled.
	skipRepeatedReports Gate = 2
	// KeepsOperatorSettings adds drains, and keeps an operator's deactivation or window apart from the master's. Before, add_agent undid them.
	KeepsOperatorSettings Gate = 2
	// RecordsChanges has the server keep a record of who changed what.
	RecordsChanges Gate = 2
	// An agent is overdrawn while a volume keeps a pending UNRESERVE from applying. Before, the reservation could be offered.
	overdrawnByVolumes Gate = 2
)

// Uses reports whether the format in force has what a gate names.
func (v *View) Uses(g Gate) bool { return v.Format >= uint32(g) }

// NewInFormat is [New] for a replica, which must behave as the oldest member of its cluster does.
func NewInFormat(incarnation string, format uint32) *State {
	s := New(incarnation)
	s.Current.Format = format
	return s
}

// Upgrade puts a newer format in force, and brings the records in line with its rules.
func (s *State) Upgrade(format uint32) {
	was := s.Current.Format
	s.Current.Format = max(was, format)
	opens := func(g Gate) bool { return was < uint32(g) && s.Current.Uses(g) }
	if opens(keepsAccounts) {
		s.openAccounts() // It comes first, since the others may settle agents.
	}
	if opens(RetryUnreserves) {
		s.abandonExhaustedClaims()
	}
	if r := &s.Current.Recovery; opens(alarmIfNoneReturns) {
		r.Returned = s.Current.MissingAgents.Len() < r.Agents
	}
	if opens(noLendingUnderMesos) && s.Current.Mirroring {
		s.Oversubscribe(model.Oversubscription{Estimator: model.EstimatorOff})
	}
}
