package planner

import (
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/packing"
	"github.com/allot/allot/allocator/resources"
)

// A turn is one attempt to place a unit.
type turn struct {
	*unit
	packing.Demand
	amounts                          resources.Quantities // of all that it would place
	servesGuarantee, withinGuarantee bool

	held      packing.HeldUse
	backfills bool
	lastStep  bool // of backfill, in which being preemptible opens room under a limit too
	displaces bool // it comes before the holder
	// needsReserved says that its limit is in the way only on room that is not reserved.
	needsReserved bool
}

func (p *placer) newTurn(u *unit) *turn {
	t := &turn{unit: u, Demand: p.demandOf(u)}
	t.amounts = amountsOf(t.Demand)
	t.servesGuarantee, t.withinGuarantee = p.quota.guarantee(u.Spec.Role, t.amounts)
	if u.Spec.Within != "" {
		t.Domain = p.view.SharedDomain(u.Request)
		for _, a := range p.agents[u.queued] {
			t.Domain = a.Domain(u.Spec.Within)
			break
		}
		if agent := p.nominatedOn[u.queued]; agent != nil {
			t.Domain = agent.Domain(u.Spec.Within)
		}
		if !u.Spec.Gang && t.Domain == "" && u.Waiting() > 1 {
			t.Domains = p.index.DomainsLargeEnough(p.wholeDemand(t), u.Spec.Within)
		}
	}
	return t
}

func (p *placer) demandOf(u *unit) packing.Demand {
	return p.demand(u, p.quota.unmetElsewhere(u.Spec.Role))
}

func amountsOf(d packing.Demand) (sum resources.Quantities) {
	for group, count := range d.Counts {
		if count > 0 {
			sum = sum.Add(times(d.Shapes[group].Ask, count))
		}
	}
	return sum
}

func times(q resources.Quantities, n int) (product resources.Quantities) {
	for ; n > 0; n, q = n/2, q.Add(q) {
		if n%2 == 1 {
			product = product.Add(q)
		}
	}
	return product
}

// leastPlain is the part of a turn's amounts that no reservation could cover.
func (p *placer) leastPlain(t *turn) resources.Quantities {
	if !t.Shapes[t.group].MayUseReservations() {
		return t.amounts
	}
	top, _, _ := strings.Cut(t.Spec.Role, "/")
	r, _ := p.view.Roles.Get(top)
	return t.amounts.Sub(r.Reserved)
}

// takeTurn places a unit in its turn, or has it wait in the way that the cause calls for.
func (p *placer) takeTurn(t *turn) (placed, holdEnded bool) {
	isHolder := p.holder != nil && t.unit == p.holder.unit
	if isHolder {
		t.held = packing.HeldFirst
	} else if t.displaces = p.displaces(t); t.displaces {
		t.held = packing.HeldLast
	}
	choice, cause := p.try(t)
	if cause == model.WaitsForLimit && p.rescindUnderLimit(t) {
		choice, cause = p.try(t)
		p.offersFreed = p.offersFreed || len(p.blocked) > 0
	}
	if cause != "" {
		var found bool
		if isHolder {
			choice, found = p.evictForHolder(t)
		}
		if !found && (!isHolder || p.holder.start > p.view.Now) {
			choice, found = p.preempt(t)
		}
		if found {
			cause = ""
		}
	}
	t.needsReserved = cause == model.WaitsForLimit && p.quota.limiting(t.Spec.Role, p.leastPlain(t), p.outlasts(t)) == nil
	wantsHold := cause != model.WaitsForLimit || t.needsReserved
	if cause == model.WaitsForLimit && (isHolder || !t.needsReserved && p.holdUnderLimit(t)) {
		var found bool
		if choice, found, wantsHold = p.evictUnderLimit(t); found {
			cause = ""
		}
	}
	switch {
	case cause == "":
		if holdEnded = isHolder || choice.UsesHeld && t.displaces; holdEnded {
			p.dropHold()
		}
		return true, holdEnded
	case isHolder:
		p.holder.hadTurn = true
		return false, false
	case wantsHold && (p.holder == nil || t.displaces && (t.withinGuarantee || !p.holderWithinGuarantee())):
		// A priority alone takes no hold from a guarantee, or two roles could pass the hold round for ever.
		if !p.giveHold(t) {
			break
		}
		p.holder.hadTurn, holdEnded = true, t.displaces
		t.held = packing.HeldFirst
		if _, found := p.evictForHolder(t); found {
			p.dropHold()
			return true, true
		}
	}
	p.blocked[t.class] = cause
	return false, holdEnded
}

// outlasts matches the holds under limits that a turn must respect.
func (p *placer) outlasts(t *turn) func(limitHold) bool {
	ends := t.EndIfStarted(p.view.Now)
	return func(h limitHold) bool {
		if p.holder != nil && h.request == p.holder.Number && t.displaces {
			return false
		}
		return h.request != t.Number && (ends > h.until || h.until == ledger.Never) && (!t.lastStep || !p.yieldsBy(t.unit, h.until))
	}
}

