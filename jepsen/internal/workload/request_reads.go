package workload

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// requestsOf leaves out the clock.
func requestsOf(requests []allocator.Request) (list []history.Request) {
	for _, r := range requests {
		if r.Request != clockRequest {
			list = append(list, history.Request{ID: r.Request, State: string(r.State), Waiting: r.Waiting, Done: r.Done, Members: membersOf(r.Members)})
		}
	}
	return list
}

func membersOf(members []allocator.Member) (list []history.Member) {
	for _, m := range members {
		list = append(list, history.Member{Executor: m.Executor, Agent: m.Agent, Amounts: amounts(m.Resources), Devices: m.Devices["gpus"]})
	}
	return list
}

func (w *Workload) evictionOf(e allocator.Eviction) history.Eviction {
	eviction := history.Eviction{Index: e.Index, Seen: w.recorder.Now(), Executor: e.Executor, Agent: e.Agent, Cause: string(e.Cause), Request: e.Request}
	if e.For != nil {
		eviction.For = e.For.Request
	}
	return eviction
}

// noteMembers records a message's placements and evictions, unless some stream has given it or a later one.
func (w *Workload) noteMembers(message api.Message) {
	if w.gpus == nil {
		return
	}
	w.recordRequests(func(r *history.Requests) {
		if message.Index <= w.notedIndex {
			return
		}
		w.notedIndex = message.Index
		for _, e := range message.Events {
			switch e.Type {
			case allocator.EventPlacement:
				r.Placements = append(r.Placements, history.Placement{Index: message.Index, Request: e.Request, Members: membersOf(e.Members)})
			case allocator.EventEviction:
				r.Evictions = append(r.Evictions, w.evictionOf(allocator.Eviction{Index: message.Index, Executor: e.Executor, Agent: e.Agent, Cause: e.Cause, Request: e.Request, For: e.For}))
			}
		}
	})
}

// endRequests adds the agents' own views to an end. Once no eviction stands, it also records those that streams have missed.
func (w *Workload) endRequests(ctx context.Context, end *history.End) error {
	for _, g := range w.gpus.agents {
		end.Agents[g.self.Agent] = g.view()
	}
	if slices.ContainsFunc(end.Ledger.Requests, history.Request.Open) {
		return nil
	}
	released, err := client.Collect(w.cluster.Evictions(ctx, client.ByState("released")))
	w.recordRequests(func(r *history.Requests) {
		for _, e := range released {
			r.Evictions = append(r.Evictions, w.evictionOf(e))
		}
	})
	return err
}

func (a actor) readAccounts() {
	for a.pauseJobs(a.busy, 500*time.Millisecond*a.pace) {
		if reading, err := a.takeReading(); err == nil {
			a.recordRequests(func(r *history.Requests) { r.Readings = append(r.Readings, reading) })
		}
	}
}

func (a actor) takeReading() (history.Reading, error) {
	reading := history.Reading{Call: a.recorder.Now(), Accounts: map[string]map[history.Resource]float64{}, Held: map[string]history.Held{}}
	clock, clockErr := a.cluster.Request(a.busy, jobsFramework, clockRequest)
	accounts, accountsErr := client.Collect(a.cluster.Accounts(a.busy))
	requests, requestsErr := client.Collect(a.cluster.Requests(a.busy))
	evictions, evictionsErr := client.Collect(a.cluster.Evictions(a.busy))
	reading.Before, reading.Return = age(clock), a.recorder.Now()
	for _, account := range accounts {
		if reading.Accounts[account.Role] == nil {
			reading.Accounts[account.Role] = map[history.Resource]float64{}
		}
		for name, seconds := range account.ResourceSeconds {
			reading.Accounts[account.Role][history.Resource(name)] += seconds.Float()
		}
	}
	for _, r := range requests {
		if r.Request == clockRequest {
			reading.After = age(r)
		}
		for _, m := range r.Members {
			reading.Held[m.Executor] = history.Held{Role: r.Role, Amounts: amounts(m.Resources)}
		}
	}
	for _, e := range evictions {
		if _, listed := reading.Held[e.Executor]; !listed {
			reading.Held[e.Executor] = history.Held{Role: e.Role, Amounts: amounts(e.Resources), Returned: true}
		}
	}
	return reading, errors.Join(clockErr, accountsErr, requestsErr, evictionsErr)
}

func age(r allocator.Request) time.Duration {
	return time.Duration(r.AgeSeconds * float64(time.Second))
}
