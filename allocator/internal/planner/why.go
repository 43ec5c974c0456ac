package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// maxVerdicts keeps an explanation to about a second.
const maxVerdicts = 1_000_000

// Why explains what the next cycle would offer q.Framework, agent by agent, and
// why not more. It heeds Agent and Role too. It runs a whole cycle and commits
// nothing, in byte order of the agents: a cycle in another order may share the
// same agents out differently.
//
// Ages and times left count from now, or from the view's own time if that is later.
func Why(v *ledger.View, q model.Query, now time.Duration) (model.Explanation, error) {
	return Explain(context.Background(), v, q, now, NoBounds)
}

// WhyContext is [Why], but ends with the context. It bounds what other frameworks
// add to its cycle, as a [Planner] does, and takes them to refuse the agents that it has not matched for them.
func WhyContext(ctx context.Context, v *ledger.View, q model.Query, now time.Duration) (model.Explanation, error) {
	const cyclesOfMatching = 4 // It has no results from earlier cycles.
	return Explain(ctx, v, q, now, Bounds{Matching: cyclesOfMatching * CycleBounds.Matching, Waste: CycleBounds.Waste, Exempt: q.Framework})
}

// Explain is [WhyContext] within some bounds.
func Explain(ctx context.Context, v *ledger.View, q model.Query, now time.Duration, within Bounds) (model.Explanation, error) {
	f, err := v.Framework(q.Framework)
	if err != nil {
		return model.Explanation{}, err
	}
	roles := f.Roles()
	if q.Role != "" {
		roles = slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !ledger.MatchesRole(q, role) })
		if len(roles) == 0 {
			return model.Explanation{}, model.CodeNotFound.Errorf("role: framework %q does not subscribe to %.255q", f.ID(), q.Role)
		}
	}
	if q.Agent != "" {
		if _, err := v.Present(q.Agent); err != nil {
			return model.Explanation{}, err
		}
	}
	agents := slices.DeleteFunc(slices.Collect(v.AgentsAfter(q.Agent, "")), func(a *ledger.Agent) bool { return a.Removal != nil })
	if len(roles)*len(agents) > maxVerdicts && len(roles) > 1 {
		return model.Explanation{}, model.CodeTooLarge.Errorf("%d roles on %d agents are too many to explain at once; name a role or an agent", len(roles), len(agents))
	}

	var reports []*roleReport
	switch {
	case v.Policy.Paused:
		reports = append(reports, sameEverywhere("", model.CausePaused, agents))
	case !f.Reachable():
		reports = append(reports, sameEverywhere("", model.CauseInactive, agents))
	case len(roles) == 0:
		reports = append(reports, sameEverywhere("", model.CauseNoRoles, agents))
	case len(agents) == 0:
		reports = append(reports, sameEverywhere("", model.CauseNoAgents, agents))
	default:
		r := &recorder{framework: f.ID(), agent: q.Agent, lacking: map[string][]string{}}
		for _, role := range roles {
			if cause := f.Declines(role); cause != "" {
				reports = append(reports, sameEverywhere(role, cause, agents))
				continue
			}
			in := &roleReport{role: role, findings: map[model.Cause]*finding{}}
			reports, r.reports = append(reports, in), append(r.reports, in)
		}
		c := NewCycle(ctx, v, within)
		c.recorder = r
		c.Run(new(Matcher), nil, nil)
	}
	if ctx.Err() != nil {
		return model.Explanation{}, context.Cause(ctx)
	}
	explanation := model.Explanation{Framework: f.ID(), Agents: len(agents)}
	for _, in := range reports {
		explanation.Reasons = append(explanation.Reasons, in.reasons(max(now, v.Now))...)
	}
	return explanation, nil
}

// A roleReport collects the verdicts for one of the framework's roles.
type roleReport struct {
	role      string
	candidate *shareNode
	findings  map[model.Cause]*finding

	firstStage []verdict // by the agent's position; nil if no guarantee covers the role
	current    verdict   // of the second stage, on the current agent
}

// A verdict is the cause on one agent.
type verdict struct {
	cause model.Cause
	who   []string
	when  time.Duration // a filter's end, or an offer's beginning
}

// sameEverywhere returns a report that gives one cause for every agent.
func sameEverywhere(role string, cause model.Cause, agents []*ledger.Agent) *roleReport {
	in := &roleReport{role: role, findings: map[model.Cause]*finding{cause: {}}}
	for _, a := range agents {
		in.record(a, verdict{cause: cause})
	}
	return in
}

