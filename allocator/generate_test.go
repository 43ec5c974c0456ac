package allocator

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// A step is one thing that can happen to a state. It is a value, so it can be run on several.
type step struct {
	command Command
	plan    *Plan // to commit
	keep    *Plan // to commit later
	lend    []Estimate
	recover bool
	mirror  bool
	pass    time.Duration
	budget  int
	// byOperator sends the command from outside the master's session.
	byOperator bool
}

func (st step) run(s *State) (err error) {
	s.Budget(st.budget)
	switch {
	case st.byOperator:
		if _, refusal := s.ApplyLoggedFrom(st.command, false); refusal != nil {
			return refusal
		}
	case st.command != nil:
		for _, err = s.Apply(st.command); errors.Is(err, CodeOverloaded); _, err = s.Apply(st.command) {
			s.Budget(st.budget)
		}
	case st.plan != nil:
		s.Commit(*st.plan, 7)
	case st.lend != nil:
		s.Lend(st.lend)
	case st.recover:
		if s.Recover(); st.mirror {
			s.Mirror()
		}
	default:
		s.Advance(s.current().ledger.Index+1, s.current().ledger.Now+st.pass)
	}
	return err
}

// GoString is what rapid prints of a failing run.
func (st step) GoString() string {
	switch {
	case st.command != nil:
		return fmt.Sprintf("%s %+v, by an operator: %v", st.command.Op(), st.command, st.byOperator)
	case st.plan != nil:
		return fmt.Sprintf("commit %v %v", st.plan.ledger.ID, outline(*st.plan))
	case st.keep != nil:
		return fmt.Sprintf("plan %v", st.keep.ledger.ID)
	case st.lend != nil:
		return fmt.Sprintf("lend %v", st.lend)
	case st.recover:
		return fmt.Sprint("recover, mirror: ", st.mirror)
	}
	return fmt.Sprintf("pass %v", st.pass)
}

// A world says what the runs of a property may contain.
type world struct {
	roles       []string
	nestedQuota bool // at the start
	fixedQuota  bool // nested_quota never changes
	lending     bool // oversubscription is on from the start, and every framework borrows
	mesos       bool // most new masters are Mesos masters
	budgets     bool // half of the steps have so little that work is put off
	operators   bool // some deactivations and windows are an operator's
	offersOnly  bool // there are no requests
}

var (
	agentIDs     = []string{"a1", "a2", "a3", "a4"}
	frameworkIDs = []string{"f1", "f2", "f3", "f4"}
	flatRoles    = []string{"a", "a-", "b", "*"}
	nestedRoles  = []string{"a", "a/x", "a/y", "a/x/p", "a-", "b", "*"}
	anyWorld     = world{roles: nestedRoles, nestedQuota: true}
	tightWorld   = world{roles: nestedRoles, nestedQuota: true, budgets: true, operators: true}
	offersWorld  = world{roles: nestedRoles, nestedQuota: true, offersOnly: true}
)

// explore draws steps against the present state. The check must run each on that state.
func (w world) explore(t *rapid.T, s *State, check func(step)) {
	var kept []*Plan
	do := func(draw func(*generator) step) {
		st := rapid.Custom(func(t *rapid.T) step {
			rapid.Bool().Draw(t, "") // A generator must draw something.
			g := &generator{world: w, t: t, s: s, kept: kept}
			st := draw(g)
			if w.budgets {
				st.budget = oneOf(g, 0, 0, 1, 200)
			}
			return st
		}).Draw(t, "step")
		if st.keep != nil {
			kept = append(kept, st.keep)
		}
		check(st)
	}
	check(step{command: Configure{NestedQuota: &w.nestedQuota}})
	if w.lending {
		do(func(g *generator) step { return step{command: Configure{Oversubscription: g.oversubscription()}} })
	}
	for _, opening := range []func(*generator) Command{(*generator).addAgent, (*generator).addFramework, (*generator).setQuota, (*generator).setWeights} {
		for range 3 {
			do(func(g *generator) step { return step{command: opening(g)} })
		}
	}
	if !w.offersOnly && rapid.Bool().Draw(t, "requests from the start") {
		for range 3 {
			do(func(g *generator) step { return step{command: g.addRequest()} })
		}
	}
	t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
		if rapid.IntRange(0, 7).Draw(t, "race") != 3 {
			do((*generator).step)
			return
		}
		// A race, which single steps seldom make: a plan is overtaken by a claim on the same resources.
		do(func(g *generator) step { return step{keep: g.plan()} })
		do(func(g *generator) step { return step{command: g.rival(kept[len(kept)-1])} })
		check(step{plan: kept[len(kept)-1]})
	}})
}

