package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

func measureFailover(ctx context.Context, l *lab, _ []string) ([]row, error) {
	agents := 10_000 / l.shrink
	allot, offers, err := startAllot(ctx, l, l.allot, agents, agents/10)
	if err != nil {
		return nil, err
	}
	etcd, err := startEtcd(ctx, l, agents)
	if err != nil {
		return nil, err
	}
	var writes, offered, puts []float64
	for i := range l.kills {
		write, offer, err := allot.failOver(ctx, &offers[i%agents])
		if err != nil {
			return nil, err
		}
		writes, offered = append(writes, write.Seconds()), append(offered, offer.Seconds())
		if etcd != nil {
			put, err := etcd.failOver(ctx)
			if err != nil {
				return nil, err
			}
			puts = append(puts, put.Seconds())
		}
	}
	title := fmt.Sprintf("kill -9 to the next write, median of %d, %d agents", l.kills, agents)
	write := row{title: title, unit: seconds, allot: median(writes)}
	if etcd != nil {
		write.against, write.baseline, write.target = "etcd", median(puts), atMost(0.6)
	}
	return []row{
		write,
		{title: "kill -9 to the next write, slowest", unit: seconds, allot: slices.Max(writes)},
		{"kill -9 to the next offer, median", seconds, median(offered), "one interval", interval.Seconds(), atMost(1)},
	}, nil
}

// failOver declines an offer just before the kill, so that the new leader has one to make.
// Now and then the old leader gets there first, which a median does not feel.
func (c *allotCluster) failOver(ctx context.Context, held *offer) (toWrite, toOffer time.Duration, err error) {
	leader, _, err := c.settle(ctx)
	if err == nil {
		err = c.decline(ctx, []offer{*held})
	}
	if err != nil {
		return 0, 0, err
	}
	killed := time.Now()
	c.nodes[leader].kill()
	if err := c.write(ctx, 1); err != nil {
		return 0, 0, err
	}
	toWrite = time.Since(killed)
	offers, err := c.awaitOffers(ctx, 1)
	if err != nil {
		return 0, 0, err
	}
	*held = offers[0]
	if err = c.nodes[leader].start(ctx); err == nil {
		_, _, err = c.settle(ctx) // The restart must not run into etcd's turn.
	}
	return toWrite, held.arrived.Sub(killed), err
}

// failOver charges etcd for its election alone: the client is already connected to the survivors.
func (c *etcdCluster) failOver(ctx context.Context) (time.Duration, error) {
	leader, err := c.settle(ctx)
	if err == nil {
		err = c.connect(ctx, slices.Delete(slices.Clone(c.endpoints), leader, leader+1)...)
	}
	if err == nil {
		err = c.write(ctx, 1)
	}
	if err != nil {
		return 0, err
	}
	killed := time.Now()
	c.nodes[leader].kill()
	c.insist(ctx)
	took := time.Since(killed)
	if err = c.nodes[leader].start(ctx); err == nil {
		_, err = c.settle(ctx)
	}
	return took, err
}

// insist starts one put after another until any succeeds. One that a follower
// has passed to the dead leader is lost, and would take seconds to time out.
func (c *etcdCluster) insist(ctx context.Context) {
	ctx, succeeded := context.WithCancel(ctx)
	defer succeeded()
	var puts sync.WaitGroup
	for ; ctx.Err() == nil; _ = sleep(ctx, 10*time.Millisecond) {
		puts.Go(func() {
			if c.write(ctx, 1) == nil {
				succeeded()
			}
		})
	}
	puts.Wait()
}
