package allocator

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
)

func onlyReason(t require.TestingT, s *State, q Query) Reason {
	reasons := must(s.View().Why(q, 0)).Reasons
	require.Len(t, reasons, 1)
	return reasons[0]
}

// nextOffers commits a cycle and returns its offers.
func nextOffers(s *State) []Event {
	s.Drain()
	s.Commit(s.View().Plan(nil, nil), 0)
	return slices.DeleteFunc(s.Drain().Events, func(e Event) bool { return e.Type != EventOffer })
}

func TestWhyBlamesAFilterAndNotTheRolesOwnGuarantee(t *testing.T) {
	x := newFixture(t,
		Configure{MinAllocatable: []map[string]float64{{"gpus": 8}}},
		SetQuota{Role: "ml", Guarantees: map[string]float64{"gpus": 32}},
		AddAgent{Agent: "a", Total: bag("gpus:8")},
		AddFramework{Framework: "f", Roles: []string{"ml"}, Capabilities: []Capability{GPUResources}},
	)
	x.cycle()
	x.do(Decline{"f", "a", "ml", bag("gpus:8"), 600})
	reason := onlyReason(t, x.State, Query{Framework: "f"})
	assert.Equal(t, CauseFiltered, reason.Cause)
	assert.Contains(t, reason.Text, "10m0s")
	x.do(Revive{Framework: "f"})
	assert.Len(t, x.cycle(), 1)
}

func TestWhyNamesOnlyTheGuaranteesOfOtherRoles(t *testing.T) {
	x := newFixture(t,
		Configure{MinAllocatable: []map[string]float64{{"cpus": 8}}}, guarantee("web", 4), guarantee("db", 6),
		AddAgent{Agent: "a", Total: bag("cpus:8")}, AddFramework{Framework: "f", Roles: []string{"web"}},
	)
	assert.Equal(t, []string{"db"}, onlyReason(t, x.State, Query{Framework: "f"}).Who)
	x.do(SetQuota{Role: "db"})
	assert.Len(t, x.cycle(), 1)
}

func TestWhyTellsIdleFrameworksToSuppress(t *testing.T) {
	x := newFixture(t,
		AddFramework{Framework: "f", Roles: []string{"web"}},
		AddAgent{Agent: "a", Total: bag("cpus:4"), Used: []Holding{{Framework: "f", Role: "web", Resources: bag("cpus:1")}}},
		SetWeights{map[string]float64{"web": 1000}},
	)
	for i := range 10 {
		x.do(AddFramework{Framework: fmt.Sprint("idle", i), Roles: []string{"batch"}})
	}
	for second := range time.Duration(60) {
		x.at(second * time.Second)
		offer := nextOffers(x.State)[0]
		require.NotEqual(t, "f", offer.Framework, "neither declining nor a weight brings its turn")
		x.do(Decline{offer.Framework, "a", offer.Role, offer.Resources, 5})
	}
	x.at(time.Hour)
	for range 10 {
		reason := onlyReason(t, x.State, Query{Framework: "f"})
		require.Equal(t, CauseBehind, reason.Cause)
		require.Contains(t, reason.Remedy, "must suppress")
		x.do(Suppress{Framework: reason.Who[0]})
	}
	assert.Equal(t, "f", nextOffers(x.State)[0].Framework)
}

func TestFollowingTheRemediesBringsAnOffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := New("t")
		offersWorld.explore(t, s, func(st step) { _ = st.run(s) }) // Refusals are part of a run.
		snapshot := saved(t, s.View())
		for f := range ledger.From(s.View().ledger.Frameworks, "") {
			for _, role := range f.Roles() {
				for _, a := range items(s.View().Agents(Query{State: string(Registered)})) {
					followRemedies(t, must(Load(bytes.NewReader(snapshot))), Query{Framework: f.ID(), Role: role, Agent: a.Agent})
				}
			}
		}
	})
}