type generator struct {
	world
	t    *rapid.T
	s    *State
	kept []*Plan
}

// commands has a row for each command, with how often to draw it.
var commands = append(slices.Clip(commandsWithoutRequests), []commandDraw{
	{8, (*generator).addRequest},
	{3, (*generator).updateRequest},
	{2, (*generator).removeRequest},
	{6, (*generator).releaseMember},
	{2, (*generator).addAgentAgain},
}...)

type commandDraw struct {
	weight int
	draw   func(*generator) Command
}

var commandsWithoutRequests = []commandDraw{
	{5, (*generator).addAgent},
	{2, func(g *generator) Command {
		return UpdateAgent{Agent: g.agent(), Total: maybe(g, g.total()), Hostname: oneOf(g, "", "h1"), Attributes: g.attributes()}
	}},
	{1, func(g *generator) Command {
		id := g.agent()
		return AddProvider{id, g.total(), g.used(g.total()), g.reported(id)}
	}},
	{2, func(g *generator) Command { return RemoveAgent{g.agent(), g.oneIn(8)} }},
	{2, func(g *generator) Command { return ActivateAgent{g.agent()} }},
	{1, func(g *generator) Command { return DeactivateAgent{g.agent()} }},
	{1, func(g *generator) Command {
		return DrainAgent{g.agent(), maybe(g, oneOf(g, 0, 0.5, 30.0)), oneOf(g, "", "new disks")}
	}},
	{2, func(g *generator) Command { return UndrainAgent{g.agent()} }},
	{5, (*generator).addFramework},
	{3, func(g *generator) Command { return g.spec(g.framework()) }},
	{2, func(g *generator) Command { return RemoveFramework{g.framework()} }},
	{2, func(g *generator) Command { return ActivateFramework{g.framework()} }},
	{1, func(g *generator) Command { return DeactivateFramework{g.framework()} }},
	{1, func(g *generator) Command { id := g.framework(); return Suppress{id, g.rolesOf(id)} }},
	{2, func(g *generator) Command { id := g.framework(); return Revive{id, g.rolesOf(id)} }},
	{8, (*generator).accept},
	{4, func(g *generator) Command {
		h := g.holding((*ledger.Holding).Offered)
		return Use{h.Framework, h.Agent, h.Role, g.executor(), g.part(h.Resources)}
	}},
	{12, func(g *generator) Command {
		h := g.holding((*ledger.Holding).Offered)
		return Decline{h.Framework, h.Agent, h.Role, oneOf(g, h.Resources, h.Resources, g.part(h.Resources)), g.refusal()}
	}},
	{5, func(g *generator) Command {
		h := g.holding((*ledger.Holding).Allocated)
		return Release{h.Framework, h.Agent, h.Role, oneOf(g, "", h.Executor, h.Executor), maybe(g, g.part(h.Resources)), nil}
	}},
	{4, func(g *generator) Command {
		h := g.holding((*ledger.Holding).Offered)
		return Apply{h.Agent, h.Framework, h.Role, g.operations(h.Resources, h.Role), g.oneIn(2), false}
	}},
	{4, func(g *generator) Command {
		id := g.agent()
		return Apply{Agent: id, Operations: g.operations(g.s.ledger.EditAny(id).Total, g.reservable()), Confirmed: g.oneIn(2), Rescind: g.oneIn(2)}
	}},
	{2, (*generator).convert},
	{4, (*generator).setQuota},
	{2, (*generator).setWeights},
	{1, func(g *generator) Command {
		return SetAllowlist{oneOf(g, nil, nil, nil, []string{}, []string{"h1", "a2", "a1"})}
	}},
	{2, func(g *generator) Command { return SetUnavailability{g.agent(), g.window()} }},
	{2, func(g *generator) Command {
		h := g.holding(func(*ledger.Holding) bool { return true })
		return AnswerInverseOffer{h.Framework, h.Agent, oneOf(g, "", "ACCEPT", "DECLINE"), g.refusal()}
	}},
	{2, (*generator).configure},
	{2, func(g *generator) Command { return oneOf[Command](g, Pause{}, Resume{}, Resume{}, Resume{}, Resume{}) }},
	{6, (*generator).updateOperation},
	{4, (*generator).report},
	{3, (*generator).unreserve},
	{1, (*generator).cancelUnreserve},
	{3, (*generator).diskOperation},
	{1, func(g *generator) Command { op := g.record(); return AcknowledgeOperation{op.Framework, op.ID} }},
	{1, func(g *generator) Command {
		return ReconcileOperations{g.framework(), someOf(g, 2, Inquiry{"x", g.agent(), "p"}), ""}
	}},
	{1, func(g *generator) Command { return ResolveRecovery{oneOf(g, "remove", "wait")} }},
	{1, func(g *generator) Command {
		h := g.holding((*ledger.Holding).Offered)
		return oneOf[Command](g, useOffered{h.Agent, h.Role, g.part(h.Resources)}, exclude{h.Framework, h.Agent, h.Role, h.Resources}, clearPolicy{})
	}},
	{2, (*generator).malformed},
}

