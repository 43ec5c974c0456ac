package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMaintenanceWindows(t *testing.T) {
	t.Parallel()
	_, run := racks(t)
	start := time.Date(2200, 3, 1, 22, 0, 0, 0, time.UTC)
	from, to := formatLocal(start), formatLocal(start.Add(4*time.Hour))
	assert.Equal(t, "Agent a1 has maintenance from "+from+" to "+to+".\n", run("maintenance", "set", "a1", "--start", "2200-03-01T22:00Z", "--duration", "4h"))
	assert.Contains(t, run("maintenance", "set", "a2", "--start", from, "--end", to), "from "+from+" to "+to)
	assert.Contains(t, run("maintenance", "clear", "a2", "a3"), "Agent a3 has no maintenance window.")
	assert.Equal(t, "AGENT HOSTNAME STATE START END SET BY a1 web-1 registered "+from+" "+to+" operator", strings.Join(strings.Fields(run("maintenance", "list")), " "))
}
