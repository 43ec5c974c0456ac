package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/trace"
	"github.com/allot/allot/trace/workload"
)

// interval is the default time between cycles.
const interval = time.Second

// An allotCluster is three servers and their master, which listens to its events as a real one must.
type allotCluster struct {
	nodes  []*process
	client *client.Client
	master *client.Session
	agents int
	offers chan offer // has room for one on every agent
	placed chan placement
	writes atomic.Int64
}

type offer struct {
	allocator.Event
	arrived time.Time
}

// startEmpty returns a cluster that is yet to be told of its agents.
func startEmpty(ctx context.Context, l *lab, binary string, agents int) (*allotCluster, error) {
	clients, peers, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	c := &allotCluster{agents: agents, offers: make(chan offer, agents), placed: make(chan placement, maxUnplaced)}
	c.nodes, err = l.startNodes(ctx, "allot", func(i int, dir string) []string {
		return []string{
			binary, "server", "--name", fmt.Sprint("n", i), "--data-dir", dir,
			"--http-addr", clients[i], "--raft-addr", peers[i], "--peers", strings.Join(peers, ","),
		}
	})
	if err != nil {
		return nil, err
	}
	if c.client, err = client.New(clients); err != nil {
		return nil, err
	}
	if c.master, err = c.client.OpenMaster(ctx, 1); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = c.master.Close(ctx) }) // It only has to stop retrying.
	go c.listen(ctx, l.fail)
	leader, _, err := c.settle(ctx)
	log.Printf("the leader of %s with %d agents has profiles at http://%s/debug/pprof/", binary, agents, clients[leader])
	return c, err
}

// startAllot returns a loaded cluster, and the offer that stands on each agent.
func startAllot(ctx context.Context, l *lab, binary string, agents, frameworks int) (*allotCluster, []offer, error) {
	c, err := startEmpty(ctx, l, binary, agents)
	if err != nil {
		return nil, nil, err
	}
	if err := c.load(ctx, frameworks); err != nil {
		return nil, nil, err
	}
	offers, err := c.awaitOffers(ctx, agents)
	if err != nil {
		return nil, nil, err
	}
	_, _, err = c.settle(ctx)
	return c, offers, err
}

func (c *allotCluster) listen(ctx context.Context, fail func(error)) {
	for event, err := range c.master.Events(ctx) {
		switch {
		case err != nil:
			fail(fmt.Errorf("the master's events: %w", err))
		case event.Type == allocator.EventOffer:
			c.offers <- offer{event, time.Now()}
		case event.Type == allocator.EventPlacement:
			for _, m := range event.Members {
				select {
				case c.placed <- placement{event.Request, releaseOf(event, m)}:
				case <-ctx.Done():
				}
			}
		}
	}
}

// load registers the frameworks and agents of a workload, and leaves the cycles to the leader.
func (c *allotCluster) load(ctx context.Context, frameworks int) error {
	var text bytes.Buffer
	if err := workload.Fresh(c.agents, frameworks).Write(&text); err != nil {
		return err
	}
	var commands []allocator.Command
	for step, err := range trace.Read(&text) {
		if err != nil {
			return err
		}
		switch step.Command.(type) {
		case allocator.AddFramework, allocator.AddAgent:
			commands = append(commands, step.Command)
		}
	}
	return c.send(ctx, commands...)
}

func (c *allotCluster) send(ctx context.Context, commands ...allocator.Command) error {
	return c.queue(ctx, len(commands), func(i int) allocator.Command { return commands[i] })
}

// queue sends n commands without waiting between them, and then waits for all.
func (c *allotCluster) queue(ctx context.Context, n int, command func(i int) allocator.Command) error {
	calls := make([]*client.Call, n)
	for i := range calls {
		calls[i] = c.master.Queue(ctx, command(i))
	}
	for _, call := range calls {
		if _, err := call.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// The names and the total are those of [workload.Fresh].
const totalText = "cpus:2;mem:1024;disk:4096;ports:[31000-32000]"

var total = resources.MustParse(totalText)

func agentID(n int) string { return fmt.Sprintf("agent-%05d", n) }

// write has the next n agents report their totals, which is routine and asks for no cycle.
// The totals are unchanged, so these are among the cheapest commands to apply.
func (c *allotCluster) write(ctx context.Context, n int) error {
	return c.queue(ctx, n, func(int) allocator.Command {
		return allocator.UpdateAgent{Agent: agentID(int(c.writes.Add(1)) % c.agents), Total: &total}
	})
}

// payload is what the other systems write for each of Allot's commands.
var payload = fmt.Sprintf(`{"op":"update_agent","agent":%q,"total":%q}`, agentID(0), totalText)

func (c *allotCluster) decline(ctx context.Context, offers []offer) error {
	return c.queue(ctx, len(offers), func(i int) allocator.Command {
		o := offers[i]
		return allocator.Decline{Framework: o.Framework, Agent: o.Agent, Role: o.Role, Resources: o.Resources}
	})
}

// offerAgain ends a pause, and waits for as many offers as were held. It puts them in the place of those.
func (c *allotCluster) offerAgain(ctx context.Context, held []offer) error {
	// Reviving asks for the cycle at once, and not after the interval.
	if err := c.send(ctx, allocator.Resume{}, allocator.Revive{Framework: held[0].Framework}); err != nil {
		return err
	}
	offers, err := c.awaitOffers(ctx, len(held))
	copy(held, offers)
	return err
}

func (c *allotCluster) awaitOffers(ctx context.Context, n int) ([]offer, error) {
	offers := make([]offer, n)
	for i := range offers {
		select {
		case offers[i] = <-c.offers:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return offers, nil
}

// settle waits until every node follows one leader and has applied as much as it has.
func (c *allotCluster) settle(ctx context.Context) (leader int, status client.NodeStatus, err error) {
	err = await(ctx, "Allot's nodes to agree", func(ctx context.Context) bool {
		all := c.client.Status(ctx)
		leader = max(0, slices.IndexFunc(all, func(s client.NodeStatus) bool { return s.Role == "leader" }))
		status = all[leader]
		return status.Role == "leader" && !slices.ContainsFunc(all, func(s client.NodeStatus) bool {
			return s.Leader != status.ID || s.AppliedIndex < status.AppliedIndex
		})
	})
	return leader, status, err
}
