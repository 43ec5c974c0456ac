package client

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
)

// A fleet is what an elected master knows of the agents, and of the tasks that it must launch or evict on them.
type fleet struct {
	mu     sync.Mutex
	agents map[string]*fleetAgent
}

type fleetAgent struct {
	info       AgentInfo
	registered bool // with this master
	inherited  bool // it had members under an earlier master, and has not been added or removed since
	// last is the result of this master's latest AddAgent or RemoveAgent, and pending those whose results are not applied yet.
	last    Result
	pending []agentChange
	tasks   map[taskKey]fleetTask

	reporting sync.Mutex // held through a report, so that one agent's do not overlap
	restart   string     // the last that a report was taken with; reporting guards it
	reports   int        // that have begun and not ended; the record stays while there are any
	silence   int        // how many checks have passed since the last report
}

type fleetTask struct {
	Task
	// givenUp says that the cluster no longer keeps room for it, though it may still have to be stopped.
	givenUp bool
}

// An agentChange is an AddAgent or, if add is nil, a RemoveAgent.
type agentChange struct {
	add  *allocator.AddAgent
	call *Call
}

type taskKey struct{ framework, role, executor string }

func (t Task) key() taskKey { return taskKey{t.Framework, t.Role, t.Executor} }

func keysOf(used []allocator.Holding) map[taskKey]bool {
	keys := make(map[taskKey]bool, len(used))
	for _, h := range used {
		keys[taskKey{h.Framework, h.Role, h.Executor}] = true
	}
	return keys
}

// agent returns an agent's record, which it makes if there is none. The caller holds f.mu.
func (f *fleet) agent(id string) *fleetAgent {
	a := f.agents[id]
	if a == nil {
		a = &fleetAgent{info: AgentInfo{ID: id}, tasks: map[taskKey]fleetTask{}}
		f.agents[id] = a
	}
	return a
}

// prune drops a record that says nothing. The caller holds f.mu.
func (f *fleet) prune(a *fleetAgent) {
	if f.agents[a.info.ID] == a && !a.registered && !a.inherited && a.last.Index == 0 && len(a.pending)+len(a.tasks)+a.reports == 0 {
		delete(f.agents, a.info.ID)
	}
}

func (f *fleet) put(task Task) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.agent(task.Agent.ID).tasks[task.key()] = fleetTask{Task: task}
}

func (f *fleet) inherit(task Task) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.agent(task.Agent.ID)
	a.tasks[task.key()], a.inherited = fleetTask{Task: task}, true
}

// evict records an eviction, and returns the task with all that is known of it.
func (f *fleet) evict(task Task) Task {
	f.mu.Lock()
	defer f.mu.Unlock()
	tasks := f.agent(task.Agent.ID).tasks
	known := tasks[task.key()]
	task.Evicted, task.Group, task.Devices = true, known.Group, known.Devices
	tasks[task.key()] = fleetTask{Task: task, givenUp: known.givenUp}
	return task
}

// orphan evicts the tasks of a framework that has been removed, and returns those on registered agents.
func (f *fleet) orphan(framework string) (evicted []Task) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.agents {
		for key, task := range a.tasks {
			if task.Framework != framework {
				continue
			}
			task.Agent, task.Evicted, task.Cause, task.givenUp = a.info, true, allocator.EvictedRemoved, true
			a.tasks[key] = task
			if a.registered {
				evicted = append(evicted, task.Task)
			}
		}
	}
	return evicted
}

// removed takes in the event of an agent's removal, unless this master has added the agent since.
func (f *fleet) removed(id string, index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.agents[id]
	if a == nil || a.registered && index < a.last.Index {
		return
	}
	// Within one entry the order is unknown. Adding the agent again is right in both cases.
	a.registered, a.inherited = false, false
	f.loseTasks(a, nil)
	if index >= a.last.Index {
		a.last = Result{}
	}
	f.prune(a)
}

