package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// UsesRequests reports whether a seed has elected masters that run requests, in place of masters that take offers.
func UsesRequests(seed uint64) bool { return rand.New(rand.NewPCG(seed, math.MaxUint64)).IntN(3) == 0 }

const (
	racks, agentsInRack, gpusInAgent = 2, 2, 4

	jobsFramework = "jobs"
	// clockRequest can never be placed. Its age tells cluster time.
	clockRequest = "clock"
)

// Each guarantee leaves the other role a whole rack, so every job is feasible. Those of a role without one are all preemptible.
var (
	jobRoles      = []string{"vision", "speech", "batch"}
	guaranteedGPU = map[string]int64{"vision": 6, "speech": 4}
	addJobs       = allocator.AddFramework{Framework: jobsFramework, Roles: jobRoles, Suppressed: jobRoles}
)

// jobTime stretches less than slowed does, so that the slowest run still has several masters, and its jobs end within the patience.
func (w *Workload) jobTime(d time.Duration) time.Duration {
	return min(w.slowed(d), d*time.Duration(2+w.Slowness/8))
}

// pauseJobs is like pause, in job time.
func (a actor) pauseJobs(ctx context.Context, mean time.Duration) bool {
	return a.pause(ctx, a.jobTime(mean)/a.slowed(1))
}

func (w *Workload) agentTimeout() time.Duration { return w.jobTime(time.Second) }

// recordRequests does nothing after the stop, since the timers of agents and links outlast that.
func (w *Workload) recordRequests(use func(*history.Requests)) {
	w.recorder.With(func(h *history.History) {
		if w.ctx.Err() == nil {
			use(h.Requests)
		}
	})
}

// setUpRequests starts the candidates, their agents, and the operators who look after those.
func (w *Workload) setUpRequests(ctx context.Context, session *client.Session) error {
	record := &history.Requests{
		Machines: map[string]history.Machine{}, Guarantees: map[string]history.Amounts{}, Jobs: map[string]*history.Job{}, AgentTimeout: w.agentTimeout(),
	}
	commands := []allocator.Command{
		// The operators' agents never come to a new master, and nobody is preempted while it waits for
		// agents. With these settings the wait soon ends in an alarm, which removes none of them.
		allocator.Configure{AgentReregisterTimeoutSeconds: new(w.jobTime(400 * time.Millisecond).Seconds()), RecoveryRemovalLimit: new(0.0)},
		addJobs,
		allocator.AddRequest{Framework: jobsFramework, Request: clockRequest, Role: jobRoles[0], Groups: []allocator.Group{
			{Resources: resources.MustParse("cpus:1"), Where: []allocator.Where{{Attribute: "rack", In: []string{"none"}}}},
		}},
	}
	w.gpus = new(gpuFleet)
	for i := range racks * agentsInRack {
		id, rack := fmt.Sprint("agent-", i+1), fmt.Sprint("r", i/agentsInRack+1)
		attributes, err := resources.ParseAttributes("rack:" + rack)
		if err != nil {
			return err
		}
		g := &gpuAgent{actor: w.actor(id), self: allocator.AddAgent{Agent: id, Attributes: attributes, Total: resources.MustParse(fmt.Sprint("cpus:16;gpus:", gpusInAgent))}}
		g.start()
		w.gpus.agents, record.Machines[id] = append(w.gpus.agents, g), history.Machine{Rack: rack, GPUs: gpusInAgent}
		commands = append(commands, g.self)
	}
	for _, role := range jobRoles {
		if gpus := guaranteedGPU[role]; gpus > 0 {
			record.Guarantees[role] = history.Amounts{"gpus": gpus * 1000}
			commands = append(commands, allocator.SetQuota{Role: role, Guarantees: map[string]float64{"gpus": float64(gpus)}})
		}
	}
	for _, command := range commands {
		if _, err := session.Do(ctx, command); err != nil {
			return err
		}
	}
	w.recorder.With(func(h *history.History) { h.Requests = record })

	for i := range 2 + w.actor("").IntN(2) {
		w.spawn(&w.rest, fmt.Sprint("candidate ", i), actor.stand)
	}
	for _, g := range w.gpus.agents {
		w.spawn(&w.rest, g.self.Agent, func(a actor) { a.reportToMasters(g) })
	}
	w.spawn(&w.producers, "disturber", actor.disturbAgents)
	w.spawn(&w.producers, "maintainer", actor.drainAgents)
	w.spawn(&w.producers, "accountant", actor.readAccounts)
	return nil
}

// drainAgents drains one at a time, and leaves none drained. It has a session to
// itself, since a call that shares a batch may take effect before the index of its result.
func (a actor) drainAgents() {
	session, err := a.cluster.OpenSession(a.ctx)
	if err != nil {
		return
	}
	context.AfterFunc(a.ctx, func() { _ = session.Close(a.ctx) }) // It only ends the sender.
	for a.pauseJobs(a.busy, time.Second) {
		id := a.gpus.agents[a.IntN(len(a.gpus.agents))].self.Agent
		command, drain := allocator.DrainAgent{Agent: id}, history.Drain{Agent: id, Due: history.Forever}
		if a.IntN(3) > 0 {
			deadline := a.jobTime(time.Duration(a.IntN(3)) * 150 * time.Millisecond)
			command.DeadlineSeconds, drain.Due = new(deadline.Seconds()), a.recorder.Now()+deadline
		}
		began, _ := a.write(a.ctx, session, history.Op{Key: id}, command)
		a.pauseJobs(a.busy, 800*time.Millisecond)
		ended, _ := a.write(a.ctx, session, history.Op{Key: id}, allocator.UndrainAgent{Agent: id})
		drain.From, drain.Until, drain.End = began.Index, ended.Index, ended.Return
		a.recorder.With(func(h *history.History) { h.Requests.Drains = append(h.Requests.Drains, drain) })
	}
}

// probeRequests adds a gang that needs a whole rack.
func (w *Workload) probeRequests(ctx context.Context, session *client.Session) error {
	job := history.Job{Role: jobRoles[0], Count: agentsInRack, GPUs: gpusInAgent * 1000, Gang: true, InRack: true}
	if op := w.actor(probe).addJob(ctx, session, probe, job); op.Outcome != history.OK {
		return errors.New(op.Error)
	}
	return nil
}
