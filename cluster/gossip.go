package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/api"
)

// Nodes greet each other every second, apart from Raft. That is how they find a
// member that has moved, even without a leader, and how the leader learns of
// newcomers, of formats and of hashes.
const (
	greetEvery   = time.Second
	probeTimeout = 2 * time.Second
	// A hello is renewed this often, and a node without a leader greets as often.
	refreshEvery = 100 * time.Millisecond
)

// A survey is what answers at some addresses.
type survey map[string]api.Hello

func (n *Node) survey(ctx context.Context, addresses []string) survey {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found := survey{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		probes.Go(func() {
			if hello, err := n.network.Probe(ctx, address); err == nil && hello.Node != "" {
				mu.Lock()
				defer mu.Unlock()
				found[address] = hello
			}
		})
	}
	probes.Wait()
	return found
}

// locate returns the first of some addresses at which a node answers.
func (s survey) locate(node string, addresses ...string) string {
	for _, address := range addresses {
		if s[address].Node == node {
			return address
		}
	}
	return ""
}

// sightings are where members were last seen, if that is not where the configuration has them.
type sightings struct {
	mu    sync.Mutex
	moved map[raft.ServerID]string
	self  string // the address that this node wants to be known by
}

// addressOf returns where to dial a member.
func (n *Node) addressOf(id raft.ServerID, configured raft.ServerAddress) string {
	n.seen.mu.Lock()
	defer n.seen.mu.Unlock()
	return cmp.Or(n.seen.moved[id], string(configured))
}

// hello is what a member says of itself.
func (n *Node) hello(self identity, r *raft.Raft) api.Hello {
	hello := self.hello(n.config.Peers)
	n.seen.mu.Lock()
	hello.Address = n.seen.self
	n.seen.mu.Unlock()
	hello.Applied, hello.Digest = n.fsm.Pulse().Index, n.fsm.Digest()
	hello.Term, hello.Leads = r.CurrentTerm(), n.reign.Load() != nil
	for _, server := range servers(r) {
		hello.Members = append(hello.Members, api.Member{ID: string(server.ID), Address: string(server.Address)})
	}
	return hello
}

func (n *Node) refreshHello(self identity, r *raft.Raft) {
	for n.network.Introduce(n.hello(self, r)); sleep(n.ctx, refreshEvery); {
		n.network.Introduce(n.hello(self, r))
	}
}

var errRemoved = errors.New(`this node has been removed from its cluster; to bring it back, delete its data directory, start it again and run "allot member add"`)

func (n *Node) greetPeers(self identity, r *raft.Raft) {
	// A leader that is cut off can speak of old members, but not for long.
	const convincing = 3
	strangers := map[string]bool{}
	for disowned, pause := 0, time.Duration(0); sleep(n.ctx, pause); {
		members := servers(r)
		addresses := slices.Concat(n.config.Peers, n.network.Callers())
		for _, m := range members {
			addresses = append(addresses, string(m.Address), n.addressOf(m.ID, m.Address))
		}
		found := n.survey(n.ctx, addresses)
		n.noteAddresses(self, members, found, addresses)
		for _, m := range members {
			address := string(m.Address)
			strange := found[address].Cluster != "" && found[address].Cluster != self.Cluster
			if strange && !strangers[address] {
				n.log.Warn("the node at a member's address is in another cluster, and is turned away; whichever is wrong needs an empty data directory",
					"member", nameOf(string(m.ID)), "address", address)
			}
			strangers[address] = strange
		}

		disowned++
		if pause = greetEvery; !found.disowns(self, r.CurrentTerm()) {
			if leader, _ := r.LeaderWithID(); leader == "" {
				pause = refreshEvery
			}
			disowned = 0
		} else if disowned == convincing {
			n.stop(errRemoved)
			_ = n.network.Close() // Close reports it.
		}
	}
}

func (s survey) disowns(self identity, term uint64) bool {
	for _, hello := range s {
		if hello.Cluster == self.Cluster && hello.Leads && hello.Term >= term && !lists(hello.Members, self.Node) {
			return true
		}
	}
	return false
}

func lists(members []api.Member, node string) bool {
	return slices.ContainsFunc(members, func(m api.Member) bool { return m.ID == node })
}

func (n *Node) noteAddresses(self identity, members []raft.Server, found survey, probed []string) {
	n.seen.mu.Lock()
	defer n.seen.mu.Unlock()
	moved := map[raft.ServerID]string{}
	for _, m := range members {
		configured := string(m.Address)
		if address := cmp.Or(found.locate(string(m.ID), slices.Concat([]string{configured}, probed)...), n.seen.moved[m.ID]); address != configured {
			moved[m.ID] = address
		}
		if string(m.ID) == self.Node {
			n.seen.self = cmp.Or(n.config.Advertise, found.locate(self.Node, append(slices.Clone(n.config.Peers), configured)...), dialable(n.network.Addr()))
		}
	}
	n.seen.moved = moved
}

// dialable returns "" for a listener on every interface, whose address says nothing.
func dialable(listener net.Addr) string {
	if tcp, ok := listener.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return ""
	}
	return listener.String()
}

// readable is the newest format that every member has said it reads, or 0 if one has not said.
func (s survey) readable(members []raft.Server) uint32 {
	newest := uint32(fsm.Format)
	for _, m := range members {
		if hello := s[string(m.Address)]; hello.Node == string(m.ID) {
			newest = min(newest, hello.Format)
		} else if !expected(m.ID) {
			return 0
		}
	}
	return newest
}
