package storage

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/raftdb"
)

// A directory is the data directory of a stopped node.
type directory struct {
	t    *testing.T
	path string
}

// newDirectory returns that of a cluster of one, with a log and a snapshot, and the path of the snapshot.
func newDirectory(t *testing.T) (_ directory, snapshot string) {
	d := directory{t, t.TempDir()}
	s, err := Open(d.path, "n0", hclog.NewNullLogger(), func(err error) { panic(err) }, Tuning{})
	require.NoError(t, err)
	id := Identity{Node: s.Identity.Node, Cluster: "c", Founders: []api.Member{{ID: s.Identity.Node, Address: "127.0.0.1:7000"}}}
	require.NoError(t, s.Bootstrap(id))
	require.NoError(t, s.SetUint64([]byte(raftdb.CurrentTerm), 2)) // Raft stores a term before any entry of it.
	require.NoError(t, s.StoreLog(&raft.Log{Index: 2, Term: 2, Data: []byte("entry")}))
	_, transport := raft.NewInmemTransport("")
	sink, err := s.Snapshots.Create(1, 2, 2, id.Members(), 1, transport)
	require.NoError(t, err)
	_, err = sink.Write([]byte("state"))
	require.NoError(t, errors.Join(err, sink.Close(), s.Close()))
	require.NoError(t, d.open())
	return d, s.Snapshots.path(sink.ID())
}

func TestSnapshotsOfOneIndexHaveTheirOwnFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // The clock moves only for a sleep.
		s, err := Open(t.TempDir(), "n0", hclog.NewNullLogger(), func(err error) { panic(err) }, Tuning{})
		require.NoError(t, err)
		_, transport := raft.NewInmemTransport("")
		own, ownErr := s.Snapshots.Create(1, 2, 2, raft.Configuration{}, 1, transport)
		sent, err := s.Snapshots.Create(1, 2, 2, raft.Configuration{}, 1, transport)
		require.NoError(t, errors.Join(ownErr, err))
		require.NotEqual(t, own.ID(), sent.ID())
		assert.NoError(t, errors.Join(own.Close(), sent.Close(), s.Close()))
	})
}

// runningStore opens a new directory, and keeps the error with which the store would stop its node.
func runningStore(t *testing.T) (s *Store, snapshot string, failure *error) {
	d, snapshot := newDirectory(t)
	failure = new(error)
	s, err := Open(d.path, "n0", hclog.NewNullLogger(), func(err error) { *failure = err }, Tuning{})
	require.NoError(t, err)
	return s, snapshot, failure
}

// Raft's own store would pass over the snapshot, as if the node had never had it.
func TestMetadataDamagedWhileOpenDoesNotHideTheSnapshot(t *testing.T) {
	t.Parallel()
	s, snapshot, failure := runningStore(t)
	alter(t, filepath.Join(snapshot, "meta.json"), "{", "[")

	listed, err := s.Snapshots.List()
	require.NoError(t, err)
	require.Len(t, listed, 1)
	_, _, err = s.Snapshots.Open(listed[0].ID)
	require.Error(t, err)
	assert.ErrorContains(t, *failure, "reading snapshot")
	assert.NoError(t, s.Close())
}

func TestASnapshotDamagedAfterItWasOpenedIsNotReadWhole(t *testing.T) {
	t.Parallel()
	s, snapshot, failure := runningStore(t)
	_, state, err := s.Snapshots.Open(filepath.Base(snapshot))
	require.NoError(t, err)
	alter(t, filepath.Join(snapshot, "state.bin"), "state", "stale")

	read, err := io.ReadAll(state)
	require.Error(t, err)
	assert.Less(t, len(read), len("stale"))
	assert.ErrorContains(t, *failure, "fails its checksum")
	assert.NoError(t, errors.Join(state.Close(), s.Close()))
}

func TestANewSnapshotMustReadBackAsItWasWritten(t *testing.T) {
	t.Parallel()
	for _, damage := range [][2]string{{"{", "["}, {`"ID"`, `"HD"`}, {`"ConfigurationIndex":1`, `"ConfigurationIndex":3`}} {
		d, _ := newDirectory(t)
		s, err := Open(d.path, "n0", hclog.NewNullLogger(), func(err error) { panic(err) }, Tuning{})
		require.NoError(t, err)
		_, transport := raft.NewInmemTransport("")
		created, err := s.Snapshots.Create(1, 10, 2, s.Identity.Members(), 1, transport)
		require.NoError(t, err)
		sink := created.(*snapshotSink)
		sink.meta.ID = sink.ID()
		require.NoError(t, sink.SnapshotSink.Close())
		alter(t, s.Snapshots.path(sink.ID(), "meta.json"), damage[0], damage[1])
		assert.ErrorContains(t, s.Snapshots.record(sink.meta), "is damaged", damage)
		assert.NoError(t, s.Close())
	}
}

