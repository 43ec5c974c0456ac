package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/server/clustertest"
)

func TestQuotaSetChangesOnlyWhatIsGiven(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	run := operator(t, c)
	submitTo(t, c, `{"op": "add_agent", "agent": "a1", "total": "cpus:1;mem:64"}`)
	assert.Equal(t, "Role r had no quota.\nRole r has guarantees [cpus:0.5;mem:4096] and limits [].\n", run("quota", "set", "r", "--guarantees", "cpus:500m,mem:4Gi"))
	assert.Contains(t, run("quota", "set", "r", "--limits", "cpus:8"), "has guarantees [cpus:0.5;mem:4096] and limits [cpus:8].")
	assert.Contains(t, run("quota", "set", "r", "--guarantees", "cpus:2,mem:none"), "has guarantees [cpus:2] and limits [cpus:8].")
	assert.Equal(t, "Role r had guarantees [cpus:2] and limits [cpus:8].\nRole r has no quota.\n", run("quota", "remove", "r"))
}

func TestAgentRemoveRefusesAHostname(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	submitTo(t, c, `{"op": "add_agent", "agent": "a1", "hostname": "web-1", "total": "cpus:1"}`)
	_, err := allot(t, "", "agent", "remove", "web-1", "--gone", "--endpoints", strings.Join(c.Endpoints(), ","))
	assert.ErrorContains(t, err, "give the agent's ID: a1 (registered)")
	assert.NotContains(t, operator(t, c)("agents"), "gone")
}
