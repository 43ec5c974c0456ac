// Package progress remembers how far each member has got. With that, the
// members find one that has been rolled back to an old copy of its data.
//
// The measure is the last committed entry that a node has had on its disk. No
// crash or truncation takes such an entry from a log, unless a snapshot covers it.
// So a node that a peer has seen with one, and whose log lacks it, has lost data.
// The node makes that comparison itself, with its present log, so a late greeting
// cannot mislead it. It does so on every connection, and so before its first vote.
//
// If no peer knew, the cluster may commit other entries in place of the lost
// ones. Then two nodes have a conflict: each has committed what the other cannot
// have. They refuse each other's requests, which keeps both logs, and raise an alarm.
package progress

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/cluster/internal/storage"
)

// A Tracker holds one node's [Record], and keeps it up to date.
type Tracker struct {
	store *storage.Store
	log   hclog.Logger

	saving sync.Mutex // held for a write to the store
	saved  uint64     // the revision that the store has

	// mu is never held for a sync, because applying an entry takes it.
	mu sync.Mutex
	Record
	recent       *os.File
	searchedTerm uint64 // TermStarts has all that the log can tell, up to this term
	// target is the term and last index that a leader had after this node learned that it was rolled back.
	target api.EntryID
}

// NewTracker returns a tracker, on which [Tracker.Load] must be called first.
func NewTracker(s *storage.Store, log hclog.Logger) *Tracker { return &Tracker{store: s, log: log} }

// Track wraps a state machine, so that each entry is noted as committed before it can be acknowledged.
func (p *Tracker) Track(machine raft.FSM) raft.FSM { return trackedFSM{machine, p} }

type trackedFSM struct {
	raft.FSM
	tracker *Tracker
}

func (f trackedFSM) Apply(entry *raft.Log) any {
	f.tracker.mu.Lock()
	f.tracker.noteCommitted(idOf(entry))
	f.tracker.mu.Unlock()
	return f.FSM.Apply(entry)
}

func (p *Tracker) noteCommitted(id EntryID) {
	if id.Index > p.Committed.Index {
		p.Committed = id
		p.Revision++
		p.writeRecent(committedOffset, id)
	}
}

// Report brings the record up to date with Raft, if that has started, and returns it for a hello.
func (p *Tracker) Report(r *raft.Raft) api.Progress {
	var report api.Progress
	if r != nil {
		if caughtUp := p.follow(r); caughtUp {
			p.endRollback()
		}
		report.LastIndex = r.LastIndex()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	report.Committed, report.RolledBack = api.EntryID(p.Committed), p.RolledBackBy != ""
	report.Seen, report.Conflicts = map[string]api.EntryID{}, map[string]uint64{}
	for _, start := range p.TermStarts {
		report.TermStarts = append(report.TermStarts, api.EntryID(start))
	}
	for node, peer := range p.Peers {
		// Of two voters, each has all that is committed, and neither could catch up without the other's vote.
		if p.Voters > 2 {
			report.Seen[node] = api.EntryID(peer.Committed)
		}
		if peer.Conflict > 0 {
			report.Conflicts[node] = peer.Conflict
		}
	}
	return report
}

// follow notes what Raft has committed, and who the members are. It reports whether a rollback has just been made good. Its callers take turns.
func (p *Tracker) follow(r *raft.Raft) (caughtUp bool) {
	committed, searchedTerm := p.LastCommitted(), p.searchedTerm
	if index := r.CommitIndex(); index > committed.Index {
		if entry, found := p.entryAt(index); found {
			committed = idOf(entry)
		}
	}
	starts := p.termStarts(searchedTerm, committed)
	members, voters := map[string]bool{}, 0
	for _, m := range r.GetConfiguration().Configuration().Servers {
		members[string(m.ID)] = true
		if m.Suffrage == raft.Voter {
			voters++
		}
	}
	leader, _ := r.LeaderWithID()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteCommitted(committed)
	p.searchedTerm = committed.Term
	p.update(func(next *Record) {
		next.Voters = voters
		next.TermStarts = mergeStarts(next.TermStarts, starts)
		// A node without a leader may not know all the members.
		maps.DeleteFunc(next.Peers, func(node string, _ PeerRecord) bool { return leader != "" && !members[node] })
	})
	return p.RolledBackBy != "" && committed.Term == p.target.Term && committed.Index > p.target.Index && p.target.Term > 0
}

// endRollback saves before anyone can see the change. Once the node says that
// it votes, an operator may take another away, and a power cut must not undo it then.
func (p *Tracker) endRollback() {
	p.saving.Lock()
	defer p.saving.Unlock()
	record := p.record()
	record.RolledBackBy, record.Revision = "", record.Revision+1
	p.save(record)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.update(func(next *Record) { next.RolledBackBy, p.target = "", api.EntryID{} })
	p.log.Info("this node has caught up, and votes again")
}

// SetTarget chooses the entry that a rolled-back node must get past to have caught up: a
// leader's last. The hellos must have been asked for after the node learned of its rollback.
// A later entry of that leader's term is then committed without this node's help. That proves
// that the leader was current, so its log had all that this node ever helped to commit.
func (p *Tracker) SetTarget(found map[string]api.Hello) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, hello := range found {
		if p.RolledBackBy != "" && hello.Cluster == p.Cluster && hello.Leads && hello.Term > p.target.Term && p.Peers[hello.Node].Conflict == 0 {
			// An older version says only what it has applied.
			p.target = api.EntryID{Term: hello.Term, Index: max(hello.Progress.LastIndex, hello.Applied)}
		}
	}
}

