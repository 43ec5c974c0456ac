package cluster

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// roundTrips waits for heartbeats, which leave Raft time to do what it must not.
func (m *member) roundTrips(to *member) {
	id, address := to.server()
	for range 20 {
		heartbeat := &raft.AppendEntriesRequest{RPCHeader: m.header(), Term: m.Status().Term}
		require.NoError(m.t, m.transport.AppendEntries(id, address, heartbeat, new(raft.AppendEntriesResponse)))
	}
}

func TestLeaderSendsWhileItWritesAndCommitsAfter(t *testing.T) {
	t.Parallel()
	c := trio(t)
	store := c[0].appends.shut(t)
	write := c[0].propose(addAgent("a"))
	index := c[0].lastIndex()
	eventually(t, "both followers have the entry", func() bool { return c[1].lastIndex() == index && c[2].lastIndex() == index })
	c[0].roundTrips(c[1])
	assert.Less(t, c[0].raft.Load().CommitIndex(), index)
	assert.Empty(t, write)

	store()
	require.NoError(t, result(t, write))
	c.converge()
}

func TestOnlyVoterWritesBeforeItCountsItself(t *testing.T) {
	t.Parallel()
	c := plan(t, 1).lead()
	before := c[0].lastIndex()
	store := c[0].appends.shut(t)
	write := c[0].submit(addAgent("a"))
	eventually(t, "the write is held", c[0].appends.holds)
	assert.Equal(t, before, c[0].lastIndex())
	assert.False(t, c[0].leadsOthers())

	store()
	require.NoError(t, result(t, write))
}

// The successor's log has the entry, so the old leader would vouch for it without writing anything.
func TestDeposedLeaderTakesNoNewTermBeforeItsWriteEnds(t *testing.T) {
	t.Parallel()
	c := trio(t)
	term := c[0].Status().Term
	store := c[0].appends.shut(t)
	c[0].propose(addAgent("a"))
	eventually(t, "a follower has the entry", func() bool { return c[1].lastIndex() == c[0].lastIndex() })
	c[1].elect()
	eventually(t, "the old leader hears of the election", func() bool { return c[0].raft.Load().State() == raft.Follower })
	c[1].write(addAgent("b"))
	assert.Equal(t, term, c[0].Status().Term)

	store()
	c.converge()
	assert.Equal(t, []string{"a", "b"}, c[0].agents())
}

// Once its only follower is removed, the leader's word alone commits.
func TestLeaderWritesAChangeOfMembersBeforeItCountsItself(t *testing.T) {
	t.Parallel()
	c := plan(t, 2).lead()
	r, before := c[0].raft.Load(), c[0].lastIndex()
	follower, _ := c[1].server()
	store := c[0].appends.shut(t)
	removal := begin(func() error { return r.RemoveServer(follower, 0, 0).Error() })
	eventually(t, "the write is held", c[0].appends.holds)
	c[0].roundTrips(c[1])
	assert.Equal(t, before, c[0].lastIndex())
	assert.Empty(t, removal)

	store()
	require.NoError(t, result(t, removal))
}
