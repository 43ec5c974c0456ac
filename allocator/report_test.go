package allocator

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

func reportAt(version uint64, total resources.Bag, listed ...ReportedOperation) AddAgent {
	return AddAgent{Agent: "a1", Total: total, ResourceVersion: &version, Operations: listed}
}

// listedDisk is the operation of converting, as its agent lists it.
func listedDisk(state OperationState) ReportedOperation {
	return ReportedOperation{ID: "d", Framework: "f1", Role: "web", ResourceVersion: 1, State: state, Operation: new(createDisk("d", 10))}
}

// toSend words what a reply tells the master to send.
func toSend(result Result) (lines []string) {
	if result.Checkpoint != nil {
		lines = append(lines, fmt.Sprintf("checkpoint@%d", result.Checkpoint.ResourceVersion))
	}
	for _, d := range result.Resend {
		lines = append(lines, fmt.Sprintf("resend %s@%d %s", d.ID, d.ResourceVersion, d.Operation.Type))
	}
	for _, d := range result.Reconcile {
		lines = append(lines, fmt.Sprintf("reconcile %s@%d", d.ID, d.ResourceVersion))
	}
	return lines
}

// cpusWith is four cpus, of which some are reserved to web.
func cpusWith(n int) resources.Bag {
	text := fmt.Sprintf("cpus:%d", n)
	return bag("cpus:4").Sub(bag(text)).Add(reserved(text, "web"))
}

// speculating has r1, r2 and r3 pending on a1. Each reserves one cpu of four.
func speculating(t *testing.T) fixture {
	x := small(t, bag("cpus:4"))
	x.do(byOperator(reserveOp("r1", "cpus:1"), reserveOp("r2", "cpus:1"), reserveOp("r3", "cpus:1")))
	return x
}

func TestReportAtTheConfirmedVersionReplacesTheConfirmedTotal(t *testing.T) {
	x := speculating(t)
	result := x.ask(reportAt(0, bag("cpus:4;mem:64")))
	require.Equal(t, []string{"resend r1@1 RESERVE", "resend r2@2 RESERVE", "resend r3@3 RESERVE"}, toSend(result))
	x.requireTotal(cpusWith(3), bag("mem:64"))
}

func TestReportFinishesWhatItDoesNotListAsFailed(t *testing.T) {
	failed := []ReportedOperation{{ID: "r2", ResourceVersion: 2, State: OperationFailed}}
	for _, report := range []Command{
		reportAt(2, cpusWith(1), failed...),
		UpdateAgent{Agent: "a1", Total: new(cpusWith(1)), ResourceVersion: new(uint64(2)), Operations: failed},
	} {
		x := speculating(t)
		require.Equal(t, []string{"resend r3@3 RESERVE"}, toSend(x.ask(report)))
		require.Equal(t, []string{"r1@1 FINISHED", "r2@2 FAILED", "r3@3 PENDING"}, x.records())
		require.EqualValues(t, 2, x.agent("a1").ConfirmedVersion)
		x.requireTotal(cpusWith(2))
	}
}

func TestUpdateWithoutATotalIsNoReport(t *testing.T) {
	x := speculating(t)
	require.Zero(t, x.ask(UpdateAgent{Agent: "a1", Hostname: "h"}))
	x.requireTotal(cpusWith(3))
}

func TestReportAboveTheCounterRenumbersWhatIsPending(t *testing.T) {
	x := speculating(t)
	x.do(x.says("r1", OperationFinished))
	require.Equal(t, []string{"resend r2@8 RESERVE", "resend r3@9 RESERVE"}, toSend(x.ask(reportAt(7, cpusWith(1)))))
	require.Equal(t, []string{"r1@1 FINISHED", "r2@8 PENDING", "r3@9 PENDING"}, x.records())
	x.requireTotal(cpusWith(3))
	x.ignored(UpdateOperation{Agent: "a1", ID: "r2", ResourceVersion: 2, State: OperationFailed})
	require.EqualValues(t, 10, x.ask(byOperator(reserveOp("r4", "cpus:1"))).Operations[0].ResourceVersion)

	x = converting(t)
	require.Equal(t, []string{"resend d@8 CREATE_DISK"}, toSend(x.ask(reportAt(7, pool(100)))))
}

func TestUnknownAgentBringsItsCounter(t *testing.T) {
	x := newFixture(t, reportAt(7, bag("cpus:4")), byOperator(reserveOp("r", "cpus:1")))
	require.Equal(t, []string{"r@8 PENDING"}, x.records())
}

func TestReportBelowTheConfirmedVersionGetsACheckpoint(t *testing.T) {
	x := speculating(t)
	x.do(x.says("r1", OperationFinished), x.says("r2", OperationFinished))
	result := x.ask(reportAt(1, bag("cpus:9")))
	require.Equal(t, []string{"checkpoint@2", "resend r3@3 RESERVE"}, toSend(result))
	requireBag(t, result.Checkpoint.Total, cpusWith(2))
	x.requireTotal(cpusWith(3))
}

