//go:build upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

const patience = time.Minute

// A cluster is three nodes on loopback.
type cluster struct {
	t         *testing.T
	nodes     []*node
	endpoints []string
	client    *client.Client
	// ctx ends, with the cause, when a writer fails.
	ctx  context.Context
	fail context.CancelCauseFunc
}

func startCluster(t *testing.T, b binary, electionTimeout time.Duration) *cluster {
	dir, addresses := t.TempDir(), freeAddresses(t, 6)
	c := &cluster{t: t, endpoints: addresses[:3]}
	c.ctx, c.fail = context.WithCancelCause(t.Context())
	for i, name := range []string{"n1", "n2", "n3"} {
		n := &node{
			t: t, name: name, dir: filepath.Join(dir, name), electionTimeout: electionTimeout,
			http: addresses[i], raft: addresses[3+i], peers: strings.Join(addresses[3:], ","),
		}
		n.start(b)
		t.Cleanup(func() {
			if n.running() {
				n.kill()
			}
			if t.Failed() {
				t.Logf("%s, as %s:\n%s", n.name, filepath.Base(string(n.binary)), n.log())
			}
		})
		c.nodes = append(c.nodes, n)
	}
	var err error
	c.client, err = client.New(c.endpoints)
	require.NoError(t, err)
	c.awaitReady()
	return c
}

// await repeats an attempt until it succeeds. It gives up at once if a node has exited or a writer has failed.
func (c *cluster) await(what string, attempt func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		for _, n := range c.nodes {
			require.True(c.t, n.running(), "%s exited during the wait for %s", n.name, what)
		}
		err := attempt(ctx)
		if err == nil {
			return
		}
		require.NoError(c.t, context.Cause(ctx), "waiting for %s: %v", what, err)
	}
}

// call sends one request to the node, and decodes the reply unless given nil.
func (n *node) call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.http+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%s: %s: %s", n.name, response.Status, data)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(data, reply)
}

// post repeats a write to one node until it is answered.
func (c *cluster) post(n *node, body string, reply any) {
	c.t.Helper()
	c.await("an answer from "+n.name, func(ctx context.Context) error {
		return n.call(ctx, http.MethodPost, "/v1/commands", body, reply)
	})
}

func (c *cluster) awaitReady() {
	c.t.Helper()
	for _, n := range c.nodes {
		c.await(n.name+" to be ready", func(ctx context.Context) error { return n.call(ctx, http.MethodGet, "/readyz", "", nil) })
	}
}

// replace restarts a node with another binary, as the operator's guide says to.
func (c *cluster) replace(n *node, b binary) {
	n.stop()
	n.start(b)
	c.awaitReady()
}

func (c *cluster) lead(n *node) {
	c.await(n.name+" to lead", func(ctx context.Context) error { return c.client.TransferLeadership(ctx, n.name) })
}

// allot runs the command line against the cluster.
func (c *cluster) allot(b binary, args ...string) []byte {
	c.t.Helper()
	return run(c.t, "", string(b), append(args, "--endpoints", strings.Join(c.endpoints, ","), "--timeout", patience.String())...)
}

// verify requires three equal hashes and no alarm. It looks for alarms first too, since agreement clears one.
func (c *cluster) verify(b binary) {
	c.t.Helper()
	c.requireNoAlarm()
	var v client.Verification
	require.NoError(c.t, json.Unmarshal(c.allot(b, "verify", "--json"), &v))
	require.Len(c.t, v.Replicas, len(c.nodes))
	for _, replica := range v.Replicas {
		require.NotEmpty(c.t, replica.Hash, replica.ID)
		require.Equal(c.t, v.Replicas[0].Hash, replica.Hash, replica.ID)
	}
	c.requireNoAlarm()
}

func (c *cluster) requireNoAlarm() {
	c.t.Helper()
	for _, status := range c.client.Status(c.ctx) {
		require.NoError(c.t, status.Err)
		require.Empty(c.t, status.Alarms, status.ID)
	}
}

// snapshot makes every node write a snapshot, which it will load at its next start.
// Nodes take one after 32 MiB of log, so this fills the log with large commands that are refused.
func (c *cluster) snapshot() {
	c.t.Helper()
	session, err := c.client.OpenSession(c.ctx)
	require.NoError(c.t, err)
	padding := allocator.Suppress{Framework: "nobody"}
	for i := range 2000 {
		padding.Roles = append(padding.Roles, fmt.Sprintf("%0250d", i))
	}
	before := map[*node][]string{}
	for _, n := range c.nodes {
		before[n] = n.snapshots()
	}
	for _, n := range c.nodes {
		c.await("a snapshot on "+n.name, func(ctx context.Context) error {
			if !slices.Equal(before[n], n.snapshots()) {
				return nil
			}
			_, err := session.Do(ctx, padding)
			require.ErrorIs(c.t, err, allocator.CodeNotFound)
			return errors.New("there is no new one")
		})
	}
	require.NoError(c.t, session.Close(c.ctx))
}
