package planner

import (
	"slices"
)

// A candidate that is offered nothing stays at the front of the fair order, so it
// can waste a turn on one agent after another. Two rules keep that cheap.
//
// First, a candidate leaves the order while a long run of agents fails its
// constraints, and returns for the next agent that passes. That changes no decision.
//
// Second, each framework has an account that pays for its wasted turns. Once the
// account is empty, a candidate's next wasted turn is its last in the stage. A candidate
// with constraints returns one more time, so that it does not miss an agent that nobody
// else takes. Each cycle shuffles the agents, so no agent stays out of reach.

const (
	levelCost   = 2 // of walking past one node
	attemptCost = 4 // of working out a proposal, beside the framework's own minimum
	// Leaving the order and returning costs as much as failing this many agents, so a candidate stays in the order for a shorter run.
	shortestAbsence = 32
)

// turns tracks how far a stage has come, and which candidates are out of the order.
type turns struct {
	position int // of the current agent, in the stage's order
	length   int

	// These are set only if a candidate has constraints.
	slotAt     []int32              // by position
	positionOf []int32              // by slot; -1 if the stage does not visit it
	returning  map[int][]*shareNode // by the position at which they return

	leaving  []*shareNode // They leave once the current agent is done, because the order must not change during a walk.
	Accounts []account
}

// An account is what a framework may still spend on wasted turns in this stage.
type account struct {
	framework string
	Left      Cost
}

// A constraintScan tracks which of a stage's remaining agents pass one candidate's constraints.
type constraintScan struct {
	results
	failsUntil   int     // The agents from the current one up to this position are known to fail.
	ahead        []int32 // the positions that pass, and then the stage's length; built on demand, and only if few pass
	returnedOnce bool    // The candidate has used the one return that an empty account allows.
}

// openTurns starts a stage that visits the agents in the given order, and fills the accounts.
func (c *Cycle) openTurns(agents []*CycleAgent) {
	c.position, c.length = -1, len(agents)
	for i := range c.Accounts {
		c.Accounts[i].Left = c.bounds.Waste
		if c.Accounts[i].framework == c.bounds.Exempt {
			c.Accounts[i].Left = Unbounded
		}
	}
	if c.slots == 0 {
		return
	}
	c.slotAt, c.positionOf, c.returning = make([]int32, len(agents)), slices.Repeat([]int32{-1}, c.slots), map[int][]*shareNode{}
	for i, s := range agents {
		c.slotAt[i], c.positionOf[s.slot] = s.slot, int32(i)
	}
}

// restoreOrder brings back the candidates that left the order in the last stage.
func (c *Cycle) restoreOrder() {
	for _, candidate := range c.leaves {
		if s := candidate.scan; s != nil {
			*s = constraintScan{results: s.results}
		}
		candidate.away = false
		candidate.list()
	}
}

// nextTurn moves on to the next agent.
func (c *Cycle) nextTurn() {
	c.position++
	for _, candidate := range c.returning[c.position] {
		candidate.away = false
		candidate.list()
	}
	delete(c.returning, c.position)
}

// takesTurn reports whether a candidate takes its turn on the current agent.
func (c *Cycle) takesTurn(candidate *shareNode) bool {
	return !candidate.away && (candidate.scan == nil || c.passesConstraints(candidate))
}

// passesConstraints reports whether the current agent passes a candidate's constraints.
func (c *Cycle) passesConstraints(candidate *shareNode) bool {
	s, walk := candidate.scan, candidate.parent.queue.walkCost
	if c.position >= s.failsUntil {
		if s.passes(int(c.slotAt[c.position])) {
			return true
		}
		var search Cost
		s.failsUntil, search = c.nextPass(s)
		c.charge(candidate, search)
	}
	switch spent := !c.charge(candidate, walk); {
	case s.failsUntil == c.length:
		c.leave(candidate, c.length)
	case spent && s.returnedOnce:
		c.cutShort(candidate)
	case spent || s.failsUntil-c.position >= shortestAbsence:
		s.returnedOnce = spent
		c.charge(candidate, shortestAbsence*walk)
		c.leave(candidate, s.failsUntil)
	}
	return false
}

// nextPass finds the position of the next agent that passes, or the length if there is none.
// If few pass, it lists them once, and does not look at every agent on the way.
func (c *Cycle) nextPass(s *constraintScan) (position int, search Cost) {
	const stepsPerUnit = 4
	if s.passed == 0 {
		return c.length, 0
	}
	if s.passed > s.known/shortestAbsence {
		position = c.position + 1
		for position < c.length && !s.passes(int(c.slotAt[position])) {
			position++
		}
		return position, Cost(position-c.position) / stepsPerUnit
	}
	if s.ahead == nil {
		s.ahead = append(make([]int32, 0, s.passed+1), int32(c.length))
		for slot := range s.passing.all {
			if slot < c.slots && int(c.positionOf[slot]) > c.position {
				s.ahead = append(s.ahead, c.positionOf[slot])
			}
		}
		slices.Sort(s.ahead)
		search = Cost(len(s.passing.runs) + stepsPerUnit*s.passed)
	}
	for int(s.ahead[0]) <= c.position {
		s.ahead = s.ahead[1:]
	}
	return int(s.ahead[0]), search
}

// chargeWastedTurn charges for a turn that brought no offer although the agent passed the candidate's constraints.
func (c *Cycle) chargeWastedTurn(candidate *shareNode) {
	spent := candidate.parent.queue.walkCost + attemptCost
	if own := candidate.prefs.Minimum; own != nil {
		spent += Cost(own.Amounts)
	}
	if !c.charge(candidate, spent) {
		c.cutShort(candidate)
	}
}

// charge takes some work from the account of the candidate's framework, and reports whether it could afford that.
func (c *Cycle) charge(candidate *shareNode, spent Cost) bool {
	a := &c.Accounts[candidate.account]
	a.Left -= spent
	return a.Left >= 0
}

func (c *Cycle) cutShort(candidate *shareNode) {
	c.partial = true
	c.leave(candidate, c.length)
}

func (c *Cycle) leave(candidate *shareNode, until int) {
	candidate.away, c.leaving = true, append(c.leaving, candidate)
	if until < c.length {
		c.returning[until] = append(c.returning[until], candidate)
	}
}
