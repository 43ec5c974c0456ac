package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/allocator/usage"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

const fleetSize = 6

var capacity = resources.MustParse("cpus:6;mem:6000")

// A fleet is what outlasts a master: the agents, and a registry of those that are gone for good.
type fleet struct {
	sync.Mutex
	agents map[string]*agent
	made   int
	// pendingGone are the agents that are gone, until Allot has acknowledged that.
	pendingGone []string
	// epoch is that of the newest master that has opened its session.
	epoch uint64
	// guaranteed says that Allot has acknowledged the guarantees.
	guaranteed bool
}

type agent struct {
	id    string
	state client.AgentState
	tasks map[string]*task
	// master is the only one that it listens to, and nil while it is not registered.
	master *master

	// away has the provider's resources while they are not in the total, and providerMoves counts its comings and goings.
	away          resources.Bag
	providerMoves int

	// window is its maintenance, if any. Asked are the frameworks that have heard of it from this master, and not answered.
	window *allocator.Window
	asked  []string
}

type task struct {
	allocator.Holding
	cpuSeconds float64
}

func newFleet() *fleet {
	f := &fleet{agents: map[string]*agent{}}
	for range fleetSize {
		f.grow()
	}
	return f
}

func (f *fleet) grow() {
	f.made++
	id := fmt.Sprint("agent-", f.made)
	f.agents[id] = &agent{id: id, state: client.AgentState{Total: capacity.Add(disks).Add(bandwidth)}, tasks: map[string]*task{}}
}

func (f *fleet) ids() []string {
	f.Lock()
	defer f.Unlock()
	return slices.Sorted(maps.Keys(f.agents))
}

// with reports whether an agent exists and the function returned true.
func (f *fleet) with(id string, use func(*agent) bool) bool {
	f.Lock()
	defer f.Unlock()
	return f.agents[id] != nil && use(f.agents[id])
}

func (g *agent) holdings() (list []allocator.Holding) {
	for _, name := range slices.Sorted(maps.Keys(g.tasks)) {
		list = append(list, g.tasks[name].Holding)
	}
	return list
}

// transmit is the link between a master and an agent. Until it is calm, it loses, repeats and reorders.
func (w *Workload) transmit(deliver func()) {
	if w.busy.Err() != nil {
		go deliver()
		return
	}
	for range []int{0, 1, 1, 1, 2}[rand.IntN(5)] {
		time.AfterFunc(rand.N([]time.Duration{5, 5, 50, 1500}[rand.IntN(4)]*time.Millisecond), deliver)
	}
}

// sendToAgent carries a message to an agent, and its answer back.
func (m *master) sendToAgent(id string, message client.ToAgent) {
	m.transmit(func() {
		m.withOwn(id, func(g *agent) {
			before := g.state.ResourceVersion
			answer := g.state.Handle(message, func(op allocator.ReportedOperation) error {
				m.recorder.With(func(h *history.History) { h.Performed = append(h.Performed, op.Framework+"/"+op.ID) })
				return m.outcome()
			})
			for _, op := range answer.Statuses {
				if op.ResourceVersion > before && op.State == allocator.OperationFailed {
					m.recordFailure(g, op)
				}
			}
			m.sendToMaster(g, answer)
		})
	})
}

// sendToMaster carries an agent's message. The caller holds the fleet's lock.
func (m *master) sendToMaster(g *agent, message client.FromAgent) {
	sent := agentMessage{g.id, message, g.providerMoves}
	m.transmit(func() {
		select {
		case m.inbox <- sent:
		default:
		}
	})
}

var errAgentFailed = errors.New("the agent was made to fail it")

// outcome is how an agent's next piece of work ends. Once it is calm, nothing is made to fail.
func (w *Workload) outcome() error {
	if w.busy.Err() == nil && rand.IntN(5) == 0 {
		return errAgentFailed
	}
	return nil
}

func (w *Workload) recordFailure(g *agent, op allocator.ReportedOperation) {
	failure := history.Failure{Agent: g.id, Resources: amounts(bagOf(op.Operation.Resources...))}
	w.recorder.With(func(h *history.History) { h.Fleet.Failures = append(h.Fleet.Failures, failure) })
}

// reportUsage has the load swing, so that resources are lent and taken back.
func (a actor) reportUsage() {
	for last := a.recorder.Now(); a.pause(a.busy, 400*time.Millisecond); {
		now := a.recorder.Now()
		for _, id := range a.fleet.ids() {
			var report usage.Report
			load := []float64{0.05, 0.05, 0.05, 1}[a.IntN(4)]
			a.fleet.with(id, func(g *agent) bool {
				for _, t := range g.tasks {
					t.cpuSeconds += load * t.Resources.Size("cpus").Float() * (now - last).Seconds()
					report.Executors = append(report.Executors, usage.Sample{Framework: t.Framework, Executor: t.Executor, Statistics: &usage.Statistics{
						Timestamp: new(1e9 + now.Seconds()), CPUsUserTimeSecs: new(t.cpuSeconds), CPUsSystemTimeSecs: new(0.0),
					}})
				}
				return true
			})
			a.record(history.Op{Kind: history.Usage, Key: id}, func(*history.Op) error {
				ctx, cancel := context.WithTimeout(a.ctx, time.Second)
				defer cancel()
				_, err := a.cluster.ReportUsage(ctx, id, report)
				return err
			})
		}
		last = now
	}
}
