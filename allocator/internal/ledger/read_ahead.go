package ledger

import (
	"iter"
	"runtime"
	"slices"
)

// ReadAhead is how many agents are fetched from memory together.
const ReadAhead = 32

// withAgents yields each grant whose agent is known, with the record that the agent has by then. No agent may be forgotten meanwhile,
// and the table must be the state's own, since a copy has no hash table.
//
// Committing a grant mostly waits for memory, one pointer after another. So this follows the pointers of
// several agents first, in short loops whose reads the processor can wait for all at once.
func (t *AgentTable) withAgents(grants []Grant) iter.Seq2[*Grant, *Agent] {
	return func(yield func(*Grant, *Agent) bool) {
		var numbers [ReadAhead]AgentNumber
		for some := range slices.Chunk(grants, ReadAhead) {
			for i := range some {
				numbers[i] = t.hashed[some[i].Agent]
			}
			t.touch(numbers[:len(some)])
			for i, n := range numbers[:len(some)] {
				if n != 0 && !yield(&some[i], t.at(n)) {
					return
				}
			}
		}
	}
}

// touch brings what an offer reads of some agents into the processor's cache.
func (t *AgentTable) touch(numbers []AgentNumber) {
	agents, sum := make([]*Agent, 0, ReadAhead), 0
	for _, n := range numbers {
		if n != 0 {
			agents = append(agents, t.at(n))
		}
	}
	for _, a := range agents {
		sum += a.runs + len(a.State) + len(a.Claims) + len(a.Evictions) + a.Estimate.Len()
		if len(a.Holdings) > 0 {
			sum += len(a.Holdings[len(a.Holdings)/2].Framework)
		}
	}
	for _, a := range agents {
		sum += a.Available.Parts()
	}
	runtime.KeepAlive(sum)
}
