package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/cluster/internal/storage"
	"github.com/allot/allot/fsm"
)

func helloOf(id storage.Identity, peers []string) api.Hello {
	return api.Hello{Node: id.Node, Cluster: id.Cluster, Replaces: id.Replaces, Format: fsm.Format, Peers: peers, Founders: id.Founders}
}

// clusterOf derives a cluster's ID from its founders, so that all of them arrive at the same one.
func clusterOf(founders []api.Member) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", founders))
	return hex.EncodeToString(digest[:8])
}

// identify returns the node's identity once it belongs to a cluster.
func (n *Node) identify() (self storage.Identity, err error) {
	self = n.store.Identity
	if self.Cluster != "" {
		return self, nil
	}
	n.network.Introduce(helloOf(self, n.config.Peers))
	if self, err = n.findCluster(self); err != nil {
		return self, err
	}
	if len(self.Founders) > 0 {
		err = n.store.Bootstrap(self)
	} else {
		err = n.store.SaveIdentity(self)
	}
	if err == nil {
		n.log.Info("entered a cluster", "cluster", self.Cluster, "founder", len(self.Founders) > 0)
	}
	return self, err
}

func (n *Node) findCluster(self storage.Identity) (storage.Identity, error) {
	if n.config.Advertise != "" {
		if _, httpPorts := n.probeWithHTTP(n.ctx, []string{n.config.Advertise}); len(httpPorts) > 0 {
			return self, fmt.Errorf("advertise-addr: %s: %w", n.config.Advertise, api.ErrHTTPPort)
		}
	}
	if len(n.config.Peers) == 0 {
		self.Founders = []api.Member{{ID: self.Node, Address: cmp.Or(n.config.Advertise, n.network.Addr().String())}}
		self.Cluster = clusterOf(self.Founders)
		return self, nil
	}
	var reported string
	for {
		found, httpPorts := n.probeWithHTTP(n.ctx, n.config.Peers)
		// One peer in a cluster is enough to join it, but a new cluster needs them all.
		if len(httpPorts) > 0 && !found.anyInCluster() {
			return self, fmt.Errorf("peers: %s: %w", strings.Join(httpPorts, ", "), api.ErrHTTPPort)
		}
		waiting, err := chooseCluster(&self, n.config.Peers, found)
		if waiting == "" {
			return self, err
		}
		if waiting != reported {
			n.log.Warn("not in a cluster yet", "reason", waiting)
			n.formation.Store(&formationStatus{waiting: waiting})
			reported = waiting
		}
		if !await.Sleep(n.ctx, refreshEvery) {
			return self, context.Cause(n.ctx)
		}
	}
}

func (s hellos) anyInCluster() bool {
	for _, hello := range s {
		if hello.Cluster != "" {
			return true
		}
	}
	return false
}

// chooseCluster sets an identity's cluster from what the peers say. An empty directory alone
// proves nothing: this may be a member that lost its disk. So either every peer
// is new, or one is in a cluster that counts this very node. Otherwise it gives a
// reason to wait, or an error that waiting cannot mend.
func chooseCluster(id *storage.Identity, peers []string, found hellos) (waiting string, err error) {
	for _, peer := range peers {
		if hello := found[peer]; lists(hello.Founders, id.Node) {
			id.Cluster, id.Founders = hello.Cluster, hello.Founders
			return "", nil
		}
	}
	for _, peer := range peers {
		if hello := found[peer]; lists(hello.Members, id.Node) {
			id.Cluster, id.Replaces = hello.Cluster, hello.Replaces
			return "", nil
		}
	}
	var silent []string
	var founders []api.Member
	sameName := func(node string) func(api.Member) bool {
		return func(m api.Member) bool { return nodeid.Name(m.ID) == nodeid.Name(node) }
	}
	for _, peer := range peers {
		if hello := found[peer]; hello.Cluster != "" {
			return joinAdvice(peer, hello.Members, slices.IndexFunc(hello.Members, sameName(id.Node))), nil
		}
	}
	for _, peer := range peers {
		switch hello, answers := found[peer]; {
		case !answers:
			silent = append(silent, peer)
		case !slices.Equal(hello.Peers, peers):
			return fmt.Sprintf("%s has other --peers, %q; give every node the same list", peer, hello.Peers), nil
		case slices.ContainsFunc(founders, sameName(hello.Node)):
			return fmt.Sprintf("two of --peers answer to the name %q", nodeid.Name(hello.Node)), nil
		default:
			founders = append(founders, api.Member{ID: hello.Node, Address: peer})
		}
	}
	if len(silent) > 0 {
		return "a new cluster needs all its nodes, and there is no answer from " + strings.Join(silent, ", "), nil
	}
	if !lists(founders, id.Node) {
		return "", errors.New("peers: none of the addresses leads to this node; list its own Raft address too")
	}
	id.Cluster, id.Founders = clusterOf(founders), founders
	return "", nil
}

// joinAdvice tells the operator how this node can join a peer's cluster. The place is the index of the
// member that has this node's name, or negative if none has.
func joinAdvice(peer string, members []api.Member, place int) string {
	if place < 0 {
		return fmt.Sprintf(`%s is in a cluster that has no place for this node; "allot member add" makes one`, peer)
	}
	return fmt.Sprintf("%s is in a cluster, whose leader will take this node in as a new member once it finds it at %s", peer, members[place].Address)
}
