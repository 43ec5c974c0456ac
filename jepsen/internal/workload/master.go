package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// A master makes all its decisions in one goroutine, so what it tells Allot of an agent's tasks is never out of date.
type master struct {
	actor
	session *client.Session
	courier *client.Courier
	inbox   chan agentMessage
	made    int // names
}

type agentMessage struct {
	agent   string
	message client.FromAgent
	// providerMoves is the agent's count when it sent the message.
	providerMoves int
}

func (a actor) electMasters() {
	for epoch := uint64(1); a.ctx.Err() == nil; epoch++ {
		a.runMaster(epoch)
	}
}

// runMaster runs one master. At the end the master either crashes, or stops reading events and goes on
// sending while the next takes over.
func (a actor) runMaster(epoch uint64) {
	alive, crash := context.WithCancel(a.ctx)
	hearing, deafen := context.WithCancel(alive)
	defer deafen()
	m, marker := a.newMaster(alive, epoch), a.newMaster(alive, epoch)
	if !m.open() {
		crash()
		return
	}
	a.fleet.Lock()
	a.fleet.epoch, marker.session = epoch, m.session
	a.fleet.Unlock()
	a.rest.Go(marker.mark)
	a.rest.Go(func() { m.serve(hearing) })
	if a.pause(a.busy, 3*time.Second/time.Duration(max(1, a.Slowness/2))) && epoch > 1 {
		a.newMaster(alive, epoch-1).open() // It won an earlier election, and comes late.
	}
	if a.busy.Err() != nil {
		<-a.ctx.Done()
	}
	context.AfterFunc(a.ctx, crash)
	if a.IntN(3) == 0 {
		crash()
	}
}

func (a actor) newMaster(alive context.Context, epoch uint64) *master {
	m := &master{actor: a.actor(fmt.Sprint("master ", epoch)), inbox: make(chan agentMessage, 64)}
	m.alive, m.epoch = alive, epoch
	return m
}

func (m *master) open() bool {
	return m.record(history.Op{Kind: history.Open}, func(*history.Op) (err error) {
		if m.session, err = m.cluster.OpenMaster(m.alive, m.epoch); err == nil {
			context.AfterFunc(m.alive, func() { _ = m.session.Close(m.alive) }) // It drops what is queued, as a crash does.
		}
		return err
	}).Outcome == history.OK
}

// mark keeps writing a value that identifies this master, for as long as the cluster accepts it.
func (m *master) mark() {
	role := fmt.Sprint("master-", m.epoch)
	for n := 2; m.pause(m.busy, 50*time.Millisecond) && m.session.Err() == nil; n++ {
		m.do(history.Op{Kind: history.Mark, Key: role, Value: n}, allocator.SetWeights{Weights: map[string]float64{role: float64(n)}})
	}
}

func (m *master) do(op history.Op, command allocator.Command) bool {
	op, _ = m.write(m.alive, m.session, op, command)
	return op.Outcome == history.OK
}

func (m *master) serve(hearing context.Context) {
	m.courier = m.session.NewCourier(100*time.Millisecond, m.sendToAgent)
	events := make(chan allocator.Event)
	go func() {
		for event, err := range m.session.Events(hearing) {
			if err == nil {
				select {
				case events <- event:
				case <-hearing.Done():
				}
			}
		}
	}()
	if !m.guarantee() {
		return
	}
	for _, framework := range frameworks {
		m.do(history.Op{Key: framework.Framework}, framework)
	}
	for chores := time.Tick(m.slowed(40 * time.Millisecond)); m.alive.Err() == nil && m.session.Err() == nil; {
		select {
		case event := <-events:
			m.handleEvent(event)
		case l := <-m.inbox:
			m.receive(l)
		case <-chores:
			m.syncFleet()
			if m.busy.Err() == nil {
				m.disturb()
			} else {
				m.endReservedTasks()
				m.settleProviders()
			}
		}
	}
}

// withOwn reports whether an agent is registered with this master.
func (m *master) withOwn(id string, use func(*agent)) bool {
	return m.fleet.with(id, func(g *agent) bool {
		if g.master == m {
			use(g)
		}
		return g.master == m
	})
}

// receive passes on a message, unless it has nothing to commit.
func (m *master) receive(l agentMessage) {
	registered := m.withOwn(l.agent, func(g *agent) {
		if l.providerMoves < g.providerMoves {
			l.message.Report = nil // No version orders a provider's moves, so the master must.
		}
	})
	ended := func(op allocator.ReportedOperation) bool { return op.State.Terminal() }
	if !registered || l.message.Report == nil && !slices.ContainsFunc(l.message.Statuses, ended) {
		return
	}
	m.record(history.Op{Kind: "agent's message", Key: l.agent}, func(*history.Op) error {
		err := m.courier.Receive(m.alive, l.agent, l.message)
		if errors.Is(err, allocator.CodeNotFound) {
			m.withOwn(l.agent, func(g *agent) { g.master = nil })
		}
		return err
	})
}

// syncFleet repeats the registry's removals, and lets one agent register.
func (m *master) syncFleet() {
	m.fleet.Lock()
	pendingGone := slices.Clone(m.fleet.pendingGone)
	m.fleet.Unlock()
	for _, id := range pendingGone {
		if m.do(history.Op{Kind: history.Remove, Key: id}, allocator.RemoveAgent{Agent: id, Gone: true}) {
			m.fleet.Lock()
			m.fleet.pendingGone = slices.DeleteFunc(m.fleet.pendingGone, func(other string) bool { return other == id })
			m.fleet.Unlock()
		}
	}
	for _, id := range m.fleet.ids() {
		var report client.FromAgent
		add := allocator.AddAgent{Agent: id}
		if m.fleet.with(id, func(g *agent) bool {
			if g.master == m || m.fleet.epoch > m.epoch {
				return false
			}
			g.master, report, add.Used = m, g.state.Report(), g.holdings()
			add.Unavailability, g.asked = g.window, nil
			return true
		}) {
			m.record(history.Op{Kind: "register", Key: id}, func(*history.Op) error { return m.courier.AddAgent(m.alive, add, report) })
			return
		}
	}
}

// disturb makes one random thing happen to an agent, and lets some disk operations end.
func (m *master) disturb() {
	id := m.fleet.ids()[m.IntN(fleetSize)]
	for _, other := range m.fleet.ids() {
		if m.IntN(4) == 0 {
			m.finishDiskOperation(other)
		}
	}
	switch n := m.IntN(100); {
	case n < 3: // Its tasks die with it, or it could bring their role past its limit when it returns.
		if m.withOwn(id, func(g *agent) { g.master, g.tasks = nil, map[string]*task{} }) {
			m.do(history.Op{Key: id}, allocator.RemoveAgent{Agent: id})
		}
	case n < 4:
		m.withOwn(id, func(*agent) {
			delete(m.fleet.agents, id)
			m.fleet.pendingGone = append(m.fleet.pendingGone, id)
			m.fleet.grow()
		})
	case n < 10:
		m.changeWindow(id)
	case n < 20, n < 36 && m.providerIsAway(id):
		m.moveProvider(id)
	case n < 36:
		m.sendToAgent(id, client.ToAgent{Report: true})
	case n < 54:
		m.unreserve(id)
	default:
		var tasks []allocator.Holding
		m.withOwn(id, func(g *agent) { tasks = g.holdings() })
		if len(tasks) > 0 {
			m.finish("release", id, tasks[m.IntN(len(tasks))].Executor)
		}
	}
}
