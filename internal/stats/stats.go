// Package stats is what the allocator and a node say of themselves for
// monitoring. It imports no exporter, so that programs that embed them need none.
package stats

// Caps bound the lists in an [Allocator], whose names users choose.
type Caps struct {
	Resources int // in the cluster, and again in each quota and in each role's Sharing
	Roles     int
	Members   int
}

// Allocator sums up one view of the allocator.
type Allocator struct {
	Registered, Recovering, Unreachable, Gone  int // agents
	RegisteredFrameworks, RecoveringFrameworks int
	Offers, Filters, Evictions                 int
	PendingOperations, EndedOperations         int
	BusyAgents                                 int // with an operation to confirm, or a reservation to give up
	Queue                                      Queue
	Holds, RunningMembers                      int

	Resources []Resource
	Roles     []Role
	Members   []Member
	// Omitted counts what the caps left out.
	Omitted Caps
}

// A Resource is the cluster's amounts of one scalar.
type Resource struct {
	Name                  string
	Total, Held, Reserved float64
	Kept                  float64 // free, and needed by unmet guarantees
	Estimated, Lent       float64 // revocable: what estimates add to Total, and what is held
}

// A Role is one role's standing.
type Role struct {
	Name       string
	Frameworks int
	Share      float64 // weighted; meaningful only with frameworks
	Filters    int
	Queue      Queue // under exactly this role
	Quota      []Quota
	Sharing    []Sharing
}

// Sharing is a subtree's amounts of a resource that it is guaranteed, borrows, lends or waits for.
type Sharing struct {
	Resource                string
	Borrowed, Lent, Waiting float64
}

// A Queue counts the members that wait to be placed, and their requests.
type Queue struct{ Requests, Members int }

// A Quota is a role's amounts of a resource for which it has a guarantee or a limit.
type Quota struct {
	Resource  string
	Guarantee float64
	Limit     float64 // meaningful only if Limited
	Limited   bool
	Consumed  float64 // by the subtree, without what is only offered
	Held      float64 // under exactly this role
}

// A Member is a framework in a role.
type Member struct {
	Framework, Role string
	Suppressed      bool
}

// Node describes one Raft node.
type Node struct {
	Leads, HasLeader, Votes                             bool
	Term                                                uint64
	LastIndex, CommitIndex, AppliedIndex, SnapshotIndex uint64
	Voters, Nonvoters                                   int
	SnapshotBytes, AppendedBytes                        uint64
	QueuedWrites, QueuedReads                           int
	// ApplyingIndex and ApplyingSeconds are the entry that is being applied, and for how long.
	ApplyingIndex   uint64
	ApplyingSeconds float64
	// Alarms names those that are the node's own, and not part of the replicated state.
	Alarms     []string
	Placements Placements
	// Stranded is, by name, the free devices that requests cannot use. Only a leader has it.
	Stranded map[string]float64
	*Meters
}
