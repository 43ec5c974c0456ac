package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/progress"
	"github.com/allot/allot/cluster/internal/raftfix"
	"github.com/allot/allot/cluster/internal/storage"
)

// copyData copies a stopped node's directory, and returns the function that has its next start use the copy.
func (m *member) copyData() (putBack func()) {
	dir := filepath.Join(m.t.TempDir(), "copy")
	require.NoError(m.t, os.CopyFS(dir, os.DirFS(m.config.DataDir)))
	return func() { m.config.DataDir = dir }
}

func (m *member) raises(alarm string) bool {
	return slices.ContainsFunc(m.Status().Alarms, func(a api.Alarm) bool { return a.Alarm == alarm })
}

// awaitSeen waits until this node knows that another has all that a leader has written.
func (m *member) awaitSeen(other, leader *member) {
	eventually(m.t, "a node learns how far another has got", func() bool {
		return m.progress.Peer(other.store.Identity.Node).Committed.Index == leader.lastIndex()
	})
}

// silence keeps a node from probing any other, so that it greets only on Raft's connections.
func (m *member) silence() {
	for _, l := range m.links {
		l.silenced.Store(true)
	}
}

func (m *member) askVote(of *member) (granted bool, err error) {
	last, err := m.store.LastEntry()
	require.NoError(m.t, err)
	request := &raft.RequestVoteRequest{RPCHeader: m.header(), Term: m.Status().Term + 1, LastLogTerm: last.Term, LastLogIndex: last.Index, LeadershipTransfer: true}
	var response raft.RequestVoteResponse
	id, address := of.server()
	err = m.transport.RequestVote(id, address, request, &response)
	return err == nil && response.Granted, err
}

// rolledBackTrio returns three stopped nodes. The holder has an acknowledged write. Another has
// been put back to an old copy, and the node that missed the write has seen it with more.
func rolledBackTrio(t *testing.T) (holder, copied, behind *member) {
	c := trio(t)
	holder, copied, behind = c[0], c[1], c[2]
	copied.shutDown()
	putBack := copied.copyData()
	c[1:2].start()
	holder.write(addAgent("seen"))
	behind.awaitSeen(copied, holder)
	behind.shutDown()
	holder.write(addAgent("acknowledged"))
	holder.shutDown()
	copied.shutDown()
	putBack()
	return holder, copied, behind
}

func TestRolledBackNodeHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	t.Parallel()
	holder, copied, behind := rolledBackTrio(t)
	c := members{holder, copied, behind}
	copied.silence()
	behind.silence()
	c[1:].start()
	granted, err := behind.askVote(copied)
	require.NoError(t, err)
	require.False(t, granted, "its very first vote")
	_, err = copied.askVote(behind)
	require.ErrorIs(t, err, raftfix.ErrRolledBack)

	// It remembers that by itself, even after a power cut.
	behind.shutDown()
	copied.shutDown()
	require.NoError(t, os.Remove(filepath.Join(copied.config.DataDir, storage.ProgressFile)))
	c[1:2].start()
	assert.False(t, copied.Status().Votes)
	assert.True(t, copied.raises(api.AlarmRolledBack))
	assert.Equal(t, []string{api.AlarmRolledBack}, copied.Stats().Alarms)

	copied.links[holder.address].silenced.Store(false)
	members{holder, behind}.start()
	holder.elect()
	eventually(t, "it votes again", func() bool { return copied.Status().Votes })
	stored, err := progress.Stored(copied.store)
	require.NoError(t, err)
	assert.Empty(t, stored.RolledBackBy, "a power cut cannot take the vote away again")
	c.converge()
	assert.Equal(t, []string{"acknowledged", "seen"}, copied.agents())
	for _, m := range c {
		assert.Empty(t, m.Status().Alarms)
	}
}

func TestRolledBackNodeIsNotElectedBeforeItsFirstProbe(t *testing.T) {
	t.Parallel()
	_, copied, behind := rolledBackTrio(t)
	copied.silence()
	behind.silence()
	members{copied, behind}.start()
	_, err := copied.askVote(behind)
	assert.ErrorIs(t, err, raftfix.ErrRolledBack, "whatever the answer was")
	assert.True(t, copied.raises(api.AlarmRolledBack))
}

func TestPeerThatKnowsOfNoCommitCanTellOfARollback(t *testing.T) {
	t.Parallel()
	c := trio(t)
	c[0].shutDown()
	c[2].shutDown()
	seen := map[string]api.EntryID{c[1].store.Identity.Node: {Index: c[1].lastIndex() + 10, Term: 1}}
	c[1].progress.Compare(api.Hello{Node: c[2].store.Identity.Node, Progress: api.Progress{Seen: seen}})
	assert.True(t, c[1].raises(api.AlarmRolledBack))
}

func TestProgressSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	c := trio(t)
	c[1].shutDown()
	putBack := c[1].copyData()
	c[1:2].start()
	c[0].write(addAgent("a"))
	c[2].awaitSeen(c[1], c[0])
	eventually(t, "the store has it", func() bool {
		record, _ := progress.Stored(c[2].store)
		return record.Peers[c[1].store.Identity.Node].Committed.Index == c[0].lastIndex()
	})
	for _, m := range c {
		m.shutDown()
	}
	require.NoError(t, os.WriteFile(filepath.Join(c[2].config.DataDir, storage.ProgressFile), slices.Repeat([]byte("torn"), 100), 0o600))
	putBack()
	c[1:].start()
	eventually(t, "it is found out", func() bool { return c[1].raises(api.AlarmRolledBack) })
}

// The leader cannot tell that the node has not forgotten a later term, in which others have committed.
func TestRolledBackNodeHelpsNoLeaderToCommit(t *testing.T) {
	t.Parallel()
	c := trio(t)
	leader, copied, other := c[0], c[1], c[2]
	copied.shutDown()
	putBack := copied.copyData()
	c[1:2].start()
	leader.write(addAgent("a"))
	leader.awaitSeen(copied, leader)
	copied.shutDown()
	putBack()
	open := other.appends.shut(t)
	pending := leader.propose(addAgent("b"))
	index := leader.lastIndex()

	c[1:2].start()
	eventually(t, "the leader is refused again and again, or commits", func() bool {
		return len(pending) > 0 || strings.Count(leader.logBuffer.String(), "appendEntries rejected") >= 4
	})
	require.Less(t, leader.raft.Load().CommitIndex(), index)
	assert.False(t, copied.Status().Votes)

	// The same leader, which believes that it has the earlier entries, brings it up to date.
	open()
	require.NoError(t, result(t, pending))
	eventually(t, "it votes again", func() bool { return copied.Status().Votes })
	c.converge()
	assert.Equal(t, []string{"a", "b"}, copied.agents())
}

func TestRolledBackNodeIsListedWithoutAVote(t *testing.T) {
	t.Parallel()
	holder, copied, behind := rolledBackTrio(t)
	members{holder, behind, copied}.start()
	copied.appends.shut(t)
	holder.elect()
	eventually(t, "it is found out", func() bool { return copied.raises(api.AlarmRolledBack) })
	assert.Equal(t, []string{"n0 leader true", "n1 joining true", "n2 voter true"}, holder.states())
	assert.ErrorContains(t, holder.RemoveMember(t.Context(), "n2"), "1 of 2 voters would be up")
}

func TestOneOfTwoVotersCatchesUpFromAnOldCopy(t *testing.T) {
	t.Parallel()
	c := plan(t, 2).lead()
	c[1].shutDown()
	putBack := c[1].copyData()
	c[1:].start()
	c[0].write(addAgent("a"))
	c[0].awaitSeen(c[1], c[0])
	c[1].shutDown()
	putBack()
	c[1:].start()
	c[0].write(addAgent("b"))
	c.converge()
}

func TestTruncationAndRestartsRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	c := trio(t)
	mend := c.isolate(c[0])
	c[0].propose(addAgent("ghost"))
	c[0].propose(addAgent("another ghost"))
	c[1].elect()
	c[1].write(addAgent("a"))
	c[0].awaitSeen(c[2], c[1])
	c[0].shutDown()
	c[:1].start()
	mend()
	c.converge()
	for _, m := range c {
		m.awaitSeen(c.without(m)[0], c[1])
		assert.NotContains(t, m.logBuffer.String(), "old copy")
		assert.NotContains(t, m.logBuffer.String(), "has committed other entries")
	}
}

// forkedTrio returns a stopped node that holds an acknowledged write, and two
// that have not started since one of them lost it, when nobody else could know.
func forkedTrio(t *testing.T, newTerm bool) members {
	c := plan(t, 3)
	for _, m := range c {
		m.tuning.raft = keepNoLog
	}
	c.lead()
	c[2].shutDown()
	c[1].shutDown()
	putBack := c[1].copyData()
	c[1:2].start()
	if newTerm {
		c[0].shutDown()
		c[:1].start()
		c[0].elect()
	}
	c[0].write(addAgent("acknowledged"))
	c[0].shutDown()
	c[1].shutDown()
	putBack()
	return c
}

