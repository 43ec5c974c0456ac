package client

import (
	"errors"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

// A Task is an executor on an agent: a member of a request to launch, or anything to evict. It is plain JSON, so an agent can keep it.
type Task struct {
	Framework string    `json:"framework"`
	Role      string    `json:"role"`
	Executor  string    `json:"executor"`
	Agent     AgentInfo `json:"agent"`

	Resources resources.Bag `json:"resources"`
	// Request, Group and Devices are as in an [allocator.Member]. A task that came from an offer has none.
	Request string           `json:"request,omitzero"`
	Group   int              `json:"group,omitzero"`
	Devices map[string][]int `json:"devices,omitzero"`

	// Evicted says that it must stop. Cause says why, unless it held revocable resources.
	Evicted bool                    `json:"evicted,omitzero"`
	Cause   allocator.EvictionCause `json:"cause,omitzero"`
}

// Holding is how an [AgentReport] lists the task while it runs.
func (t Task) Holding() allocator.Holding {
	return allocator.Holding{Framework: t.Framework, Role: t.Role, Executor: t.Executor, Resources: t.Resources}
}

// Release is how an [AgentReport] lists the task once it has ended. It is then done, unless it was evicted or Requeue is set.
func (t Task) Release() allocator.Release {
	return allocator.Release{Framework: t.Framework, Agent: t.Agent.ID, Role: t.Role, Executor: t.Executor}
}

func memberTask(framework, request, role string, member allocator.Member) Task {
	return Task{
		Framework: framework, Role: role, Executor: member.Executor, Agent: AgentInfo{ID: member.Agent},
		Resources: member.Resources, Request: request, Group: member.Group, Devices: member.Devices,
	}
}

// inheritTasks learns what earlier masters were told, so that a launch which died with one is made good.
// Nothing is placed meanwhile, because every agent is recovering.
func (m *ElectedMaster) inheritTasks() error {
	// A request that has failed can still have members.
	for _, state := range []allocator.RequestState{allocator.RequestRunning, allocator.RequestFailed, allocator.RequestFinished} {
		for r, err := range m.client.Requests(m.ctx, ByState(state)) {
			if err != nil {
				return err
			}
			for _, member := range r.Members {
				m.fleet.inherit(memberTask(r.Framework, r.Request, r.Role, member))
			}
		}
	}
	for e, err := range m.client.Evictions(m.ctx) {
		if err != nil {
			return err
		}
		m.fleet.evict(Task{Framework: e.Framework, Role: e.Role, Executor: e.Executor, Agent: AgentInfo{ID: e.Agent}, Resources: e.Resources, Request: e.Request, Cause: e.Cause})
	}
	return nil
}

func (m *ElectedMaster) launch(placement allocator.Event) error {
	var standing []allocator.Member // nil until it has been read
	for _, member := range placement.Members {
		if m.settle(member.Agent) > placement.Sequence {
			// It crossed a batch that added or removed the agent. It is lost, unless it was placed in the middle of that batch.
			if standing == nil {
				r, err := m.client.Request(m.ctx, placement.Framework, placement.Request)
				if err != nil && !errors.Is(err, allocator.CodeNotFound) {
					return err
				}
				standing = append([]allocator.Member{}, r.Members...)
			}
			if !slices.ContainsFunc(standing, func(s allocator.Member) bool { return s.Executor == member.Executor }) {
				continue
			}
		}
		agent, err := m.describe(member.Agent)
		if err != nil {
			return err
		}
		task := memberTask(placement.Framework, placement.Request, placement.Role, member)
		m.fleet.put(task)
		task.Agent = agent
		m.config.Launch(task)
	}
	return nil
}

func (m *ElectedMaster) evict(e allocator.Event) error {
	agent, err := m.describe(e.Agent)
	if err == nil {
		m.config.Evict(m.fleet.evict(Task{Framework: e.Framework, Role: e.Role, Executor: e.Executor, Agent: agent, Resources: e.Resources, Request: e.Request, Cause: e.Cause}))
	}
	return err
}

// hand passes each task to Launch or to Evict.
func (m *ElectedMaster) hand(tasks []Task) {
	for _, task := range tasks {
		handler := m.config.Launch
		if task.Evicted {
			handler = m.config.Evict
		}
		if handler != nil {
			handler(task)
		}
	}
}
