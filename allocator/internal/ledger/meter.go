package ledger

import (
	"slices"

	"github.com/allot/allot/allocator/resources"
)

// A meter counts what a framework is allocated under a role, for as long as that is anything. It is brought up to date
// only when that changes or a day ends. Like a [Member], it is changed in place within its generation.
type meter struct {
	rate resources.Quantities // what is allocated; it follows from the agents
	// totals are what it has counted for one day, up to since, and has not put in a row.
	totals     Totals
	day        uint64
	since      millis
	generation uint64
}

// meterKey puts the role first, as reads do.
func meterKey(h *Holding) Pair { return Pair{h.Role, h.Framework} }

// metered reports whether the accounts count a holding. A Mesos master does not say which offers have been accepted.
func (v *View) metered(h *Holding) bool {
	return h.Framework != "" && (h.Allocated() || v.Mirroring && h.Offered())
}

// meterChange follows a change to an agent's holdings.
func (s *State) meterChange(d *Draft, lost, gained []*Holding) {
	v := &s.Current
	if !v.Uses(keepsAccounts) || !slices.ContainsFunc(lost, v.metered) && !slices.ContainsFunc(gained, v.metered) {
		return
	}
	// A shared volume counts once however many executors have it, so only all holdings together tell what changed.
	hasShared := func(h *Holding) bool { return h.Resources.Any(IsShared) }
	if slices.ContainsFunc(lost, hasShared) || slices.ContainsFunc(gained, hasShared) {
		lost, gained = d.Was.Holdings, d.Holdings
	}
	var stopped []Pair
	v.eachRate(lost, func(key Pair, amounts resources.Quantities) {
		m := s.readMeter(key)
		if m.rate = m.rate.Sub(amounts); m.rate.Empty() {
			stopped = append(stopped, key)
		}
	})
	v.eachRate(gained, s.raiseRate)
	for _, key := range stopped {
		if m := s.editMeter(key); m.rate.Empty() {
			s.book(key, m.day, m.since, m.totals)
			v.accounts.meters.Delete(Keyed[*meter]{Pair: key})
			delete(s.hashed.meters, key)
		}
	}
}

func (s *State) raiseRate(key Pair, amounts resources.Quantities) {
	m := s.readMeter(key)
	m.rate = m.rate.Add(amounts)
}

// eachRate yields the scalars that each member has among some of one agent's holdings, unless it has none.
func (v *View) eachRate(holdings []*Holding, yield func(Pair, resources.Quantities)) {
	for len(holdings) > 0 {
		key := meterKey(holdings[0])
		var amounts resources.Quantities
		var shared []resources.Bag
		for ; len(holdings) > 0 && meterKey(holdings[0]) == key; holdings = holdings[1:] {
			switch bag := holdings[0].Resources; {
			case !v.metered(holdings[0]):
			case bag.Any(IsShared):
				amounts, shared = amounts.Add(bag.Filter(IsExclusive).Quantities()), append(shared, bag.Filter(IsShared))
			default:
				amounts = amounts.Add(bag.Quantities())
			}
		}
		if shared != nil {
			amounts = amounts.Add(SumBags(shared).Quantities())
		}
		if !amounts.Empty() {
			yield(key, amounts)
		}
	}
}

// editMeter returns a record that may be changed, and makes one if there is none.
func (s *State) editMeter(key Pair) *meter {
	a := &s.Current.accounts
	m := s.hashed.meters[key]
	switch {
	case m == nil:
		m = &meter{day: a.present().day, since: s.Current.accountsNow()}
	case m.generation == s.generation:
		return m
	default:
		m = new(*m)
		m.totals = slices.Clone(m.totals)
	}
	m.generation, s.hashed.meters[key] = s.generation, m
	a.meters.Set(Keyed[*meter]{key, m})
	return m
}

// readMeter is editMeter for one that is up to date, so that its rate may change.
func (s *State) readMeter(key Pair) *meter {
	m, a, now := s.editMeter(key), &s.Current.accounts, s.Current.accountsNow()
	s.Spend(RoleWork + len(m.totals))
	turnTo := func(day uint64) {
		if day != m.day {
			s.book(key, m.day, m.since, m.totals)
			m.day, m.totals = day, nil
		}
	}
	a.spans(m.since, now, func(day uint64, from, until millis) {
		turnTo(day)
		m.totals, m.since = m.totals.addTimes(m.rate, uint64(until-from)), until
	})
	turnTo(a.present().day)
	m.since = now
	return m
}

// startMeters counts from now on all that is allocated. No meter may be running.
func (s *State) startMeters() {
	for a := range From(s.Current.Agents, "") {
		s.Current.eachRate(a.Holdings, s.raiseRate)
	}
}

// setMirroring starts the meters anew, since it changes which holdings they count.
func (s *State) setMirroring(on bool) {
	v := &s.Current
	was := v.Mirroring
	if v.Mirroring = on; was == on || !v.Uses(keepsAccounts) {
		return
	}
	for entry := range copyTree(v.accounts.meters).Scan {
		m := s.readMeter(entry.Pair)
		s.book(entry.Pair, m.day, m.since, m.totals)
	}
	v.accounts.meters = newKeyedTree[*meter]()
	clear(s.hashed.meters)
	s.startMeters()
}
