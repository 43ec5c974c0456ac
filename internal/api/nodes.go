package api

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

	// The rest is from a node that has a cluster. Address is the one that it wants to be known by.
	Address string   `json:"address"`
	Members []Member `json:"members"`
	Term    uint64   `json:"term"`
	Leads   bool     `json:"leads"`
	Applied uint64   `json:"applied"`
	Digest  Digest   `json:"digest"`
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
	ID           string `json:"id"`
	Address      string `json:"address"`
	State        string `json:"state"`
	Reachable    bool   `json:"reachable"`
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

// A Replica is one member's hash, which is empty if it gave none.
type Replica struct {
	ID   string `json:"id"`
	Hash string `json:"hash"`
}

// An Alarm is something that needs an operator.
type Alarm struct {
	Alarm   string `json:"alarm"`
	Message string `json:"message"`
}
