package metrics

import (
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster"
	"github.com/allot/allot/internal/stats"
)

// caps bound the series whose labels users choose.
var caps = stats.Caps{Resources: 16, Roles: 256, Members: 1024}

// A collector reads a node when it is scraped, so nothing that has gone leaves a series behind.
type collector struct {
	node *cluster.Node
	last atomic.Pointer[replica] // exported again while a slow entry holds up the view
}

// A replica is what a scrape takes from a view. Keeping the view would keep an old state from being freed.
type replica struct {
	stats  stats.Allocator
	master api.Master
	alarms []api.Alarm
	paused bool
}

// Describe says nothing, because which series exist depends on the state.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	if view := c.node.TryView(); view != nil {
		c.last.Store(&replica{view.Allocator.Stats(caps), view.MasterNow(), view.Alarms, view.Allocator.Paused()})
	}
	out, node, last := sink(metrics), c.node.Stats(), c.last.Load()
	out.node(node)
	out.placements(node)
	if last == nil {
		return
	}
	out.recovery(last.master)
	out.alarms(last.alarms, node.Alarms)
	out.counts(last.stats)
	out.named(last.stats)
	out.queue(last.stats)
	out.sharing(last.stats)
	out.gauge("allocation_paused", "1 while cycles are paused.")(flag(last.paused))
}

func (out sink) node(n stats.Node) {
	out.gauge("raft_leader", "1 if this node serves as the leader.")(flag(n.Leads))
	out.gauge("raft_has_leader", "1 if this node knows of a leader.")(flag(n.HasLeader))
	out.gauge("raft_term", "The present term.")(float64(n.Term))
	out.gauge("raft_last_index", "The last entry in this node's log.")(float64(n.LastIndex))
	out.gauge("raft_commit_index", "The last entry that this node knows to be committed.")(float64(n.CommitIndex))
	out.gauge("raft_applied_index", "The last entry handed to the state machine.")(float64(n.AppliedIndex))
	out.gauge("raft_snapshot_index", "The last entry in the latest snapshot.")(float64(n.SnapshotIndex))
	out.gauge("raft_snapshot_bytes", "The size of the latest snapshot.")(float64(n.SnapshotBytes))
	out.gauge("raft_votes", "1 if this node has a vote.")(flag(n.Votes))
	out.gauge("raft_voters", "Members that vote.")(float64(n.Voters))
	out.gauge("raft_nonvoters", "Members that do not vote yet.")(float64(n.Nonvoters))
	out.counter("raft_leader_changes_total", "New leaders whose first entry this node has stored.", n.LeaderChanges.Load())
	out.counter("raft_appended_bytes_total", "Bytes of entries appended to the log.", n.AppendedBytes)
	out.histogram("raft_commit_duration_seconds", "Time from proposing an entry to having applied it.", &n.Commit)
	out.histogram("raft_apply_duration_seconds", "Time to apply an entry.", &n.Apply)
	out.gauge("raft_applying_index", "The entry that is being applied, or 0.")(float64(n.ApplyingIndex))
	out.gauge("raft_applying_seconds", "How long the entry or snapshot that is being applied has taken so far, or 0.")(n.ApplyingSeconds)
	out.histogram("raft_disk_write_duration_seconds", "Time to append entries to the log and sync them.", &n.DiskWrite)

	out.gauge("queued_writes", "Batches that wait to be proposed.")(float64(n.QueuedWrites))
	out.gauge("queued_reads", "Reads that wait for leadership to be confirmed.")(float64(n.QueuedReads))
	out.counter("overloaded_total", "Writes and reads refused because their queue was full.", n.Overloads.Load())
	runs, _, _ := n.Cycle.Read()
	out.counter("allocation_runs_total", "Cycles that this node has run.", runs)
	out.histogram("allocation_run_duration_seconds", "Time to plan a cycle and commit its offers.", &n.Cycle)
	out.histogram("allocation_run_latency_seconds", "The longest that a cycle can have waited to start.", &n.CycleWait)
}

func (out sink) recovery(master api.Master) {
	r := master.Recovery
	state := out.gauge("recovery_state", "1 for the state that the master's recovery is in.", "state")
	for _, s := range []allocator.RecoveryState{allocator.RecoveryWaiting, allocator.RecoveryAlarm, allocator.RecoveryRemoving, allocator.RecoveryComplete} {
		state(flag(r.State == s), string(s))
	}
	out.gauge("recovery_agents", "The agents that there were when the latest recovery began.")(float64(r.Agents))
	out.gauge("recovery_seconds_left", "Time until the agents that are missing are removed.")(r.SecondsLeft)
	out.gauge("master_epoch", "The epoch of the latest master.")(float64(master.Epoch))
	out.gauge("master_live", "1 while a master leads.")(flag(master.Live))
	if heard := master.LastHeardSeconds; heard != nil {
		out.gauge("master_last_heard_seconds", "Time since the latest master's last batch.")(*heard)
	}
}