// A recorder notes why a cycle passes over one framework. It changes nothing in the cycle, which
// must visit the agents in the same order in both stages. A nil recorder notes nothing.
type recorder struct {
	framework string
	agent     string // the only one to explain, or empty for all
	reports   []*roleReport
	lacking   map[string][]string // by resource name, the roles whose guarantees lack it
}

func (r *recorder) covers(a *ledger.Agent) bool {
	return r != nil && a.Removal == nil && (r.agent == "" || r.agent == a.ID)
}

func (r *recorder) beforeStage(c *Cycle) {
	if r == nil || c.ctx.Err() != nil {
		return
	}
	// The first stage's entries are kept, because headroom can stay required for a guarantee that has been met.
	for name := range c.Headroom.Required.All() {
		if roles := quota.MostLacking(c.Quotas, name, maxNamed); roles != nil {
			r.lacking[name] = roles
		}
	}
	for _, in := range r.reports {
		in.candidate = c.candidate(ledger.Pair{Major: r.framework, Minor: in.role})
		if c.guaranteeStage && c.serves(in.candidate.parent.queue) {
			in.firstStage = make([]verdict, c.length)
		}
	}
}

// beforeVisit judges the agent as it was before the cycle, but by the quota that is left now.
func (r *recorder) beforeVisit(c *Cycle, s *CycleAgent) {
	if !r.covers(s.Agent) {
		return
	}
	untouched := &CycleAgent{Agent: s.Agent, available: s.OnOffer(), filters: c.view.Filters.OnAgent(s.ID), slot: s.slot}
	for _, in := range r.reports {
		switch {
		case !c.guaranteeStage:
			in.current = c.examine(untouched, in.candidate, r.lacking)
		case c.serves(in.candidate.parent.queue):
			in.firstStage[c.position] = c.examine(untouched, in.candidate, r.lacking)
		}
	}
}

func (r *recorder) afterVisit(c *Cycle, s *CycleAgent) {
	if !r.covers(s.Agent) || c.guaranteeStage {
		return
	}
	for _, in := range r.reports {
		in.record(s.Agent, in.outcome(c, s))
	}
}

// outcome is the verdict once both stages have visited an agent.
func (in *roleReport) outcome(c *Cycle, s *CycleAgent) verdict {
	behind := verdict{cause: model.CauseBehind}
	for _, i := range s.grants {
		g := c.Grants[i]
		if g.Framework == in.candidate.name && g.Role == in.role {
			return verdict{cause: model.CauseOffered}
		}
		behind.who = append(behind.who, g.Framework)
	}
	first, second := verdict{}, in.current
	if in.firstStage != nil {
		first = in.firstStage[c.position]
	}
	switch {
	case first.cause == model.CauseBehind || second.cause == model.CauseBehind:
		return behind
	case (first.cause == model.CauseFiltered || first.cause == model.CauseUnanswered) && (second.cause == model.CauseGuarantee || second.cause == model.CauseLimit):
		// The second stage holds back what a guarantee lacks even from the role that has the guarantee.
		// That role's chance was the first stage, so the cause is whatever stopped it there.
		return first
	}
	return second
}

// examine says what would keep a candidate from an offer if it came first on an
// agent. If nothing would, then only being behind others can.
func (c *Cycle) examine(s *CycleAgent, candidate *shareNode, lacking map[string][]string) verdict {
	rq, class := candidate.parent.queue, candidate.class
	if cause := c.view.Policy.Withholds(s.Agent); cause != "" {
		return verdict{cause: cause}
	}
	p := c.Attempt(s, rq, class)
	objection := cmp.Or(p.bar, s.objection(candidate, p.Offer))
	fails := candidate.scan != nil && !candidate.scan.passes(int(s.slot))
	if p.bar == "" && (fails || slices.ContainsFunc(s.filters.Of(candidate.filterOwner).All, ledger.IsExclusion)) {
		objection = model.CauseConstraint
	}
	switch {
	case p.bar != "" || objection == model.CauseConstraint:
		return verdict{cause: objection}
	case !class.minimum.MetBy(p.usable):
		found := s.shortage(class, rq.Role)
		if found.cause == model.CauseUnanswered {
			return c.lookPastOffers(s, candidate, found)
		}
		return found
	case p.Offer.Empty() && p.onHold:
		return verdict{cause: model.CauseHeld}
	case p.Offer.Empty():
		return c.blameQuota(&p, class.minimum, rq.Budget, lacking)
	case objection == model.CauseFiltered:
		return s.filtered(candidate, p.Offer)
	case objection == model.CauseUnanswered:
		return unanswered(s.OffersByAge())
	}
	return verdict{cause: model.CauseBehind}
}

