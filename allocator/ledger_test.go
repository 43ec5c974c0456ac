package allocator

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

func TestLedgerAgreesWithRecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := New("t")
		tightWorld.explore(t, s, func(st step) {
			before := s.current().ledger.Offers.Keys()
			_ = st.run(s) // Refusals are part of a run.
			require.Equal(t, recount(s.current()), derived(s.current()))

			var ended []string
			for _, number := range before {
				if _, stands := s.current().ledger.Offers.Get(number); !stands {
					ended = append(ended, s.current().ledger.OfferID(number))
				}
			}
			require.ElementsMatch(t, ended, s.Drain().Ended)
		})
	})
}

// It goes on until each has succeeded, so a rare command needs no luck with the seed.
func TestGeneratorMakesEachCommandSucceed(t *testing.T) {
	const mostRuns = 5000
	missing := maps.Clone(forms)
	run := rapid.Custom(func(t *rapid.T) *State {
		s := New("t")
		anyWorld.explore(t, s, func(st step) {
			if st.run(s) == nil && st.command != nil {
				delete(missing, st.command.Op())
			}
		})
		return s
	})
	for seed := 0; seed < mostRuns && len(missing) > 0; seed++ {
		run.Example(seed)
	}
	require.Empty(t, slices.Sorted(maps.Keys(missing)), "each command needs a row in the generator")
}

// facts are what follows from the records, by name. Zeros are left out.
type facts map[string]string

func (f facts) mark(subject string) { f[subject] = "yes" }

func (f facts) count(subject string, n int) {
	if n != 0 {
		f[subject] = fmt.Sprint(n)
	}
}

func (f facts) amount(subject string, q resources.Quantities) {
	for name, amount := range q.All() {
		f[subject+" "+name] = amount.String()
	}
}

func (f facts) tally(subject string, t ledger.Tally) {
	f.amount(subject+" plain", t.Plain)
	f.amount(subject+" reserved", t.Reserved)
	f.amount(subject+" revocable", t.Revocable)
}

// derived reads the indexes and the sums that the state keeps.
func derived(v *View) facts {
	f := facts{}
	f.amount("total", v.ledger.Total)
	f.amount("reserved", v.ledger.Reserved)
	f.amount("unusable", v.ledger.Unusable)
	f.amount("estimated", v.ledger.Estimated)
	f.count("evictions", v.ledger.Evictions)
	f.tally("held", v.ledger.Held)
	for a := range ledger.From(v.ledger.Agents, "") {
		f["available "+a.ID] = a.Available.String()
		f["footprint "+a.ID] = fmt.Sprint(a.Footprint)
	}
	for number, h := range v.ledger.Offers.Scan {
		f[fmt.Sprint("offer ", number)] = fmt.Sprintf("%p", h)
	}
	for serial, a := range v.ledger.Removed.Scan {
		f[fmt.Sprint("removed ", serial)] = fmt.Sprintf("%p", a)
	}
	for serial, a := range v.ledger.Forgettable.Scan {
		f[fmt.Sprint("forgettable ", serial)] = fmt.Sprintf("%p", a)
	}
	for subject, set := range map[string][]string{"missing ": v.ledger.MissingAgents.Keys(), "busy ": v.ledger.Busy.Keys(), "missing framework ": v.ledger.MissingFrameworks.Keys(), "idle ": v.ledger.IdleFrameworks.Keys(), "overlent ": v.ledger.Overlent.Keys()} {
		for _, id := range set {
			f.mark(subject + id)
		}
	}
	f.count("failing", v.ledger.Failing)
	for r := range v.ledger.Retries.Scan {
		f.mark(fmt.Sprint("retry ", r))
	}
	for p := range v.ledger.Away.Scan {
		f.mark("away " + p.Major + " " + p.Minor)
	}
	for p := range v.ledger.Repeats.Scan {
		f.mark("repeat " + p.Major + " " + p.Minor)
	}
	for p := range v.ledger.Claims.Scan {
		f.mark("claim " + p.Major + " " + p.Minor)
	}
	for serial, op := range v.ledger.Ended.Scan {
		f[fmt.Sprint("ended ", serial)] = fmt.Sprintf("%p", op)
	}
	for op := range ledger.Values(v.ledger.Operations) {
		if op.Pending() {
			f[fmt.Sprint("pending ", op.Key())] = fmt.Sprint(op.Agent, op.Version, op.Taken)
		}
	}
	for _, h := range allHoldings(v) {
		if h.Converting() {
			f[fmt.Sprint("converting ", h.Operation)] = h.Resources.String()
		}
	}
	for id := range v.ledger.Frameworks.Scan {
		for _, agent := range v.ledger.Hosts(id) {
			f.mark("presence " + id + " " + agent)
		}
	}
	for p := range v.ledger.Reserves.Scan {
		f.mark("reserves " + p.Major + " " + p.Minor)
	}
	for entry := range v.ledger.Members.Scan {
		m, subject := entry.Value, "member "+entry.Major+" "+entry.Minor
		f[subject] = fmt.Sprint(m.Subscribed, m.Prefs != nil, slices.Sorted(v.ledger.AgentsOf(m)))
		f.amount(subject, m.Held)
	}
	for r := range ledger.From(v.ledger.Roles, "") {
		f["role "+r.Name] = fmt.Sprint(r.Members, r.Children)
		f.tally("own "+r.Name, r.Own)
		f.tally("below "+r.Name, r.Below)
		f.amount("reserved to "+r.Name, r.Reserved)
		if !r.InTree() && r.Grants > 0 || !r.HasSelf() && r.SelfGrants > 0 {
			f.mark("a count that outlived its subject in " + r.Name)
		}
	}
	f.count("filters by member", v.ledger.Filters.ByMember.Len())
	f.count("filters by expiry", v.ledger.Filters.ByExpiry.Len())
	derivedRequests(f, v.ledger)
	return f
}

