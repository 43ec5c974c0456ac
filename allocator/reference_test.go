package allocator

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

func TestPlanAgreesWithReference(t *testing.T) {
	for name, w := range map[string]world{
		"Mesos's quota":                      {roles: nestedRoles, fixedQuota: true},
		"nested quota, without nested roles": {roles: flatRoles, nestedQuota: true, fixedQuota: true},
		"lending":                            {roles: flatRoles, fixedQuota: true, lending: true},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			s := New("t")
			w.offersOnly = true
			w.explore(t, s, func(st step) {
				_ = st.run(s) // Refusals are part of a run.
				v := s.View()
				agents := referenceAgents(v)
				require.Equal(t, referencePlan(v, agents, agents), outline(v.Plan(nil, nil)))
				if st.command == nil && len(agents) <= 3 {
					shuffled := outline(v.Plan(nil, rand.New(rand.NewPCG(v.ledger.Serial, 0))))
					require.True(t, someOrderGives(v, agents, shuffled), "no order of agents gives %v", shuffled)
				}
			})
		}))
	}
}

func someOrderGives(v *View, agents []*ledger.Agent, want map[string]string) bool {
	orders := permutations(agents)
	return slices.ContainsFunc(orders, func(first []*ledger.Agent) bool {
		return slices.ContainsFunc(orders, func(second []*ledger.Agent) bool { return maps.Equal(want, referencePlan(v, first, second)) })
	})
}

func permutations(agents []*ledger.Agent) (all [][]*ledger.Agent) {
	if len(agents) == 0 {
		return [][]*ledger.Agent{nil}
	}
	for i, a := range agents {
		for _, rest := range permutations(slices.Concat(agents[:i], agents[i+1:])) {
			all = append(all, append([]*ledger.Agent{a}, rest...))
		}
	}
	return all
}

// outline maps "framework agent role" to an offer and the number of grants in it.
func outline(p Plan) map[string]string {
	offers := map[string]string{}
	for _, g := range p.ledger.Grants {
		offers[g.Framework+" "+g.Agent+" "+g.Role] += fmt.Sprint(g.Resources, g.Count)
	}
	return offers
}

// reference is the cycle of docs/allocation.md with Mesos's quota, and no shortcut.
type reference struct {
	*census
	total          resources.Quantities
	consumed       map[string]resources.Quantities
	required, free resources.Quantities
	granted        []*ledger.Holding
}

func referenceAgents(v *View) []*ledger.Agent {
	return slices.DeleteFunc(takeCensus(v).agents, func(a *ledger.Agent) bool {
		return a.State != Registered || !a.Active || a.Draining() || a.Overdrawn || v.Allowlist() != nil && !slices.Contains(v.Allowlist(), a.Hostname)
	})
}

func referencePlan(v *View, first, second []*ledger.Agent) map[string]string {
	if v.Paused() {
		return outline(Plan{})
	}
	r := newReference(v)
	for stage, agents := range [][]*ledger.Agent{first, second} {
		for _, a := range agents {
			for _, role := range r.roleOrder("") {
				for _, framework := range r.candidateOrder(role) {
					r.attempt(stage == 0, a, role, framework)
				}
			}
		}
	}
	merged := map[[3]string]ledger.Grant{}
	for _, h := range r.granted {
		key := [3]string{h.Framework, h.Agent, h.Role}
		merged[key] = ledger.Grant{Framework: h.Framework, Agent: h.Agent, Role: h.Role, Resources: merged[key].Resources.Add(h.Resources), Count: merged[key].Count + 1}
	}
	for _, h := range r.holdings {
		a, _ := v.ledger.Agents.Get(h.Agent)
		if h.Framework == "" {
			continue
		}
		f := must(v.ledger.Framework(h.Framework))
		asked := slices.ContainsFunc(a.Inverse, func(i ledger.InverseOffer) bool { return i.Framework == h.Framework && i.Outstanding })
		if (a.Window != nil || a.Draining() && !v.ledger.Mirroring) && a.State == Registered && f.Active && f.State == Registered && !asked && !r.filtered(h.Framework, ledger.InverseRole, a.ID, resources.Bag{}) {
			merged[[3]string{h.Framework, h.Agent}] = ledger.Grant{Framework: h.Framework, Agent: h.Agent}
		}
	}
	return outline(Plan{ledger.Plan{Grants: slices.Collect(maps.Values(merged))}})
}

