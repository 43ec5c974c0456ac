package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/trace/workload"
)

// tenfold is the most that ten times the agents or the queue may cost.
var tenfold = atMost(12)

func measureScaling(ctx context.Context, l *lab, measures []string) (rows []row, err error) {
	if slices.Contains(measures, "ten-agents") {
		if rows, err = scaleOffers(ctx, l); err != nil {
			return nil, err
		}
	}
	if slices.Contains(measures, "ten-queue") {
		more, err := scaleRequests(ctx, l)
		return append(rows, more...), err
	}
	return rows, nil
}

func scaleOffers(ctx context.Context, l *lab) ([]row, error) {
	const frameworks = 1000
	agents := 10_000 / l.shrink
	costs, err := l.replayInTurn(ctx, l.rounds, replayRun{l.allot, workload.Fresh(agents, frameworks)}, replayRun{l.allot, workload.Fresh(10*agents, frameworks)})
	if err != nil {
		return nil, err
	}
	few, many := costs[0], costs[1]
	title, against := fmt.Sprintf("fresh, %d agents: ", 10*agents), fmt.Sprint(agents, " agents")
	return []row{
		{title + "mean cycle", seconds, many.meanCycle, against, few.meanCycle, tenfold},
		{title + "whole trace", seconds, many.trace, against, few.trace, tenfold},
		{title + "peak memory", mebibytes, many.peakMiB, against, few.peakMiB, tenfold},
	}, nil
}

// A backlog is requests of one member that all arrive at once, and are more than the agents can hold.
type backlog struct{ requests, agents int }

func (b backlog) String() string {
	return fmt.Sprintf("%d requests on %d agents", b.requests, b.agents)
}

func scaleRequests(ctx context.Context, l *lab) (rows []row, err error) {
	requests, agents := 10_000/l.shrink, 2000/l.shrink
	backlogs := []backlog{{requests, agents}, {10 * requests, agents}, {10 * requests, 10 * agents}}
	times, heaps := make([][]float64, len(backlogs)), make([][]float64, len(backlogs))
	for range l.rounds {
		for i, b := range backlogs {
			took, heapMiB, err := b.run(ctx)
			if err != nil {
				return nil, err
			}
			times[i], heaps[i] = append(times[i], took.Seconds()), append(heaps[i], heapMiB)
		}
	}
	for i := 1; i < len(backlogs); i++ {
		title, against := backlogs[i].String(), backlogs[0].String()
		rows = append(rows,
			row{title + ": time", seconds, median(times[i]), against, median(times[0]), tenfold},
			row{title + ": live memory", mebibytes, median(heaps[i]), against, median(heaps[0]), tenfold})
	}
	return rows, nil
}

// run adds the requests, and ends a tenth of the members before each cycle until all have been placed.
// The memory is what the state and the planner hold after the first cycle.
func (b backlog) run(ctx context.Context) (took time.Duration, heapMiB float64, err error) {
	before := liveMiB()
	e, err := newEmbedded(b.agents)
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := e.apply(b.requests, func(int) allocator.Command { return e.mixed() }); err != nil {
		return 0, 0, err
	}
	placed, err := e.place(ctx)
	if err != nil {
		return 0, 0, err
	}
	took = time.Since(start)
	heapMiB = liveMiB() - before
	start = time.Now()
	for placed < b.requests {
		if len(e.running) == 0 {
			return 0, 0, fmt.Errorf("of %v, only %d were placed", b, placed)
		}
		if err := e.release(1 + len(e.running)/10); err != nil {
			return 0, 0, err
		}
		more, err := e.place(ctx)
		if err != nil {
			return 0, 0, err
		}
		placed += more
	}
	return took + time.Since(start), heapMiB, nil
}

func liveMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