func (g *generator) step() step {
	switch n := g.below(100); {
	case n < 16:
		return step{plan: g.plan()}
	case n < 22:
		return step{keep: g.plan()}
	case n < 29 && len(g.kept) > 0:
		return step{plan: oneOf(g, g.kept[max(len(g.kept)-2, 0):]...)}
	case n < 33:
		return step{pass: oneOf(g, time.Second/2, time.Second, 5*time.Second, ledger.RemovedAgentAge)}
	case n == 33 && g.oneIn(2), n > 95 && g.mesos:
		return step{recover: true, mirror: g.mesos && !g.oneIn(4)}
	case n == 34 || n > 85 && g.lending:
		return g.relend()
	}
	rows := commands
	if g.offersOnly {
		rows = commandsWithoutRequests
	}
	var urn []func(*generator) Command
	for _, c := range rows {
		urn = append(urn, slices.Repeat([]func(*generator) Command{c.draw}, c.weight)...)
	}
	command := oneOf(g, urn...)(g)
	_, differs := command.(operatorCommand)
	return step{command: command, byOperator: g.operators && differs && command.check() == nil && g.oneIn(2)}
}

func (g *generator) plan() *Plan {
	random := oneOf(g, nil, rand.New(rand.NewPCG(uint64(g.below(64)), 0)))
	return new(g.s.View().Plan(oneOf(g, nil, nil, nil, []string{g.agent(), "stranger"}), random))
}

// below is close to uniform, where rapid's own integers favour small values.
func (g *generator) below(n int) (drawn int) {
	for span := 1; span < 4*n; span *= 2 {
		if rapid.Bool().Draw(g.t, "") {
			drawn += span
		}
	}
	return drawn % n
}

// oneIn shrinks to false.
func (g *generator) oneIn(n int) bool { return g.below(n) == n-1 }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.below(len(choices))] }

func maybe[T any](g *generator, value T) *T { return oneOf(g, nil, &value) }

func someOf[T any](g *generator, oneIn int, choices ...T) (some []T) {
	for _, choice := range choices {
		if g.oneIn(oneIn) {
			some = append(some, choice)
		}
	}
	return some
}

// likely draws an ID that passes a test, as a rule.
func (g *generator) likely(ids []string, test func(string) bool) string {
	if good := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !test(id) }); len(good) > 0 && !g.oneIn(8) {
		ids = good
	}
	return oneOf(g, ids...)
}

func (g *generator) frameworkState(id string) Status {
	if f, known := g.s.current().ledger.Frameworks.Get(id); known {
		return f.State
	}
	return ""
}

func (g *generator) agent() string {
	return g.likely(agentIDs, func(id string) bool { return g.s.ledger.EditAny(id).State == Registered })
}

func (g *generator) framework() string {
	return g.likely(frameworkIDs, func(id string) bool { return g.frameworkState(id) != "" })
}

func (g *generator) role() string       { return oneOf(g, g.roles...) }
func (g *generator) reservable() string { return oneOf(g, g.roles[:len(g.roles)-1]...) }
func (g *generator) executor() string   { return oneOf(g, "", "e1", "e2") }
func (g *generator) refusal() float64   { return oneOf(g, 0, 0, 0.25, 3, -1, 1e30) }

