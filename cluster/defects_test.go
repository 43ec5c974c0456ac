package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/cluster/internal/await"
)

// Each test here stages a defect of hashicorp/raft v1.7.3, and fails without its workaround.

// hashicorp/raft#695. The heartbeat is sent by hand, so that no append comes before it.
func TestDeposedLeaderDoesNotAppendInItsSuccessorsTerm(t *testing.T) {
	t.Parallel()
	c := trio(t)
	old, successor := c[0], c[1]
	mend := c.isolate(old)
	successor.elect()
	successor.write(addAgent("kept"))

	id, address := old.server()
	heartbeat := &raft.AppendEntriesRequest{RPCHeader: successor.header(), Term: successor.Status().Term}
	require.NoError(t, bareTransport(t, newPort(t), successor.hello()).AppendEntries(id, address, heartbeat, new(raft.AppendEntriesResponse)))
	require.Error(t, result(t, old.submit(addAgent("ghost"))))

	mend()
	c.converge()
	assert.Equal(t, []string{"kept"}, old.agents())
}

// hashicorp/raft#612. The follower is a script, since a real one whose write
// fails stops. A pipeline jams only if appends wait behind the rejected one, and
// then not every time.
func TestFollowerThatRejectsAnAppendIsNotStranded(t *testing.T) {
	t.Parallel()
	c := trio(t)
	var stored atomic.Uint64
	var reject atomic.Bool
	var rejection gate
	stored.Store(c[2].lastIndex())
	c[2].replace(func(request any) (any, error) {
		a := request.(*raft.AppendEntriesRequest)
		response := &raft.AppendEntriesResponse{Term: a.Term, LastLog: stored.Load(), NoRetryBackoff: true}
		if len(a.Entries) > 0 && reject.Swap(false) {
			rejection.pass()
		} else if a.PrevLogEntry <= stored.Load() {
			stored.Store(max(stored.Load(), a.PrevLogEntry+uint64(len(a.Entries))))
			response.Success = true
		}
		return response, nil
	})
	for round := range 10 {
		open := rejection.shut(t)
		reject.Store(true)
		for i := range 3 {
			c[0].write(addAgent(fmt.Sprint(round, "-", i)))
			eventually(t, "the follower is sent an append", rejection.holds)
		}
		open()
		eventually(t, "the follower catches up", func() bool { return stored.Load() == c[0].lastIndex() })
	}
}

// VerifyLeader would take a reply that was on its way before the read began as proof of leadership.
func TestDeposedLeaderServesNoStaleRead(t *testing.T) {
	t.Parallel()
	c := trio(t)
	old := c[0]
	replies := &old.links[c[2].address].replies
	deliver := replies.shut(t)
	eventually(t, "a reply is on its way", replies.holds)
	mend := c.isolate(old)
	c[1].elect()
	c[1].write(addAgent("acknowledged"))

	before := old.lastIndex()
	read := begin(func() error {
		_, err := old.Read(t.Context())
		return err
	})
	assert.Eventually(t, func() bool { return old.lastIndex() > before }, patience, poll, "the read waits for an entry of its own")
	deliver()
	eventually(t, "the reply arrives", func() bool { return !replies.holds() })
	mend()
	assert.ErrorIs(t, result(t, read), allocator.CodeUnavailable)
}

// hashicorp/raft#503. Heartbeats need no disk, so they would hold off an election for ever.
func TestLeaderWhoseDiskHangsStops(t *testing.T) {
	t.Parallel()
	c := plan(t, 3)
	c[0].tuning.storage.WriteTimeout = 2 * time.Second
	c.lead()
	c[0].appends.shut(t)
	write := c[0].submit(addAgent("unanswered"))

	require.ErrorContains(t, c[0].failure(), "a write has taken more than 2s")
	assert.ErrorIs(t, result(t, write), allocator.CodeOutcomeUnknown)
	eventually(t, "Raft stops", func() bool { return c[0].raft.Load().State() == raft.Shutdown })
	c[1].elect()
	c[1].write(addAgent("a"))
}

func TestCloseDoesNotWaitForEverOnAHungDisk(t *testing.T) {
	t.Parallel()
	m := plan(t, 1)[0]
	m.tuning.storage.WriteTimeout = 2 * time.Second
	members{m}.lead()
	m.appends.shut(t)
	m.submit(addAgent("lost"))
	eventually(t, "the write hangs", m.appends.holds)
	assert.NoError(t, result(t, begin(m.Close)))
}

