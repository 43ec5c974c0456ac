package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allottest"
)

// The test binary is also the masters and the agents.
func TestMain(m *testing.M) {
	if os.Getenv("QUEUE_PROCESS") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestEveryJobRunsToItsEndOnceThroughTheDeathOfBothLeaders(t *testing.T) {
	cluster, dir := allottest.New(t), t.TempDir()
	start := func(kind, name string) *exec.Cmd {
		process := exec.Command(os.Args[0], kind, "-name", name, "-jobs", dir, "-endpoints", strings.Join(cluster.Endpoints(), ","))
		process.Env, process.Dir, process.Stderr = append(os.Environ(), "QUEUE_PROCESS=1"), dir, t.Output()
		require.NoError(t, process.Start())
		t.Cleanup(func() { _ = process.Process.Signal(syscall.SIGTERM); _ = process.Wait() })
		return process
	}
	lines := func(file string) []string {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		return strings.Fields(string(text))
	}
	await := func(what string, condition func() bool) {
		require.Eventually(t, condition, time.Minute, 10*time.Millisecond, what)
	}

	// Each task runs until the file "go" exists, so the first ones end while there is no master.
	const command = `echo $JOB >> started; until [ -e go ]; do sleep 0.05; done; echo $JOB >> ended`
	var want []string
	submit := func(id string, count int) {
		text := fmt.Sprintf(`{"command": %q, "resources": "cpus:1", "count": %d, "gang": %t}`, command, count, count > 1)
		require.NoError(t, os.WriteFile(filepath.Join(dir, id+".json"), []byte(text), 0o600))
		for range count {
			want = append(want, id)
		}
	}
	submit("early-gang", 3)
	for i := range 8 {
		submit(fmt.Sprint("job-", i), 1)
	}
	submit("late-gang", 5)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "broken.json"), []byte("{"), 0o600))

	masters := map[string]*exec.Cmd{"m1": start("master", "m1"), "m2": start("master", "m2")}
	for i := range 3 {
		start("agent", fmt.Sprint("a", i))
	}
	await("some tasks start", func() bool { return len(lines("started")) >= 3 })

	first, err := cluster.Client().Master(t.Context())
	require.NoError(t, err)
	require.NoError(t, masters[first.Name].Process.Kill())
	require.NoError(t, cluster.KillLeader(t.Context()))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))

	await("every job ends", func() bool { return len(spool(dir).list()) == 0 })
	assert.ElementsMatch(t, want, lines("started"))
	assert.ElementsMatch(t, want, lines("ended"))
	assert.FileExists(t, filepath.Join(dir, "late-gang.finished"))
	assert.FileExists(t, filepath.Join(dir, "broken.invalid"))
	second, err := cluster.Client().Master(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, first.Name, second.Name)
	assert.Equal(t, first.Epoch+1, second.Epoch)
}
