package storage

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/cluster/internal/raftdb"
	"github.com/allot/allot/internal/codec"
)

// Identity ties a node to its data directory, and both to a cluster.
type Identity struct {
	// Node is the Raft ID: the name, a slash and a random part. A node that lost
	// its disk gets another, so it never votes in the name of its old log.
	Node string `msgpack:"node"`
	// Cluster is empty until the node has formed or joined one.
	Cluster string `msgpack:"cluster"`
	// Replaces are the clusters that this one was recovered from.
	Replaces []string `msgpack:"replaces"`
	// Founders is empty unless it is one of them.
	Founders []api.Member `msgpack:"founders"`
	// Journal keeps out a release that would overlook the journal. Such a release refuses a field that it does not know, and quotes its name.
	Journal bool `msgpack:"this directory is in format 2; upgrade allot,omitempty"`
}

// Members returns the founders as Raft's first configuration.
func (id Identity) Members() (members raft.Configuration) {
	for _, m := range id.Founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
	}
	return members
}

// ProgressFile is the name of the file in which package progress keeps its latest changes.
const ProgressFile = "progress"

var identityKey = []byte("AllotIdentity")

var errDamagedIdentity = fmt.Errorf("the node's identity in raft.db is damaged\n%s", Remedy)

// loadIdentity loads the directory's identity, or gives it one. The identity is in the
// same file as the log and the vote, so that none outlives the others.
func (s *Store) loadIdentity(name string) error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	// This file and the snapshots are made only once the identity is on the disk.
	_, recentErr := os.Stat(filepath.Join(s.Dir, ProgressFile))
	data, err := s.Get(identityKey)
	switch {
	case errors.Is(err, raftdb.ErrNotFound) && last > 0:
		return errDamagedIdentity
	case errors.Is(err, raftdb.ErrNotFound) && (s.Snapshots.Newest().ID != "" || recentErr == nil):
		return fmt.Errorf("it has been in a cluster, but its raft.db is missing or new\n%s", Remedy)
	case errors.Is(err, raftdb.ErrNotFound) && name != "":
		s.Identity = Identity{Node: nodeid.New(name)}
		return errors.Join(raftdb.SyncDir(filepath.Dir(filepath.Clean(s.Dir))), s.SaveIdentity(s.Identity))
	case err != nil:
		return err
	case len(data) < crc32.Size || !bytes.Equal(data[:crc32.Size], checksum(nil, data[crc32.Size:])):
		return errDamagedIdentity
	}
	if s.Identity, err = codec.Unmarshal[Identity](data[crc32.Size:]); err != nil {
		return err
	}
	if name != "" && nodeid.Name(s.Identity.Node) != name {
		return fmt.Errorf("it belongs to the node %q, not %q", nodeid.Name(s.Identity.Node), name)
	}
	return nil
}

// SaveIdentity writes an identity to raft.db.
func (s *Store) SaveIdentity(id Identity) error {
	data, err := codec.Marshal(id)
	if err != nil {
		return err
	}
	return s.Disk.Set(identityKey, append(checksum(nil, data), data...))
}

// StartJournal makes appends faster, and closes the directory to releases that read only the first format.
func (s *Store) StartJournal(id Identity) {
	id.Journal = true
	_ = s.write(func() error { // It does not return if it fails.
		if err := s.SaveIdentity(id); err != nil {
			return err
		}
		return s.Disk.StartJournal()
	})
}

// Bootstrap writes the first entry, which is the same on all founders, and then the
// identity. Only the identity marks the work as done, so a crash in between is
// harmless. raft.BootstrapCluster cannot be run again after such a crash.
func (s *Store) Bootstrap(id Identity) error {
	if err := s.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(id.Members())}); err != nil {
		return err
	}
	return s.SaveIdentity(id)
}
