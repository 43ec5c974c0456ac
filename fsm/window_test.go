package fsm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

func ahead(unanswered int, b api.Batch) api.Batch {
	b.Unanswered = unanswered
	return b
}

func TestRepliesAreKeptUntilTheClientHasThem(t *testing.T) {
	r := newReplica(t)
	r.do(addAgent)
	opened := r.open("key", nil)
	require.Equal(t, api.Window, opened.Window)
	nth := func(n, unanswered int) api.Batch {
		return ahead(unanswered, batch(opened.Session, uint64(n), string(rune('a'+n)), oneMore))
	}

	assert.ErrorIs(t, r.submit(nth(1, 1)).Refusal, allocator.CodeBadSequence)
	assert.ErrorIs(t, r.submit(nth(2, 1)).Refusal, allocator.CodeBadSequence, "it has come early")
	var first []Outcome
	for n := range api.Window {
		first = append(first, r.submit(nth(n+1, n)))
		require.Nil(t, first[n].Refusal)
	}
	r.restart()
	for n, outcome := range first {
		assert.Equal(t, outcome, r.submit(nth(n+1, 0)))
	}
	assert.ErrorIs(t, r.submit(batch(opened.Session, 2, "other", oneMore)).Refusal, allocator.CodeBadSequence)

	require.Nil(t, r.submit(nth(5, 1)).Refusal)
	assert.Equal(t, first[3], r.submit(nth(4, 3)))
	assert.ErrorIs(t, r.submit(nth(3, 2)).Refusal, allocator.CodeBadSequence, "its reply has been dropped")
	assert.Equal(t, "cpus:6", r.total())
}

func TestWhatWasSentBeforeAFullReplyCameIsNeverApplied(t *testing.T) {
	r := newReplica(t)
	r.do(slices.Repeat([]allocator.Command{allocator.Unreserve{Role: "r"}}, 5000)...)
	r.do(addAgent)
	token := r.open("key", nil).Session
	require.Nil(t, r.submit(batch(token, 1, "x", slices.Repeat([]allocator.Command{allocator.ReconcileOperations{}}, 100)...)).Refusal)
	for n := 1; n < api.Window; n++ {
		assert.ErrorIs(t, r.submit(ahead(n, batch(token, uint64(1+n), "late", oneMore))).Refusal, allocator.CodeBadSequence)
		require.Nil(t, r.submit(ahead(n-1, batch(token, uint64(1+n), "in its place"))).Refusal)
	}
	assert.Equal(t, "cpus:1", r.total())
}
