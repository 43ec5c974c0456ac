package allocator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator/resources"
)

func TestTaskOnWhatWasUnreservedKeepsItsAgentFromOffers(t *testing.T) {
	back := AddAgent{Agent: "a1", Total: cpusWith(4), ResourceVersion: new(uint64(0)), Used: running(cpusWith(4))}
	x := small(t, cpusWith(4))
	x.do(RemoveAgent{Agent: "a1"}, Unreserve{Role: "web", Confirmed: true})
	for range 2 {
		x.do(RemoveAgent{Agent: "a1"}, back)
		require.Empty(t, x.cycle())
	}
	x.do(releasing(cpusWith(4)))
	require.Equal(t, []string{"offer t-O1 f1 a1 web cpus:4"}, x.cycle())
}

func TestRunningOperationIsHeldApartThoughItsIDWasUsedAgain(t *testing.T) {
	x := converting(t)
	x.do(AddAgent{Agent: "a2"}, AddProvider{Agent: "a2", Total: pool(10), Operations: []ReportedOperation{listedDisk(OperationPending)}})
	requireBag(t, x.agent("a2").Available)

	x.do(UpdateOperation{Agent: "a2", Framework: "f1", ID: "d", ResourceVersion: 1, State: OperationFinished, Converted: mounted(10)})
	requireBag(t, x.agent("a2").Available, mounted(10))
	require.Equal(t, OperationStatus{ID: "d", State: OperationPending, ResourceVersion: 1, Framework: "f1", Agent: "a1"}, x.recordOf("d").OperationStatus)
}

func TestTotalWithoutAProviderFinishesNoneOfItsOperations(t *testing.T) {
	x := small(t, forWeb(pool(10)))
	id := x.ask(Unreserve{Role: "web"}).ID
	x.do(AddAgent{Agent: "a1", Total: bag("cpus:1")})
	require.Equal(t, OperationPending, x.recordOf(id).State)
	x.do(AddProvider{Agent: "a1", Total: forWeb(pool(10))})
	x.requireTotal(bag("cpus:1"), pool(10))
}

func TestNothingIsOfferedThatAPendingUnreserveNames(t *testing.T) {
	x := small(t, cpusWith(2))
	x.do(byOperator(reserveOp("more", "cpus:1"), operationOn("all", resources.OpUnreserve, forWeb(bag("cpus:3")))))
	x.do(x.says("more", OperationFailed))
	require.Empty(t, x.cycle())
	x.do(x.says("all", OperationFailed))
	require.Len(t, x.cycle(), 1)
}

func TestVolumeThatCannotBeDestroyedHoldsUpNothingElse(t *testing.T) {
	data := volumeOn(forWeb(bag("disk:10")), "v", false)
	x := small(t, cpusWith(2).Add(data))
	destroy := x.ask(Unreserve{Role: "web", DestroyVolumes: true}).Operations[0]
	x.do(x.says(destroy.ID, OperationFailed))
	require.False(t, x.agent("a1").Total.Any(func(k *resources.Kind) bool { return k.Name == "cpus" && k.Reserved() }))
}

func TestLateReportAboveTheConfirmedVersionRevivesNothing(t *testing.T) {
	x := converting(t)
	before := x.agent("a1").Total
	x.do(Apply{Agent: "a1", Rescind: true, Operations: []resources.Operation{resources.Reserve(pool(1), resources.Reservation{Role: "web"})}})
	x.do(x.made(mounted(10)), AcknowledgeOperation{"f1", "d"})
	after := x.agent("a1").Total
	x.do(UpdateAgent{Agent: "a1", Total: &before, ResourceVersion: new(uint64(2)), Operations: []ReportedOperation{listedDisk(OperationPending)}})
	x.requireTotal(after)
	require.Empty(t, x.agent("a1").Converting)
}
