package main

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/trace/workload"
)

const gangMembers = 1000

var allGPUs = resources.MustParse("cpus:64;mem:262144;gpus:8")

// measureGang times planning and committing without Raft, as a replay does for a cycle of offers.
func measureGang(ctx context.Context, l *lab, _ []string) (rows []row, err error) {
	const agents = 50_000
	costs, err := l.replayInTurn(ctx, l.rounds, replayRun{l.allot, workload.Fresh(agents, 6000)})
	if err != nil {
		return nil, err
	}
	e, err := newEmbedded(agents)
	if err != nil {
		return nil, err
	}
	// A leader has its index of agents from the first request on. These take a quarter of the GPUs.
	if err := e.apply(agents*2/3, func(int) allocator.Command { return e.mixed() }); err != nil {
		return nil, err
	}
	if _, err := e.place(ctx); err != nil {
		return nil, err
	}
	for _, gang := range []struct{ title, preferWithin string }{{"within a zone", ""}, {"within a zone, on few racks", "rack"}} {
		var times []float64
		for range 5 * l.rounds {
			took, err := e.timeGang(ctx, gang.preferWithin)
			if err != nil {
				return nil, err
			}
			times = append(times, took.Seconds())
		}
		title := fmt.Sprintf("A gang of %d %s, %d agents", gangMembers, gang.title, agents)
		rows = append(rows, row{title, seconds, median(times), "a fresh-large cycle", costs[0].meanCycle, target{ceiling, 0.5, 0.1}})
	}
	return rows, nil
}

// timeGang leaves the cluster as it found it, and the planner up to date.
func (e *embedded) timeGang(ctx context.Context, preferWithin string) (time.Duration, error) {
	gang := e.request(allocator.Group{Count: new(gangMembers), Resources: allGPUs})
	gang.Gang, gang.Within, gang.PreferWithin = true, "zone", preferWithin
	e.running = nil
	start := time.Now()
	if _, err := e.state.Apply(gang); err != nil {
		return 0, err
	}
	placed, err := e.place(ctx)
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	if placed != gangMembers {
		return 0, fmt.Errorf("%d members were placed, want the gang's %d", placed, gangMembers)
	}
	if err := e.release(placed); err != nil {
		return 0, err
	}
	_, err = e.place(ctx)
	return took, err
}
