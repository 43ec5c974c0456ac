package cluster

import (
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/internal/stats"
)

// Stats is for this module's monitoring. It waits for no disk, peer or entry.
func (n *Node) Stats() stats.Node {
	s := stats.Node{Meters: n.meters(), SnapshotBytes: n.store.SnapshotBytes.Load(), AppendedBytes: n.store.AppendedBytes.Load()}
	s.Placements = n.fsm.Placements()
	applying := n.applying()
	s.ApplyingIndex, s.ApplyingSeconds = applying.Index, applying.Seconds
	for _, alarm := range n.progress.Alarms() {
		s.Alarms = append(s.Alarms, alarm.Alarm)
	}
	if lt, err := n.serving(); err == nil {
		s.Leads, s.QueuedWrites, s.QueuedReads = true, len(lt.writes), len(lt.reads)
		if stranded := lt.stranded.Load(); stranded != nil {
			s.Stranded = *stranded
		}
	}
	r := n.raft.Load()
	if r == nil {
		return s
	}
	_, leader := r.LeaderWithID()
	s.HasLeader = leader != "" && n.ctx.Err() == nil
	s.Term, s.LastIndex, s.CommitIndex, s.AppliedIndex = r.CurrentTerm(), r.LastIndex(), r.CommitIndex(), r.AppliedIndex()
	s.SnapshotIndex, _ = strconv.ParseUint(r.Stats()["last_snapshot_index"], 10, 64) // Raft gives it only as text.
	for _, server := range servers(r) {
		if server.Suffrage == raft.Voter {
			s.Voters++
			s.Votes = s.Votes || string(server.ID) == n.store.Identity.Node && !n.progress.RolledBack()
		} else {
			s.Nonvoters++
		}
	}
	return s
}

// meters are kept with the store, which feeds some of them and lasts as long as the node.
func (n *Node) meters() *stats.Meters { return &n.store.Meters }
