package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/server/clustertest"
)

func TestQuotaNamesThatNoAgentHas(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	run := operator(t, c)
	submitTo(t, c, `{"op": "add_agent", "agent": "a1", "total": "cpus:4;mem:4096"}`)
	_, err := allot(t, "", "quota", "set", "r", "--limits", "cpu:2;memory:1024", "--timeout=1m", "--endpoints", c.Endpoints()[0])
	assert.ErrorContains(t, err, `limits: no agent has "cpu"; did you mean "cpus"? limits: no agent has "memory"; did you mean "mem"?`)
	assert.Equal(t, "[]\n", run("roles", "--json"))

	assert.Contains(t, run("quota", "set", "r", "--guarantees", "fpgas:1", "--limits", "cpus:2,gpus:0"),
		"has guarantees [fpgas:1 (no agent has it)] and limits [cpus:2;gpus:0 (no agent has it)].")
	assert.Regexp(t, `fpgas:1 \(no agent has it\) +cpus:2;gpus:0 \(no agent has it\) `, run("roles"))
	assert.Regexp(t, `"unknown_resources": \[\s+"fpgas",\s+"gpus"\s+\]`, run("roles", "--json"))
	replayed, err := allot(t, run("export"), "replay", "-")
	require.NoError(t, err)
	assert.Contains(t, replayed, "fpgas:1 (no agent has it)")

	submitTo(t, c, `{"op": "add_agent", "agent": "a2", "total": "fpgas:1;gpus:1"}`)
	assert.NotContains(t, run("roles"), "no agent has it")
}
