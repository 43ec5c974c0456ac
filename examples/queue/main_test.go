package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allottest"
	"github.com/allot/allot/client"
)

// The test binary is also the masters and the agents.
func TestMain(m *testing.M) {
	if os.Getenv("QUEUE_PROCESS") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A queue is a cluster and a spool, in which tasks also leave their traces.
type queue struct {
	*allottest.Cluster
	t   *testing.T
	dir string
}

func newQueue(t *testing.T) queue {
	t.Parallel()
	return queue{allottest.New(t), t, t.TempDir()}
}

func (q queue) start(kind, name string) *exec.Cmd {
	process := exec.Command(os.Args[0], kind, "-name", name, "-jobs", q.dir, "-endpoints", strings.Join(q.Endpoints(), ","))
	process.Env, process.Dir, process.Stderr = append(os.Environ(), "QUEUE_PROCESS=1"), q.dir, q.t.Output()
	require.NoError(q.t, process.Start())
	q.t.Cleanup(func() { _ = process.Process.Signal(syscall.SIGTERM); _ = process.Wait() })
	return process
}

func (q queue) write(file, text string) {
	require.NoError(q.t, os.WriteFile(filepath.Join(q.dir, "new"), []byte(text), 0o600))
	require.NoError(q.t, os.Rename(filepath.Join(q.dir, "new"), filepath.Join(q.dir, file)))
}

// submit adds a job whose tasks run until the file "go" exists.
func (q queue) submit(name string, count int) {
	const command = `echo $JOB >> started; until [ -e go ]; do sleep 0.05; done; echo $JOB >> ended`
	q.write(name+".json", fmt.Sprintf(`{"command": %q, "resources": "cpus:1", "count": %d, "gang": %t}`, command, count, count > 1))
}

func (q queue) lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(q.dir, file))
	return strings.Fields(string(text))
}

func (q queue) awaitStarts(n int) {
	require.Eventually(q.t, func() bool { return len(q.lines("started")) >= n }, time.Minute, 10*time.Millisecond)
}

func (q queue) finish() {
	q.write("go", "")
	require.Eventually(q.t, func() bool { ids, err := spool(q.dir).list(); return err == nil && len(ids) == 0 }, time.Minute, 10*time.Millisecond)
}

func TestEveryJobRunsToItsEndOnceThroughTheDeathOfBothLeaders(t *testing.T) {
	q := newQueue(t)
	var want []string
	for name, count := range map[string]int{"small-gang": 3, "large-gang": 5, "a": 1, "b": 1, "c": 1, "d": 1, "e": 1} {
		q.submit(name, count)
		want = append(want, slices.Repeat([]string{name}, count)...)
	}
	q.write("misspelt.json", `{"cmd": "true", "resources": "cpus:1"}`)
	masters := map[string]*exec.Cmd{"m1": q.start("master", "m1"), "m2": q.start("master", "m2")}
	for i := range 3 {
		q.start("agent", fmt.Sprint("a", i))
	}
	q.awaitStarts(1)

	first, err := q.Client().Master(t.Context())
	require.NoError(t, err)
	require.NoError(t, masters[first.Name].Process.Kill())
	require.NoError(t, q.KillLeader(t.Context()))
	q.finish() // The first tasks end while there is no master.

	assert.ElementsMatch(t, want, q.lines("started"))
	assert.ElementsMatch(t, want, q.lines("ended"))
	assert.FileExists(t, filepath.Join(q.dir, "large-gang.finished"))
	assert.FileExists(t, filepath.Join(q.dir, "misspelt.invalid"))
	second, err := q.Client().Master(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, first.Name, second.Name)
	assert.Equal(t, first.Epoch+1, second.Epoch)
}

func TestATaskDiesWithItsAgentOrItsFileAndRunsAgain(t *testing.T) {
	q := newQueue(t)
	q.start("master", "m1")
	agent := q.start("agent", "a1")
	q.submit("job", 2)
	q.awaitStarts(2)
	require.NoError(t, agent.Process.Kill())
	q.start("agent", "a1")
	q.awaitStarts(4)
	q.submit("job", 1)
	q.awaitStarts(5)
	require.Eventually(t, func() bool {
		requests, err := client.Collect(q.Client().Requests(t.Context()))
		return err == nil && len(requests) == 1
	}, time.Minute, 10*time.Millisecond)
	q.finish()
	assert.Len(t, q.lines("ended"), 1)
}
