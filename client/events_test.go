package client_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/server/clustertest"
)

var addFramework = allocator.AddFramework{Framework: "f", Roles: []string{"r"}}

// take returns the next events, each as its type and subject.
func take(t *testing.T, events iter.Seq2[allocator.Event, error], n int) (taken []string) {
	for event, err := range events {
		require.NoError(t, err)
		if event.Agent == "" {
			event.Agent = event.Framework
		}
		if taken = append(taken, fmt.Sprint(event.Type, " ", event.Agent)); len(taken) == n {
			break
		}
	}
	return taken
}

func TestEventsCarryOnThroughFailovers(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	master := c.Master(1)
	do(t, c, master, addFramework, addAgent)
	next, stop := iter.Pull2(master.Events(c.Ctx))
	defer stop()
	expect := func(want allocator.EventType) {
		event, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, want, event.Type)
	}
	for range 2 {
		expect(allocator.EventOffer)
		do(t, c, master, allocator.RemoveAgent{Agent: "a"})
		expect(allocator.EventRescind)
		c.FailOver()
		do(t, c, master, addAgent)
		expect(allocator.EventAgentRemoved)
	}
}

func TestEventsFollowTheClientToANewLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var streaming atomic.Pointer[string]
	var failNext atomic.Bool
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/v1/events" {
			streaming.Store(&r.URL.Host)
		} else if failNext.Swap(false) {
			return nil, io.ErrUnexpectedEOF
		}
		return direct.RoundTrip(r)
	}))
	next, stop := iter.Pull2(session.Events(c.Ctx))
	defer stop()
	comeAndGo := func(framework string) {
		do(t, c, session, allocator.AddFramework{Framework: framework}, allocator.RemoveFramework{Framework: framework})
		event, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, framework, event.Framework)
	}
	comeAndGo("first")
	_, followers := c.Roles()
	require.NoError(t, c.Client.TransferLeadership(c.Ctx, followers[0].Name))
	failNext.Store(true) // The client then looks for the leader at once.
	for i := 0; ; i++ {
		comeAndGo(fmt.Sprint("f", i))
		if leader, _ := c.Roles(); strings.HasSuffix(leader.Endpoint, *streaming.Load()) {
			return
		}
	}
}

func TestALaterLoopGoesOnWithinAMessage(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	master := c.Master(1)
	do(t, c, master, addFramework, addAgent)
	assert.Equal(t, []string{"offer a"}, take(t, master.Events(c.Ctx), 1))
	assert.Equal(t, []string{"offer a"}, take(t, c.Client.Events(c.Ctx), 1), "an observer begins with what stands")
	do(t, c, master, allocator.RemoveFramework{Framework: "f"})
	assert.Equal(t, []string{"rescind a"}, take(t, master.Events(c.Ctx), 1))
	assert.Equal(t, []string{"framework_removed f"}, take(t, master.Events(c.Ctx), 1))
}

func TestALoopThatWaitsItsTurnHeedsItsContext(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	master := c.Master(1)
	do(t, c, master, addFramework, addAgent)
	ended, cancel := context.WithCancel(c.Ctx)
	cancel()
	for _, err := range master.Events(c.Ctx) {
		require.NoError(t, err)
		_, err = client.Collect(master.Events(ended))
		require.ErrorIs(t, err, context.Canceled)
		break
	}
}

// openBehind opens a session whose next stream, once behind is set, is told that its cursor is too old.
func openBehind(t *testing.T, c *clustertest.Cluster, behind *atomic.Bool) *client.Session {
	return open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/v1/events" && behind.Swap(false) {
			const gone = `{"error":{"code":"resync","message":"too old"}}`
			return &http.Response{StatusCode: http.StatusGone, Body: io.NopCloser(strings.NewReader(gone))}, nil
		}
		return direct.RoundTrip(r)
	}))
}

func TestAReaderWhoFellBehindIsBroughtUpToDate(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var behind atomic.Bool
	session := openBehind(t, c, &behind)
	add := func(id string) {
		do(t, c, session, allocator.AddAgent{Agent: id, Total: oneCPU})
		require.Equal(t, []string{"offer " + id}, take(t, session.Events(c.Ctx), 1))
	}
	do(t, c, session, addFramework, allocator.AddFramework{Framework: "leaver"})
	add("answered")
	do(t, c, session, allocator.Use{Framework: "f", Agent: "answered", Role: "r", Resources: oneCPU})
	add("kept")
	add("removed")

	do(t, c, session, allocator.RemoveAgent{Agent: "removed"}, allocator.RemoveFramework{Framework: "leaver"}, allocator.AddAgent{Agent: "new", Total: oneCPU})
	require.Equal(t, []string{"offer kept", "offer new"}, take(t, c.Client.Events(c.Ctx), 2))
	behind.Store(true)
	assert.ElementsMatch(t, []string{"rescind removed", "agent_removed removed", "framework_removed leaver", "offer new"}, take(t, session.Events(c.Ctx), 4))
	assert.False(t, behind.Load())
	add("later")
}

func TestListsFetchEveryPage(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	master := c.Master(1)
	for i := range 1100 {
		master.Queue(c.Ctx, allocator.AddAgent{Agent: fmt.Sprint("a %", i), Total: oneCPU})
	}
	do(t, c, master, addFramework)
	require.Len(t, take(t, master.Events(c.Ctx), 1100), 1100)

	offers, err := client.Collect(c.Client.Offers(c.Ctx, client.ByFramework("f")))
	require.NoError(t, err)
	assert.Len(t, offers, 1100)
	agent, err := c.Client.Agent(c.Ctx, "a %7")
	require.NoError(t, err)
	assert.Len(t, agent.Offered, 1)
	roles, err := client.Collect(c.Client.Roles(c.Ctx))
	require.NoError(t, err)
	assert.Equal(t, map[string]float64{"cpus": 1100}, roles[0].Held)
	_, err = client.Collect(c.Client.Roles(c.Ctx, client.ByAgent("a")))
	assert.ErrorIs(t, err, allocator.CodeInvalid)
}
