package fsm

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

func (r *replica) campaign(name string) api.Result {
	open := &api.OpenSession{Key: name, Candidate: &api.Candidate{Name: name, Address: name + ":80"}}
	return r.submit(api.Batch{Steps: []api.Step{{Open: open}}}).Reply.Results[0]
}

func TestACandidateWaitsForTheLease(t *testing.T) {
	r := newReplica(t)
	r.open("explicit", new(uint64(4)))
	first := r.campaign("m1")
	require.EqualValues(t, 5, first.Epoch, "an explicit epoch has no lease")
	assert.Equal(t, first, r.campaign("m1"), "a repeat is no new election")
	assert.ErrorIs(t, r.open("m1", new(uint64(5))).Error, allocator.CodeFenced)

	// A batch renews the lease, and so does its repeat.
	for range 2 {
		r.now += 9 * time.Second
		assert.ErrorIs(t, r.campaign("m2").Error, allocator.CodeMasterExists)
		require.Nil(t, r.submit(batch(first.Session, 1, "x")).Refusal)
		r.restart()
	}
	master := r.View().Master
	master.Recovery = allocator.Recovery{}
	assert.Equal(t, api.Master{Epoch: 5, Sequence: 1, Name: "m1", Address: "m1:80", LeaseSeconds: 10, Live: true}, master)
	assert.Equal(t, r.now+10*time.Second, r.Summary().Deadline, "a tick must show that it has run out")

	r.now += 10 * time.Second
	r.submit(api.Batch{})
	assert.False(t, r.View().Master.Live)
	assert.GreaterOrEqual(t, *r.View().MasterNow().LastHeardSeconds, 10.0)
	require.Nil(t, r.submit(batch(first.Session, 2, "x")).Refusal, "nobody has come meanwhile")
	assert.ErrorIs(t, r.campaign("m2").Error, allocator.CodeMasterExists)

	r.now += 10 * time.Second
	assert.EqualValues(t, 6, r.campaign("m2").Epoch)
	assert.ErrorIs(t, r.submit(batch(first.Session, 3, "x")).Refusal, allocator.CodeFenced)
	assert.Nil(t, r.open("explicit", new(uint64(math.MaxUint64))).Error, "no lease stops an explicit epoch")
	assert.ErrorIs(t, r.campaign("m3").Error, allocator.CodeInvalid)
}

func TestClosingGivesUpTheLease(t *testing.T) {
	r := newReplica(t)
	closing := func(token string) { r.submit(api.Batch{Steps: []api.Step{{Close: &api.CloseSession{Session: token}}}}) }
	first := r.campaign("m1")
	closing(first.Session)
	r.restart()
	assert.False(t, r.View().Master.Live)
	assert.ErrorIs(t, r.submit(batch(first.Session, 1, "x")).Refusal, allocator.CodeSessionExpired)

	assert.EqualValues(t, 2, r.campaign("m1").Epoch)
	closing(first.Session)
	assert.True(t, r.View().Master.Live, "a late close ends no later session")
}

func TestANewLeaderExtendsALiveLease(t *testing.T) {
	r := newReplica(t)
	r.campaign("m1")
	r.now += 9 * time.Second
	r.submit(api.Batch{})
	r.restart()

	r.term++
	r.now += 2 * time.Second
	assert.ErrorIs(t, r.campaign("m2").Error, allocator.CodeMasterExists)
	r.now += 10*time.Second + api.FailoverGrace - 1
	assert.ErrorIs(t, r.campaign("m2").Error, allocator.CodeMasterExists)
	r.now++
	r.submit(api.Batch{})

	r.term++
	assert.EqualValues(t, 2, r.campaign("m2").Epoch, "one that had run out stays so")
}
