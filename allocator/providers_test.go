package allocator

import (
	"fmt"
	"testing"

	"github.com/allot/allot/allocator/resources"
)

// An agent without versions converts a disk of web's, while a RESERVE for db is
// pending on the same provider. However the ledger hears of it, there is one result, and it is web's.
func TestConvertedDiskKeepsItsReservationBesideAPendingReserve(t *testing.T) {
	create := operationOn("d", resources.OpCreateDisk, forWeb(pool(10)))
	create.TargetType = resources.SourceMount
	destroy := operationOn("d", resources.OpDestroyDisk, forWeb(mounted(10)))
	forDB := resources.Reservation{Role: "db"}
	reserve := Apply{Agent: "a1", Rescind: true, Operations: []resources.Operation{withID("r", resources.Reserve(pool(5), forDB))}}
	rest := pool(85).Add(reservedAs(pool(5), forDB))

	for _, disk := range []struct {
		op            resources.Operation
		before, after resources.Bag
	}{{create, forWeb(pool(10)), forWeb(mounted(10))}, {destroy, forWeb(mounted(10)), forWeb(pool(10))}} {
		for _, reserveFirst := range []bool{true, false} {
			for _, heard := range []string{"listed", "listed with its result", "status first", "status first, report late", "status later", "provider away"} {
				t.Run(fmt.Sprintf("%s, reserve first %v, %s", disk.op.Type, reserveFirst, heard), func(t *testing.T) {
					x := small(t, pool(90).Add(disk.before).Add(bag("cpus:1")))
					if reserveFirst {
						x.do(reserve)
					}
					x.cycle()
					if x.do(byFramework(disk.op)); !reserveFirst {
						x.do(reserve)
					}
					status := x.made(disk.after)
					listed := ReportedOperation{ID: "d", Framework: "f1", ResourceVersion: status.ResourceVersion, State: OperationFinished}
					report := func(shown resources.Bag, operations ...ReportedOperation) Command {
						return UpdateAgent{Agent: "a1", Total: new(pool(90).Add(shown).Add(bag("cpus:1"))), Operations: operations}
					}
					told := listed
					told.Converted = disk.after
					x.do(map[string][]Command{
						"listed":                    {report(disk.after, listed)},
						"listed with its result":    {report(disk.after, told)},
						"status first":              {status, report(disk.after)},
						"status first, report late": {status, report(disk.before)},
						"status later":              {report(disk.after), report(disk.after), status},
						"provider away":             {status, UpdateAgent{Agent: "a1", Total: new(bag("cpus:1"))}, report(disk.after)},
					}[heard]...)
					if heard == "status first, report late" && !reserveFirst {
						x.do(report(disk.after)) // Nothing shows that report to be late, so the next one must mend the total.
					}
					x.requireTotal(bag("cpus:1"), rest, disk.after)
					x.do(report(disk.after), x.says("r", OperationFinished))
					x.requireTotal(bag("cpus:1"), rest, disk.after)
				})
			}
		}
	}
}

func TestUnreserveReachesADiskThatWasMadeWhileItsProviderWasAway(t *testing.T) {
	cpus, disk := bag("cpus:1"), forWeb(mounted(10))
	create := operationOn("d", resources.OpCreateDisk, forWeb(pool(10)))
	create.TargetType = resources.SourceMount
	for _, madeFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("made first ", madeFirst), func(t *testing.T) {
			x := small(t, cpus.Add(forWeb(pool(10))))
			x.cycle()
			x.do(byFramework(create), UpdateAgent{Agent: "a1", Total: &cpus, ResourceVersion: new(uint64(1))})
			if madeFirst {
				x.do(x.made(disk))
			}
			id := x.ask(unreserveWeb).ID
			if !madeFirst {
				x.do(x.made(disk))
			}
			x.do(reportAt(1, cpus.Add(disk)))
			x.requireFinishes(id, cpus, mounted(10))
		})
	}
}
