// Package allottest gives a test an Allot cluster of its own, as package httptest gives it a server.
//
// The cluster is three real nodes in the test's process, on loopback ports and a temporary directory.
package allottest

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/allot/allot/client"
	"github.com/allot/allot/server/devcluster"
)

// A Cluster is three nodes, without TLS or tokens.
type Cluster struct {
	nodes  *devcluster.Cluster
	client *client.Client
	dir    string
}

// New starts a cluster that lasts until the test ends, and waits for its leader.
func New(t testing.TB) *Cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := Start(ctx)
	if err != nil {
		t.Fatalf("allottest: cannot start a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("allottest: cannot stop the cluster: %v", err)
		}
	})
	return c
}

// Start is [New] for a TestMain or an example. The context bounds only the start, and the caller must call Close.
func Start(ctx context.Context) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "allottest-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if c.nodes, err = devcluster.Start(ctx, devcluster.Config{Dir: dir}); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if c.client, err = client.New(c.Endpoints()); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Endpoints returns the nodes' HTTP addresses, each host:port. They outlast a restart.
func (c *Cluster) Endpoints() []string { return c.nodes.Endpoints() }

// Client returns a client of the cluster.
func (c *Cluster) Client() *client.Client { return c.client }

// KillLeader waits for a leader, and stops it as a crash would. After a second
// call, the cluster has no quorum until [Cluster.Restart].
func (c *Cluster) KillLeader(ctx context.Context) error {
	leader, err := c.nodes.Leader(ctx)
	if err != nil {
		return err
	}
	return leader.Kill()
}

// Restart starts the nodes that were killed, with their data, and waits for a leader.
func (c *Cluster) Restart(ctx context.Context) error {
	for _, n := range c.nodes.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	_, err := c.nodes.Leader(ctx)
	return err
}

// Close stops the nodes, and deletes their data. Later calls do nothing.
func (c *Cluster) Close() error {
	if c.dir == "" {
		return nil
	}
	err := errors.Join(c.nodes.Close(), os.RemoveAll(c.dir))
	c.dir = ""
	return err
}
