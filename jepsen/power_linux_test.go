package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/nemesis"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// Once the log behind a snapshot is dropped, the snapshot is a node's only copy
// of those entries, so the directory that lists its files must have been synced.
func TestASnapshotSurvivesAPowerCutOnceItsLogIsDropped(t *testing.T) {
	t.Parallel()
	binary, err := build.Server(t.Context(), t.TempDir())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	recorder := history.NewRecorder()
	bed, err := testbed.Start(binary, evidenceDir(t), 3, recorder)
	require.NoError(t, err)
	defer bed.Close()
	cluster, err := client.New(bed.Endpoints())
	require.NoError(t, err)
	operator := &nemesis.Nemesis{Bed: bed, Client: cluster, Recorder: recorder, Patience: time.Minute}
	require.NoError(t, operator.Repair(ctx))
	session, err := cluster.OpenSession(ctx)
	require.NoError(t, err)

	// A copy of a data directory may lack this one while it is empty. The node makes it again, and must sync that too.
	first := bed.Nodes[0]
	first.EditData(func(dir string) error { return os.Remove(filepath.Join(dir, "snapshots")) })
	require.NoError(t, operator.Repair(ctx))
	dropped := first.Watch("truncate/after")
	first.Order(func(o *chaos.Orders) { o.Crash = "truncate/after" })
	var added int
	for ; !dropped(); added++ {
		_, err := session.AddAgent(ctx, allocator.AddAgent{Agent: fmt.Sprint("a", added), Total: resources.MustParse("cpus:1")})
		require.NoError(t, err)
	}
	require.NoError(t, session.Close(ctx))
	first.Order(func(o *chaos.Orders) { o.Crash = "" })
	for _, node := range bed.Nodes {
		node.CutPower()
	}

	assert.NoError(t, operator.Repair(ctx))
	var mishaps []string
	recorder.With(func(h *history.History) { mishaps = h.Mishaps })
	require.Empty(t, mishaps[:min(1, len(mishaps))])
	state, err := cluster.State(ctx)
	require.NoError(t, err)
	assert.Len(t, state.Agents, added)
}