// recount works out the same facts from the agents' and the frameworks' records alone.
func recount(v *View) facts {
	f, c := facts{}, takeCensus(v)
	f.amount("total", c.totals(everyKind))
	f.amount("reserved", c.totals((*resources.Kind).Reserved))
	f.tally("held", c.tally(func(*ledger.Holding) bool { return true }))
	var unusable, estimated resources.Quantities
	evictions, failing := 0, 0
	roles := c.tree()
	for a := range ledger.From(v.ledger.Agents, "") {
		available := c.available(a)
		f["available "+a.ID] = available.String()
		f["footprint "+a.ID] = fmt.Sprint((&ledger.Draft{Agent: a, Was: ledger.BlankAgent("")}).Measure(nil, a.Holdings))
		if a.Overlent {
			f.mark("overlent " + a.ID)
		}
		unusable = unusable.Add(available.Filter(func(k *resources.Kind) bool {
			return k.Revocable || (a.State == Recovering || a.Draining()) && !k.Reserved()
		}).Quantities())
		for _, inverse := range a.Inverse {
			f.mark("presence " + inverse.Framework + " " + a.ID)
		}
		estimated, evictions = estimated.Add(a.Estimate.Quantities()), evictions+len(a.Evictions)
		recountOperations(f, v, a)
		if slices.ContainsFunc(a.Claims, ledger.Claim.Failing) {
			failing++
		}
		if a.State == Unreachable || a.State == Gone {
			f[fmt.Sprint("removed ", a.Changed)] = fmt.Sprintf("%p", a)
			f.count("left on the removed "+a.ID, len(a.Holdings)+len(a.Inverse)+len(v.ledger.Filters.On(a.ID)))
			continue
		}
		for role := range a.Total.Reserved() {
			roles = slices.AppendSeq(roles, quota.Lineage(role))
		}
		if !slices.IsSortedFunc(a.Holdings, (*ledger.Holding).Compare) {
			f.mark("holdings out of order on " + a.ID)
		}
	}
	f.amount("unusable", unusable)
	f.amount("estimated", estimated)
	f.count("failing", failing)
	for _, h := range c.holdings {
		if h.Framework != "" {
			f.mark("presence " + h.Framework + " " + h.Agent)
		}
		if h.Run != nil && h.Run.Evicted != "" {
			evictions++
		}
		if h.Offered() {
			f[fmt.Sprint("offer ", h.Offer)] = fmt.Sprintf("%p", h)
		}
		if _, known := v.ledger.Frameworks.Get(h.Framework); !known && (h.Framework != "" || !h.Converting()) || h.Resources.Empty() {
			f.mark("an empty or orphaned holding on " + h.Agent)
		}
	}
	f.count("evictions", evictions)
	c.recountMembers(f)
	c.recountRequests(f)
	for op := range ledger.Values(v.ledger.Operations) {
		if op.State.Terminal() {
			f[fmt.Sprint("ended ", op.Ended)] = fmt.Sprintf("%p", op)
		} else if op.Repeats != "" && v.ledger.Operation(ledger.Pair{Minor: op.Repeats}).Pending() {
			f.mark("repeat " + op.Repeats + " " + op.ID)
			f[fmt.Sprint("pending ", op.Key())] = fmt.Sprint("", 0, false)
		}
	}
	for id, framework := range v.ledger.Frameworks.Scan {
		if framework.State == Recovering {
			f.mark("missing framework " + id)
			if !slices.ContainsFunc(c.holdings, func(h *ledger.Holding) bool { return h.Framework == id }) && !c.hasOpenRequest(id) {
				f.mark("idle " + id)
			}
		}
	}
	for r := range ledger.From(v.ledger.Roles, "") {
		if r.Weight != 1 || r.Quota != nil {
			roles = append(roles, r.Name)
		}
	}
	for _, role := range ledger.SortedSet(roles) {
		f["role "+role] = fmt.Sprint(len(c.membersOf(role)), len(c.children(role)))
		f.tally("own "+role, c.tally(func(h *ledger.Holding) bool { return h.Role == role }))
		f.tally("below "+role, c.tally(func(h *ledger.Holding) bool { return h.Role != role && resources.InSubtree(h.Role, role) }))
		f.amount("reserved to "+role, c.reservedTo(role))
	}
	filters := len(slices.Collect(v.ledger.Filters.All))
	f.count("filters by member", filters)
	f.count("filters by expiry", filters)
	return f
}