func TestReportWithoutAVersionReplacesTheTotalIfNothingIsPending(t *testing.T) {
	x := small(t, cpusWith(1))
	require.Empty(t, toSend(x.ask(AddAgent{Agent: "a1", Total: bag("cpus:9")})))
	x.requireTotal(bag("cpus:9"))
}

func TestReportWithoutAVersionGetsCheckpointsUntilItShowsTheTotal(t *testing.T) {
	x := speculating(t)
	for _, stale := range []resources.Bag{bag("cpus:4"), cpusWith(1)} {
		result := x.ask(AddAgent{Agent: "a1", Total: stale.Add(bag("mem:64"))})
		require.Equal(t, []string{"checkpoint@3"}, toSend(result))
		requireBag(t, result.Checkpoint.Total, cpusWith(3), bag("mem:64"))
		x.requireTotal(result.Checkpoint.Total)
		require.Equal(t, []string{"r1@1 PENDING", "r2@2 PENDING", "r3@3 PENDING"}, x.records())
	}
	require.Empty(t, toSend(x.ask(AddAgent{Agent: "a1", Total: x.agent("a1").Total})))
	require.Equal(t, []string{"r1@1 FINISHED", "r2@2 FINISHED", "r3@3 FINISHED"}, x.records())
}

func TestReportWithoutAVersionKeepsTheLedgersVolumes(t *testing.T) {
	v := volume("web", "v", 10, false)
	x := small(t, bag("disk(web):30"))
	x.do(byOperator(operationOn("create", resources.OpCreate, v)))
	requireBag(t, x.ask(AddAgent{Agent: "a1", Total: bag("disk(web):30")}).Checkpoint.Total, bag("disk(web):20"), v)
}

func TestCheckpointSparesAProviderThatTheLedgerLacks(t *testing.T) {
	x, disk := speculating(t), volumeOn(forWeb(mounted(10)), "data", false)
	requireBag(t, x.ask(AddAgent{Agent: "a1", Total: bag("cpus:4").Add(disk)}).Checkpoint.Total, cpusWith(3), disk)
}

func TestReportWithoutAVersionKeepsTheReservationOfAConvertedDisk(t *testing.T) {
	x := small(t, bag("cpus:4").Add(pool(90)).Add(forWeb(mounted(10))))
	x.cycle()
	x.do(byFramework(operationOn("d", resources.OpDestroyDisk, forWeb(mounted(10)))), byOperator(reserveOp("r", "cpus:1")))
	x.do(AddAgent{Agent: "a1", Total: bag("cpus:4").Add(pool(90)).Add(forWeb(pool(10))), Operations: []ReportedOperation{
		{ID: "d", Framework: "f1", ResourceVersion: 1, State: OperationFinished},
	}})
	x.requireTotal(cpusWith(1), pool(90), forWeb(pool(10)))
}

func TestSpeculativeOperationListedAsDroppedGetsANewVersion(t *testing.T) {
	x := speculating(t)
	result := x.ask(reportAt(3, cpusWith(2), ReportedOperation{ID: "r2", ResourceVersion: 2, State: OperationDropped}))
	require.Equal(t, []string{"resend r2@4 RESERVE"}, toSend(result))
	x.requireTotal(cpusWith(3))
}

func TestDiskOperationWithNoWordOfItIsReconciled(t *testing.T) {
	for version := range uint64(2) {
		x := converting(t)
		result := x.ask(reportAt(version, pool(100)))
		require.Equal(t, []string{"reconcile d@1"}, toSend(result))
		require.Nil(t, result.Reconcile[0].Operation)
		requireBag(t, x.agent("a1").Available, pool(90))
		x.do(x.says("d", OperationDropped))
		requireBag(t, x.agent("a1").Available, pool(100))
		require.EqualValues(t, 1, x.agent("a1").ConfirmedVersion)
	}
}

func TestDiskOperationListedAsRunningGoesOn(t *testing.T) {
	x := converting(t)
	require.Empty(t, toSend(x.ask(reportAt(1, pool(100), listedDisk(OperationPending)))))
	requireBag(t, x.agent("a1").Available, pool(90))
	x.do(x.made(mounted(10)))
	x.do(reportAt(1, pool(100), listedDisk(OperationPending))) // The same report, late.
	requireBag(t, x.agent("a1").Available, pool(90), mounted(10))
}

func TestDiskOperationListedAsEndedIsNotConvertedTwice(t *testing.T) {
	for _, version := range []*uint64{new(uint64(1)), nil} {
		x := converting(t)
		report := reportAt(0, pool(90).Add(mounted(10)), listedDisk(OperationFinished))
		report.ResourceVersion = version
		require.Empty(t, toSend(x.ask(report)))
		require.Equal(t, []string{"d@1 FINISHED"}, x.records())
		x.ignored(x.made(mounted(10)))
		requireBag(t, x.agent("a1").Available, pool(90), mounted(10))
	}
}