func newReference(v *View) *reference {
	r := &reference{census: takeCensus(v), consumed: map[string]resources.Quantities{}}
	r.total = r.totals(everyKind)
	for role := range ledger.From(v.ledger.Roles, "") {
		r.consumed[role.Name] = r.census.consumed(role.Name)
		r.required = r.required.Add(role.Guarantees.Sub(r.consumed[role.Name]))
	}
	all, reserved := func(*ledger.Holding) bool { return true }, (*resources.Kind).Reserved
	r.free = r.total.Sub(r.held(all, everyKind)).Sub(r.totals(reserved).Sub(r.held(all, reserved)))
	for _, a := range r.agents {
		r.free = r.free.Sub(r.available(a).Filter(func(k *resources.Kind) bool { return k.Revocable }).Quantities())
		if a.State == Recovering || a.Draining() {
			r.free = r.free.Sub(r.available(a).Filter(unreservedFirm).Quantities())
		}
	}
	return r
}

type rank struct {
	share  float64
	grants uint64
	name   string
}

// rank places the owner of some holdings, who had a number of grants before the cycle.
func (r *reference) rank(name string, weight float64, grants uint64, owns func(*ledger.Holding) bool) rank {
	share, held := 0.0, r.held(owns, everyKind)
	for resource, total := range r.total.All() {
		if !slices.Contains(r.view.ledger.Policy.Excludes, resource) {
			share = max(share, held.Get(resource).Float()/total.Float())
		}
	}
	for _, h := range r.granted {
		if owns(h) {
			grants++
		}
	}
	return rank{share / weight, grants, name}
}

func inOrder(ranks []rank) (names []string) {
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(a.share, b.share), cmp.Compare(a.grants, b.grants), cmp.Compare(a.name, b.name))
	})
	for _, r := range ranks {
		names = append(names, r.name)
	}
	return names
}

func (r *reference) role(name string) *ledger.Role {
	record, _ := r.view.ledger.Roles.Get(name)
	return record
}

func (r *reference) roleOrder(top string) (roles []string) {
	var ranks []rank
	for _, child := range r.children(top) {
		ranks = append(ranks, r.rank(child, r.role(child).Weight, r.role(child).Grants, under(child)))
	}
	if len(r.membersOf(top)) > 0 {
		ranks = append(ranks, r.rank(top+"/.", 1, r.role(top).SelfGrants, func(h *ledger.Holding) bool { return h.Role == top }))
	}
	for _, name := range inOrder(ranks) {
		if name == top+"/." {
			roles = append(roles, top)
		} else {
			roles = append(roles, r.roleOrder(name)...)
		}
	}
	return roles
}

func (r *reference) candidateOrder(role string) []string {
	var ranks []rank
	for _, key := range r.membersOf(role) {
		if r.isCandidate(key) {
			ranks = append(ranks, r.rank(key.Major, 1, r.view.ledger.Member(key).Grants, func(h *ledger.Holding) bool { return h.Member() == key }))
		}
	}
	return inOrder(ranks)
}