// recountOperations finds every pending record on its agent, and the total from its backlog.
func recountOperations(f facts, v *View, a *ledger.Agent) {
	total, version := a.ConfirmedTotal().Edit(), a.ConfirmedVersion
	for _, op := range a.Backlog {
		op.Replay(total)
		// One that was adopted under an ID in use has no record.
		if record := v.ledger.Operation(op.Key()); op.Pending() && (!op.Taken || record != nil && record.Number == op.Number) {
			f[fmt.Sprint("pending ", op.Key())] = fmt.Sprint(a.ID, op.Version, op.Taken)
		}
		if op.Pending() && op.OnDisk() && a.Removal == nil {
			f[fmt.Sprint("converting ", op.Number)] = ledger.BagOf(op.Request.Resources...).String()
		}
		if !op.Taken && op.ID != "" {
			if op.Version <= version {
				f.mark("versions out of order on " + a.ID)
			}
			version = op.Version
		}
	}
	// The last version can be missing: a provider may end a disk operation before its agent has reached that version.
	if !total.Bag().Equal(a.Total) || version > a.Version || version < a.Version && !skippedOnDisk(v, a, version) {
		f.mark("the backlog does not lead to the total and version of " + a.ID)
	}
	for _, c := range a.Claims {
		f.mark("claim " + c.ID + " " + a.ID)
		f[fmt.Sprint("pending ", ledger.Pair{Minor: c.ID})] = fmt.Sprint("", 0, false)
	}
	if next := a.NextRetry(); next.At != ledger.Never {
		f.mark(fmt.Sprint("retry ", next))
	}
	for role := range a.Away.Reserved() {
		f.mark("away " + role + " " + a.ID)
	}
	if len(a.Backlog)+len(a.Claims) > 0 {
		f.mark("busy " + a.ID)
	} else if a.Removal != nil && !a.Operator.Any() {
		f[fmt.Sprint("forgettable ", a.Changed)] = fmt.Sprintf("%p", a)
	}
	if a.State == Recovering {
		f.mark("missing " + a.ID)
	}
	for role := range a.Total.Reserved() {
		if a.State != Gone {
			f.mark("reserves " + role + " " + a.ID)
		}
	}
}

// skippedOnDisk reports that no record of a speculative operation has one of an agent's versions above some version.
func skippedOnDisk(v *View, a *ledger.Agent, version uint64) bool {
	return !slices.ContainsFunc(slices.Collect(ledger.Values(v.ledger.Operations)), func(op *ledger.Operation) bool {
		return op.Agent == a.ID && op.Version > version && op.Version <= a.Version && !op.OnDisk() && !op.Taken
	})
}

func (c *census) recountMembers(f facts) {
	for _, key := range c.members {
		mine := func(h *ledger.Holding) bool { return h.Member() == key }
		var agents []string
		for _, h := range c.holdings {
			if mine(h) {
				agents = append(agents, h.Agent)
			}
		}
		subject := "member " + key.Major + " " + key.Minor
		f[subject] = fmt.Sprint(slices.Contains(c.spec(key.Major).Roles, key.Minor), c.isCandidate(key), ledger.SortedSet(agents))
		f.amount(subject, c.held(mine, everyKind))
	}
}

func (c *census) tally(match func(*ledger.Holding) bool) ledger.Tally {
	return ledger.Tally{
		Plain:     c.held(match, unreservedFirm),
		Reserved:  c.held(match, (*resources.Kind).Reserved),
		Revocable: c.held(match, func(k *resources.Kind) bool { return k.Revocable && !k.Reserved() }),
	}
}
