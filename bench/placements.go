package main

import (
	"context"
	"fmt"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

const (
	placementAgents = 10_000
	// steadyMembers hold about 60% of the GPUs, and those on their way up to 16% more.
	steadyMembers = 15_000
	// maxUnplaced bounds the requests whose placement the master has not heard of.
	maxUnplaced = 4096
)

func startGPUs(ctx context.Context, l *lab, agents int) (*allotCluster, error) {
	c, err := startEmpty(ctx, l, l.allot, agents)
	if err != nil {
		return nil, err
	}
	commands, err := gpuCluster(agents)
	if err != nil {
		return nil, err
	}
	return c, c.send(ctx, commands...)
}

func (c *allotCluster) awaitPlacement(ctx context.Context) (placement, error) {
	select {
	case p := <-c.placed:
		return p, nil
	case <-ctx.Done():
		return placement{}, ctx.Err()
	}
}

func measurePlacements(ctx context.Context, l *lab, _ []string) ([]row, error) {
	c, err := startGPUs(ctx, l, placementAgents)
	if err != nil {
		return nil, err
	}
	f := &flow{cluster: c, requester: newRequester()}
	if err := f.place(ctx, 2*steadyMembers); err != nil {
		return nil, err
	}
	etcd, err := startEtcd(ctx, l, commitAgents)
	if err != nil {
		return nil, err
	}
	title := fmt.Sprintf("Members requested, placed and heard of, %d agents", placementAgents)
	allot := &entrant{write: f.place, load: load{1, 2 * fullQueue}}
	if etcd == nil {
		err := l.takeTurns(ctx, []*entrant{allot}, perSecond)
		if err != nil {
			return nil, err
		}
		return []row{{title: title, unit: perSecond, allot: median(allot.figures)}}, nil
	}
	puts := &entrant{name: "etcd's puts in transactions", write: etcd.write, load: load{1, transactionPuts}, target: target{floor, 0.3, 1}}
	if err := l.takeTurns(ctx, []*entrant{allot, puts}, perSecond); err != nil {
		return nil, err
	}
	return []row{allot.against(puts, title, perSecond)}, nil
}

// A flow is a master that releases some member for each placement that it hears of.
type flow struct {
	cluster *allotCluster
	*requester
	running []allocator.Release
}

// place makes n requests of one member. It returns once it has heard of each one's placement, and every command has succeeded.
func (f *flow) place(ctx context.Context, n int) error {
	master, unplaced := f.cluster.master, map[string]bool{}
	calls := make([]*client.Call, 0, 2*n)
	for n > 0 || len(unplaced) > 0 {
		for ; n > 0 && len(unplaced) < maxUnplaced; n-- {
			request := f.mixed()
			unplaced[request.Request] = true
			calls = append(calls, master.Queue(ctx, request))
		}
		p, err := f.cluster.awaitPlacement(ctx)
		if err != nil {
			return err
		}
		if !unplaced[p.request] {
			return fmt.Errorf("%s was placed, and was not waiting", p.request)
		}
		delete(unplaced, p.request)
		f.running = append(f.running, p.release)
		if len(f.running) > steadyMembers {
			calls = append(calls, master.Queue(ctx, f.takeAny(&f.running)))
		}
	}
	for _, call := range calls {
		if _, err := call.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}
