package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// A cluster of one would otherwise serve again at once, with nothing in it.
func TestLostDatabaseIsRefusedBeforeTheFirstSnapshot(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"deleted": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := plan(t, 1).lead()[0]
			m.write(addAgent("a"))
			m.shutDown()
			require.NoError(t, lose(m.database()))
			for range 2 { // The first start leaves a new file.
				_, err := m.open()
				require.ErrorContains(t, err, "its raft.db is missing or new")
				assert.ErrorContains(t, err, "move the data directory aside")
			}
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

// Bolt would show the log without its last leaf, and the node would vote for the follower that is behind.
func TestFollowerWhoseLogHasLostItsTailRefusesToStart(t *testing.T) {
	t.Parallel()
	c := trio(t)
	for i := range 40 {
		c[0].write(addAgent(fmt.Sprint("a", i)))
	}
	c.converge()
	c[2].shutDown()
	for i := range 40 {
		c[0].write(fmt.Sprintf(`{"op": "remove_agent", "agent": "a%d"}`, i))
	}
	acknowledged := c[0].FSM().View().Index
	c[0].shutDown()
	c[1].shutDown()

	db, err := bbolt.Open(c[1].database(), 0o600, &bbolt.Options{ReadOnly: true})
	require.NoError(t, err)
	var count int
	require.NoError(t, db.View(func(tx *bbolt.Tx) error {
		count = int(tx.Bucket([]byte("logs")).Root())*db.Info().PageSize + 10
		return nil
	}))
	require.NoError(t, db.Close())
	file, err := os.ReadFile(c[1].database())
	require.NoError(t, err)
	binary.NativeEndian.PutUint16(file[count:], binary.NativeEndian.Uint16(file[count:])-1)
	require.NoError(t, os.WriteFile(c[1].database(), file, 0o600))

	_, err = c[1].open()
	require.ErrorContains(t, err, "it is damaged")
	rest := c.without(c[1]).lead()
	assert.GreaterOrEqual(t, rest[1].FSM().View().Index, acknowledged)
}

// asOlderRelease changes a stopped node's raft.db through the library that older releases use.
func (m *member) asOlderRelease(change func(*raftboltdb.BoltStore) error) {
	db, err := raftboltdb.New(raftboltdb.Options{Path: m.database(), BoltOptions: &bbolt.Options{NoFreelistSync: true}, MsgpackUseNewTimeFormat: true})
	require.NoError(m.t, err)
	require.NoError(m.t, errors.Join(change(db), db.Close()))
}

func TestLogWithoutItsHeadOrMiddleStopsTheNode(t *testing.T) {
	t.Parallel()
	for _, lost := range []uint64{1, 2} {
		m := plan(t, 1).lead()[0]
		m.write(addAgent("a"))
		m.shutDown()
		m.asOlderRelease(func(db *raftboltdb.BoltStore) error { return db.DeleteRange(lost, lost) })
		assert.ErrorContains(t, Recover(m.config.DataDir, func(Survivor) error { return nil }), "the log does not reach back far enough")
		m.start()
		assert.ErrorContains(t, m.failure(), "the log does not reach back far enough")
	}
}
