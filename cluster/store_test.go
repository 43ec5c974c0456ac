package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// alter replaces text in a file, in place, by other text of the same length.
func alter(t *testing.T, path, from, to string) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Contains(data, []byte(from)), "%s has %q", path, from)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.Write(bytes.ReplaceAll(data, []byte(from), []byte(to)))
	require.NoError(t, errors.Join(err, file.Close()))
}

func (m *member) database() string { return filepath.Join(m.config.DataDir, "raft.db") }

func TestAlteredLogEntryStopsOnlyItsNode(t *testing.T) {
	t.Parallel()
	c := trio(t)
	c[0].write(addAgent("agent-4"))
	c.converge()
	index := c[2].lastIndex()
	c[2].shutDown()
	alter(t, c[2].database(), "agent-4", "agent-5")

	_, err := c[2].open()
	assert.ErrorContains(t, err, fmt.Sprintf("log entry %d is damaged", index))
	c[0].write(addAgent("later"))
	c[:2].converge()
	assert.Equal(t, []string{"agent-4", "later"}, c[1].agents())
}

func TestLogEntryAlteredUnderARunningNodeStopsIt(t *testing.T) {
	t.Parallel()
	m := plan(t, 1).lead()[0]
	m.write(addAgent("agent-4"))
	index := m.lastIndex()
	require.NoError(t, m.overlap.SetAll(nil)) // Any write but an append moves the entry from the journal to raft.db.
	alter(t, m.database(), "agent-4", "agent-5")
	begin(func() error { return m.store.GetLog(index, new(raft.Log)) })
	assert.ErrorContains(t, m.failure(), fmt.Sprintf("log entry %d is damaged", index))
}

func TestEntryThatCannotBeAppliedStopsTheNode(t *testing.T) {
	t.Parallel()
	m := plan(t, 1).lead()[0]
	m.raft.Load().Apply([]byte("not an entry"), 0)
	assert.ErrorContains(t, m.failure(), "cannot apply log entry")
}

// stoppedAfterSnapshot returns a lone node with the agents a and b, and the directory of a snapshot that has only a.
func stoppedAfterSnapshot(t *testing.T, tune func(*raft.Config)) (*member, string) {
	c := plan(t, 1)
	m := c[0]
	m.tuning.raft = tune
	c.lead()
	m.write(addAgent("a"))
	m.snapshot()
	m.write(addAgent("b"))
	m.shutDown()
	snapshots, err := m.store.Snapshots.List()
	require.NoError(t, err)
	require.Len(t, snapshots, 1)
	return m, filepath.Join(m.config.DataDir, "snapshots", snapshots[0].ID)
}

func TestRestartFromASnapshotAndTheLogAfterIt(t *testing.T) {
	t.Parallel()
	m, _ := stoppedAfterSnapshot(t, keepNoLog)
	members{m}.lead()
	assert.Equal(t, []string{"a", "b"}, m.agents())
}

func TestLostSnapshotStopsTheNodeWithAMessage(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(dir string) error{
		"removed":             os.RemoveAll,
		"unreadable metadata": func(dir string) error { return os.Truncate(filepath.Join(dir, "meta.json"), 10) },
		"no state":            func(dir string) error { return os.Remove(filepath.Join(dir, "state.bin")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, dir := stoppedAfterSnapshot(t, keepNoLog)
			require.NoError(t, lose(dir))
			m.start()
			assert.Regexp(t, "reading snapshot|the newest snapshot is damaged or missing", m.failure())
			assert.ErrorContains(t, m.Err(), m.config.DataDir)
		})
	}
}

func TestWholeLogMakesUpForALostSnapshot(t *testing.T) {
	t.Parallel()
	m, dir := stoppedAfterSnapshot(t, nil)
	require.NoError(t, os.RemoveAll(dir))
	members{m}.lead()
	assert.Equal(t, []string{"a", "b"}, m.agents())
}

func TestFollowerCatchesUpThroughASnapshot(t *testing.T) {
	t.Parallel()
	c := plan(t, 3)
	c[0].tuning.raft = keepNoLog
	c.lead()
	c[2].shutDown()
	// The transport holds on to the append that failed, so that one needs no snapshot.
	c[0].write(addAgent("a"))
	c[0].awaitLogged("lost contact with a follower")
	c[0].write(addAgent("b"))
	c[0].snapshot()
	c[0].write(addAgent("c"))

	c[2:].start()
	c.converge()
	assert.Equal(t, []string{"a", "b", "c"}, c[2].agents())
	assert.Contains(t, c[2].logBuffer.String(), "Installed remote snapshot")

	// The snapshot that it was sent passes the checks of a start.
	c[2].shutDown()
	c[2:].start()
	c.converge()
}

func TestLeaderWithADamagedSnapshotMakesWayForOneThatCanSendIt(t *testing.T) {
	t.Parallel()
	c := plan(t, 3)
	c[0].tuning.raft = keepNoLog
	c.lead()
	mend := c.isolate(c[2])
	c[0].write(addAgent("a"))
	c[0].awaitLogged("lost contact with a follower")
	c[0].write(addAgent("b"))
	c[0].snapshot()
	states, err := filepath.Glob(filepath.Join(c[0].config.DataDir, "snapshots", "*", "state.bin"))
	require.NoError(t, err)
	require.Len(t, states, 1)
	require.NoError(t, os.Truncate(states[0], 1))

	mend()
	require.ErrorContains(t, c[0].failure(), "reading snapshot")
	c[1].elect()
	c[1:].converge()
	assert.Equal(t, []string{"a", "b"}, c[2].agents())
}
