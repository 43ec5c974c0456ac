package client

import (
	"cmp"
	"slices"

	"github.com/allot/allot/allocator"
)

// An AgentReport is all that an agent tells its master. The agent sends one every few
// seconds, and when a task ends. It is plain JSON, and may be lost or repeated.
type AgentReport struct {
	// Agent describes the agent. Its Used is all that runs now. The rest is read only when the agent is added.
	Agent allocator.AddAgent `json:"agent"`
	// Ended are the tasks that have ended. The agent lists each until a report of it has been taken.
	Ended []allocator.Release `json:"ended,omitzero"`
	// Restart is a random text that the agent draws when it starts, and sends until a report has been taken. Until then it
	// launches nothing. A member that this first report lacks may have been cut short, so it is lost and waits again.
	// One that a later report lacks has yet to arrive, and is launched.
	Restart string `json:"restart,omitzero"`
	// Operations is the answer of the agent's [AgentState], if the master has a Send function.
	Operations FromAgent `json:"operations,omitzero"`
}

// Report takes an agent's report. It releases what has ended, adds the agent if it is new to this master, was
// removed or has restarted, and calls Launch and Evict for what the agent has yet to do. A report with no news costs
// no write. It waits for as long as the master leads.
//
// After an error, the agent sends it again. If that wraps [allocator.CodeAgentGone], the agent must shut down.
func (m *ElectedMaster) Report(report AgentReport) error {
	if m.ctx.Err() != nil {
		return classify(allocator.CodeFenced.Errorf("this master no longer leads"))
	}
	due, err := m.takeReport(report)
	m.hand(due) // No lock is held, so Launch and Evict may report too.
	return err
}

func (m *ElectedMaster) takeReport(report AgentReport) (due []Task, err error) {
	a := m.fleet.beginReport(report.Agent.Agent)
	defer m.fleet.endReport(a)
	// Releases go first, because adding the agent would count a member that has ended as lost.
	if err := m.release(report); err != nil {
		return nil, err
	}
	m.settle(report.Agent.Agent)
	m.fleet.mu.Lock()
	registered := a.registered
	m.fleet.mu.Unlock()
	switch restarted := report.Restart != "" && report.Restart != a.restart; {
	case restarted || !registered:
		err = m.register(a, report, restarted)
	case m.courier != nil && !report.Operations.Empty():
		err = m.courier.Receive(m.ctx, report.Agent.Agent, report.Operations)
	}
	if err != nil {
		return nil, err
	}
	a.restart = cmp.Or(report.Restart, a.restart)
	running := keysOf(report.Agent.Used)
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	return a.tasksWhere(func(t fleetTask) bool { return t.Evicted || !running[t.key()] }), nil
}

func (m *ElectedMaster) release(report AgentReport) error {
	calls := make([]*Call, len(report.Ended))
	for i, release := range report.Ended {
		release.Agent = report.Agent.Agent
		calls[i] = m.Queue(m.ctx, release)
	}
	for _, call := range calls {
		if _, err := call.Wait(m.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *ElectedMaster) register(a *fleetAgent, report AgentReport, restarted bool) (err error) {
	add := report.Agent
	if !restarted {
		// A launch may still be on its way, so a member keeps its room until the agent has ended it, even if it was evicted.
		running := keysOf(add.Used)
		add.Used = slices.Clip(add.Used)
		m.fleet.mu.Lock()
		for _, task := range a.tasksWhere(func(t fleetTask) bool { return t.Request != "" && !t.givenUp && !running[t.key()] }) {
			add.Used = append(add.Used, task.Holding())
		}
		m.fleet.mu.Unlock()
	}
	switch {
	case m.courier == nil:
		_, err = m.AddAgent(m.ctx, add)
	case report.Operations.Report == nil:
		m.config.Send(describeAdded(add), ToAgent{Report: true})
		err = classify(allocator.CodeNotFound.Errorf("agent: %q has been asked for the report of its operations, with which to register", add.Agent))
	default:
		err = m.courier.AddAgent(m.ctx, add, report.Operations)
	}
	m.settle(add.Agent)
	return err
}

func (f *fleet) beginReport(id string) *fleetAgent {
	f.mu.Lock()
	a := f.agent(id)
	a.reports++
	f.mu.Unlock()
	a.reporting.Lock()
	return a
}

func (f *fleet) endReport(a *fleetAgent) {
	a.reporting.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	a.reports, a.silence = a.reports-1, 0
	f.prune(a)
}

// checksPerTimeout is how often silence is looked for within the AgentTimeout.
const checksPerTimeout = 4

// removeSilentAgents counts checks and not time, so that a pause of the master does not count against its agents.
func (m *ElectedMaster) removeSilentAgents() {
	for {
		sleep(m.ctx, m.config.AgentTimeout/checksPerTimeout)
		if m.ctx.Err() != nil {
			return
		}
		for _, id := range m.fleet.silent() {
			m.Queue(m.ctx, allocator.RemoveAgent{Agent: id})
		}
	}
}

func (f *fleet) silent() (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// If no agent at all has found this master, the fault is likelier to be its own.
	reachable := false
	for _, a := range f.agents {
		reachable = reachable || a.registered
	}
	for id, a := range f.agents {
		if (a.registered || a.inherited && reachable) && a.reports+len(a.pending) == 0 {
			if a.silence++; a.silence > checksPerTimeout {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