// lookPastOffers looks past unanswered offers for a limit or a filter. What those keep from one
// framework goes to the next, whose offer would otherwise hide them on any busy cluster.
func (c *Cycle) lookPastOffers(s *CycleAgent, candidate *shareNode, otherwise verdict) verdict {
	rq, least, offers := candidate.parent.queue, candidate.class.minimum, s.OffersByAge()
	p := c.Attempt(&CycleAgent{Agent: s.Agent, available: s.available.Add(ledger.Sum(offers)).Once()}, rq, candidate.class)
	// Blame a limit only if it would remain: no guarantee overrides it, and these offers do not count against it.
	// Do not blame headroom: declining these offers would free some.
	most, final := p.usable, rq.Budget.Satisfied()
	for _, h := range offers {
		for above := range quota.Lineage(h.Role) {
			for limited := range rq.Budget.Slacks {
				final = final && above != limited
			}
		}
	}
	if final {
		most = most.Sub(p.Beyond.Sub(p.Allowed))
	}
	switch {
	case final && !least.MetBy(most):
		return c.blameQuota(&p, least, rq.Budget, nil)
	case s.filters.Of(candidate.filterOwner).Cover(most):
		return s.filtered(candidate, most)
	}
	return otherwise
}

func (s *CycleAgent) filtered(candidate *shareNode, offer resources.Bag) verdict {
	found := verdict{cause: model.CauseFiltered}
	for _, f := range s.filters.Of(candidate.filterOwner).All {
		if f.Covers(offer) {
			found.when = max(found.when, f.Expiry)
		}
	}
	return found
}

func unanswered(oldestFirst []*ledger.Holding) verdict {
	found := verdict{cause: model.CauseUnanswered, when: oldestFirst[0].Made}
	for _, h := range oldestFirst {
		found.who = append(found.who, h.Framework)
	}
	return found
}

// shortage explains why an agent has too little for a class. It names the smallest change that would give it enough.
func (s *CycleAgent) shortage(class *class, role string) verdict {
	enough := func(bag resources.Bag) bool { return class.minimum.MetBy(class.Usable(bag, role)) }
	offers := slices.DeleteFunc(s.OffersByAge(), func(h *ledger.Holding) bool { return class.Usable(h.Resources, role).Empty() })
	unused := s.available.Add(ledger.Sum(offers))
	switch {
	case enough(unused):
		return unanswered(offers)
	case class.minimum.MetBy(unused.Filter(func(k *resources.Kind) bool { return k.OpenTo(role) })):
		return verdict{cause: model.CauseCapability}
	case class.minimum.MetBy(unused), !enough(s.Counted()) && class.minimum.MetBy(s.Counted().Filter(class.Accepts)):
		found := verdict{cause: model.CauseReserved}
		for owner, part := range s.Counted().Add(unused).Filter(func(k *resources.Kind) bool { return !k.OpenTo(role) }).Reserved() {
			if class.minimum.PartlyMetBy(part) || class.minimum.MetBy(part) {
				found.who = append(found.who, owner)
			}
		}
		return found
	case enough(s.Counted()) && !class.minimum.PartlyMetBy(class.Usable(s.available, role)):
		return verdict{cause: model.CauseInUse}
	}
	return verdict{cause: model.CauseBelowMinimum}
}

// blameQuota finds the guarantees or limits that cut a proposal down to less than its minimum.
func (c *Cycle) blameQuota(p *Proposal, least *ledger.Minimum, b *quota.Budget, lacking map[string][]string) verdict {
	cut := p.Beyond.Sub(p.Allowed)
	if least.MetBy(p.usable.Sub(cut)) {
		found := verdict{cause: model.CauseGuarantee}
		for name := range p.Allowed.Quantities().Sub(c.Headroom.Surplus()).All() {
			found.who = append(found.who, lacking[name]...)
		}
		// While any guarantee is unmet, a resource that is overcommitted is held back too, although no guarantee names it.
		if found.who == nil {
			found.who = slices.Concat(slices.Collect(maps.Values(lacking))...)
		}
		// A guarantee that serves the role itself is named only if no other is in the way.
		others := slices.Clone(found.who)
		for own := range b.Slacks {
			others = slices.DeleteFunc(others, func(role string) bool { return role == own })
		}
		if len(others) > 0 {
			found.who = others
		}
		return found
	}
	found := verdict{cause: model.CauseLimit}
	for role, slack := range b.Slacks {
		if !slack.Allow(p.Beyond.Quantities()) {
			if !least.MetBy(p.usable.Sub(p.Beyond.Sub(p.Beyond.Limit(slack)))) {
				return verdict{cause: model.CauseLimit, who: []string{role}}
			}
			found.who = append(found.who, role) // No one limit does it, but these do together.
		}
	}
	return found
}