// try places a unit's next member, or its gang. If it cannot, it says why.
func (p *placer) try(t *turn) (choice packing.Choice, cause model.WaitCause) {
	if p.quota.limiting(t.Spec.Role, p.leastPlain(t), p.outlasts(t)) != nil {
		return choice, model.WaitsForLimit
	}
	cause = model.WaitsForRoom
	rules := p.rules(t, &cause)
	var fits bool
	if picker := p.picker(t, rules); t.class.gang {
		choice, fits = picker.Gang()
	} else {
		choice, fits = picker.Next(t.group)
	}
	if !fits {
		return choice, cause
	}
	p.record(t, choice)
	return choice, ""
}

// rules say what a turn may take. They set the cause whenever quota refuses something.
func (p *placer) rules(t *turn, cause *model.WaitCause) packing.Rules {
	rules := packing.Rules{Request: t.Request, UnixNow: p.unixNow, Held: t.held, MayRescind: p.mayRescind(t), Rescinded: p.noteRescind}
	if t.backfills {
		rules.Backfills = p.holder.Number
	}
	outlasts := p.outlasts(t)
	kept, keptFirmly := p.keptForHolder(t)
	rules.Allows = func(use packing.Use) bool {
		switch {
		case len(p.quota.roles) == 0:
			return true
		case p.quota.limiting(t.Spec.Role, use.Plain, outlasts) != nil:
			*cause = model.WaitsForLimit
		case !p.quota.sparesFirmly(t.Spec, use, keptFirmly) || !p.quota.lacksForOffers(t.Spec, use, kept).Empty():
			*cause = model.WaitsForGuarantee
		default:
			return true
		}
		return false
	}
	return rules
}

// keptForHolder is the headroom that a turn must not count on, or the holder could not start once it has all its room.
func (p *placer) keptForHolder(t *turn) (kept, firmly resources.Quantities) {
	if p.holder == nil || t.held != packing.HeldNever || p.quota.firm.Root.NeedBelow.Empty() || t.Spec.Preemptible && p.quota.forOffers.Empty() {
		return kept, firmly
	}
	if kept = p.index.HeldFree(); !p.holder.Spec.Preemptible {
		firmly = kept.Add(p.index.HeldPreemptible())
	}
	return kept, firmly
}

// picker keeps that of a request with a topology from one member to the next, since it is costly to set up.
func (p *placer) picker(t *turn, rules packing.Rules) *packing.Picker {
	spec := t.Spec
	if spec.Gang || spec.Within+spec.PreferWithin+spec.Spread == "" {
		return p.index.NewPicker(rules, t.Demand, nil)
	}
	if picker := p.pickers[t.unit]; picker != nil && picker.Held == rules.Held {
		picker.Rules = rules
		return picker
	}
	earlier := slices.Clone(p.agents[t.queued])
	if spec.PreferWithin+spec.Spread != "" {
		for h := range p.view.RunsOf(t.Request) {
			a, _ := p.view.Agents.Get(h.Agent)
			earlier = append(earlier, a)
		}
	}
	for _, u := range t.units {
		delete(p.pickers, u)
	}
	p.pickers[t.unit] = p.index.NewPicker(rules, p.wholeDemand(t), earlier) // It chooses a domain with all the groups in mind.
	return p.pickers[t.unit]
}

// wholeDemand is all the members that a request which is no gang still needs.
func (p *placer) wholeDemand(t *turn) packing.Demand {
	d := t.Demand
	d.Shapes, d.Counts = slices.Clone(d.Shapes), slices.Clone(d.Counts)
	for _, u := range t.units {
		d.Shapes[u.group], d.Counts[u.group] = p.demandOf(u).Shapes[u.group], p.waiting(u)
	}
	return d
}

// record adds a placement to the plan, and counts it.
func (p *placer) record(t *turn, choice packing.Choice) {
	p.placed[t.unit]++
	p.members += len(choice.Slots)
	p.markLimitBackfill(t, choice)
	p.quota.take(t.Spec.Role, choice.Use, countsOf(present|settled, t.Spec.Preemptible))
	p.charge(t.Member(), add, t.amounts, len(choice.Slots))
	a, _ := p.view.Agents.Get(choice.Slots[0].Agent)
	p.agents[t.queued] = append(p.agents[t.queued], a)

	last := len(p.decisions) - 1
	if last < 0 || p.decisions[last].Number != t.Number || len(p.decisions[last].Members) == 0 || len(p.decisions[last].Members) >= maxMembersPerDecision {
		if len(p.decisions) == cap(p.decisions) {
			p.decisions = slices.Grow(p.decisions, len(p.decisions)) // Appending alone would allocate five times the size of a long list.
		}
		p.decisions, last = append(p.decisions, ledger.Decision{Request: t.Key(), Number: t.Number, UnixNow: p.unixNow}), last+1
	}
	d := &p.decisions[last]
	d.Members, d.Rescinds = append(d.Members, choice.Slots...), append(d.Rescinds, p.withdraw(choice.Rescinds)...)
}
