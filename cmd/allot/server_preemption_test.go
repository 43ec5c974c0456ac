package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

// takeOverTwoTeams opens a master session, and adds a framework in two roles and one agent, with the guest's members that it runs.
func (c *processes) takeOverTwoTeams(epoch uint64, guests []allocator.Member) *client.Session {
	master, err := c.client.OpenMaster(c.ctx, epoch)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = master.Close(c.ctx) }) // The context has ended, so this only stops it.
	roles := []string{"guest", "ml"}
	c.do(master, allocator.AddFramework{Framework: "f", Roles: roles, Suppressed: roles})
	agent := allocator.AddAgent{Agent: "g1", Total: resources.MustParse("gpus:4")}
	for _, m := range guests {
		agent.Used = append(agent.Used, allocator.Holding{Framework: "f", Role: "guest", Executor: m.Executor, Resources: m.Resources})
	}
	c.do(master, agent)
	return master
}

// hear returns a master's next event of one type.
func (c *processes) hear(master *client.Session, wanted allocator.EventType) allocator.Event {
	for event, err := range master.Events(c.ctx) {
		require.NoError(c.t, err)
		if event.Type == wanted {
			return event
		}
	}
	require.FailNow(c.t, "the events have ended")
	return allocator.Event{}
}

// standingEvictions leaves out what changes with time, and with each announcement.
func (c *processes) standingEvictions() []allocator.Eviction {
	evictions, err := client.Collect(c.client.Evictions(c.ctx))
	require.NoError(c.t, err)
	for i := range evictions {
		evictions[i].AgeSeconds, evictions[i].Index = 0, 0
	}
	return evictions
}

func TestAnEvictionAndItsHoldSurviveKill9AndANewMaster(t *testing.T) {
	t.Parallel()
	c := startProcesses(t)
	var endpoints []string
	for _, p := range c.nodes {
		endpoints = append(endpoints, p.endpoint)
	}
	run := func(args ...string) string {
		out, err := allot(t, "", append(args, "--timeout=1m", "--endpoints", strings.Join(endpoints, ","))...)
		require.NoError(t, err, out)
		return out
	}
	master := c.takeOverTwoTeams(1, nil)
	c.do(master, allocator.SetQuota{Role: "ml", Guarantees: map[string]float64{"gpus": 4}})
	c.do(master, allocator.AddRequest{
		Framework: "f", Request: "borrower", Role: "guest", Preemptible: true,
		Groups: []allocator.Group{{Count: new(2), Resources: resources.MustParse("gpus:2")}},
	})
	guests := c.hear(master, allocator.EventPlacement).Members
	require.Len(t, guests, 2)

	c.do(master, gangOf("owner", 1, "gpus:2"))
	eviction := c.hear(master, allocator.EventEviction)
	assert.Equal(t, allocator.EvictedForGuarantee, eviction.Cause)
	assert.Equal(t, &allocator.Requester{Framework: "f", Request: "owner", Role: "ml"}, eviction.For)
	queue, standing := c.queueWithHold("owner"), c.standingEvictions()
	require.Len(t, standing, 1)

	for _, p := range c.nodes {
		p.kill()
	}
	for _, p := range c.nodes {
		p.start()
	}
	assert.Equal(t, queue, c.queueWithHold("owner"), "after the restart")
	assert.Equal(t, standing, c.standingEvictions(), "after the restart")
	master = c.takeOverTwoTeams(2, guests)
	assert.Equal(t, eviction, c.hear(master, allocator.EventEviction), "the new master hears of it")
	assert.Equal(t, queue, c.queueWithHold("owner"), "under the new master")
	assert.Equal(t, standing, c.standingEvictions(), "under the new master")
	assert.Regexp(t, `(?m)^guest .* gpus:4 +gpus:4 +- +- +gpus:4 +-\nml .* - +- +gpus:4 +gpus:2 +- +-$`, run("roles"))
	assert.Contains(t, run("why", "f", "owner"), eviction.Executor+" of f/borrower in role guest, on g1 (guarantee, ")

	c.do(master, allocator.Release{Framework: "f", Agent: "g1", Role: "guest", Executor: eviction.Executor})
	assert.Equal(t, "owner", c.hear(master, allocator.EventPlacement).Request)
	victim, err := c.client.Request(c.ctx, "f", "borrower")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1}, []int{victim.Running, victim.Waiting})
	assert.Regexp(t, `(?m) borrower +guarantee +f/owner \(ml\) +\w+ +released$`, run("evictions"))
	assert.Contains(t, run("why", "f", "borrower"), `to f/owner (ml), under the rule "guarantee"`)
	run("verify")
}