// alarms exports those that are not raised too, so that their absence is never in doubt.
func (out sink) alarms(replicated []api.Alarm, own []string) {
	alarm := out.gauge("alarm", "1 while an alarm is raised.", "alarm")
	for _, name := range []string{"divergence", "eviction", api.AlarmLostWrites, "recovery", "resurrected", api.AlarmRolledBack, "unreserve"} {
		alarm(flag(slices.Contains(own, name) || slices.ContainsFunc(replicated, func(a api.Alarm) bool { return a.Alarm == name })), name)
	}
}

func (out sink) counts(s stats.Allocator) {
	agents := out.gauge("agents", "Agents by state.", "state")
	agents(float64(s.Registered), string(allocator.Registered))
	agents(float64(s.Recovering), string(allocator.Recovering))
	agents(float64(s.Unreachable), string(allocator.Unreachable))
	agents(float64(s.Gone), string(allocator.Gone))
	frameworks := out.gauge("frameworks", "Frameworks by state.", "state")
	frameworks(float64(s.RegisteredFrameworks), string(allocator.Registered))
	frameworks(float64(s.RecoveringFrameworks), string(allocator.Recovering))
	out.gauge("offers", "Outstanding offers.")(float64(s.Offers))
	out.gauge("evictions", "Evictions that the master has yet to carry out.")(float64(s.Evictions))
	out.gauge("filters", "Live filters, inverse ones included.")(float64(s.Filters))
	out.gauge("operations_pending", "Operations that have not ended.")(float64(s.PendingOperations))
	out.gauge("operations_unacknowledged", "Operations that have ended and are not acknowledged.")(float64(s.EndedOperations))
	out.gauge("agents_with_pending_operations", "Agents that an operation waits for.")(float64(s.BusyAgents))
}

// named exports the series whose labels users choose.
func (out sink) named(s stats.Allocator) {
	total := out.gauge("resources", "The total of the agents that are not removed.", "resource")
	held := out.gauge("resources_offered_or_allocated", "What frameworks hold.", "resource")
	reserved := out.gauge("resources_reserved", "The reserved part of the total.", "resource")
	kept := out.gauge("resources_kept", "The free part that unmet guarantees need.", "resource")
	estimated := out.gauge("resources_estimated", "The part of the total that oversubscription adds.", "resource")
	lent := out.gauge("resources_lent", "The revocable resources that are offered or allocated.", "resource")
	for _, r := range s.Resources {
		estimated(r.Estimated, r.Name)
		lent(r.Lent, r.Name)
		total(r.Total, r.Name)
		held(r.Held, r.Name)
		reserved(r.Reserved, r.Name)
		kept(r.Kept, r.Name)
	}

	share := out.gauge("role_dominant_share", "The weighted share of a role that has frameworks.", "role")
	filters := out.gauge("role_offer_filters", "Live offer filters.", "role")
	guarantee := out.gauge("quota_guarantee", "A role's guarantee.", "role", "resource")
	limit := out.gauge("quota_limit", "A role's limit.", "role", "resource")
	consumed := out.gauge("quota_consumed", "A subtree's reservations, and its allocations that are neither reserved nor revocable.", "role", "resource")
	own := out.gauge("quota_offered_or_allocated", "What is held under exactly this role.", "role", "resource")
	for _, r := range s.Roles {
		if r.Frameworks > 0 {
			share(r.Share, r.Name)
		}
		filters(float64(r.Filters), r.Name)
		for _, q := range r.Quota {
			guarantee(q.Guarantee, r.Name, q.Resource)
			consumed(q.Consumed, r.Name, q.Resource)
			own(q.Held, r.Name, q.Resource)
			if q.Limited {
				limit(q.Limit, r.Name, q.Resource)
			}
		}
	}

	suppressed := out.gauge("framework_role_suppressed", "1 if a framework wants no offers for a role.", "framework", "role")
	for _, m := range s.Members {
		suppressed(flag(m.Suppressed), m.Framework, m.Role)
	}

	omitted := out.gauge("metrics_omitted", "Things that have no series, because there are too many of their kind.", "kind")
	omitted(float64(s.Omitted.Resources), "resource")
	omitted(float64(s.Omitted.Roles), "role")
	omitted(float64(s.Omitted.Members), "framework_role")
}
