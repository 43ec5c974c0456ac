package allocator

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator/internal/ledger"
)

// withMembers has the agents a1 and a2 of four CPUs, and the request r of f1, which takes no offers.
func withMembers(t *testing.T, count int, each string, gang bool) fixture {
	x := small(t, bag("cpus:4"))
	x.do(AddAgent{Agent: "a2", Total: bag("cpus:4")}, Suppress{Framework: "f1"},
		AddRequest{Framework: "f1", Request: "r", Role: "web", Gang: gang, Groups: []Group{{Count: &count, Resources: bag(each)}}})
	x.cycle()
	return x
}

// causes words the standing evictions as "a1 drain".
func (x fixture) causes() (lines []string) {
	for _, e := range x.View().Evictions(Query{}) {
		lines = append(lines, e.Agent+" "+string(e.Cause))
	}
	return lines
}

func (x fixture) releaseEvicted() {
	for _, e := range x.View().Evictions(Query{}) {
		x.do(Release{Framework: e.Framework, Agent: e.Agent, Role: e.Role, Executor: e.Executor})
	}
}

func TestADrainRescindsOffersAndAsksHoldersToLeave(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.SetWallClock(0, time.Unix(1.8e9, 0))
	x.cycle()
	x.do(Use{"f1", "a1", "web", "e1", bag("cpus:1")})
	planned := x.plan()
	assert.Equal(t, []string{"rescind t-O1 f1 a1 web"}, x.do(DrainAgent{"a1", new(60.0), "new disks"}))
	assert.Empty(t, x.land(planned))
	assert.Equal(t, []string{"inverse_offer f1 a1"}, x.cycle())
	assert.Equal(t, Window{StartSeconds: 1.8e9 + 60}, items(x.View().InverseOffers(Query{}))[0].Unavailability)
	assert.Equal(t, &Drain{Reason: "new disks", Since: time.Unix(1.8e9, 0).UTC(), Deadline: new(time.Unix(1.8e9+60, 0).UTC()), SecondsLeft: new(60.0)}, x.agent("a1").Drain)
	x.do(AnswerInverseOffer{"f1", "a1", "ACCEPT", 600})
	assert.Empty(t, x.at(time.Minute), "only members are evicted")
	assert.Empty(t, x.cycle())

	x.do(UndrainAgent{"a1"})
	assert.Equal(t, []string{"offer t-O2 f1 a1 web cpus:3"}, x.cycle())
	assert.Empty(t, items(x.View().InverseOffers(Query{State: "answered"})))
}

func TestAPlanIsOvertakenByADrain(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.do(AddRequest{Framework: "f1", Request: "r", Role: "web", Groups: []Group{{Resources: bag("cpus:1")}}})
	planned := x.plan()
	require.False(t, planned.Empty())
	x.do(DrainAgent{Agent: "a1"})
	assert.Empty(t, x.land(planned))
	why := must(x.View().WhyRequests(t.Context(), []RequestID{{Framework: "f1", Request: "r"}}, time.Time{}))
	assert.Contains(t, why[0].Text, "draining")
}

func TestTheDeadlineEvictsMembersAndTheirGang(t *testing.T) {
	x := withMembers(t, 2, "cpus:3", true)
	x.do(DrainAgent{Agent: "a1", DeadlineSeconds: new(60.0)})
	assert.Equal(t, time.Minute, x.RequestDeadline())
	assert.Empty(t, x.at(59*time.Second))
	x = x.reloaded()
	assert.Len(t, x.at(time.Minute), 2)
	assert.Equal(t, []string{"a1 drain", "a2 gang"}, x.causes())

	x.releaseEvicted()
	assert.Empty(t, x.cycle())
	assert.Equal(t, ledger.Never, x.RequestDeadline())
	x.do(AddAgent{Agent: "a3", Total: bag("cpus:4")})
	x.cycle()
	assert.Empty(t, x.held())
	assert.Len(t, x.agent("a3").Allocated, 1)
}

func TestADeadlineThatIsTakenBackEvictsNobody(t *testing.T) {
	for _, command := range []Command{UndrainAgent{"a1"}, DrainAgent{Agent: "a1"}, DrainAgent{Agent: "a1", DeadlineSeconds: new(90.0)}} {
		x := withMembers(t, 2, "cpus:3", false)
		x.do(DrainAgent{Agent: "a1", DeadlineSeconds: new(60.0)}, command)
		assert.Empty(t, x.at(time.Minute))
	}
}

