package allocator

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/allot/allot/allocator/resources"
)

// Plan works out the offers of one cycle, for [State.Commit]. It covers the
// given agents, or all if that is nil. It visits them in an order drawn from
// random for each stage, or in byte order of their IDs if that is nil.
func (v *View) Plan(agents []string, random *rand.Rand) Plan {
	plan := Plan{id: planID{Serial: v.serial}}
	if v.policy.Paused {
		return plan
	}
	c := newCycle(v)
	var sites, closing []*site
	var spare []site // One allocation serves many.
	consider := func(a *agent) {
		available := a.onOffer()
		offerable := v.policy.offerable(a) && c.worthOffering(available)
		if !offerable && a.Window == nil {
			return
		}
		if len(spare) == 0 {
			spare = make([]site, 1+min(len(sites), 512))
		}
		s := &spare[0]
		s.agent, s.available, spare = a, available, spare[1:]
		if offerable {
			sites, c.exempt = append(sites, s), c.exempt.with(available)
		}
		if a.Window != nil {
			closing = append(closing, s)
		}
	}
	if agents == nil {
		for a := range from(v.agents, "") {
			consider(a)
		}
	}
	for _, id := range sortedSet(agents) {
		if a, known := v.agents.Get(id); known {
			consider(a)
		}
	}

	c.grants = make([]grant, 0, len(sites))
	for _, c.guaranteeing = range []bool{true, false} {
		c.runStage(sites, random)
	}
	for _, s := range closing {
		c.askToLeave(s)
	}
	plan.grants = c.grants
	return plan
}

// A cycle is the planner's working state. The view itself never changes.
type cycle struct {
	*seating
	minimums []*minimum // the distinct ones of all candidates

	guaranteeing bool                 // the first stage, which serves guarantees
	required     resources.Quantities // the headroom that unmet guarantees need
	free         resources.Quantities // the headroom there is
	exempt       exemption
	grants       []grant

	// These concern the agent at hand.
	filters *shelf
	raises  []raise
}

// A site is an agent in the course of a cycle.
type site struct {
	*agent
	available resources.Bag
	grants    []int // its places in cycle.grants
	offers    int   // those outstanding before the cycle, once counted
	counted   bool
}

// A shared volume is never used up, so nothing else ends its offers to those who
// do not answer. Such offers stop well before all do, and one holder's before
// the agent's, so that they starve neither other resources nor other frameworks.
const (
	maxOffersPerAgent        = 16_384
	maxSharedOffersPerAgent  = 1024
	maxSharedOffersPerHolder = 64 // of one framework, role and agent
)

// crowded reports whether a member must wait for an offer until some on the agent have been answered.
func (s *site) crowded(key pair, offer resources.Bag) bool {
	if len(s.Holdings)+len(s.grants) < maxSharedOffersPerHolder {
		return false
	}
	if !s.counted {
		s.counted = true
		for _, h := range s.Holdings {
			if h.offered() {
				s.offers++
			}
		}
	}
	offers := s.offers + len(s.grants)
	if offer.Any(isExclusive) {
		return offers >= maxOffersPerAgent
	}
	return offers >= maxSharedOffersPerAgent || len(s.find(key.major, key.minor, (*holding).offered)) >= maxSharedOffersPerHolder
}

// A proposal is an offer that a class could be made. It is empty if there is none.
type proposal struct {
	offer resources.Bag
	core  resources.Bag // the part that serves a guarantee
}

// A raise is a grant's effect on the fair order. It waits until the agent is
// done, because an order is not revised while it is being walked.
type raise struct {
	candidate          *seat
	forMember, forRole resources.Quantities
}

func newCycle(v *View) *cycle {
	c := &cycle{seating: newSeating(v)}
	configured, _ := newMinimum(v.policy.Minimum.Value) // Configure checked it.
	minimums := map[string]*minimum{}
	for m := range values(v.members) {
		if m.terms != nil {
			least := cmp.Or(m.terms.minimum, configured)
			minimums[least.key] = least
			c.seatCandidate(m, least)
		}
	}
	c.minimums = slices.Collect(maps.Values(minimums))

	var quotas []*budget
	for r := range from(v.roles, "") {
		if r.Quota != nil {
			quotas = append(quotas, &budget{role: r.Name, guarantees: r.guarantees, limits: r.limits, consumed: r.consumed()})
		}
	}
	budgets := nest(quotas)
	for name, b := range c.benches {
		if b.budget = budgets[name]; v.policy.NestedQuota {
			b.budget = budgets.nearest(name)
		}
	}
	for _, b := range quotas {
		if b.parent == nil {
			c.required = c.required.Add(b.need)
		}
	}
	c.free = v.total.Sub(v.held.all()).Sub(v.reserved.Sub(v.held.reserved)).Sub(v.unusable)
	return c
}

// worthOffering reports whether all that is available would do for anyone.
func (c *cycle) worthOffering(available resources.Bag) bool {
	return slices.ContainsFunc(c.minimums, func(m *minimum) bool { return m.metBy(available) })
}

func (c *cycle) runStage(sites []*site, random *rand.Rand) {
	for _, b := range c.benches {
		if !c.guaranteeing || !b.budget.satisfied() {
			b.seat.list()
		}
	}
	if random != nil && c.root.children.Len() > 0 {
		random.Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	}
	for _, s := range sites {
		if c.root.children.Len() == 0 {
			return
		}
		if c.worthOffering(s.available) {
			c.visit(s)
		}
	}
}

