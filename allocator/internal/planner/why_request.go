package planner

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/packing"
)

// waitWording has a text and a remedy for each cause.
var waitWording = map[model.WaitCause][2]string{
	model.WaitsForNothing:   {"No member waits.", ""},
	model.WaitsForResume:    {"Allocation is paused, or a Mesos master leads the cluster.", `Submit the command {"op": "resume"}. A Mesos master cannot run requests.`},
	model.WaitsForFramework: {"The framework is inactive, has not come back since the master changed, or has left the role.", "Its master must add or activate it, with this role."},
	model.WaitsForRelease:   {"The gang has lost a member, and starts again once the others have been released.", "Its master must end the evicted members and release them."},
	model.WaitsForRetry:     {"A launch has failed, so it pauses before it is placed again.", "Find out why the launch failed. The pause doubles with each failure."},
	model.WaitsForCycle:     {"The next cycle would place it, or evict members for it.", ""},
	model.WaitsForEvictions: {"Members have been evicted to make room for it, and nobody else can have that room.", "Their master must end them and release them."},
	model.WaitsForever:      {"It could not run even on the empty cluster: {why}. It keeps nobody else waiting.", "Remove it and ask for less, or change the agents or the quota."},
	model.WaitsForLimit:     {"The quota limit of {who} leaves too little room, after what is kept for requests ahead of it.", "Wait for work under that role to end, or raise the limit."},
	model.WaitsForGuarantee: {"What is free is kept for the unmet guarantees of other roles.", "Wait for work to end, give this role a guarantee, or lower the others. A preemptible request may borrow those that have no framework that takes offers."},
	model.WaitsForOffers:    {"The room is offered to frameworks that are ahead of it in the fair order.", "It gets what they decline. Frameworks with nothing to run should suppress offers."},
	model.WaitsForHolder:    {"The room that it would fit in is held for {who}.", "A duration that ends before that can start, or being preemptible, lets it use the room meanwhile."},
	model.WaitsForRoom:      {"Too little is free on the agents that it can use.", "Wait for work to end, or add agents."},
}