func TestLostWritesRaiseAnAlarmAndAreKept(t *testing.T) {
	t.Parallel()
	for name, when := range map[string]struct{ newTerm, compacted bool }{
		"in a later term":                 {},
		"in a term that has two leaders":  {newTerm: true},
		"under a snapshot":                {compacted: true},
		"in one term, under its snapshot": {newTerm: true, compacted: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := forkedTrio(t, when.newTerm)
			holder, leader := c[0], c[1]
			c[1:].start()
			leader.elect()
			for _, id := range []string{"a", "b", "c"} {
				leader.write(addAgent(id))
			}
			if when.compacted {
				leader.awaitSeen(c[2], leader)
				leader.snapshot()
				c[2].snapshot()
			}
			c[:1].start()
			last := holder.lastIndex()
			for _, m := range c {
				eventually(t, "the alarm is raised", func() bool { return m.raises(api.AlarmLostWrites) })
			}
			assert.Contains(t, holder.Status().Alarms[0].Message, holder.config.DataDir)
			id, address := holder.server()
			heartbeat := &raft.AppendEntriesRequest{RPCHeader: leader.header(), Term: leader.Status().Term}
			leader.transport.CloseStreams()
			require.ErrorContains(t, leader.transport.AppendEntries(id, address, heartbeat, new(raft.AppendEntriesResponse)), raftfix.ErrConflict.Error())
			leader.write(addAgent("d"))
			assert.Equal(t, []string{"n0 diverged true", "n1 leader true", "n2 voter true"}, leader.states())
			assert.Equal(t, last, holder.lastIndex())

			holder.shutDown()
			c[2].shutDown()
			c[2:].start()
			assert.True(t, c[2].raises(api.AlarmLostWrites), "after a restart")

			evidence := plan(t, 1)[0]
			evidence.config.DataDir, holder.config.DataDir = holder.config.DataDir, t.TempDir()
			c[:1].start()
			c.awaitVoters()
			for _, m := range c {
				eventually(t, "replacing the node clears the alarm", func() bool { return len(m.Status().Alarms) == 0 })
				m.shutDown()
			}
			require.NoError(t, Recover(evidence.config.DataDir, func(Survivor) error { return nil }))
			assert.Equal(t, []string{"acknowledged", "later"}, members{evidence}.selfElecting().start().write(addAgent("later")).agents())
		})
	}
}

// A node that was sent a snapshot has never had the entries at which the two sides part.
func TestLostWritesAreKeptFromALeaderThatJoinedLater(t *testing.T) {
	t.Parallel()
	c := forkedTrio(t, false)
	holder, leader, late := c[0], c[1], plan(t, 1)[0]
	c[1:].start()
	leader.elect()
	for _, id := range []string{"a", "b", "c"} {
		leader.write(addAgent(id))
	}
	leader.awaitSeen(c[2], leader)
	leader.snapshot()
	late.config.Name, late.config.Peers = "n3", append(slices.Clone(leader.config.Peers), late.address)
	require.NoError(t, leader.AddMember(t.Context(), "n3", late.address))
	members{late}.start()
	eventually(t, "the new node has a vote", func() bool { return late.Status().Votes })
	late.awaitLogged("Installed remote snapshot")
	late.elect()
	late.write(addAgent("d"))
	late.awaitSeen(leader, late)

	c[:1].start()
	eventually(t, "the leader is refused, or overwrites the node", func() bool {
		return holder.progress.DivergedFrom(late.store.Identity.Node) || holder.store.SnapshotIndex() > 0
	})
	require.Zero(t, holder.store.SnapshotIndex())
	eventually(t, "the leader raises the alarm", func() bool { return late.raises(api.AlarmLostWrites) })
	assert.Contains(t, late.states(), "n0 diverged true")
}

func TestNoNodeIsElectedWithoutWhatAPeerHasCommitted(t *testing.T) {
	t.Parallel()
	c := forkedTrio(t, false)
	members{c[0], c[2]}.start()
	c[2].awaitSeen(c[0], c[0])
	c[0].shutDown()
	c[1:2].start()
	granted, err := c[1].askVote(c[2])
	require.NoError(t, err)
	assert.False(t, granted)
	_, err = c[2].askVote(c[1])
	assert.ErrorIs(t, err, raftfix.ErrLacksCommitted)
}

// An older version says nothing of its progress, and a leader that has just been elected has committed nothing new.
func TestCommittedEntriesAreNeverOverwritten(t *testing.T) {
	t.Parallel()
	c := trio(t)
	c[0].write(addAgent("acknowledged"))
	index, term := c[0].lastIndex(), c[0].Status().Term
	hello := c[1].hello()
	hello.Progress = api.Progress{}
	for _, m := range c {
		m.shutDown()
	}
	c[:1].start()
	request := &raft.AppendEntriesRequest{
		RPCHeader: c[1].header(), Term: term + 1, PrevLogEntry: index - 1, PrevLogTerm: term,
		Entries: []*raft.Log{{Index: index, Term: term + 1, Type: raft.LogNoop}},
	}
	id, address := c[0].server()
	var response raft.AppendEntriesResponse
	require.NoError(t, bareTransport(t, c[1].port, hello).AppendEntries(id, address, request, &response))
	assert.False(t, response.Success)
	assert.True(t, c[0].raises(api.AlarmLostWrites))
}

func TestIdleNodeSavesNothing(t *testing.T) {
	t.Parallel()
	c := trio(t)
	for _, other := range c[1:] {
		c[0].awaitSeen(other, c[0])
	}
	c[0].progress.Save()
	writes := c[0].store.Writes()
	c[0].probe(t.Context(), c[0].config.Peers)
	c[0].progress.Save()
	assert.Equal(t, writes, c[0].store.Writes())
}