// open opens the directory, and closes it again.
func (d directory) open() error {
	s, err := Open(d.path, "n0", hclog.NewNullLogger(), func(err error) { panic(err) }, Tuning{})
	if err != nil {
		return err
	}
	return s.Close()
}

func (d directory) database() string { return filepath.Join(d.path, "raft.db") }

// openAsOlderRelease opens raft.db through the library that older releases use, which outdates its manifest.
func (d directory) openAsOlderRelease() {
	db, err := raftboltdb.New(raftboltdb.Options{Path: d.database(), BoltOptions: &bbolt.Options{NoFreelistSync: true}, MsgpackUseNewTimeFormat: true})
	require.NoError(d.t, err)
	require.NoError(d.t, db.Close())
}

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

func TestAlteredIdentityIsRefused(t *testing.T) {
	t.Parallel()
	d, _ := newDirectory(t)
	// The identity's own checksum is all that covers it once an older release has run.
	d.openAsOlderRelease()
	alter(t, d.database(), "founders", "flounder")
	assert.ErrorContains(t, d.open(), "identity in raft.db is damaged")
}

func TestEditedSnapshotMetadataIsRefused(t *testing.T) {
	t.Parallel()
	d, dir := newDirectory(t)
	path := filepath.Join(dir, "meta.json")
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	for field, edit := range map[string]func(*raft.SnapshotMeta){
		"index":   func(meta *raft.SnapshotMeta) { meta.Index++ },
		"term":    func(meta *raft.SnapshotMeta) { meta.Term++ },
		"size":    func(meta *raft.SnapshotMeta) { meta.Size-- },
		"members": func(meta *raft.SnapshotMeta) { meta.Configuration.Servers = nil },
		"a later member list": func(meta *raft.SnapshotMeta) {
			meta.ConfigurationIndex++
			meta.Configuration.Servers[0].Address = "127.0.0.1:1"
		},
		"suffrage": func(meta *raft.SnapshotMeta) { meta.Configuration.Servers[0].Suffrage = raft.Nonvoter },
	} {
		t.Run(field, func(t *testing.T) {
			var meta struct {
				raft.SnapshotMeta
				CRC []byte
			}
			require.NoError(t, json.Unmarshal(sound, &meta))
			edit(&meta.SnapshotMeta)
			edited, err := json.Marshal(meta)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, edited, 0o600))
			assert.ErrorContains(t, d.open(), "the metadata of snapshot")
		})
	}
}

func TestUnfinishedSnapshotsAreDeletedAtTheStart(t *testing.T) {
	t.Parallel()
	d, dir := newDirectory(t)
	// One was being written, and the other deleted.
	for _, name := range []string{"9-99-1.tmp", "1-1-1"} {
		left := filepath.Join(filepath.Dir(dir), name)
		require.NoError(t, errors.Join(os.Mkdir(left, 0o700), os.WriteFile(filepath.Join(left, "state.bin"), []byte("part"), 0o600)))
	}
	require.NoError(t, d.open())
	dirs, err := filepath.Glob(filepath.Join(filepath.Dir(dir), "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{dir}, dirs)
}

func TestSnapshotWithoutItsDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	d, _ := newDirectory(t)
	require.NoError(t, os.Remove(d.database()))
	assert.ErrorContains(t, d.open(), "its raft.db is missing or new")
}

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
			d, _ := newDirectory(t)
			path := d.database()
			file, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(file), 0o600))
			assert.ErrorContains(t, d.open(), "move the data directory aside")
		})
	}
}

func TestLogWithoutAnIdentityIsRefused(t *testing.T) {
	t.Parallel()
	d, _ := newDirectory(t)
	d.openAsOlderRelease()
	alter(t, d.database(), "AllotIdentity", "AllotIdentitz")
	assert.ErrorContains(t, d.open(), "identity in raft.db is damaged")
}
