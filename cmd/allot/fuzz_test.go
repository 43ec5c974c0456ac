package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/cmd/allot/internal/mesos"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/trace"
)

// FuzzFiles takes its input as each kind of file that an operator gives: settings, tokens, a trace and a reply of Mesos.
func FuzzFiles(f *testing.F) {
	replies, err := filepath.Glob("internal/mesos/testdata/*.json")
	require.NoError(f, err)
	require.NotEmpty(f, replies)
	for _, path := range append(replies, "../../deploy/allot.yaml", "../../examples/cluster.jsonl") {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data)
	}
	for _, seed := range []string{
		story + `{"op":"decline_all"}` + "\n" + `{"op":"advance","seconds":1}` + "\n" + `{"op":"revive","framework":"g","expect_error":true}`,
		"name: &n a\npeers: [*n, b]\n---\ninsecure: true",
		"# tokens\nadmin secret # ours\nReader other",
		`[{"role":"a","weight":2}] {"roles":[{"name":"a","weight":2,"quota":{"guarantee":{"cpus":1},"limit":{"mem":2}}}]}`,
		`20 {"type":"SUBSCRIBED","subscribed":{"get_state":{"get_agents":{}}}} 20 {"type":"HEARTBEAT"}`,
		`{"type":"GET_QUOTA","get_quota":{"status":{"configs":[{"role":"a","limits":{"cpus":{"value":1}}}]}}}`,
	} {
		f.Add([]byte(seed))
	}
	tokens := filepath.Join(f.TempDir(), "tokens")
	f.Fuzz(func(t *testing.T, data []byte) {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		new(serverSettings).addFlags(flags)
		if applyConfig(flags, data) == nil {
			require.False(t, flags.Changed(configFlag), "a file cannot name another")
		}

		require.NoError(t, os.WriteFile(tokens, data, 0o600))
		if credentials, err := security.Load(security.Files{Tokens: tokens}); err == nil {
			roles, _ := credentials.Identify("")
			require.Zero(t, roles)
		}
		require.NoError(t, os.Remove(tokens)) // Overwriting a file would wait for the disk.

		script := trace.NewScript()
		for step, err := range trace.Read(bytes.NewReader(data)) {
			if err == nil && step.Command != nil {
				_ = script.Add(step.Command) // A command that is refused is left out.
			}
		}
		requireReplays(t, script)

		if reply, err := mesos.Read("reply", bytes.NewReader(data)); err == nil {
			script := trace.NewScript()
			commands, _ := mesos.Import([]*mesos.Reply{reply})
			for _, c := range commands {
				_ = script.Add(c.Command)
			}
			requireReplays(t, script)
		}
	})
}

func requireReplays(t *testing.T, script *trace.Script) {
	var text strings.Builder
	require.NoError(t, script.Print(&text))
	_, err := trace.Run(strings.NewReader(text.String()), trace.NewEmbedded(), func(trace.Cycle) {})
	require.NoError(t, err, text.String())
}
