package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/server/clustertest"
)

func TestAuditOnThreeSecuredProcesses(t *testing.T) {
	t.Parallel()
	dir, began := t.TempDir(), time.Now()
	pairs, err := security.Issue(dir, []string{"n"}, nil)
	require.NoError(t, err)
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	ca, tokens := pairs[0].Cert, write("tokens", "admin secret-a name=alice\nadmin secret-u\nmaster secret-m name=east\nreader secret-r\n")
	options, err := access{ca, write("secret-m", "secret-m")}.options(func(string) string { return "" })
	require.NoError(t, err)
	c := startProcessesWith(t, []string{"--tls-ca", ca, "--tls-cert", pairs[1].Cert, "--tls-key", pairs[1].Key, "--tokens", tokens}, options...)
	leader := c.leader()
	follower := c.nodes[slices.IndexFunc(c.nodes, func(p *process) bool { return p != leader })]
	run := func(token string, args ...string) string {
		out, err := allot(t, "", append(args, "--timeout=1m", "--endpoints", follower.endpoint, "--tls-ca", ca, "--token-file", write(token, token))...)
		require.NoError(t, err, out)
		return out
	}
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(c.client.Status(c.ctx), func(s client.NodeStatus) bool { return s.Format < 2 })
	}, clustertest.Patience, 10*time.Millisecond)

	master, err := c.client.OpenMaster(c.ctx, 1)
	require.NoError(t, err)
	for _, command := range []allocator.Command{allocator.AddAgent{Agent: "a1", Total: resources.MustParse("cpus:4")}, allocator.RemoveAgent{Agent: "a1"}} {
		_, err = master.Do(c.ctx, command)
		require.NoError(t, err)
	}
	require.NoError(t, master.Close(c.ctx))
	run("secret-a", "quota", "set", "web", "--limits", "cpus:2")
	run("secret-u", "config", "set", "region", "eu")
	run("secret-a", "submit", write("drain.jsonl", `{"op": "drain_agent", "agent": "a1", "reason": "x\n\u001b[2Jforged"}`))
	run("secret-a", "member", "add", "n4", freePorts(t, 1)[0])
	run("secret-a", "member", "remove", "n4")

	const table = `^TIME +BY +KIND +SUBJECT +FROM +TO
\S+Z +east \(master session\) +removal +a1 +registered +unreachable
\S+Z +alice \(admin\) +quota +web +none +limits \[cpus:2\]
\S+Z +\(admin\) +setting +region +"" +"eu"
\S+Z +alice \(admin\) +drain +a1 +not draining +draining: x\\n\\x1b\[2Jforged
\S+Z +alice \(admin\) +member +n4 +none +127.0.0.1:\d+
\S+Z +alice \(admin\) +member +n4 +127.0.0.1:\d+ +none
`
	assert.Regexp(t, table+"$", run("secret-r", "audit", "--since", "1h"))
	assert.Equal(t, "[]\n", run("secret-r", "audit", "--since", "1ns", "--json"))
	assert.Equal(t, "[]\n", run("secret-r", "audit", "--by", "east", "--subject", "web", "--json"))
	var changes []client.Change
	require.NoError(t, json.Unmarshal([]byte(run("secret-r", "audit", "--by", "alice", "--kind", "quota", "--json")), &changes))
	require.Len(t, changes, 1)
	assert.WithinRange(t, changes[0].Time, began, time.Now())

	logged := func() (text string) {
		for _, p := range c.nodes {
			text += p.logged()
		}
		return text
	}
	before := strings.Count(logged(), "recorded a change")
	assert.Regexp(t, `recorded a change: number=\d token=alice token_role=admin .*kind=(quota|drain|member)`, logged())
	assert.NotRegexp(t, `\x1b|secret-|(?m:^\W*\S*forged)`, logged())
	for _, p := range c.nodes {
		p.kill()
	}
	for _, p := range c.nodes {
		p.start()
	}
	assert.Regexp(t, table+"$", run("secret-r", "audit"))
	assert.Equal(t, before, strings.Count(logged(), "recorded a change"), "a replay logs nothing")
	assert.LessOrEqual(t, before, 6, "only the leader logs")

	backup := filepath.Join(dir, "backup")
	run("secret-a", "snapshot", "save", backup)
	run("secret-a", "weight", "set", "web", "2")
	run("secret-u", "snapshot", "restore", backup, "--yes")
	assert.Regexp(t, table+`\S+Z +\(admin\) +restore +cluster +index \d+ of \w+ +index \d+ of \w+\n$`, run("secret-r", "audit"))
}
