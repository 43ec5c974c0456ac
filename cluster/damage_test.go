package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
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

// Each key is in one leaf, and the first of a leaf is in a branch too.
func TestDamagedKeysAreFoundBeforeBoltPanics(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "raft.db")
	key := func(i int) []byte { return fmt.Appendf(nil, "key-%02d", i) }
	const keys = 12
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true})
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("logs"))
		for i := 0; i < keys && err == nil; i++ {
			err = bucket.Put(key(i), make([]byte, db.Info().PageSize/7))
		}
		return err
	}))
	require.NoError(t, db.Close())
	require.NoError(t, checkPages(path))
	file, err := os.ReadFile(path)
	require.NoError(t, err)

	// The outermost keys would stay in order. Such damage is left to the entries' checksums.
	places := regexp.MustCompile(`key-0[1-9]|key-10`).FindAllIndex(file, -1)
	require.Greater(t, len(places), keys-2, "no branch has been hit")
	for _, place := range places {
		for _, first := range []byte("az") {
			damaged := slices.Clone(file)
			damaged[place[0]] = first
			require.NoError(t, os.WriteFile(path, damaged, 0o600))
			assert.ErrorContains(t, checkPages(path), "it is damaged", "%c at %d", first, place[0])
		}
	}
}