// Compare takes in the hello of a node of the same cluster.
func (p *Tracker) Compare(hello api.Hello) {
	theirs := historyOf(hello.Progress)
	// A power cut may have cost a peer all that it knew to be committed. What it has seen of others since then still counts.
	if theirs.committed.Index == 0 && len(hello.Progress.Seen) == 0 {
		return
	}
	p.mu.Lock()
	ours, self := history{p.Committed, p.TermStarts}, p.Node
	p.mu.Unlock()
	entry, found := p.entryAt(theirs.committed.Index)
	matches := found && idOf(entry) == theirs.committed
	if ours.contradicts(theirs) || found && !matches && theirs.committed.Index <= ours.committed.Index {
		p.NoteConflict(hello.Node, ours.committed.Index)
		return
	}
	seen, reported := EntryID(hello.Progress.Seen[self]), hello.Progress.Conflicts[self]
	lost := seen.Index > ours.committed.Index && !p.holds(seen)

	p.mu.Lock()
	wasRolledBack := p.RolledBackBy != ""
	p.update(func(next *Record) {
		peer := next.Peers[hello.Node]
		if theirs.committed.Index > peer.Committed.Index {
			peer.Committed = theirs.committed
		}
		if matches && theirs.committed.Index >= peer.Conflict {
			peer.Conflict = 0 // What contradicted this log was never committed, and is gone.
		}
		if matches {
			// The logs agree up to there. A node that was sent a snapshot has no other way to
			// learn of the terms under it, and as leader would overwrite a node that left in one.
			uncommitted := func(start EntryID) bool { return start.Index > next.Committed.Index }
			next.TermStarts = mergeStarts(next.TermStarts, slices.DeleteFunc(theirs.termStarts, uncommitted))
		}
		peer.Reported = reported
		next.Peers[hello.Node] = peer
		if lost && !wasRolledBack && !peer.diverged() {
			next.RolledBackBy = hello.Node
		}
	})
	learned := !wasRolledBack && p.RolledBackBy != ""
	p.mu.Unlock()
	if learned {
		p.log.Error("this node's data is an old copy; it has no vote until it has caught up", "says", nodeid.Name(hello.Node), "had_index", seen.Index)
		p.Save()
	}
}

// NoteConflict records that a node's log contradicts what this one has committed up to an index.
func (p *Tracker) NoteConflict(node string, index uint64) {
	p.mu.Lock()
	known := p.Peers[node].Conflict > 0
	if !known {
		p.update(func(next *Record) {
			next.Peers[node] = PeerRecord{Conflict: index}
			if next.RolledBackBy == node {
				next.RolledBackBy = "" // It is too late to catch up with that log.
			}
		})
	}
	p.mu.Unlock()
	if !known {
		p.log.Error(p.describeConflict([]string{nodeid.Name(node)}, index) + `. Keep both, and see "Lost writes" in the operator's guide`)
		p.Save()
	}
}

// record returns a copy that may be read without the lock, since [Tracker.update] changes no map or list in place.
func (p *Tracker) record() Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.Record
}

// LastCommitted returns the last entry that this node knows to be committed.
func (p *Tracker) LastCommitted() EntryID { return p.record().Committed }

// RolledBack reports whether this node runs on an old copy of its data, and has not caught up.
func (p *Tracker) RolledBack() bool { return p.record().RolledBackBy != "" }

// PeerAhead returns a node that has shown this one to lack committed entries, if there is one.
// A conflict counts only while its node greets, since it does not say which side is the old copy.
func (p *Tracker) PeerAhead(greeter string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Peers[greeter].diverged() {
		return greeter
	}
	return p.RolledBackBy
}

// Peer returns what is known of another node.
func (p *Tracker) Peer(node string) PeerRecord { return p.record().Peers[node] }

// DivergedFrom reports whether this node or another has found a conflict between their logs.
func (p *Tracker) DivergedFrom(node string) bool { return p.Peer(node).diverged() }

// LacksCommitted reports whether a log that ends at a term and index lacks an entry that a peer has committed.
func (p *Tracker) LacksCommitted(term, index uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peer := range p.Peers {
		if c := peer.Committed; !peer.diverged() && (term < c.Term || index < c.Index) {
			return true
		}
	}
	return false
}
