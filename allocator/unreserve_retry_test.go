package allocator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

// fail has a1 fail what is pending, and returns the pause until the next attempt.
func (x fixture) fail() time.Duration {
	x.t.Helper()
	require.NotEmpty(x.t, x.answerAll("a1", OperationFailed))
	if deadline := x.current().ledger.RetryDeadline(); deadline != ledger.Never {
		return deadline - x.current().ledger.Now
	}
	return 0
}

func (x fixture) failTimes(n int) {
	for range n {
		x.at(x.current().ledger.Now + x.fail())
	}
}

func TestUnreserveKeepsTryingWithGrowingPauses(t *testing.T) {
	x := small(t, cpusWith(1))
	id := x.ask(unreserveWeb).ID
	require.Zero(t, x.fail())
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		require.Equal(t, seconds*time.Second, x.fail())
		x = x.reloaded()
		deadline, _ := x.Deadline()
		require.Empty(t, x.at(deadline-1))
		require.Len(t, x.at(deadline), 1, "the next operation")
	}
	x.failTimes(100)
	require.Equal(t, []UnreserveFailure{{Agent: "a1", Failures: 112}}, x.recordOf(id).Failing)
	x.requireFinishes(id, bag("cpus:4"))
	require.Zero(t, x.View().FailingAgents())
}

func TestUnreserveThatKeepsFailingRaisesTheAlarm(t *testing.T) {
	x := small(t, cpusWith(2))
	x.do(AddAgent{Agent: "a1", Total: cpusWith(2), Used: running(reserved("cpus:1", "web"))})
	id := x.ask(unreserveWeb).ID
	x.failTimes(ledger.AlarmingFailures - 1)
	require.Zero(t, x.View().FailingAgents())
	require.Contains(t, x.do(x.says(x.ledger.EditKnown("a1").Backlog[0].ID, OperationFailed)), "alarm")
	require.Equal(t, 1, x.reloaded().View().FailingAgents())

	x.at(time.Hour)
	x.answerAll("a1", OperationFinished)
	require.Equal(t, OperationPending, x.recordOf(id).State)
	require.Zero(t, x.View().FailingAgents(), "waiting for a task is no failure")
}

func TestWhatHasFailedIsNotOfferedDuringThePause(t *testing.T) {
	x := small(t, cpusWith(1).Add(volumeOn(reserved("disk:10", "web"), "v", false)))
	x.ask(Unreserve{Role: "web", DestroyVolumes: true})
	x.failTimes(1)
	require.Equal(t, time.Second, x.fail())
	require.Equal(t, []string{"offer t-O1 f1 a1 web cpus:3"}, x.cycle())
}

func TestAPauseHoldsUpNothingThatIsFreedMeanwhile(t *testing.T) {
	task := reserved("cpus:1", "web")
	x := newFixture(t, AddAgent{Agent: "a1", Total: cpusWith(3), Used: running(task)})
	x.ask(unreserveWeb)
	x.failTimes(1)
	x.fail()
	x.do(releasing(task))
	x.requireTotal(cpusWith(2))
}

func TestCancelEndsAnUnreserve(t *testing.T) {
	x := small(t, cpusWith(1))
	result := x.ask(unreserveWeb)
	x.Drain()
	x.refused(CancelUnreserve{ID: "other"}, CodeNotFound, "id")
	x.refused(CancelUnreserve{ID: result.Operations[0].ID}, CodeInvalid, "give the ID that unreserve returned")
	x.failTimes(ledger.AlarmingFailures)
	x.fail()
	require.Equal(t, Result{ID: result.ID, State: OperationFailed}, x.ask(CancelUnreserve{ID: result.ID}))
	require.Contains(t, x.recordOf(result.ID).Message, "cancelled")
	require.Equal(t, OperationFailed, x.ignored(CancelUnreserve{ID: result.ID}).State)
	require.Zero(t, x.View().FailingAgents())
	require.Empty(t, x.at(time.Hour))
	require.Equal(t, []string{"offer t-O1 f1 a1 web " + cpusWith(1).String()}, x.cycle())
}

func TestUnreserveReachesAProviderThatWasAwayAlready(t *testing.T) {
	cpus, disk := bag("cpus:4"), forWeb(pool(10))
	for name, c := range map[string]struct{ leaves, returns Command }{
		"as a provider":     {reportAt(0, cpus), AddProvider{Agent: "a1", Total: disk}},
		"in a report":       {UpdateAgent{Agent: "a1", Total: &cpus}, reportAt(0, cpus.Add(disk))},
		"without a version": {AddAgent{Agent: "a1", Total: cpus}, UpdateAgent{Agent: "a1", Total: new(cpus.Add(disk))}},
	} {
		t.Run(name, func(t *testing.T) {
			x := small(t, cpus.Add(disk))
			x.do(c.leaves, RemoveAgent{Agent: "a1"}, reportAt(0, cpus))
			x = x.reloaded()
			id := x.ask(unreserveWeb).ID
			require.Equal(t, []Reservation{{Agent: "a1", Role: "web", Resources: disk}}, x.recordOf(id).Away)
			require.Empty(t, x.recordOf(id).InUse)
			x.do(c.returns)
			x.requireFinishes(id, cpus, pool(10))
		})
	}
}

func TestUnreserveDestroysAVolumeThatWasAway(t *testing.T) {
	data := volumeOn(forWeb(mounted(10)), "v", false)
	x := small(t, data)
	x.do(reportAt(0, resources.Bag{}))
	id := x.ask(Unreserve{Role: "web", DestroyVolumes: true}).ID
	x.do(AddProvider{Agent: "a1", Total: data})
	x.requireFinishes(id, mounted(10))
}

func TestWaitForAProviderEnds(t *testing.T) {
	for name, c := range map[string]struct {
		command func(id string) Command
		state   OperationState
		next    OperationState // of another unreserve
	}{
		"it returns with nothing reserved": {func(string) Command { return AddProvider{Agent: "a1", Total: pool(10)} }, OperationFinished, OperationFinished},
		"its agent is gone":                {func(string) Command { return RemoveAgent{"a1", true} }, OperationFinished, OperationFinished},
		"cancelled":                        {func(id string) Command { return CancelUnreserve{ID: id} }, OperationFailed, OperationPending},
		"it is declared gone":              {func(id string) Command { return CancelUnreserve{id, true} }, OperationFailed, OperationFinished},
	} {
		t.Run(name, func(t *testing.T) {
			x := small(t, forWeb(pool(10)))
			x.do(reportAt(0, bag("cpus:1")))
			first := x.ask(unreserveWeb)
			require.Equal(t, OperationPending, first.State)
			x.do(c.command(first.ID))
			require.Equal(t, c.state, x.recordOf(first.ID).State)
			require.Equal(t, c.next, x.ask(unreserveWeb).State)
		})
	}
}

func TestAReservationIsNotOfferedBetweenAFailedDestroyAndItsUnreserve(t *testing.T) {
	x := small(t, bag("cpus:4").Add(volumeOn(reserved("disk:10", "web"), "v", false)))
	result := x.ask(Unreserve{Role: "web", DestroyVolumes: true})
	destroy, unreserve := result.Operations[0], result.Operations[1]
	x.do(x.says(destroy.ID, OperationFailed))
	require.Empty(t, x.cycle(), "the second DESTROY comes after the UNRESERVE, so the reservation is in the total")
	x.do(x.says(unreserve.ID, OperationFailed))
	require.Equal(t, []string{"offer t-O1 f1 a1 web cpus:4;disk:10"}, x.cycle())
	x.requireFinishes(result.ID, bag("cpus:4;disk:10"))
}
