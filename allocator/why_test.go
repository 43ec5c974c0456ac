package allocator

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

func TestWhyForetellsTheNextCycle(t *testing.T) {
	byOrder := []Cause{CauseOffered, CauseBehind, CauseLimit, CauseGuarantee, CauseFiltered, CauseUnanswered}
	rapid.Check(t, func(t *rapid.T) {
		s := New("t")
		offersWorld.explore(t, s, func(st step) {
			_ = st.run(s) // Refusals are part of a run.
			v := s.View()
			next, shuffled := v.Plan(nil, nil), v.Plan(nil, rand.New(rand.NewPCG(v.ledger.Serial, 0)))
			for id := range v.ledger.Frameworks.Scan {
				whole, counts := must(v.Why(Query{Framework: id}, 0)), map[ledger.Pair]int{}
				for agent, a := range v.ledger.Agents.Scan {
					if a.Removal != nil {
						continue
					}
					for _, r := range must(v.Why(Query{Framework: id, Agent: agent}, 0)).Reasons {
						counts[ledger.Pair{Major: r.Role, Minor: string(r.Cause)}] += r.Agents
						gives := func(p Plan, framework string, role func(string) bool) bool {
							return slices.ContainsFunc(p.ledger.Grants, func(g ledger.Grant) bool {
								return g.Agent == agent && g.Framework == framework && g.Role != ledger.InverseRole && role(g.Role)
							})
						}
						this := func(role string) bool { return ledger.Matches(r.Role, role) }
						require.Equal(t, gives(next, id, this), r.Cause == CauseOffered, "%s on %s: %+v", id, agent, r)
						require.True(t, slices.Contains(byOrder, r.Cause) || !gives(shuffled, id, this), "%s on %s, in another order: %+v", id, agent, r)
						require.NotEmpty(t, r.Text)
						if slices.Contains([]Cause{CauseBehind, CauseLimit, CauseGuarantee, CauseReserved, CauseUnanswered}, r.Cause) {
							require.NotEmpty(t, r.Who, "%s on %s: %+v", id, agent, r)
						}
						for _, ahead := range r.Who {
							require.True(t, r.Cause != CauseBehind || gives(next, ahead, func(string) bool { return true }))
						}
					}
				}
				for _, r := range whole.Reasons {
					require.Equal(t, counts[ledger.Pair{Major: r.Role, Minor: string(r.Cause)}], r.Agents, "%s: %+v", id, r)
				}
			}
		})
	})
}

// Each case has one obstacle between f and agent a, and the remedy that its reason suggests.
func TestWhyNamesTheObstacleAndItsRemedyWorks(t *testing.T) {
	agent := func(total string, used ...Holding) Command {
		return AddAgent{Agent: "a", Hostname: "h", Total: bag(total), Used: used}
	}
	f := AddFramework{Framework: "f", Roles: []string{"eng/web"}}
	able := func(c Capability) Command {
		return UpdateFramework{Framework: "f", Roles: f.Roles, Capabilities: []Capability{c}}
	}
	rival := AddFramework{Framework: "g", Roles: []string{"batch"}}
	task := func(resources string) Holding {
		return Holding{Framework: "g", Role: "batch", Resources: bag(resources)}
	}
	var cycle Command // Nil stands for one.
	for _, c := range []struct {
		cause  Cause
		text   string
		setup  []Command
		remedy Command
	}{
		{CausePaused, "paused", []Command{f, agent("cpus:4"), Pause{}}, Resume{}},
		{CauseInactive, "inactive", []Command{f, agent("cpus:4"), DeactivateFramework{"f"}}, ActivateFramework{"f"}},
		{CauseNoRoles, "no role", []Command{AddFramework{Framework: "f"}, agent("cpus:4")}, f.spec()},
		{CauseNoAgents, "no agents", []Command{f}, agent("cpus:4")},
		{CauseSuppressed, "suppressed", []Command{f, agent("cpus:4"), Suppress{Framework: "f"}}, Revive{Framework: "f"}},
		{CauseAgentDraining, "draining", []Command{f, agent("cpus:4"), DrainAgent{Agent: "a"}}, UndrainAgent{"a"}},
		{CauseAgentInactive, "deactivated", []Command{f, agent("cpus:4"), DeactivateAgent{"a"}}, ActivateAgent{"a"}},
		{CauseAllowlist, "allowlist", []Command{f, agent("cpus:4"), SetAllowlist{[]string{"other"}}}, SetAllowlist{[]string{"h"}}},
		{CauseGPUs, "GPUs", []Command{f, agent("cpus:4;gpus:1")}, able(GPUResources)},
		{CauseRegion, "region", []Command{f, AddAgent{Agent: "a", Total: bag("cpus:4"), Region: "far", Zone: "z"}}, able(RegionAware)},
		{CauseConstraint, "constraints", []Command{f, agent("cpus:4"), UpdateFramework{
			Framework: "f", Roles: f.Roles, Constraints: constrain("eng/web", Constraint{Selector: Selector{Attribute: "rack"}, Predicate: Predicate{Exists: &struct{}{}}}),
		}}, f.spec()},
		{
			CauseUnanswered, `offers to "g"; the oldest has waited 1m30s`,
			[]Command{rival, agent("cpus:4"), cycle, f},
			Decline{"g", "a", "batch", bag("cpus:4"), 5},
		},
		{CauseCapability, "revocable", []Command{f, AddAgent{Agent: "a", Total: revocable("cpus", 4)}}, able(RevocableResources)},
		{CauseReserved, `reserved to "db".`, []Command{f, agent("cpus(db):4;ports(edge):[80-80]")}, UpdateFramework{Framework: "f", Roles: []string{"db/x"}}},
		{CauseInUse, "Tasks", []Command{f, agent("cpus:4;disk:9", task("cpus:4"))}, RemoveFramework{"g"}},
		{CauseBelowMinimum, "cpus:0.01 or mem:32", []Command{f, agent("mem:64", task("mem:40"))}, Configure{MinAllocatable: []map[string]float64{{"mem": 8}}}},
		{CauseLimit, `limit of "eng" `, []Command{
			f, agent("cpus:4"), SetQuota{Role: "eng", Limits: map[string]float64{"cpus": 0}}, SetQuota{Role: "eng/web", Limits: map[string]float64{"cpus": 2}},
		}, SetQuota{Role: "eng"}},
		{CauseGuarantee, `guarantee of "db".`, []Command{f, agent("cpus:4"), SetQuota{Role: "db", Guarantees: map[string]float64{"cpus": 4}}}, SetQuota{Role: "db"}},
		{CauseFiltered, "lasts 8m30s more", []Command{f, agent("cpus:4"), cycle, Decline{"f", "a", "eng/web", bag("cpus:4"), 600}}, Revive{Framework: "f"}},
		{CauseBehind, `go to "g",`, []Command{f, rival, agent("cpus:4")}, SetQuota{Role: "eng", Guarantees: map[string]float64{"cpus": 1}}},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			x := newFixture(t)
			for _, command := range c.setup {
				if command == nil {
					x.cycle()
				} else {
					x.do(command)
				}
			}
			only := func() Reason {
				reasons := must(x.View().Why(Query{Framework: "f"}, 90*time.Second)).Reasons
				require.Len(t, reasons, 1)
				return reasons[0]
			}
			assert.Equal(t, c.cause, only().Cause)
			assert.Contains(t, only().Text, c.text)
			assert.NotEmpty(t, only().Remedy)
			x.do(c.remedy)
			assert.Equal(t, CauseOffered, only().Cause)
		})
	}
}

