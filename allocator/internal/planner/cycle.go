package planner

import (
	"cmp"
	"context"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// Run plans the grants of a cycle in two stages. The first serves guarantees, and the second offers
// the rest. The grants are incomplete if the context has ended.
func (c *Cycle) Run(m *Matcher, ids []string, random *rand.Rand) {
	agents, withWindow := c.SelectAgents(ids)
	c.match(m, agents)
	if len(agents) > 0 {
		c.BuildOrder()
	}
	c.Grants = make([]ledger.Grant, 0, len(agents))
	for _, c.guaranteeStage = range []bool{true, false} {
		c.openStage()
		if random != nil && c.root.belongs(everyone) {
			random.Shuffle(len(agents), func(i, j int) { agents[i], agents[j] = agents[j], agents[i] })
		}
		c.openTurns(agents)
		c.recorder.beforeStage(c)
		for i := 0; i < len(agents) && !c.stageOver(); i++ {
			if i%ledger.ReadAhead == 0 {
				touch(agents[i:min(i+ledger.ReadAhead, len(agents))])
			}
			c.nextTurn()
			c.recorder.beforeVisit(c, agents[i])
			c.visit(agents[i])
			c.recorder.afterVisit(c, agents[i])
		}
	}
	for _, s := range withWindow {
		c.planInverseOffers(s)
	}
}

// touch brings what a visit reads of some agents into the processor's cache. In a shuffled
// order each visit would wait for memory, whereas this loop waits for all of them at once.
func touch(agents []*CycleAgent) {
	sum := 0
	for _, s := range agents {
		sum += len(s.Holdings) + len(s.State) + len(s.Region) + s.available.Len()
	}
	runtime.KeepAlive(sum)
}

// SelectAgents picks the agents that the stages visit, and those that have a maintenance window or a drain. Nil stands for all agents.
// An agent with nothing to offer is visited only if the recorder covers it, and then has nothing available.
func (c *Cycle) SelectAgents(ids []string) (agents, withWindow []*CycleAgent) {
	var spare []CycleAgent // One allocation serves many.
	consider := func(a *ledger.Agent) {
		available := a.OnOffer()
		if c.held.nominated != nil {
			available = available.Sub(c.held.nominated[a.ID])
		}
		offerable := c.view.Policy.Offerable(a) && c.WorthOffering(available)
		recorded := c.recorder.covers(a)
		if !offerable && !recorded && a.Announced() == nil {
			return
		}
		if len(spare) == 0 {
			spare = make([]CycleAgent, 1+min(len(agents), 512))
			if len(agents)+len(spare) > cap(agents) { // Appending grows a long list by only a quarter.
				agents = slices.Grow(agents, len(agents)+len(spare))
			}
		}
		s := &spare[0]
		s.Agent, spare = a, spare[1:]
		if offerable {
			s.available = available
			c.exempt.add(available)
		}
		if offerable || recorded {
			agents = append(agents, s)
		}
		if a.Announced() != nil {
			withWindow = append(withWindow, s)
		}
	}
	if ids == nil {
		for a := range ledger.From(c.view.Agents, "") {
			consider(a)
		}
	}
	for _, id := range ledger.SortedSet(ids) {
		if a, known := c.view.Agents.Get(id); known {
			consider(a)
		}
	}
	return agents, withWindow
}

// A Cycle is the planner's working state while it makes one plan. It never changes the view.
type Cycle struct {
	*fairOrder
	turns
	ctx    context.Context
	bounds Bounds
	// recorder is nil unless the cycle is run to explain it.
	recorder *recorder

	candidates      []*ledger.Member           // the members that want offers, sorted by framework
	configured      *ledger.Minimum            // for candidates without a minimum of their own
	configuredFloor Floor                      // covers the configured minimum
	floor           Floor                      // covers every candidate's minimum
	results         map[*ledger.Member]results // of the candidates that have constraints
	slots           int                        // one more than the agents' highest slot in the attribute index
	Quotas          []*quota.Budget
	held            heldRoom
	partial         bool // the bounds may have cost a framework an offer

	guaranteeStage bool // the first stage, which serves guarantees
	Headroom       quota.Headroom
	exempt         exemption
	Grants         []ledger.Grant
	shareUpdates   []shareUpdate // from the grants on the current agent
}

// A CycleAgent is an agent, with what the cycle has granted on it and what is left.
type CycleAgent struct {
	*ledger.Agent
	available resources.Bag
	filters   *ledger.AgentFilters
	grants    []int // indexes into Cycle.Grants
	offers    int   // the number outstanding before the cycle; valid once counted is set
	counted   bool
	slot      int32 // in the attribute index, if a candidate has constraints
}

// A shareUpdate is a grant's effect on the fair order. It is applied once the agent
// is done, because the order must not change while it is being walked.
type shareUpdate struct {
	candidate          *shareNode
	forMember, forRole resources.Quantities
}

// NewCycle collects the candidates of a view.
func NewCycle(ctx context.Context, v *ledger.View, within Bounds) *Cycle {
	c := &Cycle{fairOrder: newFairOrder(v), ctx: ctx, bounds: within}
	c.configured, _ = ledger.NewMinimum(v.Policy.Minimum) // Configure checked it.
	c.configuredFloor = c.configuredFloor.Lowered(c.configured)
	var last *ledger.Minimum
	for m := range ledger.Values(v.Members) {
		if m.Prefs == nil {
			continue
		}
		c.candidates = append(c.candidates, m)
		if least := cmp.Or(m.Prefs.Minimum, c.configured); least != last {
			c.floor, last = c.floor.Lowered(least), least
		}
	}
	if len(c.candidates) > 0 {
		c.held = heldRoomOf(v)
	}
	return c
}

// match finds out which of the agents pass each candidate's constraints.
func (c *Cycle) match(m *Matcher, agents []*CycleAgent) {
	c.results = m.refresh(c.ctx, c.view, c.candidates, agents, c.bounds)
	if c.results == nil {
		return
	}
	for _, s := range agents {
		c.slots = max(c.slots, int(s.slot)+1)
	}
	for _, v := range c.results {
		c.partial = c.partial || v.known < c.slots
	}
}

// BuildOrder builds the fair order and the budgets.
func (c *Cycle) BuildOrder() {
	v := c.view
	for i, m := range c.candidates {
		if c.ctx.Err() != nil {
			return
		}
		if i == 0 || m.Framework != c.candidates[i-1].Framework {
			c.Accounts = append(c.Accounts, account{framework: m.Framework})
		}
		s := c.addCandidate(m, cmp.Or(m.Prefs.Minimum, c.configured), c.configuredFloor)
		s.account = int32(len(c.Accounts) - 1)
		if m.Prefs.Constrained() {
			s.scan = &constraintScan{results: c.results[m]}
		}
	}

	for r := range ledger.From(v.Roles, "") {
		if r.Quota != nil {
			c.Quotas = append(c.Quotas, &quota.Budget{Role: r.Name, Guarantees: r.Guarantees, Limits: r.Limits, Consumed: r.Consumed().Add(c.held.nominatedByRole[r.Name])})
		}
	}
	budgets, required := quota.Link(c.Quotas)
	for _, b := range c.Quotas { // A hold keeps room under limits, but a guarantee needs its headroom until the holder has started.
		b.Limits = b.Limits.Sub(c.held.byRole[b.Role])
	}
	for name, rq := range c.Queues {
		rq.Budget = budgets.Governing(name, v.Policy.NestedQuota)
	}
	c.Headroom = quota.Headroom{Free: v.Headroom().Sub(c.held.free), Required: required}
	if !v.Preemptible.Empty() && !required.Empty() {
		c.Headroom.Required = c.requiredBesideBorrowers()
	}
}

// WorthOffering reports whether the resources could meet some candidate's minimum.
func (c *Cycle) WorthOffering(available resources.Bag) bool { return c.floor.MetBy(available) }

// openStage puts the roles that the stage serves into the fair order.
func (c *Cycle) openStage() {
	c.restoreOrder()
	for _, rq := range c.Queues {
		if c.serves(rq) {
			rq.node.list()
		}
	}
}

// serves reports whether the current stage makes offers to a role. The first serves only unmet guarantees.
func (c *Cycle) serves(rq *roleQueue) bool { return !c.guaranteeStage || !rq.Budget.Satisfied() }

// stageOver reports that nobody is left to serve. A recorder still has to see the remaining agents.
func (c *Cycle) stageOver() bool {
	if c.recorder != nil {
		return c.ctx.Err() != nil
	}
	return !c.root.belongs(everyone) && len(c.returning) == 0
}

// visit offers what is on one agent to the roles in order, and then revises the order.
func (c *Cycle) visit(s *CycleAgent) {
	if !c.WorthOffering(s.available) || c.ctx.Err() != nil {
		return
	}
	s.filters = c.view.Filters.OnAgent(s.ID)
	var done []*roleQueue
	asked := everyone
	if !c.configuredFloor.MetBy(s.available) {
		asked = lowMinimum
	}
	c.root.walk(asked, func(rq *roleQueue) bool {
		if !c.serves(rq) {
			done = append(done, rq)
			return true
		}
		if c.propose(s, rq) {
			return c.serve(s, rq, asked)
		}
		if !c.guaranteeStage && c.Exhausted(rq) {
			done = append(done, rq)
		}
		return true
	})
	for _, rq := range done {
		rq.node.unlist()
	}
	for _, candidate := range c.leaving {
		candidate.unlist()
	}
	for _, r := range c.shareUpdates {
		r.candidate.reshare(c.base, r.candidate.held.Add(r.forMember), 1)
		for above := r.candidate.parent; above != c.root; above = above.parent {
			above.reshare(c.base, above.held.Add(r.forRole), 1)
		}
	}
	c.leaving, c.shareUpdates = c.leaving[:0], c.shareUpdates[:0]
}

// serve offers one role's candidates, in order, what has been proposed for them, and reports whether anything is left for others.
func (c *Cycle) serve(s *CycleAgent, rq *roleQueue, asked tier) (more bool) {
	more = true
	rq.node.children[asked].Scan(func(candidate *shareNode) bool {
		p := &candidate.class.proposal
		if p.Offer.Empty() || !c.takesTurn(candidate) {
			return true
		}
		if cause := s.objection(candidate, p.Offer); cause != "" {
			if cause != model.CauseFiltered { // The number of filters bounds those turns.
				c.chargeWastedTurn(candidate)
			}
			return true
		}
		c.grant(s, rq, candidate, p)
		more = c.WorthOffering(s.available)
		return more && c.propose(s, rq)
	})
	return more
}

func (c *Cycle) grant(s *CycleAgent, rq *roleQueue, candidate *shareNode, p *Proposal) {
	exclusive := p.Offer.Filter(ledger.IsExclusive)
	gain := exclusive.Quantities()
	r := shareUpdate{candidate, gain, gain}
	if shared := p.Offer.Filter(ledger.IsShared); !shared.Empty() {
		r.forMember = gain.Add(c.unheld(s, shared, func(key ledger.Pair) bool { return key == ledger.Pair{Major: candidate.name, Minor: rq.Role} }))
		r.forRole = gain.Add(c.unheld(s, shared, func(key ledger.Pair) bool { return key.Minor == rq.Role }))
	}
	c.shareUpdates = append(c.shareUpdates, r)
	s.available = s.available.Sub(exclusive)

	// Once nothing is required, nothing reads the headroom again.
	if rq.Budget.Restricts(&c.Headroom) {
		rq.Budget.Consume(&c.Headroom, p.Offer.Filter(ledger.IsPlain).Quantities(), p.Core.Quantities())
	}

	for _, i := range s.grants {
		if g := &c.Grants[i]; g.Framework == candidate.name && g.Role == rq.Role {
			g.Resources, g.Count = g.Resources.Add(p.Offer), g.Count+1
			return
		}
	}
	s.grants = append(s.grants, len(c.Grants))
	c.Grants = append(c.Grants, ledger.Grant{Framework: candidate.name, Agent: s.ID, Role: rq.Role, Resources: p.Offer, Count: 1})
}

// unheld returns the size of the shared volumes that no matching member holds on the agent yet. Only those add to a share.
func (c *Cycle) unheld(s *CycleAgent, shared resources.Bag, match func(ledger.Pair) bool) resources.Quantities {
	for _, h := range s.Holdings {
		if match(h.Member()) {
			shared = shared.Sub(h.Resources)
		}
	}
	for _, i := range s.grants {
		if g := c.Grants[i]; match(ledger.Pair{Major: g.Framework, Minor: g.Role}) {
			shared = shared.Sub(g.Resources)
		}
	}
	return shared.Quantities()
}

// planInverseOffers asks those who hold something on an agent with a maintenance window to leave it.
func (c *Cycle) planInverseOffers(s *CycleAgent) {
	var holders []string
	for _, h := range s.Holdings {
		holders = append(holders, h.Framework)
	}
	for _, i := range s.grants {
		holders = append(holders, c.Grants[i].Framework)
	}
	for _, framework := range ledger.SortedSet(holders) {
		if c.view.WantsInverse(s.Agent, framework) {
			c.Grants = append(c.Grants, ledger.Grant{Framework: framework, Agent: s.ID, Role: ledger.InverseRole})
		}
	}
}
