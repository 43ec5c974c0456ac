package mesos

import (
	"cmp"
	"errors"
	"slices"

	"github.com/allot/allot/allocator"
)

// operatorReply is a reply of the v1 operator API. Mesos leaves out a list that is empty.
type operatorReply struct {
	// State has the next four members.
	State  *operatorReply `json:"get_state"`
	Agents *struct {
		Agents    []operatorAgent `json:"agents"`
		Recovered []agentInfo     `json:"recovered_agents"`
	} `json:"get_agents"`
	Frameworks *struct {
		Frameworks []operatorFramework `json:"frameworks"`
		Recovered  []frameworkInfo     `json:"recovered_frameworks"`
	} `json:"get_frameworks"`
	Tasks *struct {
		Tasks       []task `json:"tasks"`
		Orphans     []task `json:"orphan_tasks"`
		Unreachable []task `json:"unreachable_tasks"`
		// Launched is what an agent has in place of Tasks.
		Launched []struct{} `json:"launched_tasks"`
	} `json:"get_tasks"`
	Executors *struct {
		Executors []operatorExecutor `json:"executors"`
		Orphans   []operatorExecutor `json:"orphan_executors"`
	} `json:"get_executors"`

	Quota *struct {
		Status quotaStatus `json:"status"`
	} `json:"get_quota"`
	Weights *struct {
		Weights []weightInfo `json:"weight_infos"`
	} `json:"get_weights"`
	Roles *struct {
		Roles []role `json:"roles"`
	} `json:"get_roles"`
	Master *struct {
		Info struct {
			Domain domain `json:"domain"`
		} `json:"master_info"`
	} `json:"get_master"`
}

type operatorAgent struct {
	Info   agentInfo   `json:"agent_info"`
	Status agentStatus `json:",embed"`
	// Total includes what the agent's resource providers have.
	Total   amount `json:"total_resources"`
	Used    amount `json:"allocated_resources"`
	Offered amount `json:"offered_resources"`
}

type operatorFramework struct {
	Info        frameworkInfo         `json:"framework_info"`
	Active      bool                  `json:"active"`
	Constraints allocator.Constraints `json:"offer_constraints"`
	Used        amount                `json:"allocated_resources"`
	Offered     amount                `json:"offered_resources"`
}

type operatorExecutor struct {
	Info  executor `json:"executor_info"`
	Agent word     `json:"agent_id"`
}

func (r *Reply) addOperator(o *operatorReply) error {
	if o.State != nil {
		return r.addOperator(o.State)
	}
	if o.Agents != nil {
		r.covers[ofAgents] = true
		for _, e := range o.Agents.Agents {
			r.addOperatorAgent(e)
		}
		r.addRecovered(o.Agents.Recovered)
	}
	if o.Frameworks != nil {
		r.covers[ofFrameworks] = true
		for _, e := range o.Frameworks.Frameworks {
			e.Info.Role = cmp.Or(e.Info.Role, "*") // The protocol's default.
			f := r.addFramework(e.Info, e.Active, e.Constraints)
			f.used, f.offered = amount{given: true, full: true, bag: e.Used.bag}, !e.Offered.bag.Empty()
		}
		for _, info := range o.Frameworks.Recovered {
			r.addFramework(info, false, allocator.Constraints{})
		}
	}
	if o.Tasks != nil {
		if o.Tasks.Launched != nil {
			return errors.New("it is an agent's reply; import takes the master's")
		}
		r.covers[ofTasks] = true
		for _, t := range slices.Concat(o.Tasks.Tasks, o.Tasks.Orphans) {
			r.addTask(t)
		}
		for _, t := range o.Tasks.Unreachable {
			r.note(unreachableTasks, "framework "+string(t.Framework))
		}
	}
	if o.Executors != nil {
		r.covers[ofExecutors] = true
		for _, e := range slices.Concat(o.Executors.Executors, o.Executors.Orphans) {
			e.Info.Agent = e.Agent
			r.addExecutor(e.Info)
		}
	}
	if o.Quota != nil {
		r.covers[ofQuota] = true
		r.addQuota(o.Quota.Status)
	}
	if o.Weights != nil {
		r.covers[ofWeights] = true
		r.addWeights(o.Weights.Weights)
	}
	if o.Roles != nil {
		r.covers[ofWeights] = true
		r.addRoles(o.Roles.Roles)
	}
	if o.Master != nil {
		r.covers[ofMaster], r.region = true, o.Master.Info.Domain.Fault.Region.Name
	}
	return nil
}

func (r *Reply) addOperatorAgent(e operatorAgent) {
	a := r.addAgent(e.Info, e.Status)
	a.detail, a.total, a.used, a.offered = allInFull, e.Total.bag, e.Used, !e.Offered.bag.Empty()
	a.used.given, a.used.full = true, true
	if !e.Total.given && !e.Info.Resources.bag.Empty() {
		a.detail, a.total = configured, e.Info.Resources.bag
	}
}
