package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/server/clustertest"
)

// beAllot makes the test binary the allot command, for tests that need processes.
const beAllot = "ALLOT_TEST_BE_ALLOT"

func TestMain(m *testing.M) {
	if os.Getenv(beAllot) != "" {
		main()
		return
	}
	m.Run()
}

// allot runs a command line in this process, and returns all that it printed.
func allot(t *testing.T, stdin string, args ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// operator returns a function that runs a command against a cluster, and must succeed.
func operator(t *testing.T, c *clustertest.Cluster) func(args ...string) string {
	return func(args ...string) string {
		out, err := allot(t, "", append(args, "--timeout=1m", "--endpoints", strings.Join(c.Endpoints(), ","))...)
		require.NoError(t, err, out)
		return out
	}
}

func TestAnOperatorsDay(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	run := operator(t, c)
	assert.Equal(t, "Committed 5 commands.\n", run("submit", "../../examples/cluster.jsonl"))
	run("quota", "set", "prod/web", "--guarantees", "cpus:2,mem:64", "--limits", "cpus:20")
	run("weight", "set", "prod", "2.5")
	for _, err := range c.Client.Events(c.Ctx) {
		require.NoError(t, err)
		break
	}

	assert.Regexp(t, `(?m)^http://\S+ +n\d +leader `, run("status"))
	assert.Regexp(t, `(?m)^prod +2\.5 .* cpus:2 +cpus:12;mem:16384 +- +- +- +- +cpus:12;mem:16384\n^prod/web +1 .* cpus:2;mem:64 +cpus:20 `, run("roles"))
	assert.Regexp(t, `(?m)^web +registered +yes +prod/web `, run("frameworks"))
	assert.Regexp(t, `(?m)^a2 +prod +no +cpus\(prod\):2$`, run("reservations"))
	assert.Regexp(t, `(?m)^\w+-O1 +\w+ `, run("offers"))

	assert.Equal(t, "Agent a1 is gone.\n", run("agent", "remove", "a1", "--gone"))
	assert.Contains(t, run("agent", "remove", "a9"), "not known")
	var agents []struct{ Agent, State string }
	require.NoError(t, json.Unmarshal([]byte(run("agents", "--json")), &agents))
	assert.Equal(t, []struct{ Agent, State string }{{"a1", "gone"}, {"a2", "registered"}}, agents)

	run("quota", "remove", "prod/web")
	run("weight", "set", "evil\x1b[2J", "2")
	assert.NotContains(t, run("roles"), "cpus:20")
	assert.Contains(t, run("roles"), `evil\x1b[2J`)
}

func TestSubmitNamesTheLine(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	submit := func(lines ...string) (string, error) {
		return allot(t, strings.Join(lines, "\r\n"), "submit", "-", "--timeout=1m", "--endpoints", c.Endpoints()[0])
	}
	const good = `{"op":"add_agent","agent":"a","total":"cpus:1"}`
	_, err := submit(good, "", `{"op":"set_quota","role":"a b"}`)
	assert.ErrorContains(t, err, "line 3: role:")
	_, err = submit(good, `{"op":"allocate"}`)
	assert.ErrorContains(t, err, "line 2: op:")
	assert.Equal(t, "[]\n", operator(t, c)("agents", "--json"))

	out, err := submit(`{"op":"revive","framework":"f"}`, good)
	assert.ErrorContains(t, err, "1 of 2 commands failed")
	assert.Contains(t, out, "line 1: revive was refused (not_found)")
	assert.Contains(t, operator(t, c)("agents"), "registered")
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for cause, args := range map[string][]string{
		`unknown command "sett"`:     {"quota", "sett", "a"},
		"Usage: allot weight set":    {"weight", "set", "a"},
		`"cpus=4" is not a name`:     {"quota", "set", "a", "--limits", "cpus=4"},
		"give --guarantees":          {"quota", "set", "a"},
		"above its limit":            {"quota", "set", "a", "--limits", "cpus:1", "--guarantees", "cpus:2"},
		"must be a number above 0":   {"weight", "set", "a", "0"},
		"weight: it must be":         {"weight", "set", "a", "-1"},
		"below the least amount":     {"quota", "set", "a", "--limits", "cpus:0.0001"},
		"want host:port":             {"agents", "--endpoints", "localhost"},
		`"data-dir" not set`:         {"server"},
		`http-addr: "" is not`:       {"server", "--data-dir", dir, "--http-addr", ""},
		`peers: "n2" is not`:         {"server", "--data-dir", dir, "--http-addr=127.0.0.1:0", "--raft-addr=127.0.0.1:0", "--peers", "n2"},
		"1 of 1 trace failed":        {"replay", filepath.Join(dir, "missing")},
		`log-level: "loud" is not d`: {"dev", "--log-level", "loud"},
	} {
		_, err := allot(t, "", args...)
		assert.ErrorContains(t, err, cause)
	}
}

const story = `{"op":"add_agent","agent":"a","total":"cpus:2"}
{"op":"add_framework","framework":"f","roles":["r"]}
{"op":"allocate","label":"first","expect":[{"framework":"f","agent":"a","role":"r","resources":"cpus:2"}]}
`

func TestReplay(t *testing.T) {
	t.Parallel()
	out, err := allot(t, story, "replay", "-")
	require.NoError(t, err)
	assert.Contains(t, out, "2 commands, 1 cycle, 1 offer, 1 expectation met")

	out, err = allot(t, "\r\n", "replay", "-")
	require.Error(t, err)
	assert.Contains(t, out, "it is empty")

	out, err = allot(t, story, "replay", "--json", "-")
	require.NoError(t, err)
	assert.Regexp(t, `^\{"file":"-","label":"first","offers":1,"seconds":[0-9.e-]+\}\n$`, out)

	for _, flag := range []string{"--replicated=false", "--replicated"} {
		out, err = allot(t, strings.Replace(story, "cpus:2", "cpus:3", 1), "replay", flag, "-")
		assert.Error(t, err)
		assert.Regexp(t, `line 3: .*\n.*"f" on "a".*\n +expected: "cpus:2"\n +got: +"cpus:3"`, out)
	}
}

func TestReplayThroughThreeNodes(t *testing.T) {
	t.Parallel()
	out, err := allot(t, "", "replay", "--replicated", "../../testdata/traces/conformance/mixed-008.jsonl.gz")
	require.NoError(t, err, out)
	assert.Contains(t, out, "through 2 failovers")
}

func TestTheDemoLosesNothing(t *testing.T) {
	t.Parallel()
	out, err := allot(t, "", "dev", "--demo", "--port", "0", "--duration", "6s")
	require.NoError(t, err, out)
	assert.Regexp(t, `(?s) lend .*cpus<revocable>.* evict .* repaid .* unreserve .* LOST .* CRASH .* KILL .* old reservation .* made good .* deadline .* audit .*Offers: [1-9].*Nothing was lost`, out)
	assert.Regexp(t, `(?s) hold +train-1.* backfill +test-1.* KILL .* gang +train-1 .* starts whole on gpu-\d and gpu-\d`, out)
}
