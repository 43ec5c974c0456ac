package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// probeEvery gives a short window enough writes, and is far below what a cluster can take.
const probeEvery = 2 * time.Millisecond

type window struct{ from, to time.Time }

// measureStalls keeps cycles paused but for the one that it measures, so that an idle cluster does nothing else.
func measureStalls(ctx context.Context, l *lab, _ []string) ([]row, error) {
	agents := 50_000 / l.shrink
	c, offers, err := startAllot(ctx, l, l.allot, agents, 6000/l.shrink)
	if err != nil {
		return nil, err
	}
	leader, before, err := c.settle(ctx)
	if err != nil {
		return nil, err
	}
	phases := []struct {
		name      string
		during    func(context.Context) (window, error)
		latencies []float64
	}{
		{name: "when idle", during: func(ctx context.Context) (window, error) {
			from := time.Now()
			return window{from, from.Add(l.turn)}, sleep(ctx, l.turn)
		}},
		{name: "during a full cycle", during: func(ctx context.Context) (window, error) { return c.cycle(ctx, offers) }},
		{name: "during a snapshot", during: func(ctx context.Context) (window, error) { return c.snapshot(ctx, c.nodes[leader]) }},
	}
	for range l.rounds {
		for i, phase := range phases {
			// The second is for followers to finish their own snapshots.
			if _, err := c.master.Pause(ctx); err != nil || sleep(ctx, time.Second) != nil {
				return nil, errors.Join(err, ctx.Err())
			}
			latencies, err := c.probe(ctx, phase.during)
			if err != nil {
				return nil, err
			}
			phases[i].latencies = append(phases[i].latencies, latencies...)
		}
	}
	_, after, err := c.settle(ctx)
	if err != nil {
		return nil, err
	}
	var rows []row
	for i, phase := range phases {
		if len(phase.latencies) == 0 {
			return nil, fmt.Errorf("no write was sent %s; give more agents or rounds", phase.name)
		}
		title := fmt.Sprintf("p99 of %d writes %s, %d agents", len(phase.latencies), phase.name, agents)
		rows = append(rows, row{title: title, unit: seconds, allot: p99(phase.latencies)})
		if i > 0 {
			rows[i].against, rows[i].baseline, rows[i].target = "idle", rows[0].allot, atMost(5)
		}
	}
	rows = append(rows, row{title: "Elections meanwhile", unit: count, allot: float64(after.Term - before.Term), target: none})
	restart, err := c.measureRestart(ctx, leader, l.rounds)
	return append(rows, restart...), err
}

// probe returns the latencies of the writes that were sent within a window. It sends them
// by the clock: a caller that waited for each would meet a long stall only once.
func (c *allotCluster) probe(ctx context.Context, during func(context.Context) (window, error)) (latencies []float64, err error) {
	var mu sync.Mutex
	var writes []window
	group, ctx := errgroup.WithContext(ctx)
	probing, stop := context.WithCancel(ctx)
	group.Go(func() error {
		for due := time.Now(); sleep(probing, time.Until(due)) == nil; due = due.Add(probeEvery) {
			group.Go(func() error {
				sent := time.Now()
				err := c.write(ctx, 1)
				mu.Lock()
				defer mu.Unlock()
				writes = append(writes, window{sent, time.Now()})
				return err
			})
		}
		return nil
	})
	w, err := during(ctx)
	stop()
	err = errors.Join(err, group.Wait())
	for _, write := range slices.DeleteFunc(writes, func(write window) bool { return write.from.Before(w.from) || write.from.After(w.to) }) {
		latencies = append(latencies, write.to.Sub(write.from).Seconds())
	}
	return latencies, err
}

// cycle has every agent offered anew. It lasts until the master has the last offer.
func (c *allotCluster) cycle(ctx context.Context, held []offer) (window, error) {
	if err := c.decline(ctx, held); err != nil {
		return window{}, err
	}
	// Writes that queued behind the declines must be gone first.
	if err := c.master.Flush(ctx); err != nil {
		return window{}, err
	}
	from := time.Now()
	err := c.offerAgain(ctx, held)
	return window{from, time.Now()}, err
}
