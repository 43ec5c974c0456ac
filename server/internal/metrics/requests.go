package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/stats"
)

// queue exports what the state says of requests.
func (out sink) queue(s stats.Allocator) {
	out.gauge("requests_waiting", "Requests of which some member waits.")(float64(s.Queue.Requests))
	out.gauge("request_members_waiting", "Members that wait to be placed.")(float64(s.Queue.Members))
	out.gauge("request_members_running", "Members that are placed and not released.")(float64(s.RunningMembers))
	out.gauge("request_holds", "Requests for which room is being held.")(float64(s.Holds))
	requests := out.gauge("role_requests_waiting", "Requests under exactly this role of which some member waits.", "role")
	members := out.gauge("role_request_members_waiting", "Members that wait under exactly this role.", "role")
	for _, r := range s.Roles {
		requests(float64(r.Queue.Requests), r.Name)
		members(float64(r.Queue.Members), r.Name)
	}
}

// sharing exports what each subtree borrows, lends and waits for.
func (out sink) sharing(s stats.Allocator) {
	borrowed := out.gauge("role_resources_borrowed", "What a subtree's preemptible members hold beyond its guarantees.", "role", "resource")
	lent := out.gauge("role_resources_lent", "The part of a subtree's unmet guarantees that borrowers have.", "role", "resource")
	waiting := out.gauge("role_resources_waiting", "What a subtree's members that wait ask for.", "role", "resource")
	for _, r := range s.Roles {
		for _, amounts := range r.Sharing {
			borrowed(amounts.Borrowed, r.Name, amounts.Resource)
			lent(amounts.Lent, r.Name, amounts.Resource)
			waiting(amounts.Waiting, r.Name, amounts.Resource)
		}
	}
}

// placements exports what this node has counted of requests.
func (out sink) placements(n stats.Node) {
	p := n.Placements
	out.counter("request_members_placed_total", "Members that have been placed.", p.Members)
	waits := prometheus.NewDesc(prefix+"request_wait_seconds", "Time from adding a request to its first placement.", nil, nil)
	out <- prometheus.MustNewConstHistogram(waits, p.Waits, p.WaitSeconds, p.WaitsAtMost)

	// A counter that first appears at 1 shows no increase, so each cause is exported from the start.
	for _, cause := range []allocator.EvictionCause{
		allocator.EvictedForGuarantee, allocator.EvictedForPriority, allocator.EvictedForFairShare,
		allocator.EvictedForHold, allocator.EvictedWithGang, allocator.EvictedForDrain, allocator.EvictedRemoved,
	} {
		if _, counted := p.Evictions[string(cause)]; !counted {
			p.Evictions[string(cause)] = 0
		}
	}
	evictions := prometheus.NewDesc(prefix+"request_evictions_total", "Evictions of members that have been announced.", []string{"cause"}, nil)
	for cause, count := range p.Evictions {
		out <- prometheus.MustNewConstMetric(evictions, prometheus.CounterValue, float64(count), cause)
	}

	stranded := out.gauge("devices_stranded", "Free devices that the usual requests cannot use.", "resource")
	for name, amount := range n.Stranded {
		stranded(amount, name)
	}
}
