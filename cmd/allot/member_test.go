package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/server/clustertest"
)

func (p *process) dataDir() string { return p.args[slices.Index(p.args, "--data-dir")+1] }

func (c *processes) run(args ...string) (string, error) {
	var endpoints []string
	for _, p := range c.nodes {
		endpoints = append(endpoints, p.endpoint)
	}
	return allot(c.t, "", append(args, "--timeout=1m", "--endpoints", strings.Join(endpoints, ","))...)
}

// awaitWhole waits for three voters that agree, and still have the agent.
func (c *processes) awaitWhole() {
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		out, err := c.run("member", "list")
		require.NoError(t, err)
		require.Regexp(t, `^.*\n(n\d +\S+ +(leader|voter) +yes .*\n){3}$`, out)
		out, err = c.run("verify")
		require.NoError(t, err)
		require.Contains(t, out, "All replicas agree.")
	}, clustertest.Patience, 50*time.Millisecond)
	_, err := c.client.Agent(c.ctx, "kept")
	require.NoError(c.t, err)
}

func TestAnOperatorLosesADiskAndThenTheQuorum(t *testing.T) {
	t.Parallel()
	c := startProcesses(t)
	c.post(c.nodes[0], `{"op":"add_agent","agent":"kept","total":"cpus:1"}`)
	lose := func(p *process) {
		p.kill()
		require.NoError(t, os.RemoveAll(p.dataDir()))
	}
	leader := c.leader()
	lose(leader)
	leader.start()
	c.awaitWhole()

	c.nodes[0].kill()
	lose(c.nodes[1])
	lose(c.nodes[2])
	out, err := allot(t, "no\n", "recover", "--data-dir", c.nodes[0].dataDir())
	assert.ErrorContains(t, err, "nothing was changed")
	assert.Contains(t, out, "that the others acknowledged is lost")
	_, err = allot(t, "", "recover", "--yes", "--data-dir", c.nodes[0].dataDir())
	require.NoError(t, err)
	for _, p := range c.nodes {
		p.start()
	}
	c.awaitWhole()

	_, err = c.run("member", "transfer", "n3")
	require.NoError(t, err)
	_, err = c.run("member", "remove", "n3")
	require.NoError(t, err)
	assert.ErrorContains(t, c.nodes[2].Wait(), "exit status 1")
	assert.Contains(t, c.nodes[2].logged(), "has been removed")
}

func TestAnHTTPPortIsNoRaftAddress(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	_, err := allot(t, "", "member", "add", "n4", c.Endpoints()[1], "--timeout=1m", "--endpoints", c.Endpoints()[0])
	assert.ErrorContains(t, err, "address: "+c.Endpoints()[1]+": that is an HTTP port; give the node's Raft address")
	assert.NotContains(t, operator(t, c)("member", "list"), "n4")

	for _, flag := range []string{"peers", "advertise-addr"} {
		own := freePorts(t, 2)
		_, err = allot(t, "", "server", "--data-dir", t.TempDir(), "--http-addr", own[0], "--raft-addr", own[1], "--"+flag, own[0])
		assert.ErrorContains(t, err, flag+": "+own[0]+": that is an HTTP port")
	}
}
