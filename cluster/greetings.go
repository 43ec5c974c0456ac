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

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/cluster/internal/storage"
	"github.com/allot/allot/fsm"
)

// Nodes greet each other every second, apart from Raft. That is how they find a
// member that has moved, even without a leader, and how the leader learns of
// newcomers, of formats and of hashes.
const (
	greetEvery = time.Second
	// They greet more often while the log grows, to learn how far each has got. They also do while a
	// member is missing, to reach any new node at its address before that node serves.
	greetSooner  = 200 * time.Millisecond
	probeTimeout = 2 * time.Second
	// A hello is renewed this often, and a node without a leader greets as often.
	refreshEvery = 100 * time.Millisecond
)

// hellos maps an address to the hello of the node that answered there.
type hellos map[string]api.Hello

func (n *Node) probe(ctx context.Context, addresses []string) hellos {
	found, _ := n.probeWithHTTP(ctx, addresses)
	return found
}

// probeWithHTTP also returns the addresses at which an HTTP server answered, sorted.
func (n *Node) probeWithHTTP(ctx context.Context, addresses []string) (found hellos, httpPorts []string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found = hellos{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		probes.Go(func() {
			hello, err := n.network.Probe(ctx, address)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && hello.Node != "" {
				found[address] = hello
			} else if errors.Is(err, api.ErrHTTPPort) {
				httpPorts = append(httpPorts, address)
			}
		})
	}
	probes.Wait()
	slices.Sort(httpPorts)
	return found, httpPorts
}

// locate returns the first of some addresses at which a node answers.
func (s hellos) locate(node string, addresses ...string) string {
	for _, address := range addresses {
		if s[address].Node == node {
			return address
		}
	}
	return ""
}

// knownAddresses has the addresses at which members last answered, where those differ from the
// configured ones.
type knownAddresses struct {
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

// introduce updates the hello with which this node greets others.
func (n *Node) introduce(self storage.Identity) {
	n.introducing.Lock()
	defer n.introducing.Unlock()
	if n.ctx.Err() != nil {
		return // The last hello may say why the node stopped.
	}
	hello := helloOf(self, n.config.Peers)
	n.seen.mu.Lock()
	hello.Address = n.seen.self
	n.seen.mu.Unlock()
	r := n.raft.Load()
	if r != nil {
		hello.Applied, hello.Digest = n.fsm.Index(), n.fsm.Digest()
		hello.Term, hello.Leads = r.CurrentTerm(), n.leading.Load() != nil
		for _, server := range servers(r) {
			hello.Members = append(hello.Members, api.Member{ID: string(server.ID), Address: string(server.Address)})
		}
	}
	hello.Progress = n.progress.Report(r)
	n.network.Introduce(hello)
}

func (n *Node) refreshHello(self storage.Identity) {
	for n.introduce(self); await.Sleep(n.ctx, refreshEvery); {
		n.introduce(self)
	}
}

// greeted acts on a peer's hello before the connection carries any of Raft's requests.
func (n *Node) greeted(self storage.Identity, theirs api.Hello) {
	n.greetings.RLock()
	defer n.greetings.RUnlock()
	if n.ctx.Err() != nil || theirs.Node == self.Node || n.stopIfDisplaced(self, theirs) {
		return
	}
	if theirs.Cluster == self.Cluster {
		n.progress.Compare(theirs)
		n.stopIfOldSoleVoter(self, theirs.Node)
		n.introduce(self)
	}
}

// addresses returns every address at which a member may be.
func (n *Node) addresses(members []raft.Server) []string {
	addresses := slices.Concat(n.config.Peers, n.network.Callers())
	for _, m := range members {
		addresses = append(addresses, string(m.Address), n.addressOf(m.ID, m.Address))
	}
	return addresses
}

// greetBriefly exchanges hellos with the members that answer quickly.
func (n *Node) greetBriefly(ctx context.Context, self storage.Identity) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	members := self.Members().Servers
	if r := n.raft.Load(); r != nil {
		members = servers(r)
	}
	n.probe(ctx, n.addresses(members))
}

var errRemoved = errors.New(`this node has been removed from its cluster; to bring it back, delete its data directory, start it again and run "allot member add"`)

func (n *Node) greetPeers(self storage.Identity, r *raft.Raft) {
	// A leader that is cut off may have an outdated list of members, but it soon steps down. So the node
	// believes that it was removed only after this many greetings in a row.
	const removalConfirmations = 3
	n.stopIfOldSoleVoter(self, "") // It may have been told before Raft knew the members.
	wasForeign, wasHTTP := map[string]bool{}, map[string]bool{}
	for timesRemoved := 0; ; {
		members, committed, wasRolledBack := servers(r), r.CommitIndex(), n.progress.RolledBack()
		addresses := n.addresses(members)
		found, httpPorts := n.probeWithHTTP(n.ctx, addresses)
		for _, address := range httpPorts {
			if !wasHTTP[address] {
				n.log.Warn("a peer's or member's address is wrong", "address", address, "error", api.ErrHTTPPort)
			}
			wasHTTP[address] = true
		}
		if wasRolledBack {
			n.progress.SetTarget(found)
		}
		n.noteAddresses(self, members, found, addresses)
		for _, m := range members {
			address := string(m.Address)
			isForeign := found[address].Cluster != "" && found[address].Cluster != self.Cluster
			if isForeign && !wasForeign[address] {
				n.log.Warn("the node at a member's address is in another cluster, and is turned away; whichever is wrong needs an empty data directory",
					"member", nodeid.Name(string(m.ID)), "address", address)
			}
			wasForeign[address] = isForeign
		}

		timesRemoved++
		if !found.showRemoved(self, r.CurrentTerm()) {
			timesRemoved = 0
		} else if timesRemoved == removalConfirmations {
			n.stop(errRemoved)
			_ = n.network.Close() // Close reports it.
		}
		missing := slices.ContainsFunc(members, func(m raft.Server) bool {
			return string(m.ID) != self.Node && found.locate(string(m.ID), addresses...) == ""
		})
		for waited := refreshEvery; ; waited += refreshEvery {
			if !await.Sleep(n.ctx, refreshEvery) {
				return
			}
			leader, _ := r.LeaderWithID()
			sooner := missing || r.CommitIndex() != committed || n.progress.RolledBack()
			if waited >= greetEvery || timesRemoved == 0 && (leader == "" || sooner && waited >= greetSooner) {
				break
			}
		}
	}
}

func (s hellos) showRemoved(self storage.Identity, term uint64) bool {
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

func (n *Node) noteAddresses(self storage.Identity, members []raft.Server, found hellos, probed []string) {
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

// readable returns the newest format that every member has said it reads, or 0 if one has not said.
func (s hellos) readable(members []raft.Server) uint32 {
	newest := fsm.Format
	for _, m := range members {
		if hello := s[string(m.Address)]; hello.Node == string(m.ID) {
			newest = min(newest, hello.Format)
		} else if !nodeid.Expected(m.ID) {
			return 0
		}
	}
	return newest
}
