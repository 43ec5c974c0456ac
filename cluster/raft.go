package cluster

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/cluster/internal/raftfix"
	"github.com/allot/allot/cluster/internal/storage"
)

// leastTrailing is the fewest entries that are kept behind a snapshot. A follower may have an
// uncommitted tail that reaches past the leader's snapshot, and the leader needs the entries
// where their logs part to mend that. It is far more than the tail that one leader can leave.
const leastTrailing = 64 * maxEntriesInFlight

func (n *Node) startRaft(self storage.Identity) (*raft.Raft, error) {
	if err := n.store.CheckComplete(); err != nil {
		return nil, err
	}
	config := n.raftConfig(self)
	trailing := storage.TrailingLog{Overlap: n.overlap, MinEntries: leastTrailing, MaxEntries: config.TrailingLogs}
	config.TrailingLogs = 0
	log, err := raftfix.NewSnapshotLog(trailing, n.overlap)
	if err != nil {
		return nil, err
	}
	return raft.NewRaft(config, n.progress.Track(timedFSM{n.fsm, n}), log, raftfix.NewVotes(n.overlap), n.store.Snapshots, raftfix.NewInstaller(n.ctx, n.transport, log))
}

func (n *Node) raftConfig(self storage.Identity) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(self.Node), raftfix.QuietLogger{Logger: n.log.Named("raft")}
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = n.config.ElectionTimeout, n.config.ElectionTimeout, n.config.ElectionTimeout
	c.BatchApplyCh, c.MaxAppendEntries = true, 256
	c.SnapshotInterval = 10 * time.Second
	c.TrailingLogs = math.MaxUint64 // A TrailingLog takes this as its limit, and goes by bytes.
	if n.tuning.raft != nil {
		n.tuning.raft(c)
	}
	return c
}

// startJournal waits until the cluster has left the first format, in which a node may still go back to an older release.
func (n *Node) startJournal(self storage.Identity) {
	for summary := n.fsm.Summary(); summary.Format == allocator.FirstFormat; summary = n.fsm.Summary() {
		select {
		case <-summary.Changed:
		case <-n.ctx.Done():
			return
		}
	}
	n.store.StartJournal(self)
}

func (n *Node) leadsOthers() bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && slices.ContainsFunc(servers(r), func(s raft.Server) bool {
		return s.Suffrage == raft.Voter && string(s.ID) != n.store.Identity.Node
	})
}

// servers reads the latest configuration, which Raft gives without waiting.
func servers(r *raft.Raft) []raft.Server { return r.GetConfiguration().Configuration().Servers }

// replicatesTo reports whether this node still leads in a term, with a peer as a member.
func (n *Node) replicatesTo(peer raft.ServerID, term uint64) bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(servers(r), func(s raft.Server) bool { return s.ID == peer })
}
