package cluster

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sendAppend sends entries of given sizes after index 10, all committed, to a
// follower that takes only so many requests. It returns the requests that arrived.
func sendAppend(t *testing.T, takes int, sizes ...int) (pieces []*raft.AppendEntriesRequest, response raft.AppendEntriesResponse) {
	c := plan(t, 2).start()
	arrived := make(chan *raft.AppendEntriesRequest, len(sizes)+1)
	c[1].replace(func(request any) (any, error) {
		arrived <- request.(*raft.AppendEntriesRequest)
		return &raft.AppendEntriesResponse{Success: len(arrived) <= takes}, nil
	})
	request := &raft.AppendEntriesRequest{RPCHeader: c[0].header(), Term: 20, PrevLogEntry: 10, PrevLogTerm: 1, LeaderCommitIndex: 100}
	for i, size := range sizes {
		request.Entries = append(request.Entries, &raft.Log{Index: uint64(11 + i), Term: uint64(2 + i), Data: make([]byte, size)})
	}
	id, address := c[1].server()
	require.NoError(t, c[0].transport.AppendEntries(id, address, request, &response))
	require.Len(t, request.Entries, len(sizes), "Raft reads its request afterwards")
	for len(arrived) > 0 {
		pieces = append(pieces, <-arrived)
	}
	return pieces, response
}

func TestLargeAppendIsSentInPieces(t *testing.T) {
	t.Parallel()
	pieces, response := sendAppend(t, 3, maxAppendBytes/2, maxAppendBytes/2, maxAppendBytes+1, 1, 1)
	assert.True(t, response.Success)
	type outline struct{ afterIndex, afterTerm, firstIndex, entries uint64 }
	var got []outline
	for _, p := range pieces {
		got = append(got, outline{p.PrevLogEntry, p.PrevLogTerm, p.Entries[0].Index, uint64(len(p.Entries))})
	}
	assert.Equal(t, []outline{{10, 1, 11, 2}, {12, 3, 13, 1}, {13, 4, 14, 2}}, got)
}

func TestRejectedPieceFailsTheWholeAppend(t *testing.T) {
	t.Parallel()
	pieces, response := sendAppend(t, 1, maxAppendBytes, maxAppendBytes, 1)
	assert.False(t, response.Success)
	assert.Len(t, pieces, 2)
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
