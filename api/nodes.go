package api

import "errors"

// ErrHTTPPort is why a greeting fails at an address where an HTTP server answers.
var ErrHTTPPort = errors.New("that is an HTTP port; give the node's Raft address, which is its --raft-addr")

// Hello is what a node says of itself when a peer connects.
type Hello struct {
	// Node is its name and a random part that is tied to its data directory.
	Node string `json:"node"`
	// Cluster is empty while the node is new.
	Cluster string `json:"cluster"`
	// Replaces are the clusters that this one was recovered from.
	Replaces []string `json:"replaces"`
	// Format is the newest that it can read.
	Format uint32 `json:"format"`
	// Peers is its --peers, sorted.
	Peers []string `json:"peers"`
	// Founders are the members that the cluster was formed with, if it is one of them.
	Founders []Member `json:"founders"`
	// Dialled is the address that it called, if it is the caller.
	Dialled string `json:"dialled,omitzero"`

	// The rest is from a node that has a cluster. Address is the one that it wants to be known by.
	Address string   `json:"address"`
	Members []Member `json:"members"`
	Term    uint64   `json:"term"`
	Leads   bool     `json:"leads"`
	Applied uint64   `json:"applied"`
	Digest  Digest   `json:"digest"`
	// ReplacedBy names a node that was recovered from this cluster. The sender is stopping for that reason.
	ReplacedBy string `json:"replaced_by,omitzero"`
	// Progress is zero from a version that does not track it.
	Progress Progress `json:"progress,omitzero"`
}

// Progress is how far a node has got, and what it remembers of the other members.
type Progress struct {
	// LastIndex is the end of its log, which may not be committed.
	LastIndex uint64 `json:"last_index"`
	// Committed is the last entry on its disk that it knows to be committed.
	Committed EntryID `json:"committed"`
	// TermStarts are the first entries of recent terms, all committed. Some may be missing.
	TermStarts []EntryID `json:"term_starts"`
	// Seen is the highest Committed that each other node has told it.
	Seen map[string]EntryID `json:"seen"`
	// Conflicts are the nodes whose logs contradict what it has committed, each with an index by which they do.
	Conflicts map[string]uint64 `json:"conflicts"`
	// RolledBack is set from when it learns that its data is an old copy until it has caught up.
	RolledBack bool `json:"rolled_back"`
}

// An EntryID identifies a log entry. The index and term would not do, because a
// node that has forgotten its vote can give one term two leaders.
type EntryID struct {
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// Appended is its leader's wall clock, in microseconds. It is only ever compared for equality.
	Appended int64 `json:"appended"`
}

// A Digest is the hash of a replica's state at an index.
type Digest struct {
	Index uint64 `json:"index"`
	Hash  string `json:"hash"`
}

// Members lists the nodes of a cluster.
type Members struct {
	Items []MemberStatus `json:"items"`
}

// A MemberStatus is a member as the leader finds it.
type MemberStatus struct {
	Member
	// State is "leader", "voter", "joining" (it has no vote until it has caught
	// up), "expected" (it was added, and has not been seen) or "diverged" (it has
	// committed other entries than the leader, and takes no part).
	State     string `json:"state"`
	Reachable bool   `json:"reachable"`
	// These are zero unless the member is reachable. Format is the newest that it can read.
	AppliedIndex uint64 `json:"applied_index"`
	Format       uint32 `json:"format"`
}

// A Transfer asks for leadership to move.
type Transfer struct {
	To string `json:"to,omitzero"`
}

// A Verification compares the replicas at one index.
type Verification struct {
	Index    uint64    `json:"index"`
	Diverged bool      `json:"diverged"`
	Replicas []Replica `json:"replicas"`
}

// A Replica is one member's hash of its state, which is empty if it gave none in time.
type Replica struct {
	ID   string `json:"id"`
	Hash string `json:"hash"`
}

// These alarms are a node's own, and not part of the replicated state.
const (
	AlarmLostWrites = "lost_writes"
	AlarmRolledBack = "rolled_back"
)

// An Alarm is something that needs an operator: "recovery", "divergence", "eviction",
// "resurrected", "unreserve", "lost_writes" or "rolled_back".
type Alarm struct {
	Alarm   string `json:"alarm"`
	Message string `json:"message"`
}
