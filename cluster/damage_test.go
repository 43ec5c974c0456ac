package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDamagedPagesAreAMessageAndNoPanic(t *testing.T) {
	t.Parallel()
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"cut short": func(file []byte) []byte { return file[:3*page] },
		"zeroed": func(file []byte) []byte {
			clear(file[2*page:])
			return file
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := plan(t, 1).lead()[0]
			m.write(addAgent("a"))
			m.shutDown()
			path := filepath.Join(m.config.DataDir, "raft.db")
			file, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(file), 0o600))
			_, err = m.open()
			assert.ErrorContains(t, err, "move the data directory aside")
		})
	}
}

func TestSnapshotMissingBehindAnEmptyLogStopsTheNode(t *testing.T) {
	t.Parallel()
	m := plan(t, 1).lead()[0]
	m.write(addAgent("a"))
	m.shutDown()
	require.NoError(t, Recover(m.config.DataDir, func(Survivor) error { return nil }))
	require.NoError(t, os.RemoveAll(filepath.Join(m.config.DataDir, "snapshots")))
	m.start()
	assert.ErrorContains(t, m.failure(), "is damaged or missing")
}
