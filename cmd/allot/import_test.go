package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/server/clustertest"
)

// piped runs a command line in this process, and keeps its two outputs apart.
func piped(t *testing.T, stdin string, args ...string) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&notes)
	err = root.ExecuteContext(t.Context())
	return out.String(), notes.String(), err
}

const mesosFiles = "internal/mesos/testdata/"

func TestImportFeedsReplayAndSubmit(t *testing.T) {
	t.Parallel()
	commands, notes, err := piped(t, "\ufeff"+`[{"role":"db","weight":2}]`, "import", mesosFiles+"state.json", "-", mesosFiles+"slaves.json")
	require.NoError(t, err)
	assert.Contains(t, notes, "note: no file has the quota; GET_QUOTA")

	out, err := allot(t, commands, "replay", "-")
	require.NoError(t, err)
	assert.Regexp(t, `(?m)^db +2 +20\.6% .* cpus:1\.5;disk:130 `, out)

	c := clustertest.Start(t)
	out, err = allot(t, commands, "submit", "-", "--timeout=1m", "--endpoints", c.Endpoints()[0])
	require.NoError(t, err)
	assert.Equal(t, "Committed 6 commands.\n", out)
}

func TestImportPrintsAllOrNothing(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		`{"slaves":`: "-: the JSON ends too soon",
		`{"slaves":[{"id":"z/1","resources":{"cpus":1}}]}`: `-: agent "z/1": agent:`,
		`[{"role":"r","weight":0}]`:                        `-: weight of "r": weights:`,
	} {
		out, _, err := piped(t, text, "import", mesosFiles+"state.json", "-")
		assert.ErrorContains(t, err, cause)
		assert.Empty(t, out)
	}
}

func TestAPathThatCannotBeReadIsNamedOnce(t *testing.T) {
	t.Parallel()
	_, _, err := piped(t, "", "import", mesosFiles)
	assert.EqualError(t, err, mesosFiles+": it is a directory; name the files in it")
	_, _, err = piped(t, "", "import", "absent.json")
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Equal(t, 1, strings.Count(err.Error(), "absent.json"))
}

func TestImportEscapesItsNotes(t *testing.T) {
	t.Parallel()
	_, notes, err := piped(t, `{"frameworks":[{"id":"f","role":"r","capabilities":["\u001b[2J"]}]}`, "import", "-")
	require.NoError(t, err)
	assert.Contains(t, notes, `(\x1b[2J)`)
}

func TestReplayShowsSharesExceptForBatchesOfTests(t *testing.T) {
	t.Parallel()
	const trial = `{"op":"add_agent","agent":"a","total":"cpus:8","used":[{"framework":"g","role":"r/x","resources":"cpus:1"}]}
{"op":"add_framework","framework":"f","roles":["r/y"]}
{"op":"set_quota","role":"r","limits":{"cpus":4}}
`
	const cycle = `{"op":"allocate"}`
	out, err := allot(t, trial, "replay", "-")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)\nr +1 +12\.5% .*No cycle ran`, out)

	const after = `\nr +1 +50\.0% +- +cpus:4 +cpus:4 +cpus:3\nr/x +1 +12\.5% .* -\nr/y +1 +37\.5% .* cpus:3\n`
	out, err = allot(t, trial+cycle, "replay", "--replicated", "-")
	require.NoError(t, err)
	assert.Regexp(t, after+"$", out)

	test := filepath.Join(t.TempDir(), "test.jsonl")
	require.NoError(t, os.WriteFile(test, []byte(story), 0o600))
	out, err = allot(t, trial+cycle, "replay", test, "-", test)
	require.NoError(t, err)
	assert.Regexp(t, after, out)
	assert.Equal(t, 1, strings.Count(out, "SHARE"))
}

func TestImportGivesUseWithoutAFrameworkToUnattributed(t *testing.T) {
	t.Parallel()
	const reply = `{"slaves": [{"id": "s1", "hostname": "h1", "active": true, "resources": {"cpus": 4}, "used_resources": {"cpus": 1}}]}`
	commands, _, err := piped(t, reply, "import", "-")
	require.NoError(t, err)
	c := clustertest.Start(t)
	submitTo(t, c, commands)
	agent, err := c.Client.Agent(c.Ctx, "s1")
	require.NoError(t, err)
	require.Len(t, agent.Allocated, 1)
	assert.Equal(t, "unattributed", agent.Allocated[0].Framework)
	assert.Equal(t, "cpus:1", agent.Allocated[0].Resources.String())
	assert.Equal(t, "cpus:3", agent.Available.String())
}