func TestAgentBehindAnOperationThatItListsIsTakenPastIt(t *testing.T) {
	x, total := converting(t), pool(90).Add(mounted(10))
	require.Equal(t, &Checkpoint{ResourceVersion: 1, Total: total}, x.ask(reportAt(0, total, listedDisk(OperationFinished))).Checkpoint)
}

func TestRunningDiskOperationIsAdoptedOnlyFromAReportThatCannotBeLate(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(fixture)
		adopted bool
	}{
		"unknown agent":               {func(fixture) {}, true},
		"recovering agent":            {func(x fixture) { x.do(reportAt(1, pool(100))); x.Recover() }, true},
		"above the confirmed version": {func(x fixture) { x.do(reportAt(0, pool(100))) }, true},
		"at the confirmed version":    {func(x fixture) { x.do(reportAt(1, pool(100))) }, false},
		"below the confirmed version": {func(x fixture) { x.do(reportAt(2, pool(100))) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t)
			c.before(x)
			x.do(reportAt(1, pool(100), listedDisk(OperationPending)))
			if !c.adopted {
				require.Empty(t, x.records())
				requireBag(t, x.agent("a1").Available, pool(100))
				return
			}
			require.Equal(t, []string{"d@1 PENDING"}, x.records())
			require.Equal(t, map[string]float64{"disk": 10}, items(x.View().Roles(Query{Role: "web"}))[0].Held)
			x.do(x.made(mounted(10)))
			requireBag(t, x.agent("a1").Available, pool(90), mounted(10))
		})
	}
}

func TestEndedOperationIsAdoptedForReconciliationOnly(t *testing.T) {
	total := cpusWith(1).Add(pool(90)).Add(mounted(10))
	x := newFixture(t, reportAt(2, total, listedDisk(OperationFinished),
		ReportedOperation{ID: "r", Framework: "f1", ResourceVersion: 2, State: OperationFinished, Operation: new(reserveOp("r", "cpus:1"))}))
	require.Equal(t, []string{"d@1 FINISHED", "r@2 FINISHED"}, x.records())
	require.Len(t, x.ask(ReconcileOperations{Framework: "f1"}).Operations, 2)
	x.ignored(x.made(mounted(10)))
	requireBag(t, x.agent("a1").Available, total)
}

func TestProviderReturnsAfterItsAgentWithAnOperationPending(t *testing.T) {
	dropped := UpdateOperation{Agent: "a1", Framework: "f1", ID: "d", ResourceVersion: 1, State: OperationDropped}
	for name, meanwhile := range map[string][]Command{
		"still pending":            nil,
		"dropped":                  {dropped},
		"dropped and acknowledged": {dropped, AcknowledgeOperation{Framework: "f1", ID: "d"}},
	} {
		t.Run(name, func(t *testing.T) {
			x := converting(t)
			x.Recover()
			require.Equal(t, []string{"reconcile d@1"}, toSend(x.ask(reportAt(1, bag("cpus:4")))))
			x.do(meanwhile...)
			x.do(AddProvider{Agent: "a1", Total: pool(100), Operations: []ReportedOperation{listedDisk(OperationPending)}})
			require.Equal(t, []string{"d@1 PENDING"}, x.records())
			requireBag(t, x.agent("a1").Available, bag("cpus:4"), pool(90))
			x.do(x.made(mounted(10)))
			requireBag(t, x.agent("a1").Available, bag("cpus:4"), pool(90), mounted(10))
		})
	}
}

func TestProviderReturnsWithItsOperationEnded(t *testing.T) {
	x := converting(t)
	x.do(reportAt(1, bag("cpus:4")))
	x.do(AddProvider{Agent: "a1", Total: pool(90).Add(mounted(10)), Operations: []ReportedOperation{listedDisk(OperationFinished)}})
	x.ignored(x.made(mounted(10)))
	requireBag(t, x.agent("a1").Available, bag("cpus:4"), pool(90), mounted(10))
}

// A report that also repeats the hostname is never taken for one without news.
func TestSkippingAReportWithoutNewsChangesNoOutcome(t *testing.T) {
	var skipped int
	rapid.Check(t, func(t *rapid.T) {
		s, twin := New("t"), New("t")
		anyWorld.explore(t, s, func(st step) {
			requireTwins(t, s, twin, st.run(s), st.run(twin))
			agents := items(s.current().Agents(Query{}))
			if len(agents) == 0 {
				return
			}
			agent := rapid.SampledFrom(agents).Draw(t, "agent")
			record, _ := s.ledger.Current.Agents.Get(agent.Agent)
			if record == nil || record.Hostname == "" || !s.ledger.Current.HasNoNews(agent.Agent, &ledger.Report{Total: record.Total}) {
				return
			}
			skipped++
			result, err := s.Apply(UpdateAgent{Agent: agent.Agent, Total: &record.Total})
			twinResult, twinErr := twin.Apply(UpdateAgent{Agent: agent.Agent, Total: &record.Total, Hostname: record.Hostname})
			require.Equal(t, twinResult, result)
			requireTwins(t, s, twin, err, twinErr)
		})
	})
	require.Positive(t, skipped)
}