// WhyRequests explains what some requests wait for. It runs one whole cycle and commits nothing. A request that is not known is left out.
func WhyRequests(ctx context.Context, v *ledger.View, ids []model.RequestID, unixNow float64) ([]model.RequestExplanation, error) {
	var p *placer
	var order []*queued
	if v.Placing() && !v.Policy.Paused {
		offers := NewCycle(ctx, v, CycleBounds)
		offers.Run(new(Matcher), nil, nil)
		p = newPlacer(ctx, new(queue), v, unixNow, offers)
		order = p.presentOrder()
		p.run()
	}
	explanations := make([]model.RequestExplanation, 0, len(ids))
	for _, id := range ids {
		if r := v.Request(ledger.Pair{Major: id.Framework, Minor: id.Request}); r != nil && ctx.Err() == nil {
			explanations = append(explanations, explainRequest(v, r, p, order))
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return explanations, nil
}

func idOf(r *ledger.Request) model.RequestID {
	return model.RequestID{Framework: r.Spec.Framework, Request: r.Spec.Request}
}

// presentOrder lists the requests as they would take turns if none were placed, the holder first.
func (p *placer) presentOrder() (order []*queued) {
	listed := map[*queued]bool{}
	note := func(r *queued) {
		if r != nil && !listed[r] {
			listed[r], order = true, append(order, r)
		}
	}
	for key := range p.view.Requests.Holds.Scan {
		note(p.requests[key])
	}
	for _, guaranteeStage := range []bool{true, false} {
		for _, c := range p.classes {
			if l := (&line{requestClass: c}); p.view.Serves(c.member) && p.advance(l, c.byTurn) && p.newTurn(l.next).servesGuarantee == guaranteeStage {
				p.push(l)
			}
		}
		for l := p.pop(); l != nil; l = p.pop() {
			last := l.next
			note(last.queued)
			l.byTurn.Ascend(last, func(u *unit) bool {
				l.next = u
				return u == last
			})
			if l.next != last {
				p.push(l)
			}
		}
	}
	return order
}

func explainRequest(v *ledger.View, r *ledger.Request, p *placer, order []*queued) model.RequestExplanation {
	e := model.RequestExplanation{RequestID: idOf(r), State: r.State(), Waiting: r.Waiting()}
	var who, why string
	startsAt := ledger.Never
	switch {
	case r.Waiting() == 0:
		e.Cause = model.WaitsForNothing
	case p == nil:
		e.Cause = model.WaitsForResume
	case !v.Serves(r.Member()):
		e.Cause = model.WaitsForFramework
	case !r.Placeable():
		e.Cause = model.WaitsForRelease
	case r.NotBefore > v.Now:
		e.Cause = model.WaitsForRetry
	default:
		waiting := p.requests[r.Key()]
		e.Cause, who, why = p.diagnose(waiting)
		if e.Hold = p.holder != nil && p.holder.queued == waiting; e.Hold {
			startsAt = p.holder.start
		}
		e.Hold = e.Hold || e.Cause == model.WaitsForEvictions
		if e.Cause == model.WaitsForCycle {
			startsAt = v.Now
		} else if e.Cause != model.WaitsForever && !e.Hold {
			e.Ahead = slices.Index(order, waiting)
			for _, other := range order[:min(e.Ahead, maxNamed)] {
				e.First = append(e.First, idOf(other.Request))
			}
		}
	}
	if startsAt != ledger.Never {
		e.StartsInSeconds = new((startsAt - v.Now).Round(time.Millisecond).Seconds())
	}
	e.Text, e.Remedy = strings.NewReplacer("{who}", who, "{why}", why).Replace(waitWording[e.Cause][0]), waitWording[e.Cause][1]
	if e.Hold && e.Cause != model.WaitsForEvictions {
		e.Text += " It is first in line, and room is being held for it."
	}
	if v.DrainingAgents > 0 && (e.Cause == model.WaitsForever || e.Cause == model.WaitsForRoom) {
		e.Text += fmt.Sprintf(" Agents that are draining take no members, and the cluster has %d.", v.DrainingAgents)
	}
	explainEvictions(v, r, &e)
	return e
}

// explainEvictions adds who has been evicted for a request, and for whom it was.
func explainEvictions(v *ledger.View, r *ledger.Request, e *model.RequestExplanation) {
	if last := r.Preempted; last != nil {
		e.Preempted = &model.Preemption{Cause: last.Cause, For: last.For, AgeSeconds: v.SecondsSince(last.At)}
	}
	if r.Hold == nil && r.Nominated == nil {
		return
	}
	for h := range v.Requests.Evicting.Scan {
		if requester := h.Run.EvictedFor; requester != nil && *requester == r.Requester() {
			if e.Evicting++; len(e.Victims) < maxNamed {
				e.Victims = append(e.Victims, v.EvictionOf(h))
			}
		}
	}
}

// diagnose follows a cycle. It finds the first rule without which a request's next member would fit.
func (p *placer) diagnose(r *queued) (cause model.WaitCause, who, why string) {
	i := slices.IndexFunc(r.units, func(u *unit) bool { return p.waiting(u) > 0 })
	switch {
	case p.agents[r] == nil && p.nominatedOn[r] != nil && r.Nominated != nil:
		return model.WaitsForEvictions, "", ""
	case i < 0 || p.agents[r] != nil || p.nominatedOn[r] != nil:
		return model.WaitsForCycle, "", ""
	}
	t := p.newTurn(r.units[i])
	plain := p.leastPlain(t)
	if limited := p.emptyCluster().limiting(t.Spec.Role, plain, noHold); limited != nil {
		return model.WaitsForever, "", fmt.Sprintf("it needs more than the limit of %q", limited.Name)
	}
	if p.index.SoonestRoom(t.Request, t.Demand, p.unixNow) == nil {
		for name := range t.amounts.All() {
			if p.view.Total.Get(name) == 0 {
				return model.WaitsForever, "", fmt.Sprintf("no agent has any %q", name)
			}
		}
		return model.WaitsForever, "", "too few of the agents that can be used now are large enough and pass its tests"
	}
	if p.soonestRoom(t) == nil {
		return model.WaitsForever, "", "limits, or other roles' guarantees, leave too little where it fits"
	}
	if limited := p.quota.limiting(t.Spec.Role, plain, p.outlasts(t)); limited != nil {
		return model.WaitsForLimit, strconv.Quote(limited.Name), ""
	}
	rules := p.rulesWithoutQuota(t)
	isHolder := p.holder != nil && p.holder.queued == r
	if isHolder {
		rules.Held = packing.HeldFirst
	}
	if p.index.Fits(rules, t.Demand) {
		if limited := p.quota.limiting(t.Spec.Role, t.amounts, p.outlasts(t)); limited != nil {
			return model.WaitsForLimit, strconv.Quote(limited.Name), ""
		}
		if p.unfinished() {
			return model.WaitsForCycle, "", ""
		}
		return model.WaitsForGuarantee, "", ""
	}
	if rules.MayRescind = func(*ledger.Holding) bool { return true }; p.index.Fits(rules, t.Demand) {
		return model.WaitsForOffers, "", ""
	}
	if rules.Held = packing.HeldLast; p.holder != nil && !isHolder && p.index.Fits(rules, t.Demand) {
		return model.WaitsForHolder, fmt.Sprintf("request %q of framework %q", p.holder.Spec.Request, p.holder.Spec.Framework), ""
	}
	return model.WaitsForRoom, "", ""
}