// hashicorp/raft#614. Raft would only step down, and be free to win again.
func TestLeaderWhoseDiskFailsStops(t *testing.T) {
	t.Parallel()
	c := trio(t)
	store := c[0].appends.shut(t)
	write := c[0].propose(addAgent("unanswered"))
	eventually(t, "a follower has the entry", func() bool { return c[1].lastIndex() == c[0].lastIndex() })
	c[0].diskBroken.Store(true)
	store()
	assert.ErrorIs(t, result(t, write), allocator.CodeOutcomeUnknown)

	require.ErrorIs(t, c[0].failure(), assert.AnError)
	assert.ErrorContains(t, c[0].Err(), c[0].config.DataDir)
	eventually(t, "Raft stops", func() bool { return c[0].raft.Load().State() == raft.Shutdown })
	assert.Empty(t, c[0].agents())
	c[1].elect()
	c[1].write(addAgent("a"))

	// It returns without an entry that it made, and that its successor has committed.
	c[0].shutDown()
	c[0].diskBroken.Store(false)
	eventually(t, "the failed run lets go of its files", func() bool { return c[0].store.Disk.GetLog(1, new(raft.Log)) != nil })
	c[:1].start()
	c.converge()
	assert.Equal(t, []string{"a", "unanswered"}, c[0].agents())
}

// hashicorp/raft#498.
func TestNothingWaitsOnAFutureThatRaftNeverAnswers(t *testing.T) {
	t.Parallel()
	c := trio(t)
	leader := c[0]
	c.isolate(leader)
	write := leader.propose(addAgent("a"))
	before := leader.lastIndex()
	read := begin(func() error {
		_, err := leader.Read(context.Background())
		return err
	})
	eventually(t, "the read waits for its barrier", func() bool { return leader.lastIndex() > before })

	leader.shutDown()
	assert.ErrorIs(t, result(t, write), allocator.CodeOutcomeUnknown)
	assert.ErrorIs(t, result(t, read), allocator.CodeUnavailable)

	// Raft that has shut down picks at random between refusing an entry and queueing it for nobody.
	eventually(t, "a future that hangs is given up", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		return errors.Is(await.Future(ctx, leader.raft.Load().Barrier(0)), context.DeadlineExceeded)
	})
}

// Raft needs ten seconds of failures to reach its longest back-off. So these
// tests count attempts, and require that Raft hears of no failure to back off from.
const attemptsPastLongestBackOff = 16

func TestAppendsToAnAbsentFollowerDoNotBackOff(t *testing.T) {
	t.Parallel()
	c := trio(t)
	mend := c.isolate(c[2])
	c[0].write(addAgent("a"))
	eventually(t, "the leader keeps trying", func() bool { return c[0].links[c[2].address].refused.Load() >= attemptsPastLongestBackOff })
	assert.NotContains(t, c[0].logBuffer.String(), "failed to appendEntries")

	mend()
	c.isolate(c[1])
	c[0].write(addAgent("b"))
}

func TestSnapshotsToAnAbsentFollowerDoNotBackOff(t *testing.T) {
	t.Parallel()
	c := plan(t, 3)
	c[0].tuning.raft = keepNoLog
	c.lead()
	link := c[0].links[c[2].address]
	var crashed, installed atomic.Bool
	c[2].replace(func(request any) (any, error) {
		if a, isAppend := request.(*raft.AppendEntriesRequest); isAppend {
			return &raft.AppendEntriesResponse{Term: a.Term, Success: installed.Load(), NoRetryBackoff: true}, nil
		}
		if !crashed.Swap(true) {
			link.cut.Store(true)
			return new(raft.InstallSnapshotResponse), errCut
		}
		installed.Store(true)
		return &raft.InstallSnapshotResponse{Success: true}, nil
	})
	c[0].snapshot()
	eventually(t, "the leader keeps trying", func() bool { return link.refused.Load() >= attemptsPastLongestBackOff })
	assert.NotContains(t, c[0].logBuffer.String(), "failed to install snapshot")

	link.cut.Store(false)
	eventually(t, "the snapshot is sent again", installed.Load)
}

// hashicorp/raft#697.
func TestFollowerWhoseTailPassesTheSnapshotCatchesUp(t *testing.T) {
	t.Parallel()
	c := trio(t)
	old, successor := c[0], c[1]
	mend := c.isolate(old)
	committed := old.lastIndex()
	// The tail is far longer than a leader would let it grow.
	const tail = 16 * maxEntriesInFlight
	for range tail {
		old.raft.Load().Barrier(0)
	}
	eventually(t, "the tail is stored", func() bool { return old.lastIndex() == committed+tail })
	successor.elect()
	for successor.lastIndex() < committed+tail/2 {
		successor.write(addAgent(fmt.Sprint("a", successor.lastIndex())))
	}
	successor.snapshot()
	c[1:].converge()
	// A new leader looks for the last entry in common from the end of its own log.
	c[2].snapshot()
	c[2].elect()

	mend()
	c.converge()
	assert.NotContains(t, old.logBuffer.String(), "Installed remote snapshot")
}

