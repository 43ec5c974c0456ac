package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/internal/api"
)

// identity ties a node to its data directory, and both to a cluster.
type identity struct {
	// Node is the Raft ID: the name, a slash and a random part. A node that lost
	// its disk gets another, so it never votes in the name of its old log.
	Node string `msgpack:"node"`
	// Founders is empty until the cluster is formed.
	Founders []api.Member `msgpack:"founders"`
}

func nameOf(node string) string {
	name, _, _ := strings.Cut(node, "/")
	return name
}

func (id identity) members() (members raft.Configuration) {
	for _, m := range id.Founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)})
	}
	return members
}

// hello derives the cluster's ID from the founders, so all of them arrive at the same one.
func (id identity) hello(peers []string) api.Hello {
	hello := api.Hello{Node: id.Node, Peers: peers, Founders: id.Founders}
	if len(id.Founders) > 0 {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q", id.Founders))
		hello.Cluster = hex.EncodeToString(digest[:8])
	}
	return hello
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (c Config) check() error {
	switch {
	case !validName.MatchString(c.Name):
		return fmt.Errorf("name: %q must be 1 to 63 letters, digits, dots, dashes or underscores, and begin with a letter or digit", c.Name)
	case c.DataDir == "":
		return errors.New("data-dir: a directory is required")
	case c.ElectionTimeout < 50*time.Millisecond:
		return fmt.Errorf("election-timeout: %v is below 50ms", c.ElectionTimeout)
	}
	for i, peer := range c.Peers {
		if host, port, err := net.SplitHostPort(peer); err != nil || host == "" || port == "" || port == "0" || strings.ContainsAny(peer, "/ ") {
			return fmt.Errorf("peers: %q is not of the form host:port", peer)
		}
		if i > 0 && c.Peers[i-1] == peer {
			return fmt.Errorf("peers: %q is listed twice", peer)
		}
	}
	return nil
}

// identify returns the node's identity once it belongs to a cluster.
func (n *Node) identify() (identity, error) {
	self := n.store.identity
	n.network.Introduce(self.hello(n.config.Peers))
	if len(self.Founders) > 0 {
		return self, nil
	}
	founders, err := n.findFounders(self)
	if err != nil {
		return self, err
	}
	self.Founders = founders
	if err := n.store.found(self); err != nil {
		return self, err
	}
	hello := self.hello(n.config.Peers)
	n.network.Introduce(hello)
	n.log.Info("formed a cluster", "cluster", hello.Cluster, "members", len(founders))
	return self, nil
}

func (n *Node) findFounders(self identity) ([]api.Member, error) {
	if len(n.config.Peers) == 0 {
		return []api.Member{{ID: self.Node, Address: n.network.Addr().String()}}, nil
	}
	var reported string
	for {
		founders, waiting, err := agree(self.Node, n.config.Peers, n.probePeers())
		if waiting == "" {
			return founders, err
		}
		if waiting != reported {
			n.log.Warn("not in a cluster yet", "reason", waiting)
			n.standing.Store(&standing{waiting: waiting})
			reported = waiting
		}
		if !sleep(n.ctx, 100*time.Millisecond) {
			return nil, context.Cause(n.ctx)
		}
	}
}

// probePeers returns what each peer says of itself, or nil where it does not answer.
func (n *Node) probePeers() []*api.Hello {
	ctx, cancel := context.WithTimeout(n.ctx, 2*time.Second)
	defer cancel()
	hellos := make([]*api.Hello, len(n.config.Peers))
	var probes sync.WaitGroup
	for i, address := range n.config.Peers {
		probes.Go(func() {
			if hello, err := n.network.Probe(ctx, address); err == nil && hello.Node != "" {
				hellos[i] = &hello
			}
		})
	}
	probes.Wait()
	return hellos
}

// agree decides on the founders from what the peers say. An empty directory
// alone proves nothing: this may be a member that lost its disk. So either
// every peer is new, or one has already formed a cluster with this very node.
// Otherwise it gives a reason to wait, or an error that waiting cannot mend.
func agree(self string, peers []string, hellos []*api.Hello) (founders []api.Member, waiting string, err error) {
	isSelf := func(m api.Member) bool { return m.ID == self }
	for _, hello := range hellos {
		if hello != nil && slices.ContainsFunc(hello.Founders, isSelf) {
			return hello.Founders, "", nil
		}
	}
	var silent []string
	for i, hello := range hellos {
		switch {
		case hello == nil:
			silent = append(silent, peers[i])
		case hello.Cluster != "":
			return nil, fmt.Sprintf("%s is in a cluster that was formed without this data directory; start this node with the directory that it had then", peers[i]), nil
		case !slices.Equal(hello.Peers, peers):
			return nil, fmt.Sprintf("%s has other --peers, %q; give every node the same list", peers[i], hello.Peers), nil
		case slices.ContainsFunc(founders, func(m api.Member) bool { return nameOf(m.ID) == nameOf(hello.Node) }):
			return nil, fmt.Sprintf("two of --peers answer to the name %q", nameOf(hello.Node)), nil
		default:
			founders = append(founders, api.Member{ID: hello.Node, Address: peers[i]})
		}
	}
	if len(silent) > 0 {
		return nil, "a new cluster needs all its nodes, and there is no answer from " + strings.Join(silent, ", "), nil
	}
	if !slices.ContainsFunc(founders, isSelf) {
		return nil, "", errors.New("peers: none of the addresses leads to this node; list its own Raft address too")
	}
	return founders, "", nil
}
