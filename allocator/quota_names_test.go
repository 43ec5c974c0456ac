package allocator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

func TestQuotaNameCheck(t *testing.T) {
	s := allocator.New("test")
	for _, command := range []allocator.Command{
		allocator.AddAgent{Agent: "a", Total: resources.MustParse("cpus:4;mem(db):64;disk:9;gpu:1;fpgas:1")},
		allocator.SetQuota{Role: "old", Limits: map[string]float64{"cpu": 1}}, // Applying never guesses.
	} {
		_, err := s.Apply(command)
		require.NoError(t, err)
	}
	check := s.View().NewQuotaNameCheck()
	guarantee := func(role, name string) *allocator.Error {
		return check.Next(allocator.SetQuota{Role: role, Guarantees: map[string]float64{name: 1}})
	}
	for name, likely := range map[string]string{
		"cpu": "cpus", "CPUS": "cpus", "vCPU": "cpus", "memory": "mem", "memroy": "mem", "RAM": "mem", "ephemeral-storage": "disk", "fpga": "fpgas",
	} {
		refusal := guarantee("r", name)
		require.NotNil(t, refusal, name)
		assert.Equal(t, `guarantees: no agent has "`+name+`"; did you mean "`+likely+`"?`, refusal.Message)
	}
	for _, name := range []string{"cpus", "gpus", "tpus", "disk_iops", "licenses"} {
		assert.Nil(t, guarantee("r", name), name)
	}
	assert.Nil(t, guarantee("old", "cpu"), "the quota has it already")

	assert.Nil(t, check.Next(allocator.AddAgent{Agent: "b", Total: resources.MustParse("fpga:1")}))
	assert.Nil(t, guarantee("r", "fpga"), "an earlier command of the batch brings it")
}
