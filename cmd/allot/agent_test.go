package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/server/clustertest"
)

// racks is a cluster in which a1 runs a task of f, and two agents share a hostname.
func racks(t *testing.T) (*clustertest.Cluster, func(...string) string) {
	c := clustertest.Start(t)
	submitTo(t, c, `{"op":"add_framework","framework":"f","roles":["lab/train"],"suppressed":["lab/train"]}
{"op":"add_agent","agent":"a1","hostname":"web-1","total":"cpus:4","attributes":"rack:r1;gen:4;note:\u001b\u0007x","used":[{"framework":"f","role":"lab/train","executor":"e","resources":"cpus:1"}]}
{"op":"add_agent","agent":"a2","hostname":"twin","total":"cpus:4","attributes":"rack:r1;gen:3"}
{"op":"add_agent","agent":"a3","hostname":"twin","total":"cpus:4;cpus(lab/train):2","attributes":"rack:r2","zone":"z"}`)
	return c, operator(t, c)
}

// eventuallyPrints repeats a command until its output matches.
func eventuallyPrints(t *testing.T, pattern string, run func(...string) string, args ...string) {
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, pattern, run(args...)) }, clustertest.Patience, 20*time.Millisecond)
}

func TestAgentsShowsAndFiltersByAttributes(t *testing.T) {
	t.Parallel()
	_, run := racks(t)
	assert.Regexp(t, `FREE +REGION +ZONE +ATTRIBUTES\na1 +web-1 +registered +yes +cpus:4 +cpus:1 +- +cpus:3 +- +- +rack:r1;gen:4;note:\\x1b\\ax\n$`,
		run("agents", "--where", "rack=r1", "--where", "gen>=4", "--attributes"))
	assert.Regexp(t, `FREE\na3 .*\n$`, run("agents", "--where", "zone=z"))
}

func TestDrainByHostnameAndByAttribute(t *testing.T) {
	t.Parallel()
	c, run := racks(t)
	assert.Equal(t, "Agent a1 is draining. Its members will be evicted in 1h0m0s.\n", run("agent", "drain", "WEB-1", "a1", "--deadline", "1h", "--reason", "disks\x1b[2J"))
	assert.Regexp(t, `^Agent a1 is draining already.*\nAgent a2 is draining. It has no deadline`, run("agent", "drain", "--where", "rack=r1"))
	eventuallyPrints(t, `(?m)^a1 +f +outstanding +- +20\S+ +-$`, run, "inverse-offers")
	submitTo(t, c, `{"op":"answer_inverse_offer","framework":"f","agent":"a1","status":"DECLINE","refuse_seconds":600}`)
	assert.Regexp(t, `(?m)^a1 +f +answered +DECLINE `, run("inverse-offers"))
	assert.NotContains(t, run("inverse-offers", "--state", "outstanding"), "a1")
	assert.Regexp(t, `(?s)State: +registered, draining\n.*Reason: +disks\\x1b\[2J\nDeadline: +20\S+, in \w+\nAsked to leave: f \(DECLINE\)\n.*`+
		`Free: +cpus:3\n.*\nf +lab/train +allocated +e +cpus:1\n$`, run("agent", "show", "web-1"))
	assert.Regexp(t, `"op":"drain_agent","agent":"a1","deadline_seconds":3\d\d\d`, run("export"))

	assert.Contains(t, run("agent", "drain", "a1", "--reason", "fans"), "will be evicted in")
	run("agent", "drain", "a1", "--deadline", "none")
	assert.Regexp(t, `Reason: +fans\nDeadline: +none\n`, run("agent", "show", "a1"))
	submitTo(t, c, `{"op":"revive","framework":"f"}`)
	assert.Contains(t, run("why", "f"), "2 agents (a1, a2)\n    The agent is draining.")

	out, err := allot(t, "", "agent", "drain", "a2", "a1", "--wait", "--timeout=3s", "--endpoints", strings.Join(c.Endpoints(), ","))
	assert.Contains(t, out, "Agent a2 is empty.\nWaiting for 1 holding on agent a1.\n")
	assert.ErrorContains(t, err, "stopped waiting for agent a1")
	assert.Equal(t, "Agent a3 is not draining.\nAgent a2 is no longer draining.\n", run("agent", "undrain", "--where", "hostname=twin"))
	assert.Regexp(t, `FREE\na1 .*\n$`, run("agents", "--draining"))
}