// observe follows the master's own commands, by whichever method it sends them.
func (m *ElectedMaster) observe(command allocator.Command, call *Call) {
	f := &m.fleet
	change := func(id string, add *allocator.AddAgent) {
		f.mu.Lock()
		defer f.mu.Unlock()
		a := f.agent(id)
		a.pending = append(a.pending, agentChange{add, call})
		go m.settle(id)
	}
	switch c := command.(type) {
	case allocator.AddAgent:
		change(c.Agent, &c)
	case allocator.RemoveAgent:
		change(c.Agent, nil)
	case allocator.Release:
		f.mu.Lock()
		defer f.mu.Unlock()
		if a := f.agents[c.Agent]; a != nil {
			delete(a.tasks, taskKey{c.Framework, c.Role, c.Executor})
			f.prune(a)
		}
	}
}

// settle waits for the commands that add or remove an agent, and applies their results to its record. It returns
// the sequence of the last. A task is recorded only after this, so one that a result finds is older than its command.
func (m *ElectedMaster) settle(id string) (sequence uint64) {
	f := &m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.agents[id]
	if a == nil {
		return 0
	}
	for len(a.pending) > 0 {
		next := a.pending[0]
		f.mu.Unlock()
		result, err := next.call.Wait(m.ctx)
		f.mu.Lock()
		if len(a.pending) == 0 || a.pending[0] != next {
			continue // Another goroutine has applied it.
		}
		a.pending = a.pending[1:]
		if err == nil && result.Index >= a.last.Index {
			f.apply(a, next.add, Result{Index: result.Index, Sequence: result.Sequence})
		}
		f.prune(a)
	}
	return a.last.Sequence
}

func (f *fleet) apply(a *fleetAgent, add *allocator.AddAgent, result Result) {
	a.last, a.registered, a.inherited, a.silence = result, add != nil, false, 0
	if add == nil {
		f.loseTasks(a, nil)
		return
	}
	a.info = describeAdded(*add)
	f.loseTasks(a, keysOf(add.Used))
}

// lostTaskMemory is longer than a launch can be on its way.
const lostTaskMemory = time.Hour

// loseTasks gives up the tasks that are not kept. A member may then run elsewhere while its launch
// is still on its way here, so for a time it counts as evicted. The caller holds f.mu.
func (f *fleet) loseTasks(a *fleetAgent, kept map[taskKey]bool) {
	var lost []taskKey
	for key, task := range a.tasks {
		switch {
		case kept[key]:
		case task.Request == "":
			delete(a.tasks, key)
		default:
			task.Evicted, task.Cause, task.givenUp = true, cmp.Or(task.Cause, allocator.EvictedRemoved), true
			a.tasks[key], lost = task, append(lost, key)
		}
	}
	if len(lost) == 0 {
		return
	}
	time.AfterFunc(lostTaskMemory, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, key := range lost {
			delete(a.tasks, key)
		}
		f.prune(a)
	})
}

func describeAdded(add allocator.AddAgent) AgentInfo {
	return AgentInfo{add.Agent, cmp.Or(add.Hostname, add.Agent), add.Region, add.Zone, add.Attributes}
}

// describe asks the cluster only about an agent that this master has not added. Of one that is gone, it has just the ID.
func (m *ElectedMaster) describe(id string) (AgentInfo, error) {
	m.settle(id)
	m.fleet.mu.Lock()
	a := m.fleet.agents[id]
	if a != nil && a.registered {
		defer m.fleet.mu.Unlock()
		return a.info, nil
	}
	m.fleet.mu.Unlock()
	read, err := m.client.Agent(m.ctx, id)
	if errors.Is(err, allocator.CodeNotFound) {
		err = nil
	}
	return AgentInfo{id, read.Hostname, read.Region, read.Zone, read.Attributes}, err
}

// tasksWhere returns some of an agent's tasks, by executor. The caller holds the fleet's lock.
func (a *fleetAgent) tasksWhere(wanted func(fleetTask) bool) (tasks []Task) {
	for _, task := range a.tasks {
		if wanted(task) {
			task.Agent = a.info
			tasks = append(tasks, task.Task)
		}
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Compare(a.Executor, b.Executor) })
	return tasks
}