func (g *generator) rolesOf(id string) []string {
	if f, known := g.s.current().ledger.Frameworks.Get(id); known && !g.oneIn(8) {
		return someOf(g, 2, f.Roles()...)
	}
	return []string{g.role()}
}

func (g *generator) window() *Window {
	return maybe(g, Window{StartSeconds: 1e9, DurationSeconds: maybe(g, 0.0)})
}

func (g *generator) attributes() resources.Attributes {
	return oneOf(g, nil, resources.Attributes{}, must(resources.ParseAttributes("rack:r1;level:2")), must(resources.ParseAttributes("rack:r2")))
}

// holding draws a real holding that matches, or makes one up.
func (g *generator) holding(match func(*ledger.Holding) bool) *ledger.Holding {
	found := slices.DeleteFunc(allHoldings(g.s.current()), func(h *ledger.Holding) bool { return !match(h) })
	if len(found) == 0 || g.oneIn(16) {
		return &ledger.Holding{Framework: g.framework(), Agent: g.agent(), Role: g.role(), Resources: bag("cpus:1")}
	}
	return oneOf(g, found...)
}

// total draws an agent's resources. Three agents with "huge" overflow the cluster's sums.
func (g *generator) total() resources.Bag {
	total := bag(fmt.Sprintf("cpus:%v;mem:%v", oneOf(g, 4, 10, 2.5, 0.3), oneOf(g, 1000, 100, 0)))
	role := g.reservable()
	mount := resources.Resource{Kind: scalarKind("disk"), Scalar: 64 * resources.Unit}
	mount.Disk = &resources.Disk{Source: &resources.Source{Type: resources.SourceMount}}
	for _, extra := range someOf(g, 4,
		bag("ports:[1-10];tags:{x,y}"), bag("disk:100"), bag("cpus("+role+"):2;disk("+role+"):64"), revocable("cpus", 3),
		reservedAs(pool(5), resources.Reservation{Role: role, Labels: oneOf(g, labelled("x", "y"), labelled("y", "x"))}),
		volume(role, "shared", 16, true), volume(role, "own", 16, false), must(resources.New(mount)), pool(100), bag("huge:4503599627370496"),
	) {
		total = total.Add(extra)
	}
	if g.oneIn(8) || !g.offersOnly && g.oneIn(4) {
		total = total.Add(bag("gpus:2"))
	}
	return total
}

// part draws some of a bag, and now and then more than it has.
func (g *generator) part(whole resources.Bag) resources.Bag {
	var parts []resources.Resource
	for r := range whole.All() {
		if r.Disk == nil && r.Name != "huge" && g.oneIn(2) {
			r.Scalar /= 2
			if len(r.Ranges) > 0 {
				r.Ranges = []resources.Range{{Begin: r.Ranges[0].Begin, End: r.Ranges[0].Begin}}
			}
		}
		if !g.oneIn(3) {
			parts = append(parts, r)
		}
	}
	if g.oneIn(20) {
		return whole.Add(bag("cpus:0.001"))
	}
	return must(resources.New(parts...))
}

func (g *generator) used(total resources.Bag) (used []Holding) {
	for range oneOf(g, 0, 0, 0, 1, 2) {
		used = append(used, Holding{Framework: oneOf(g, frameworkIDs...), Role: g.role(), Executor: g.executor(), Resources: g.part(total)})
	}
	return used
}

func (g *generator) addAgent() Command {
	total := g.total()
	id := g.likely(agentIDs, func(id string) bool {
		state := g.s.ledger.EditAny(id).State
		return state != Registered && state != Gone
	})
	return AddAgent{
		Agent: id, ResourceVersion: g.version(id), Operations: g.reported(id),
		Total: total, Used: g.used(total), Attributes: g.attributes(), Unavailability: oneOf(g, nil, g.window()),
		Region: oneOf(g, "", "", "", "", "east", "west"), Active: maybe(g, !g.oneIn(8)),
	}
}