// followRemedies does what Why advises until the framework has an offer, or until the advice takes more than commands.
// No reason may be given again straight after its remedy.
func followRemedies(t *rapid.T, s *State, q Query) {
	var history []Reason
	for {
		reason := onlyReason(t, s, q)
		require.Less(t, len(history), 30, "%+v: %+v", q, history)
		if len(history) > 0 {
			last := history[len(history)-1]
			require.NotEqual(t, last, reason, "%+v: %+v", q, history)
		}
		history = append(history, reason)
		if reason.Cause == CauseOffered {
			require.True(t, slices.ContainsFunc(s.View().Plan(nil, nil).ledger.Grants, func(g ledger.Grant) bool {
				return g.Framework == q.Framework && g.Role == q.Role && g.Agent == q.Agent
			}), "%+v: %+v", q, history)
			return
		}
		commands := remedy(s.View(), q, reason)
		if commands == nil {
			return
		}
		for _, command := range commands {
			_, err := s.Apply(command)
			require.NoError(t, err, "%+v: %+v", q, history)
		}
		if reason.Cause == CauseReserved {
			q.Role = reason.Who[0]
		}
	}
}

// remedy gives the commands that a reason advises. It is nil if the advice is to wait, or to add resources.
func remedy(v *View, q Query, reason Reason) (commands []Command) {
	f, a := must(v.ledger.Framework(q.Framework)), items(v.Agents(Query{ID: q.Agent}))[0]
	spec := UpdateFramework(f.FullSpec())
	spec.Suppressed = slices.DeleteFunc(slices.Clone(spec.Roles), func(role string) bool { return !f.Suppresses(role) })
	with := func(more ...Capability) []Command {
		spec.Capabilities = slices.Concat(spec.Capabilities, more)
		return []Command{spec}
	}
	releaseAll := func() {
		for _, h := range a.Allocated {
			if h.Framework != "" {
				commands = append(commands, Release{h.Framework, q.Agent, h.Role, h.Executor, &h.Resources, nil})
			}
		}
	}
	switch reason.Cause {
	case CausePaused:
		return []Command{Resume{}}
	case CauseInactive:
		if f.State != Registered {
			return []Command{AddFramework{Framework: q.Framework, Roles: spec.Roles}}
		}
		return []Command{ActivateFramework{q.Framework}}
	case CauseSuppressed, CauseFiltered:
		return []Command{Revive{q.Framework, []string{q.Role}}}
	case CauseAgentDraining:
		return []Command{UndrainAgent{q.Agent}}
	case CauseAgentInactive:
		return []Command{ActivateAgent{q.Agent}}
	case CauseAllowlist:
		return []Command{SetAllowlist{[]string{a.Hostname}}}
	case CauseGPUs:
		return with(GPUResources)
	case CauseRegion:
		return with(RegionAware)
	case CauseCapability:
		spec.RefinedReservations = nil
		return with(RevocableResources, SharedResources)
	case CauseConstraint:
		spec.Constraints = Constraints{}
		return []Command{spec}
	case CauseReserved:
		spec.Roles = ledger.SortedSet(append(slices.Clone(spec.Roles), reason.Who[0]))
		return []Command{spec}
	case CauseUnanswered:
		for _, o := range a.Offered {
			if slices.Contains(reason.Who, o.Framework) {
				commands = append(commands, Accept{Framework: o.Framework, Offers: []string{o.ID}})
			}
		}
	case CauseInUse:
		releaseAll()
	case CauseBelowMinimum:
		if own, given := spec.MinAllocatable[q.Role]; !given || len(own) > 0 {
			spec.MinAllocatable = map[string][]map[string]float64{q.Role: {}}
			return []Command{spec}
		}
		releaseAll()
	case CauseLimit:
		for _, role := range reason.Who {
			commands = append(commands, SetQuota{Role: role, Guarantees: items(v.Roles(Query{Role: role}))[0].Guarantees})
		}
	case CauseGuarantee:
		for _, role := range reason.Who {
			commands = append(commands, SetQuota{Role: role, Limits: items(v.Roles(Query{Role: role}))[0].Limits})
		}
	case CauseBehind:
		for _, ahead := range reason.Who {
			commands = append(commands, Suppress{Framework: ahead})
		}
		commands = append(commands, Revive{q.Framework, []string{q.Role}}) // It may be behind itself, under another role.
	}
	return commands
}
