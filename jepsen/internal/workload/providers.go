package workload

import (
	"fmt"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

func (m *master) providerIsAway(id string) bool {
	return m.fleet.with(id, func(g *agent) bool { return !g.away.Empty() })
}

// moveProvider has an agent's provider leave, or come back. The report of that is neither lost nor overtaken.
func (m *master) moveProvider(id string) {
	var moved agentMessage
	if m.withOwn(id, func(g *agent) {
		leaving := g.state.Total.Filter(func(k *resources.Kind) bool { return k.Provider != "" })
		g.state.Total, g.away = g.state.Total.Sub(leaving).Add(g.away), leaving
		g.providerMoves++
		moved = agentMessage{id, g.state.Report(), g.providerMoves}
	}) {
		m.receive(moved)
	}
}

// finishDiskOperation ends the oldest one that runs on an agent, if any does. A provider goes on working while it is away.
func (m *master) finishDiskOperation(id string) {
	m.withOwn(id, func(g *agent) {
		running := g.state.Running()
		if len(running) == 0 {
			return
		}
		op, failure := running[0], m.outcome()
		made := converted(g, op)
		if failure != nil {
			m.recordFailure(g, op)
		} else if rest, err := op.Operation.Apply(g.away); err == nil {
			g.away = rest.Add(made)
		}
		m.sendToMaster(g, g.state.Finish(op, made, failure))
	})
}

// converted is what a disk operation makes. It keeps its source's reservation.
func converted(g *agent, op allocator.ReportedOperation) resources.Bag {
	disk := op.Operation.Resources[0]
	disk.Disk = pool
	if op.Operation.Type == resources.OpCreateDisk {
		id := fmt.Sprintf("disk-%d-of-%s", op.ResourceVersion, g.id)
		disk.Disk = &resources.Disk{Source: &resources.Source{Type: op.Operation.TargetType, ID: &id, Profile: pool.Source.Profile}}
	}
	return bagOf(disk)
}

// settleProviders brings the providers back, and has them finish their work.
func (m *master) settleProviders() {
	for _, id := range m.fleet.ids() {
		if m.providerIsAway(id) {
			m.moveProvider(id)
		}
		m.finishDiskOperation(id)
	}
}