func (r *reference) attempt(firstStage bool, a *ledger.Agent, role, framework string) {
	spec, policy, quota := r.spec(framework), r.view.ledger.Policy, r.role(role)
	can := func(c Capability) bool { return slices.Contains(spec.Capabilities, c) }
	unmet := quota.Guarantees.Sub(r.consumed[role])
	constraints, constrained := spec.Constraints.Roles[role]
	switch {
	case firstStage && unmet.Empty(),
		constrained && !referenceTakes(constraints, a),
		policy.FilterGPUs && a.Total.Quantities().Get("gpus") > 0 && !can(GPUResources),
		a.Region != "" && a.Region != policy.Region && !can(RegionAware):
		return
	}
	lending := len(a.Evictions) == 0 && !a.Overlent || overlent(a, func(h *ledger.Holding) bool { return !h.Offered() }).Empty()
	open := r.available(a).Filter(func(k *resources.Kind) bool {
		return k.OpenTo(role) && (!k.Shared || can(SharedResources)) && (!k.Revocable || lending && can(RevocableResources)) &&
			(len(k.Reservations) <= 1 || spec.RefinedReservations == nil || *spec.RefinedReservations)
	})
	pool := open.Filter(func(k *resources.Kind) bool { return k.Type == resources.TypeScalar && unreservedFirm(k) })
	var core resources.Bag
	if firstStage {
		if core = pool.Cut(unmet); core.Empty() {
			return
		}
	}
	extra := pool.Sub(core).Limit(quota.Limits.Sub(r.consumed[role]).Sub(core.Quantities()))
	if !r.required.Empty() {
		extra = extra.Cut(r.free.Sub(r.required))
	}
	offer := open.Sub(pool).Add(core).Add(extra)
	least, own := spec.MinAllocatable[role]
	if !own {
		least = policy.Minimum
	}
	meets := func(entry map[string]float64) bool { return offer.Meets(must(resources.NewQuantities(entry))) }
	if offer.Empty() || len(least) > 0 && !slices.ContainsFunc(least, meets) || r.filtered(framework, role, a.ID, offer) {
		return
	}
	h := &ledger.Holding{Framework: framework, Agent: a.ID, Role: role, Resources: offer}
	r.holdings, r.granted = append(r.holdings, h), append(r.granted, h)
	taken := core.Add(extra).Quantities()
	r.consumed[role], r.required, r.free = r.consumed[role].Add(taken), r.required.Sub(core.Quantities()), r.free.Sub(taken)
}

func (r *reference) filtered(framework, role, agent string, offer resources.Bag) bool {
	return slices.ContainsFunc(slices.Collect(r.view.ledger.Filters.All), func(f *ledger.Filter) bool {
		return f.Framework == framework && f.Role == role && f.Agent == agent && r.view.ledger.Now < f.Expiry && (f.Excludes || f.Resources.Contains(offer))
	})
}

func referenceTakes(rc RoleConstraints, a *ledger.Agent) bool {
	return slices.ContainsFunc(rc.Groups, func(g ConstraintGroup) bool {
		return !slices.ContainsFunc(g.Constraints, func(c Constraint) bool { return !referenceHolds(c, a) })
	})
}

func referenceHolds(c Constraint, a *ledger.Agent) bool {
	found, present := resources.Attribute{Type: resources.TypeText}, true
	switch c.Selector.Pseudoattribute {
	case "HOSTNAME":
		found.Text = a.Hostname
	case "REGION":
		found.Text, present = a.Region, a.Region != ""
	case "ZONE":
		found.Text, present = a.Zone, a.Region != ""
	default:
		i := slices.IndexFunc(a.Attributes, func(x resources.Attribute) bool { return x.Name == c.Selector.Attribute })
		if present = i >= 0; present {
			found = a.Attributes[i]
		}
	}
	switch p := c.Predicate; {
	case p.Exists != nil || p.NotExists != nil:
		return present == (p.Exists != nil)
	case !present:
		return p.TextNotEquals != nil || p.TextNotMatches != nil
	case found.Type != resources.TypeText:
		return true
	case p.TextEquals != nil || p.TextNotEquals != nil:
		return (found.Text == cmp.Or(p.TextEquals, p.TextNotEquals).Value) == (p.TextEquals != nil)
	default:
		return must(regexp.MatchString("^(?:"+cmp.Or(p.TextMatches, p.TextNotMatches).Regex+")$", found.Text)) == (p.TextMatches != nil)
	}
}
