package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/server/clustertest"
)

// A process is "allot server", which is started with the same line every time.
type process struct {
	t             *testing.T
	endpoint, log string
	args          []string
	*exec.Cmd
}

func (p *process) start() {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(p.t, err)
	defer log.Close()
	p.Cmd = exec.Command(os.Args[0], p.args...)
	p.Env, p.Stderr = append(os.Environ(), beAllot+"=1"), log
	require.NoError(p.t, p.Start())
}

func (p *process) kill() {
	if p.ProcessState == nil {
		require.NoError(p.t, p.Process.Signal(syscall.SIGKILL))
		require.ErrorContains(p.t, p.Wait(), "killed")
	}
}

func (p *process) logged() string {
	text, err := os.ReadFile(p.log)
	require.NoError(p.t, err)
	return string(text)
}

// freePorts stays below the ports that the kernel hands out, which could be taken while a node is down.
func freePorts(t *testing.T, n int) (addresses []string) {
	for len(addresses) < n {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20_000+rand.IntN(10_000))); err == nil {
			defer func() { require.NoError(t, listener.Close()) }()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses
}

type processes struct {
	t      *testing.T
	ctx    context.Context
	nodes  []*process
	client *client.Client
}

func startProcesses(t *testing.T) *processes { return startProcessesWith(t, nil) }

func startProcessesWith(t *testing.T, flags []string, options ...client.Option) *processes {
	ctx, cancel := context.WithTimeout(t.Context(), 2*clustertest.Patience)
	t.Cleanup(cancel)
	c, dir, addresses := &processes{t: t, ctx: ctx}, t.TempDir(), freePorts(t, 6)
	peers := strings.ReplaceAll(strings.Join(addresses[3:], ","), "127.0.0.1", "localhost")
	for i, name := range []string{"n1", "n2", "n3"} {
		p := &process{t: t, endpoint: addresses[i], log: filepath.Join(dir, name+".log"), args: []string{
			"server", "--name", name, "--data-dir", filepath.Join(dir, name), "--http-addr", addresses[i], "--raft-addr", addresses[3+i], "--peers", peers,
		}}
		p.args = append(p.args, flags...)
		p.start()
		t.Cleanup(func() {
			if p.kill(); t.Failed() {
				t.Log(p.logged())
			}
		})
		c.nodes = append(c.nodes, p)
	}
	var err error
	c.client, err = client.New(addresses[:3], options...)
	require.NoError(t, err)
	return c
}

func (c *processes) leader() *process {
	var i int
	require.Eventually(c.t, func() bool {
		i = slices.IndexFunc(c.client.Status(c.ctx), func(s client.NodeStatus) bool { return s.Role == "leader" })
		return i >= 0
	}, clustertest.Patience, 10*time.Millisecond)
	return c.nodes[i]
}

// post repeats a request to one node until it is acknowledged.
func (c *processes) post(p *process, body string) (reply string) {
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		response, err := http.Post("http://"+p.endpoint+"/v1/commands", "application/json", strings.NewReader(body))
		require.NoError(t, err)
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s", data)
		reply = string(data)
	}, clustertest.Patience, 10*time.Millisecond)
	require.NotContains(c.t, reply, `"error"`)
	return reply
}

func TestWhatWasAcknowledgedSurvivesKill9(t *testing.T) {
	t.Parallel()
	c := startProcesses(t)
	var opened struct{ Session string }
	require.NoError(t, json.Unmarshal([]byte(c.post(c.nodes[0], `{"op":"open_session","key":"k","epoch":1}`)), &opened))
	batch := func(sequence int, commands string) string {
		return fmt.Sprintf(`{"session":%q,"sequence":%d,"commands":[%s]}`, opened.Session, sequence, commands)
	}
	const reserved = `[{"name":"cpus","type":"SCALAR","scalar":{"value":%d},"reservations":[{"type":"DYNAMIC","role":"db"}]}]`
	c.post(c.nodes[1], batch(1, fmt.Sprintf(`{"op":"add_agent","agent":"kept","total":`+reserved+`},
		{"op":"add_agent","agent":"x0","total":"cpus:1"},{"op":"add_agent","agent":"x1","total":"cpus:1"}`, 8)))

	// Each round unreserves one more cpu, so a batch that acted twice would show.
	for round, victims := range []func() []*process{
		func() []*process { return []*process{c.leader()} },
		func() []*process { return c.nodes },
	} {
		doomed, removed := victims(), fmt.Sprint("x", round)
		last := batch(round+2, fmt.Sprintf(`{"op":"remove_agent","agent":%q},
			{"op":"apply","agent":"kept","operations":[{"type":"UNRESERVE","unreserve":{"resources":`+reserved+`}}]}`, removed, 1))
		acknowledged := c.post(doomed[0], last)
		for _, p := range doomed {
			p.kill()
		}
		check := func() {
			agent, err := c.client.Agent(c.ctx, removed)
			require.NoError(t, err)
			assert.Equal(t, allocator.Unreachable, agent.State)
			agent, err = c.client.Agent(c.ctx, "kept")
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("cpus:%d;cpus(db)<dynamic>:%d", round+1, 7-round), agent.Total.String())
		}
		if len(doomed) == 1 {
			check()
		}
		for _, p := range doomed {
			p.start()
		}
		check()
		for _, p := range c.nodes {
			assert.Equal(t, acknowledged, c.post(p, last))
		}
		check()
	}
}

func TestSIGTERMHandsOverLeadership(t *testing.T) {
	t.Parallel()
	c := startProcesses(t)
	for _, p := range c.nodes {
		c.post(p, `{"op":"pause"}`)
	}
	// On a loaded machine the lead can move by itself before the signal comes.
	for handedOver, tries := false, 0; !handedOver; tries++ {
		require.Less(t, tries, 5, "no leader handed over")
		leader := c.leader()
		require.NoError(t, leader.Process.Signal(syscall.SIGTERM))
		require.NoError(t, leader.Wait())
		handedOver = strings.Contains(leader.logged(), "handing over leadership")
		assert.NotEqual(t, leader, c.leader())
		leader.start()
		c.post(leader, `{"op":"resume"}`)
	}
}