// In each case g is offered the agent that f does not get, and the cause must be what remains once g has gone.
func TestWhyLooksPastOffersThatAreNotTheObstacle(t *testing.T) {
	limit := func(cpus float64) Command { return SetQuota{Role: "eng", Limits: map[string]float64{"cpus": cpus}} }
	declines := func(resources string) Command { return Decline{"f", "a", "eng/web", bag(resources), 600} }
	f := AddFramework{Framework: "f", Roles: []string{"eng/web"}}
	g := func(role string) Command { return AddFramework{Framework: "g", Roles: []string{role}} }
	var cycle Command // Nil stands for one.
	for name, c := range map[string]struct {
		setup         []Command
		before, after Cause
	}{
		"a limit":                     {[]Command{limit(0), f, g("batch"), cycle}, CauseLimit, CauseLimit},
		"a limit that the offer uses": {[]Command{limit(4), g("eng/db"), cycle, f}, CauseUnanswered, CauseOffered},
		"a filter":                    {[]Command{f, cycle, declines("cpus:4"), g("batch"), cycle}, CauseFiltered, CauseFiltered},
		"a filter within a limit":     {[]Command{limit(1), f, cycle, declines("cpus:1"), g("batch"), cycle}, CauseFiltered, CauseFiltered},
		"a filter of too little":      {[]Command{limit(1), f, cycle, declines("cpus:1"), g("batch"), cycle, limit(2)}, CauseUnanswered, CauseOffered},
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t)
			x.do(AddAgent{Agent: "a", Total: bag("cpus:4")})
			for _, command := range c.setup {
				if command == nil {
					x.cycle()
				} else {
					x.do(command)
				}
			}
			cause := func() Cause { return must(x.View().Why(Query{Framework: "f"}, 0)).Reasons[0].Cause }
			require.Equal(t, 1, x.View().ledger.Offers.Len())
			assert.Equal(t, c.before, cause())
			x.do(RemoveFramework{"g"})
			assert.Equal(t, c.after, cause())
		})
	}
}

func TestWhyRefusesWhatIsNotKnown(t *testing.T) {
	v := small(t, resources.Bag{}).View()
	for field, q := range map[string]Query{"framework": {Framework: "x"}, "agent": {Framework: "f1", Agent: "x"}, "role": {Framework: "f1", Role: "x"}} {
		_, err := v.Why(q, 0)
		assert.ErrorIs(t, err, CodeNotFound)
		assert.ErrorContains(t, err, field+": ")
	}
}
