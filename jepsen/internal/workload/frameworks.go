package workload

import (
	"fmt"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/jepsen/internal/history"
)

// Each framework has a role of the same name.
const (
	web      = "web"
	db       = "db"       // It reserves and unreserves, and works on disks.
	borrower = "borrower" // It takes only what is revocable.
	capped   = "capped"   // It has a limit.

	cappedCPUs = 3
)

var frameworks = []allocator.AddFramework{
	{Framework: web, Roles: []string{web}},
	{Framework: db, Roles: []string{db}},
	{Framework: borrower, Roles: []string{borrower}, Capabilities: []allocator.Capability{allocator.RevocableResources}},
	{Framework: capped, Roles: []string{capped}},
}

var oneCPU = resources.MustParse("cpus:1")

func (m *master) handleEvent(event allocator.Event) {
	switch {
	case event.Type == allocator.EventOffer && m.busy.Err() == nil:
		m.answer(event)
	case event.Type == allocator.EventInverseOffer:
		m.answerInverse(event)
	case event.Type == allocator.EventEviction:
		m.finish("evict", event.Agent, event.Executor)
	case event.Type == allocator.EventOperationStatus && event.Role == db && event.State.Terminal():
		m.session.Queue(m.alive, allocator.AcknowledgeOperation{Framework: event.Framework, ID: event.ID})
	}
}

func (m *master) newName(prefix string) string {
	m.made++
	return fmt.Sprintf("%s-%d-%d", prefix, m.epoch, m.made)
}

// answer declines an offer, or unreserves a part of it, or launches a task on it, or reserves, or both, or works on its disks.
func (m *master) answer(offer allocator.Event) {
	accept := allocator.Accept{Framework: offer.Framework, Offers: []string{offer.ID}, RefuseSeconds: 0.3}
	if offer.Framework == db && m.IntN(4) > 0 && m.useDisk(offer, accept) {
		return
	}
	cpus := offer.Resources.Filter(func(k *resources.Kind) bool { return k.Name == "cpus" && k.Revocable == (offer.Framework == borrower) })
	if reserved := slices.Collect(cpus.Filter((*resources.Kind).Dynamic).All()); len(reserved) > 0 && m.IntN(4) == 0 {
		m.unreserveOffer(accept, reserved[m.IntN(len(reserved))])
		return
	}
	if offer.Framework == db && cpus.Contains(oneCPU) && m.IntN(3) > 0 {
		reserve := resources.Reserve(oneCPU, labelled(db, m.newName("reservation")))
		accept.Operations = []resources.Operation{reserve}
		cpus, _ = reserve.Apply(oneCPU) // It is all there.
	}
	if choices := slices.Collect(cpus.All()); len(choices) > 0 && m.IntN(3) > 0 {
		piece := choices[m.IntN(len(choices))]
		piece.Scalar = min(piece.Scalar, resources.Unit)
		accept.Use = []allocator.Launch{{Executor: m.newName("task"), Resources: bagOf(piece)}}
	}
	m.accept(offer, accept)
}

// accept sends an answer to an offer, and then starts its task, if it has one.
func (m *master) accept(offer allocator.Event, accept allocator.Accept) {
	kind := history.Accept
	if accept.Operations == nil && accept.Use == nil {
		kind = history.Decline // This is how an offer is declined by its ID.
	}
	if !m.do(history.Op{Kind: kind, Key: offer.ID}, accept) || accept.Use == nil {
		return
	}
	m.withOwn(offer.Agent, func(g *agent) {
		launch := accept.Use[0]
		g.tasks[launch.Executor] = &task{Holding: allocator.Holding{Framework: offer.Framework, Role: offer.Role, Executor: launch.Executor, Resources: launch.Resources}}
		running := history.Amounts{}
		for _, t := range g.tasks {
			running["cpus"] += int64(t.Resources.Filter(func(k *resources.Kind) bool { return !k.Revocable }).Size("cpus"))
		}
		m.recorder.With(func(h *history.History) {
			h.Launches = append(h.Launches, history.Launch{Agent: g.id, Task: launch.Executor, Running: running, Capacity: amounts(capacity)})
		})
	})
}

// unreserveOffer unreserves what an offer has. Once that is acknowledged, it binds as an operator's unreserve does.
func (m *master) unreserveOffer(accept allocator.Accept, reserved resources.Resource) {
	accept.Operations = []resources.Operation{resources.Unreserve(bagOf(reserved))}
	m.do(history.Op{Kind: history.Accept, Key: accept.Offers[0], Unreserves: label(reserved)}, accept)
}

// finish ends a task, if it runs, and only then gives its resources back.
func (m *master) finish(why history.Kind, id, name string) {
	var t *task
	m.withOwn(id, func(g *agent) {
		t = g.tasks[name]
		delete(g.tasks, name)
	})
	if t != nil {
		m.do(history.Op{Kind: why, Key: name}, allocator.Release{Framework: t.Framework, Agent: id, Role: t.Role, Executor: name})
	}
}

// unreserve gives up one of the reservations that an agent has made, even if it is in use, has a volume or is away.
func (m *master) unreserve(id string) {
	var made []resources.Resource
	m.withOwn(id, func(g *agent) {
		made = slices.Collect(g.state.Total.Add(g.away).Filter((*resources.Kind).Dynamic).All())
	})
	if len(made) > 0 {
		labels := made[m.IntN(len(made))].Reservations[0].Labels
		m.do(history.Op{Kind: history.Unreserve, Key: labels.Labels[0].Value}, allocator.Unreserve{Role: db, Agent: id, Labels: labels, DestroyVolumes: true})
	}
}

// endReservedTasks ends the tasks on reservations, for which an unreserve may be waiting.
func (m *master) endReservedTasks() {
	for _, id := range m.fleet.ids() {
		var tasks []allocator.Holding
		m.withOwn(id, func(g *agent) { tasks = g.holdings() })
		for _, t := range tasks {
			if t.Resources.Any((*resources.Kind).Reserved) {
				m.finish("release", id, t.Executor)
			}
		}
	}
}