func TestEvictionsForADrainKeepToTheBudget(t *testing.T) {
	x := withMembers(t, 80, "cpus:0.1", false)
	x.do(DrainAgent{Agent: "a1", DeadlineSeconds: new(1.0)})
	entries := 0
	for x.RequestDeadline() <= time.Second {
		x.Budget(500)
		assert.LessOrEqual(t, len(x.at(time.Second)), 5)
		entries++
		require.Less(t, entries, 100)
		x = x.reloaded()
	}
	assert.Len(t, x.causes(), 40)
}

func TestHoldsAndNominatedRoomLeaveADrainingAgent(t *testing.T) {
	for name, priority := range map[string]int{"hold": 0, "nominated": 1} {
		x := small(t, bag("cpus:4"))
		whole := []Group{{Resources: bag("cpus:4")}}
		x.do(Suppress{Framework: "f1"}, AddRequest{Framework: "f1", Request: "runs", Role: "web", Preemptible: true, Groups: whole})
		x.cycle()
		x.do(AddRequest{Framework: "f1", Request: "waits", Role: "web", Priority: priority, Groups: whole})
		x.cycle()
		kept := func() (hold, nominated bool) {
			r := x.current().ledger.Request(ledger.Pair{Major: "f1", Minor: "waits"})
			return r.Hold != nil, r.Nominated != nil
		}
		hold, nominated := kept()
		require.Equal(t, [2]bool{priority == 0, priority == 1}, [2]bool{hold, nominated}, name)
		x.do(DrainAgent{Agent: "a1"})
		x.cycle()
		hold, nominated = kept()
		assert.False(t, hold || nominated, name)
	}
}

func TestAGuaranteeDoesNotCountOnADrainingAgent(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.do(AddAgent{Agent: "a2", Total: bag("cpus:4")}, SetQuota{Role: "db", Guarantees: map[string]float64{"cpus": 4}})
	planned := x.plan()
	x.do(DrainAgent{Agent: "a2"})
	assert.Empty(t, x.land(planned))
	assert.Empty(t, x.cycle())
	x.do(UndrainAgent{"a2"})
	assert.Len(t, x.cycle(), 1)
}

func TestARestoreLeavesADrainTheTimeThatItHad(t *testing.T) {
	x := withMembers(t, 2, "cpus:3", false)
	x.do(DrainAgent{Agent: "a1", DeadlineSeconds: new(60.0)})
	x.at(20 * time.Second)
	x.Reincarnate("u", 1, time.Hour)
	assert.Empty(t, x.at(time.Hour+39*time.Second))
	x.at(time.Hour + 40*time.Second)
	assert.Equal(t, []string{"a1 drain"}, x.causes())
}

func TestADrainUnderAMesosMasterOnlyStopsOffers(t *testing.T) {
	x := newFixture(t)
	x.Recover()
	x.Mirror()
	x.do(AddAgent{Agent: "a1", Total: bag("cpus:4")}, AddFramework{Framework: "f1", Roles: []string{"web"}})
	x.cycle()
	x.refused(DrainAgent{Agent: "a1", DeadlineSeconds: new(60.0)}, CodeInvalid, "the deadline of a drain: a Mesos master")
	assert.Empty(t, x.do(DrainAgent{Agent: "a1"}, Decline{"f1", "a1", "web", bag("cpus:1"), 0}))
	assert.Empty(t, x.cycle())
	x.do(SetUnavailability{"a1", &Window{StartSeconds: 5}})
	assert.Equal(t, []string{"inverse_offer f1 a1"}, x.cycle())
}

func TestBadDrainsAreRefused(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.do(RemoveAgent{"old", true})
	x.refused(DrainAgent{Agent: "a9"}, CodeNotFound, "not known")
	x.refused(UndrainAgent{"a9"}, CodeNotFound, "not known")
	x.refused(DrainAgent{Agent: "old"}, CodeAgentGone, "gone")
	x.refused(DrainAgent{Agent: "a1", Reason: strings.Repeat("x", 5000)}, CodeTooLarge, "reason")
	for _, seconds := range []float64{-1, 1.8e9, math.NaN()} {
		x.refused(DrainAgent{Agent: "a1", DeadlineSeconds: &seconds}, CodeInvalid, "deadline_seconds")
	}
}
