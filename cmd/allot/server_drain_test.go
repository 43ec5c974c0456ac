package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
)

// commandLine prepares "allot" as a process of its own.
func (c *processes) commandLine(args ...string) *exec.Cmd {
	var endpoints []string
	for _, p := range c.nodes {
		endpoints = append(endpoints, p.endpoint)
	}
	cmd := exec.CommandContext(c.ctx, os.Args[0], append(args, "--timeout=1m", "--endpoints", strings.Join(endpoints, ","))...)
	cmd.Env = append(os.Environ(), beAllot+"=1")
	return cmd
}

func TestADrainOutlastsRebootsMastersLeadersAndABackup(t *testing.T) {
	t.Parallel()
	c := startProcesses(t)
	run := func(args ...string) string {
		out, err := c.commandLine(args...).CombinedOutput()
		require.NoError(t, err, string(out))
		return string(out)
	}
	master := c.takeOver(1, nil)
	c.do(master, gangOf("job", 2, "gpus:2"))
	job, err := c.client.WaitRequestStart(c.ctx, "f", "job")
	require.NoError(t, err)
	drained := job.Members[0].Agent
	run("agent", "deactivate", drained)
	run("maintenance", "set", drained, "--start", "2d")
	run("agent", "drain", drained, "--deadline", "1h", "--reason", "new disks")
	const stands = `(?s)registered, draining\nActive: +no, deactivated by an operator\n.*Reason: +new disks\n.*set by: operator`

	leader := c.leader()
	leader.kill()
	master = c.takeOver(2, job.Members)
	leader.start()
	c.do(master, allocator.ActivateAgent{Agent: drained})
	assert.Regexp(t, stands, run("agent", "show", drained))

	var waited strings.Builder
	wait := c.commandLine("agent", "drain", drained, "--deadline", "1s", "--wait")
	wait.Stdout, wait.Stderr = &waited, &waited
	require.NoError(t, wait.Start())
	eventuallyPrints(t, `(?s) drain .* gang | gang .* drain `, run, "evictions")
	for _, m := range job.Members {
		c.do(master, allocator.Release{Framework: "f", Agent: m.Agent, Role: "ml", Executor: m.Executor})
	}
	require.NoError(t, wait.Wait())
	assert.Contains(t, waited.String(), "Agent "+drained+" is empty.")
	job, err = c.client.WaitRequestStart(c.ctx, "f", "job")
	require.NoError(t, err)
	assert.NotContains(t, []string{job.Members[0].Agent, job.Members[1].Agent}, drained)

	c.do(master, allocator.RemoveAgent{Agent: drained})
	backup := filepath.Join(t.TempDir(), "backup")
	run("snapshot", "save", backup)
	run("agent", "undrain", drained)
	run("snapshot", "restore", backup, "--yes")
	master = c.takeOver(3, job.Members)
	assert.Regexp(t, stands, run("agent", "show", drained))

	run("agent", "undrain", drained)
	run("agent", "activate", drained)
	run("maintenance", "clear", drained)
	c.do(master, gangOf("next", 1, "gpus:2"))
	next, err := c.client.WaitRequestStart(c.ctx, "f", "next")
	require.NoError(t, err)
	assert.Equal(t, drained, next.Members[0].Agent)
}