// This leads to the same endless installs, however much log is kept. The repeat
// of the append, which a lost reply would cause, is made by hand.
func TestFirstAppendAfterASnapshotCanBeRepeated(t *testing.T) {
	t.Parallel()
	c := plan(t, 3)
	leader := c[0]
	leader.tuning.raft = keepNoLog
	c.lead()
	mend := c.isolate(c[2])
	leader.write(addAgent("a"))
	leader.awaitLogged("lost contact with a follower")
	leader.write(addAgent("b"))
	leader.snapshot()
	covered, term := leader.lastIndex(), leader.Status().Term
	leader.write(addAgent("c"))
	mend()
	c.converge()

	entry := new(raft.Log)
	require.NoError(t, leader.store.GetLog(covered+1, entry))
	// It begins within the snapshot, so the follower rejects it, as an older release does one that begins right after.
	entries := []*raft.Log{{Index: covered, Term: term}, entry}
	request := &raft.AppendEntriesRequest{RPCHeader: leader.header(), Term: term, PrevLogEntry: covered - 1, PrevLogTerm: term, Entries: entries}
	var response raft.AppendEntriesResponse
	id, address := c[2].server()
	require.NoError(t, leader.transport.AppendEntries(id, address, request, &response))
	assert.True(t, response.Success)

	entry.Term++
	require.NoError(t, leader.transport.AppendEntries(id, address, request, &response))
	assert.False(t, response.Success, "another entry at that index is not taken for the one that it has")
}

// jamTransfer leaves Raft refusing entries. A transfer to a follower whose reply
// is overdue leaves a request in that follower's queue, and the next one blocks on it.
func jamTransfer(t *testing.T) members {
	c := plan(t, 3)
	// Only this node stands for election. Its transfers time out when an election would.
	c[0].config.ElectionTimeout = 100 * time.Millisecond
	c[0].tuning.raft = func(r *raft.Config) {
		r.HeartbeatTimeout, r.ElectionTimeout, r.LeaderLeaseTimeout = DefaultElectionTimeout, DefaultElectionTimeout, DefaultElectionTimeout
	}
	c.start()
	c[0].links[c[2].address].replies.shut(t)
	c.write(addAgent("a"))
	r := c[0].raft.Load()
	var refusals int
	eventually(t, "a transfer jams", func() bool {
		// One refusal may come from a transfer that is just ending.
		if refusals++; !errors.Is(await.Future(c[0].ctx, r.Barrier(0)), raft.ErrLeadershipTransferInProgress) {
			refusals = 0
			_ = await.Future(c[0].ctx, r.LeadershipTransferToServer(c[2].server())) // It cannot succeed.
		}
		return refusals == 20 || c[0].Err() != nil
	})
	return c
}

// hashicorp/raft#696.
func TestNodeStopsIfATransferIsStuckWhenItLeadsAgain(t *testing.T) {
	t.Parallel()
	c := jamTransfer(t)
	mend := c.isolate(c[1])
	eventually(t, "the leader steps down", func() bool { return !c[0].serves() })
	mend()
	assert.ErrorContains(t, c[0].failure(), "a transfer of leadership is stuck")
}

func TestNodeStopsIfATransferIsStuckWhileItStillLeads(t *testing.T) {
	t.Parallel()
	c := jamTransfer(t)
	require.Error(t, result(t, c[0].submit(addAgent("b"))))
	assert.ErrorContains(t, c[0].failure(), "a transfer of leadership is stuck")
}

// The other half of the workaround for hashicorp/raft#696.
func TestHandOverPassesOverAFollowerThatIsBehind(t *testing.T) {
	t.Parallel()
	c := trio(t)
	// Members are tried in the order of their addresses.
	behind, current := c[1], c[2]
	if current.address < behind.address {
		behind, current = current, behind
	}
	behind.appends.shut(t)
	c[0].write(addAgent("a"))
	require.NoError(t, result(t, begin(func() error { return c[0].HandOver(t.Context()) })))
	eventually(t, "the follower that was current serves", current.serves)
}

// The request is made by hand. Raft makes one like it if entries are committed
// between its choosing what to send and its reading the commit index.
func TestFollowerCommitsNothingPastWhatItWasSent(t *testing.T) {
	t.Parallel()
	c := trio(t)
	old, successor := c[0], c[1]
	shared, term := old.lastIndex(), old.Status().Term
	c.isolate(old)
	old.propose(addAgent("ghost"))

	// The successor has not been elected, so it sends nothing of its own.
	successor.links[old.address].cut.Store(false)
	id, address := old.server()
	request := &raft.AppendEntriesRequest{RPCHeader: successor.header(), Term: term + 1, PrevLogEntry: shared, PrevLogTerm: term, LeaderCommitIndex: shared + 1}
	var response raft.AppendEntriesResponse
	require.NoError(t, successor.transport.AppendEntries(id, address, request, &response))
	require.True(t, response.Success)
	assert.Equal(t, shared, old.raft.Load().CommitIndex())
}