// visit offers what is on one agent to the roles in order, and then revises the order.
func (c *cycle) visit(s *site) {
	c.filters = c.view.filters.shelf(s.ID)
	var done []*bench
	c.root.walk(func(b *bench) bool {
		if c.guaranteeing && b.budget.satisfied() {
			done = append(done, b)
			return true
		}
		if c.propose(s, b) {
			return c.serve(s, b)
		}
		if !c.guaranteeing && c.exhausted(b) {
			done = append(done, b)
		}
		return true
	})
	for _, b := range done {
		b.seat.unlist()
	}
	for _, r := range c.raises {
		r.candidate.raise(c.base, r.forMember)
		for above := r.candidate.parent; above != c.root; above = above.parent {
			above.raise(c.base, r.forRole)
		}
	}
	c.raises = c.raises[:0]
}

// serve offers one role's candidates, in order, what has been proposed for them, and reports whether anything is left for others.
func (c *cycle) serve(s *site, b *bench) (more bool) {
	more = true
	b.seat.children.Scan(func(candidate *seat) bool {
		p, key := candidate.class.offer, pair{candidate.name, b.role}
		if p.offer.Empty() || !candidate.terms.constraints.takes(s.agent) || c.filters.of(candidate.refuser).cover(p.offer) || s.crowded(key, p.offer) {
			return true
		}
		c.grant(s, b, candidate, p)
		more = c.worthOffering(s.available)
		return more && c.propose(s, b)
	})
	return more
}

// propose works out the offer for each class of a role, and reports whether there is any.
func (c *cycle) propose(s *site, b *bench) (found bool) {
	for _, class := range b.classes {
		class.offer = c.attempt(s, b, class)
		found = found || !class.offer.offer.Empty()
	}
	return found
}

func (c *cycle) attempt(s *site, b *bench, class *class) (p proposal) {
	policy := &c.view.policy
	if !class.gpus && policy.FilterGPUs && s.Total.Any(isGPUs) || !class.remote && s.Region != "" && s.Region != policy.Region {
		return proposal{}
	}
	p.offer = s.available.Filter(func(k *resources.Kind) bool {
		return k.OpenTo(b.role) && (class.shared || !k.Shared) && (class.revocable || !k.Revocable)
	})
	if b.budget != nil || !c.required.Empty() {
		pool := p.offer.Filter(isPlain)
		if c.guaranteeing {
			if p.core = pool.Cut(b.budget.unmet(c.free)); p.core.Empty() {
				return proposal{}
			}
		}
		beyond := pool.Sub(p.core)
		extra := beyond.Limit(b.budget.slack().Sub(p.core.Quantities()))
		if !c.required.Empty() {
			extra = extra.Cut(c.free.Sub(c.required))
		}
		p.offer = p.offer.Sub(beyond.Sub(extra))
	}
	if !class.minimum.metBy(p.offer) {
		return proposal{}
	}
	return p
}

func isGPUs(k *resources.Kind) bool { return k.Name == "gpus" && k.Type == resources.TypeScalar }

func (c *cycle) grant(s *site, b *bench, candidate *seat, p proposal) {
	exclusive := p.offer.Filter(isExclusive)
	gain := exclusive.Quantities()
	r := raise{candidate, gain, gain}
	if shared := p.offer.Filter(isShared); !shared.Empty() {
		r.forMember = gain.Add(c.unheld(s, shared, func(key pair) bool { return key == pair{candidate.name, b.role} }))
		r.forRole = gain.Add(c.unheld(s, shared, func(key pair) bool { return key.minor == b.role }))
	}
	c.raises = append(c.raises, r)
	s.available = s.available.Sub(exclusive)

	// Once nothing is required, nothing reads the headroom again.
	if b.budget != nil || !c.required.Empty() {
		plain := p.offer.Filter(isPlain).Quantities()
		b.budget.consume(plain)
		c.required, c.free = c.required.Sub(p.core.Quantities()), c.free.Sub(plain)
	}

	for _, i := range s.grants {
		if g := &c.grants[i]; g.Framework == candidate.name && g.Role == b.role {
			g.Resources, g.Count = g.Resources.Add(p.offer), g.Count+1
			return
		}
	}
	s.grants = append(s.grants, len(c.grants))
	c.grants = append(c.grants, grant{Framework: candidate.name, Agent: s.ID, Role: b.role, Resources: p.offer, Count: 1})
}

// unheld sizes the shared volumes that the matching members do not hold on the agent yet.
func (c *cycle) unheld(s *site, shared resources.Bag, match func(pair) bool) resources.Quantities {
	for _, h := range s.Holdings {
		if match(h.member()) {
			shared = shared.Sub(h.Resources)
		}
	}
	for _, i := range s.grants {
		if g := c.grants[i]; match(pair{g.Framework, g.Role}) {
			shared = shared.Sub(g.Resources)
		}
	}
	return shared.Quantities()
}

// askToLeave plans the inverse offers for an agent that has a window.
func (c *cycle) askToLeave(s *site) {
	var holders []string
	for _, h := range s.Holdings {
		holders = append(holders, h.Framework)
	}
	for _, i := range s.grants {
		holders = append(holders, c.grants[i].Framework)
	}
	for _, framework := range sortedSet(holders) {
		if c.view.wantsInverse(s.agent, framework) {
			c.grants = append(c.grants, grant{Framework: framework, Agent: s.ID, Role: inverseRole})
		}
	}
}
