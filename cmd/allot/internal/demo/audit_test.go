package demo

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func TestTheAuditFailsOnAnyDifference(t *testing.T) {
	a := &agent{id: "a", AgentState: client.AgentState{ResourceVersion: 1, Total: machine}, applied: 1, tasks: []task{{id: "t", framework: "web"}}}
	same := func() allocator.Agent {
		return allocator.Agent{
			State: allocator.Registered, Total: machine, ResourceVersion: 1, ConfirmedVersion: 1,
			Allocated: []allocator.Holding{{Executor: "t", Resources: frameworks["web"].task}},
		}
	}
	assert.NoError(t, a.compare(same()))
	for name, change := range map[string]func(*allocator.Agent){
		"state":       func(l *allocator.Agent) { l.State = allocator.Recovering },
		"total":       func(l *allocator.Agent) { l.Total = resources.MustParse("cpus:1") },
		"unconfirmed": func(l *allocator.Agent) { l.ConfirmedVersion = 0 },
		"not applied": func(l *allocator.Agent) { l.ResourceVersion = 2 },
		"lost task":   func(l *allocator.Agent) { l.Allocated = nil },
		"other task":  func(l *allocator.Agent) { l.Allocated[0].Executor = "u" },
	} {
		ledger := same()
		change(&ledger)
		assert.Error(t, a.compare(ledger), name)
	}
}
