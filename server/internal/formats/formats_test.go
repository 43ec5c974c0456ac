package formats

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
	"github.com/allot/allot/cluster"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/server"
	"github.com/allot/allot/server/clustertest"
	"github.com/allot/allot/trace"
)

var record = flag.Bool("record", false, "record the present format anew, which is wrong once it has been released")

// A node is a cluster of one, whose clock stands still. It is also a trace's target.
type node struct {
	*server.Server
	t       *testing.T
	driver  cluster.Driver
	client  *client.Client
	session *client.Session
	now     time.Duration
}

func start(t *testing.T, dir string) *node {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		return listener
	}
	n, api := &node{t: t}, listen()
	var err error
	n.Server, err = server.StartDriven(cluster.Config{Name: "n1", DataDir: dir, Logger: hclog.NewNullLogger()}, security.Open(), api, listen())
	require.NoError(t, err)
	n.driver = cluster.DriverOf(n.Node)
	t.Cleanup(func() { assert.NoError(t, n.Kill()) })
	require.Eventually(t, func() bool {
		_, err := n.Read(t.Context())
		return err == nil || n.Err() != nil
	}, clustertest.Patience, time.Millisecond)
	require.NoError(t, n.Err())
	n.client, err = client.New([]string{api.Addr().String()})
	require.NoError(t, err)
	return n
}

func (n *node) Queue(command allocator.Command) func() (allocator.Result, error) {
	result, err := n.session.Do(n.t.Context(), command)
	return func() (allocator.Result, error) { return result.Result, err }
}

func (n *node) Advance(by time.Duration) error {
	n.now += by
	return n.driver.SetTime(n.t.Context(), n.now)
}

func (n *node) Allocate() ([]allocator.Event, time.Duration, error) {
	parts, _, err := n.driver.Plan(n.t.Context())
	require.NoError(n.t, err)
	return nil, 0, n.driver.Commit(n.t.Context(), parts)
}

func (n *node) Outstanding() ([]allocator.Offer, error) {
	return client.Collect(n.client.Offers(n.t.Context()))
}

func (n *node) state() []byte {
	state, err := n.client.State(n.t.Context())
	require.NoError(n.t, err)
	data, err := json.MarshalIndent(state, "", " ")
	require.NoError(n.t, err)
	return data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (n *node) restore(backup []byte) {
	require.NoError(n.t, n.Restore(n.t.Context(), "restoredhere", backup))
}

var alice = api.Actor{Name: "alice", Role: "admin"}

func recordFormat(t *testing.T, dir string) {
	require.NoError(t, os.RemoveAll(dir))
	n := start(t, filepath.Join(dir, "data"))
	n.session = must(n.client.OpenMaster(t.Context(), 3))
	for _, round := range []string{"1", "2"} {
		require.NoError(t, n.driver.Snapshot(t.Context()))
		operator := must(n.client.OpenSession(t.Context()))
		for _, path := range []string{"testdata/commands.jsonl", "testdata/requests.jsonl"} {
			commands := strings.ReplaceAll(string(must(os.ReadFile(path))), "#", round)
			must(trace.Run(strings.NewReader(commands), n, func(trace.Cycle) {}))
		}
		require.True(t, must(n.client.Request(t.Context(), "train"+round, "holder")).Hold)
		away := "away" + round
		for _, command := range []allocator.Command{
			allocator.DeactivateAgent{Agent: away},
			allocator.SetUnavailability{Agent: away, Unavailability: &allocator.Window{StartSeconds: 1.8e9}},
			allocator.DrainAgent{Agent: away, DeadlineSeconds: new(0.0)},
			allocator.UndrainAgent{Agent: away},
			allocator.DrainAgent{Agent: away, DeadlineSeconds: new(86400.0), Reason: "new disks"},
		} {
			must(operator.Do(t.Context(), command))
		}
	}
	weigh := api.Step{Command: &allocator.Envelope{Command: allocator.SetWeights{Weights: map[string]float64{"audited": 2}}}}
	must(n.Submit(api.WithActor(t.Context(), alice), api.Batch{Steps: []api.Step{weigh}}))
	elect := api.Step{Open: &api.OpenSession{Key: "elected", Candidate: &api.Candidate{Name: "m1", Address: "m1:5050"}}}
	require.Nil(t, must(n.Submit(t.Context(), api.Batch{Steps: []api.Step{elect}})).Results[0].Error)
	must(n.client.Verify(t.Context()))
	var backup bytes.Buffer
	require.NoError(t, n.client.Backup(t.Context(), &backup))
	restored := start(t, t.TempDir())
	restored.restore(backup.Bytes())
	for name, data := range map[string][]byte{"state.json": n.state(), "backup.snap": backup.Bytes(), "restored.json": restored.state()} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	require.NoError(t, n.Kill())
}

// requireWithin lets later versions add fields, and nothing else.
func requireWithin(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for name, value := range want {
			requireWithin(t, path+"."+name, value, got.(map[string]any)[name])
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i, value := range want {
			requireWithin(t, fmt.Sprint(path, "[", i, "]"), value, got.([]any)[i])
		}
	default:
		require.Equal(t, want, got, path)
	}
}

func requireState(t *testing.T, format uint32, recorded string, n *node) {
	var want, got map[string]any
	require.NoError(t, json.Unmarshal(must(os.ReadFile(recorded)), &want))
	require.NoError(t, json.Unmarshal(n.state(), &got))
	agents, evictions := 8, 2
	if format > allocator.FirstFormat {
		agents, evictions = 10, 4
		require.Len(t, want["requests"], 8)
		changes := must(client.Collect(n.client.Audit(t.Context(), client.BySubject("audited"))))
		require.Len(t, changes, 1)
		require.Equal(t, alice, changes[0].By)
	}
	require.Len(t, want["agents"], agents)
	require.Len(t, want["evictions"], evictions)
	delete(want, "index") // A new leader may add entries of its own.
	requireWithin(t, recorded, want, got)
}

func TestEveryFormatStillOpensWhole(t *testing.T) {
	if *record {
		recordFormat(t, fmt.Sprint("testdata/format", fsm.Format))
	}
	for format := allocator.FirstFormat; format <= fsm.Format; format++ {
		dir, data := fmt.Sprint("testdata/format", format), t.TempDir()
		require.NoError(t, os.CopyFS(data, os.DirFS(filepath.Join(dir, "data"))))
		requireState(t, format, filepath.Join(dir, "state.json"), start(t, data))

		fresh := start(t, t.TempDir())
		fresh.restore(must(os.ReadFile(filepath.Join(dir, "backup.snap"))))
		requireState(t, format, filepath.Join(dir, "restored.json"), fresh)
	}
}
