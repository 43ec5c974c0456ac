package allocator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator/resources"
)

func TestARestoredStateGivesNoIDTwiceAndWaitsInFull(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.at(time.Second)
	x.do(AddAgent{Agent: "a2"}, RemoveAgent{Agent: "a2"})
	require.Equal(t, []string{"offer t-O1 f1 a1 web cpus:4"}, x.cycle())

	x.Reincarnate("u", 1, time.Hour)
	assert.Zero(t, x.Drain())
	assert.Equal(t, Recovery{State: RecoveryWaiting, Agents: 1, MissingAgents: 1, MissingFrameworks: 1, SecondsLeft: 600}, x.View().Recovery())
	missed, _ := x.View().Since(0)
	assert.Empty(t, missed, "the indexes of the old log mean nothing")
	x.do(AddAgent{Agent: "a1", Total: bag("cpus:4")}, AddFramework{Framework: "f1", Roles: []string{"web"}})
	assert.Equal(t, []string{"offer u-O2 f1 a1 web cpus:4"}, x.cycle())
}

// After the backup, the agent applied version 1, and then versions that the ledger has lost.
func TestAfterARestoreNoOperationIsRepeatedOrTakenForAnother(t *testing.T) {
	for _, version := range []uint64{2, 5} {
		x := small(t, bag("cpus:4"))
		x.do(Apply{Agent: "a1", Operations: []resources.Operation{resources.Reserve(bag("cpus:1"), resources.Reservation{Role: "db"})}})
		total := x.agent("a1").Total
		x.Reincarnate("u", 1, 0)
		x.do(Unreserve{Role: "db"})
		require.EqualValues(t, 2, x.agent("a1").ResourceVersion)

		result, err := x.Apply(AddAgent{Agent: "a1", Total: total, ResourceVersion: &version})
		require.NoError(t, err)
		require.Len(t, result.Resend, 1, "the RESERVE must not be made twice")
		assert.Equal(t, resources.OpUnreserve, result.Resend[0].Operation.Type)
		assert.Equal(t, version+1, result.Resend[0].ResourceVersion)
		assert.Equal(t, "cpus:4", x.agent("a1").Total.String())
	}
}