func (g *generator) spec(id string) UpdateFramework {
	spec := UpdateFramework{Framework: id, Roles: ledger.SortedSet(append(someOf(g, 5, g.roles...), g.role()))}
	spec.Suppressed = someOf(g, 10, spec.Roles...)
	spec.Capabilities = someOf(g, 2, RevocableResources, GPUResources, SharedResources, RegionAware)
	if g.oneIn(4) {
		spec.RefinedReservations = new(false)
	}
	if g.lending {
		spec.Capabilities = append(spec.Capabilities, RevocableResources)
	}
	if g.oneIn(4) {
		spec.MinAllocatable = map[string][]map[string]float64{spec.Roles[0]: g.minimum()}
	}
	if g.oneIn(6) {
		predicate := oneOf(g, Predicate{NotExists: &struct{}{}}, Predicate{TextEquals: &TextValue{Value: "r1"}}, Predicate{TextNotMatches: &TextRegex{Regex: "r[2-9]"}})
		spec.Constraints = constrain(spec.Roles[0], Constraint{Selector: Selector{Attribute: "rack"}, Predicate: predicate})
	}
	return spec
}

func (g *generator) minimum() []map[string]float64 {
	return oneOf(g, nil, []map[string]float64{}, []map[string]float64{{"cpus": 1, "mem": 50}, {"ports": 10}}, []map[string]float64{{"cpus": 2}})
}

func (g *generator) addFramework() Command {
	spec := g.spec(g.likely(frameworkIDs, func(id string) bool { return g.frameworkState(id) != Registered }))
	return AddFramework{spec.Framework, spec.Roles, spec.Capabilities, spec.Suppressed, spec.MinAllocatable, spec.Constraints, spec.RefinedReservations, maybe(g, !g.oneIn(8)), nil}
}

func (g *generator) accept() Command {
	h := g.holding((*ledger.Holding).Offered)
	c := Accept{Framework: h.Framework, Offers: []string{g.s.current().ledger.OfferID(h.Offer)}, RefuseSeconds: g.refusal()}
	offered := h.Resources
	for _, other := range g.s.ledger.EditAny(h.Agent).Find(h.Framework, h.Role, (*ledger.Holding).Offered) {
		if other != h && g.oneIn(2) {
			c.Offers, offered = append(c.Offers, g.s.current().ledger.OfferID(other.Offer)), offered.Add(other.Resources)
		}
	}
	if g.oneIn(2) {
		c.Operations = g.operations(offered, h.Role)
	}
	for _, op := range c.Operations {
		offered, _ = op.Apply(offered) // After one that fails, there is nothing to use.
	}
	for range g.below(3) {
		launch := Launch{g.executor(), g.part(offered)}
		c.Use, offered = append(c.Use, launch), offered.Sub(launch.Resources.Filter(ledger.IsExclusive))
	}
	return c
}

func (g *generator) convert() Command {
	h := g.holding((*ledger.Holding).Offered)
	return Convert{h.Framework, h.Agent, h.Role, []resources.Conversion{oneOf(g,
		resources.Conversion{Converted: h.Resources.Filter(ledger.IsShared)},
		resources.Conversion{Consumed: g.part(h.Resources)},
		resources.Conversion{Consumed: g.part(h.Resources), Converted: g.total()},
	)}}
}

// rival reserves some of what a plan would grant, or uses as much elsewhere under the same role.
func (g *generator) rival(plan *Plan) Command {
	if len(plan.ledger.Grants) == 0 {
		return g.addAgent()
	}
	planned := oneOf(g, plan.ledger.Grants...)
	role, plain := cmp.Or(planned.Role, "a"), planned.Resources.Filter(ledger.IsPlain)
	return oneOf[Command](g,
		Apply{Agent: planned.Agent, Operations: g.operations(planned.Resources, g.reservable())},
		AddProvider{g.agent(), plain, []Holding{{Framework: planned.Framework, Role: role, Resources: plain}}, nil},
	)
}

func (g *generator) setWeights() Command {
	return SetWeights{map[string]float64{oneOf(g, "a", g.role()): oneOf(g, 1, 0.1, 3)}}
}

