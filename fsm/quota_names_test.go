package fsm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

func TestOnlyAMesosMasterMayMisspellAQuota(t *testing.T) {
	r := newReplica(t)
	misspelt := allocator.SetQuota{Role: "r", Limits: map[string]float64{"cpu": 1}}
	refusal := func(session string) *allocator.Error {
		checked := r.CheckQuotaNames(api.Batch{Session: session, Steps: steps(addAgent, misspelt)})
		require.NotNil(t, checked.Steps[0].Command)
		return checked.Steps[1].Malformed
	}
	assert.NotNil(t, refusal(r.open("native", new(uint64(1))).Session))

	mesos := r.submit(api.Batch{Steps: []api.Step{{Open: &api.OpenSession{Key: "mesos", Epoch: new(uint64(2)), Mode: api.ModeMesos}}}}).Reply.Results[0]
	assert.Nil(t, refusal(mesos.Session))
	assert.NotNil(t, refusal(r.open("operator", nil).Session))
	assert.NotNil(t, refusal(""))
}