func TestRoleCoversTheSubtree(t *testing.T) {
	t.Parallel()
	c, run := racks(t)
	submitTo(t, c, `{"op":"revive","framework":"f"}
{"op":"add_request","framework":"f","request":"big","role":"lab/train","groups":[{"resources":"gpus:1"}]}
{"op":"add_framework","framework":"g","roles":["lab-2"],"suppressed":["lab-2"]}`)
	eventuallyPrints(t, `(?m)^lab +1 .* cpus:1 +cpus:13\nlab/train .*\n\z`, run, "roles", "--role", "lab")
	eventuallyPrints(t, `(?m) a1 +cpus:3 +[1-9]\w*s$`, run, "offers", "--role", "lab")
	for _, list := range []string{"agents", "frameworks", "offers", "requests", "reservations", "roles"} {
		assert.Greater(t, strings.Count(run(list, "--role", "lab"), "\n"), 1, list)
		assert.Equal(t, 1, strings.Count(run(list, "--role", "la"), "\n"), list)
	}
	assert.NotContains(t, run("frameworks", "--role", "lab"), "lab-2")
	assert.Contains(t, run("why", "f", "--role", "lab"), "under role lab/train")
}

func TestMistakesAboutAgentsChangeNothing(t *testing.T) {
	t.Parallel()
	c, run := racks(t)
	run("agent", "remove", "old", "--gone")
	run("quota", "set", "q", "--limits", "cpus:1")
	submitTo(t, c, `{"op":"add_agent","agent":"a5","hostname":"db-1.example.com","total":"cpus:1"}`)
	before := run("export")
	for line, cause := range map[string]string{
		"agent deactivate --where rak!=r1":                    `no agent has the attribute "rak"`,
		"agent remove wbe-1 --gone":                           `did you mean "a1"`,
		"agent remove db-1 --gone":                            "give the agent's ID: a5",
		"audit --since 2d --subject web-1":                    "give the agent's ID: a1",
		"quota set q --limits cpus(q):4":                      `did you mean "cpus"`,
		"quota set q --limits cpu:none":                       `did you mean "cpus"`,
		"maintenance set a1 --start 1798616400000":            "milliseconds",
		"agent drain":                                         "give either agents",
		"agent drain a1 --where rack=r1":                      "give either agents",
		"agent drain a1 a9":                                   `no agent has the ID or hostname "a9"`,
		"agent drain a1 twin":                                 "give the agent's ID: a2 (registered), a3 (registered)",
		"agent drain a1 old":                                  `"old" is gone`,
		"agent drain --where rack=r9":                         "no agent passes",
		"agent drain --where=":                                "the name is empty",
		"agent drain a1 --deadline 30":                        `deadline: "30" is not a time`,
		"agent drain a1 --deadline 2001-01-01":                "has passed",
		"agent drain a1 --deadline 400d":                      "more than a year",
		"agents --where gen>=x":                               `"x" is not a number`,
		"maintenance set a1":                                  `"start" not set`,
		"maintenance set a1 --start now --duration 4":         `duration: "4" is not a duration`,
		"maintenance set a1 --start now --end 2001-01-01":     "must end after it starts",
		"maintenance set a1 --start 2001-01-01 --duration 1h": "the window is over",
		"offers --agent web-1":                                "give the agent's ID: a1",
		"why f --agent web-1":                                 "give the agent's ID: a1",
		"usage web-1":                                         "give the agent's ID: a1",
		"reserve cpus:1 --role r --agent web-1":               "give the agent's ID: a1",
		"unreserve --role r --agent web-1":                    "give the agent's ID: a1",
	} {
		_, err := allot(t, "", append(strings.Fields(line), "--timeout=1m", "--endpoints", strings.Join(c.Endpoints(), ","))...)
		assert.ErrorContains(t, err, cause, line)
	}
	assert.Equal(t, before, run("export"))
}
