package main

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

var (
	halfAnAgent = resources.MustParse("gpus:4;cpus:32;mem:262144")
	noGPU       = resources.MustParse("cpus:2;mem:4096")
)

// measureWait takes every GPU, so that the others wait, and times requests that need none.
// Each is followed by its release and by a write that changes nothing, whose latency is the baseline.
func measureWait(ctx context.Context, l *lab, _ []string) ([]row, error) {
	agents := 50_000 / l.shrink
	members := 2 * agents
	c, err := startGPUs(ctx, l, agents)
	if err != nil {
		return nil, err
	}
	r := newRequester()
	if err := c.queue(ctx, teams, func(int) allocator.Command {
		return r.request(allocator.Group{Count: new(members / teams), Resources: halfAnAgent})
	}); err != nil {
		return nil, err
	}
	for range members / teams * teams {
		if _, err := c.awaitPlacement(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.queue(ctx, members, func(int) allocator.Command { return r.mixed() }); err != nil {
		return nil, err
	}
	if _, _, err := c.settle(ctx); err != nil {
		return nil, err
	}
	var waits, writes []float64
	for start := time.Now(); waits == nil || time.Since(start) < time.Duration(l.rounds)*l.turn; {
		p, wait, err := c.timePlacement(ctx, r.request(allocator.Group{Resources: noGPU}))
		if err != nil {
			return nil, err
		}
		if err := c.send(ctx, p.release); err != nil {
			return nil, err
		}
		// The release prompts a cycle, which is not to slow the baseline.
		if err := sleep(ctx, wait); err != nil {
			return nil, err
		}
		sent := time.Now()
		if err := c.send(ctx, allocator.UpdateAgent{Agent: agentID(len(waits) % agents), Total: &gpuTotal}); err != nil {
			return nil, err
		}
		waits, writes = append(waits, wait.Seconds()), append(writes, time.Since(sent).Seconds())
	}
	title := fmt.Sprintf("add_request to placement, %d waiting on %d agents: ", members, agents)
	return []row{
		{title + "median", seconds, median(waits), "one caller's latency", median(writes), target{ceiling, 5, 3}},
		{title: fmt.Sprint(title, "p99 of ", len(waits)), unit: seconds, allot: p99(waits)},
	}, nil
}

// timePlacement fails if any other request is placed first.
func (c *allotCluster) timePlacement(ctx context.Context, request allocator.AddRequest) (placement, time.Duration, error) {
	sent := time.Now()
	if err := c.send(ctx, request); err != nil {
		return placement{}, 0, err
	}
	p, err := c.awaitPlacement(ctx)
	if err == nil && p.request != request.Request {
		err = fmt.Errorf("%s was placed, and should have gone on waiting", p.request)
	}
	return p, time.Since(sent), err
}