func (g *generator) setQuota() Command {
	c := SetQuota{Guarantees: map[string]float64{}, Limits: map[string]float64{}}
	c.Role = g.likely(g.roles, func(role string) bool { return g.s.current().ledger.Policy.NestedQuota || quota.Parent(role) == "" })
	for i, name := range []string{"cpus", "mem", "disk"} {
		unit := []float64{1, 100, 30}[i]
		if g.oneIn(2 + i) {
			c.Guarantees[name] = unit * oneOf(g, 0, 1, 2.5, 6)
		}
		if g.oneIn(2 + i) {
			c.Limits[name] = c.Guarantees[name] + unit*oneOf(g, 0, 1.0, 4)
		}
	}
	return c
}

func (g *generator) configure() Command {
	c := Configure{
		MinAllocatable: g.minimum(), FairnessExcludes: oneOf(g, nil, []string{}, []string{"mem", "huge"}),
		FilterGPUResources: maybe(g, g.oneIn(2)), Region: maybe(g, oneOf(g, "", "east")),
		AllocationIntervalSeconds: maybe(g, oneOf(g, 0.1, 2)), OfferTimeoutSeconds: maybe(g, oneOf(g, 0, 1.0)),
		AgentReregisterTimeoutSeconds: maybe(g, 1.0), RecoveryRemovalLimit: maybe(g, 0.3), RemovalsPerSecond: maybe(g, 2.0),
	}
	if g.oneIn(3) {
		c.Oversubscription = g.oversubscription()
	}
	if !g.offersOnly && g.oneIn(4) {
		c.DeviceResources = oneOf(g, []string{}, []string{"gpus"}, []string{"gpus", "cpus"})
		c.PreemptForFairShare, c.MinRunSeconds, c.EvictionAlarmSeconds = maybe(g, g.oneIn(2)), maybe(g, oneOf(g, 0, 2.0)), maybe(g, oneOf(g, 1, 300.0))
	}
	if !g.fixedQuota {
		c.NestedQuota = maybe(g, !g.oneIn(3))
	}
	return c
}

func (g *generator) lendable() resources.Bag {
	return bag(oneOf(g, "cpus:0.5", "cpus:4", "cpus:4;mem:500", "cpus:1;mem:500"))
}

func (g *generator) oversubscription() *Oversubscription {
	fixed := Oversubscription{Estimator: EstimatorFixed, Resources: g.lendable()}
	slack := Oversubscription{Estimator: EstimatorSlack, LendReservations: g.oneIn(2)}
	return new(oneOf(g, fixed, fixed, slack, slack, Oversubscription{Estimator: EstimatorOff}))
}

func (g *generator) relend() step {
	if ledger.UsesSamples(&g.s.current().ledger.Policy.Oversubscription) {
		return step{lend: []Estimate{{Agent: g.agent(), Resources: oneOf(g, g.lendable(), g.lendable(), resources.Bag{})}}}
	}
	return step{command: Configure{Oversubscription: g.oversubscription()}}
}

func (g *generator) malformed() Command {
	name := oneOf(g, "", "..", "a//b", "\xff")
	number := oneOf(g, -1, math.NaN(), math.Inf(1), 1e300)
	huge := bag("huge:9e15")
	return oneOf[Command](g,
		AddFramework{Framework: name},
		UpdateFramework{Framework: g.framework(), Roles: []string{name}},
		UpdateFramework{Framework: g.framework(), Roles: []string{"a"}, Constraints: constrain("a", Constraint{Selector: Selector{Attribute: "rack"}, Predicate: Predicate{TextEquals: &TextValue{Value: "\xff"}}})},
		AddAgent{Agent: g.agent(), Total: huge.Add(huge)},
		AddAgent{Agent: g.agent(), Hostname: "\xff"},
		AddProvider{Agent: g.agent(), Used: slices.Repeat([]Holding{{Framework: "f9", Role: "a", Resources: huge}}, 2)},
		SetQuota{Role: "a", Limits: map[string]float64{"cpus": number}},
		SetQuota{Role: "a", Limits: map[string]float64{"\xff": 1}},
		SetWeights{map[string]float64{"a": 2, name: 2}},
		Configure{Region: new("west"), AllocationIntervalSeconds: &number},
		Accept{Framework: g.framework(), Offers: []string{name}},
		AddRequest{Framework: g.framework(), Request: "r1", Role: "a", Groups: []Group{{Resources: bag("cpus:1")}}, DurationSeconds: &number},
		Apply{Agent: g.agent(), Operations: []resources.Operation{{Type: resources.OpGrowVolume}}},
	)
}
