package ledger

import (
	"slices"

	"github.com/tidwall/btree"
)

// An AgentNumber stands for an agent until it is forgotten, and may then be given to another. Numbers
// start at one and are dense. They differ between replicas, so nothing may depend on their order.
type AgentNumber uint32

// An AgentTable has the agents' records, in the order of their IDs. Records are replaced far
// more often than agents come and go, so they are kept by number, where that compares no IDs.
type AgentTable struct {
	numbers Map[string, AgentNumber]
	pages   []*agentPage
	// generation counts the copies made. A page of an earlier one may be in a copy, and so may the list of pages if it is shared.
	generation uint64
	shared     bool

	// These are nil in a copy, which never changes.
	hashed map[string]AgentNumber // the same as numbers, and faster to search
	unused []AgentNumber          // those of forgotten agents
}

const agentsPerPage = 126 // With its generation and the header that Go adds, a page is then 1 KiB.

type agentPage struct {
	agents     [agentsPerPage]*Agent
	generation uint64
}

func newAgentTable() *AgentTable {
	return &AgentTable{numbers: new(btree.Map[string, AgentNumber]), hashed: map[string]AgentNumber{}}
}

// copy takes constant time.
func (t *AgentTable) copy() *AgentTable {
	t.generation, t.shared = t.generation+1, true
	return &AgentTable{numbers: copyMap(t.numbers), pages: t.pages}
}

// Len counts the agents.
func (t *AgentTable) Len() int { return t.numbers.Len() }

// Keys returns the IDs, sorted.
func (t *AgentTable) Keys() []string { return t.numbers.Keys() }

// Get finds an agent by its ID.
func (t *AgentTable) Get(id string) (a *Agent, known bool) {
	var n AgentNumber
	if t.hashed != nil {
		n, known = t.hashed[id]
	} else {
		n, known = t.numbers.Get(id)
	}
	if !known {
		return nil, false
	}
	return t.at(n), true
}

// Scan yields all agents.
func (t *AgentTable) Scan(yield func(string, *Agent) bool) { t.Ascend("", yield) }

// Ascend yields the agents, starting at an ID.
func (t *AgentTable) Ascend(start string, yield func(string, *Agent) bool) {
	t.numbers.Ascend(start, func(id string, n AgentNumber) bool { return yield(id, t.at(n)) })
}

func (t *AgentTable) at(n AgentNumber) *Agent {
	return t.pages[n/agentsPerPage].agents[n%agentsPerPage]
}

// put stores a record, and gives it a number if the agent is new.
func (t *AgentTable) put(a *Agent) {
	if a.Number == 0 {
		a.Number = AgentNumber(t.Len() + 1)
		if last := len(t.unused) - 1; last >= 0 {
			a.Number, t.unused = t.unused[last], t.unused[:last]
		}
		t.numbers.Set(a.ID, a.Number)
		t.hashed[a.ID] = a.Number
	}
	t.write(a.Number, a)
}

// forget is for an agent that holds nothing, so that no member has its number.
func (t *AgentTable) forget(a *Agent) {
	t.numbers.Delete(a.ID)
	delete(t.hashed, a.ID)
	t.unused = append(t.unused, a.Number)
	t.write(a.Number, nil)
}

func (t *AgentTable) write(n AgentNumber, a *Agent) {
	if t.shared {
		t.pages, t.shared = slices.Clone(t.pages), false
	}
	i := int(n / agentsPerPage)
	if i == len(t.pages) {
		t.pages = append(t.pages, &agentPage{generation: t.generation})
	} else if t.pages[i].generation != t.generation {
		t.pages[i] = &agentPage{t.pages[i].agents, t.generation}
	}
	t.pages[i].agents[n%agentsPerPage] = a
}
