package mesos

import (
	"cmp"
	"slices"
)

type task struct {
	ID        word   `json:"id"`
	TaskID    word   `json:"task_id"`
	Framework word   `json:"framework_id"`
	Executor  word   `json:"executor_id"`
	Slave     word   `json:"slave_id"`
	Agent     word   `json:"agent_id"`
	State     string `json:"state"`
	Role      string `json:"role"`
	Resources amount `json:"resources"`
}

type executor struct {
	ID        word   `json:"executor_id"`
	Framework word   `json:"framework_id"`
	Agent     word   `json:"slave_id"`
	Role      string `json:"role"`
	Resources amount `json:"resources"`
}

// A holder is a task or an executor. An executor's resources do not include its tasks'.
type holder struct {
	record
	framework, agent, executor string
	// role is empty before Mesos 1.2, when a framework had only one.
	role string
	held amount
}

// ended are the states in which a task holds nothing, though Mesos lists it until the framework acknowledges.
var ended = []string{
	"TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_LOST", "TASK_ERROR",
	"TASK_DROPPED", "TASK_GONE", "TASK_GONE_BY_OPERATOR", "TASK_UNREACHABLE",
}

const unreachableTasks = "unreachable tasks are left out, since Mesos counts nothing for them until their agents return"

func (r *Reply) addTask(t task) {
	if slices.Contains(ended, t.State) {
		return
	}
	id := cmp.Or(t.ID, t.TaskID)
	// An agent names a command executor after its task, and reports usage under that name.
	r.addHolder("task "+string(id), executor{cmp.Or(t.Executor, id), t.Framework, cmp.Or(t.Slave, t.Agent), t.Role, t.Resources})
}

func (r *Reply) addExecutor(e executor) {
	// /state has an empty object for an executor that the principal may not view.
	if !e.Resources.bag.Empty() {
		r.addHolder("executor "+string(e.ID), e)
	}
}

func (r *Reply) addHolder(name string, e executor) {
	h := &holder{
		record:    record{r.file, name + " of " + string(e.Framework) + " on " + string(e.Agent)},
		framework: string(e.Framework), agent: string(e.Agent), executor: string(e.ID), role: e.Role, held: e.Resources,
	}
	// Mesos allocates all of a task or an executor to one role.
	for role := range e.Resources.byRole {
		h.role = max(h.role, role)
	}
	r.holders = append(r.holders, h)
}

func (h *holder) rank() int {
	if h.held.full {
		return 1
	}
	return 0
}

func (h *holder) agrees(g *holder) bool { return flat(h.held.bag).Equal(flat(g.held.bag)) }
