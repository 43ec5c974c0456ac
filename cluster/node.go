// Package cluster runs one Raft node: the forming of the cluster, its members,
// proposals, linearizable reads, and the leader's duties. The node's files are in
// cluster/internal/storage, and the workarounds for Raft's defects in cluster/internal/raftfix.
//
// This package is for Allot's own use. Its Go names may change in any release.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/sync/singleflight"

	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/cluster/internal/progress"
	"github.com/allot/allot/cluster/internal/raftfix"
	"github.com/allot/allot/cluster/internal/storage"
	"github.com/allot/allot/fsm"
)

// A Network connects a node to its peers.
type Network interface {
	// The stream layer must carry nothing between nodes of different clusters,
	// or for a node that has none. It is dialled with node@address, and must not
	// connect to any other node there. Close must end its connections too.
	raft.StreamLayer
	// Introduce sets the hello, in which the node describes itself to its peers.
	Introduce(api.Hello)
	// OnGreeting sets a function that is given the peer's hello on every
	// connection, made by either side, before that carries anything else.
	OnGreeting(func(api.Hello))
	// Probe asks a peer for its hello.
	Probe(ctx context.Context, address string) (api.Hello, error)
	// Callers returns the addresses that members who called lately have given as theirs.
	Callers() []string
}

// A Node is one member of a cluster.
type Node struct {
	config  Config
	tuning  tuning
	log     hclog.Logger
	network Network
	store   *storage.Store
	overlap *storage.Overlap // the store, as Raft has it
	fsm     *fsm.FSM

	applyStart atomic.Pointer[applyStart] // nil while the state machine is idle
	views      singleflight.Group
	lastAlarms atomic.Pointer[[]api.Alarm] // the replicated ones; never nil

	progress *progress.Tracker
	// greetings is held for reading while a peer's hello is handled, and for writing to wait for all that are.
	greetings   sync.RWMutex
	introducing sync.Mutex // so that an older hello never replaces a newer
	displacing  sync.Mutex // held while the node tells the other members why it stops

	seen      knownAddresses
	formation atomic.Pointer[formationStatus]
	raft      atomic.Pointer[raft.Raft]  // nil until the cluster is formed
	transport *raftfix.Transport         // set before raft is
	leading   atomic.Pointer[leaderTerm] // nil unless the node leads and its state is current

	ctx      context.Context // ends when the node is closed or fails
	stop     context.CancelCauseFunc
	finished chan struct{} // closed when run returns
	close    func() error
}

// formationStatus is the ID of the node's cluster, or the reason for which it has none yet.
type formationStatus struct{ cluster, waiting string }

var errClosed = errors.New("the node was closed")

// Open starts a node, which takes over the network. It returns at once, and
// forms or rejoins its cluster in the background.
func Open(config Config, network Network) (*Node, error) { return open(config, network, tuning{}) }

func open(config Config, network Network, tuning tuning) (_ *Node, err error) {
	config.ElectionTimeout = cmp.Or(config.ElectionTimeout, DefaultElectionTimeout)
	tuning.verifyEvery = cmp.Or(tuning.verifyEvery, verifyEvery)
	config.Peers = slices.Sorted(slices.Values(config.Peers))
	n := &Node{config: config, tuning: tuning, log: cmp.Or(config.Logger, hclog.NewNullLogger()), network: network, finished: make(chan struct{})}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.formation.Store(&formationStatus{waiting: "it is starting"})
	n.lastAlarms.Store(new([]api.Alarm))
	n.fsm, n.close = fsm.New(n.fail), sync.OnceValue(n.shutdown)
	if err = config.check(); err == nil {
		n.store, err = storage.Open(config.DataDir, config.Name, n.log, n.fail, tuning.storage)
	}
	if err != nil {
		n.stop(err)
		return nil, errors.Join(err, network.Close())
	}
	n.overlap = storage.NewOverlap(n.store, n.leadsOthers)
	n.progress = progress.NewTracker(n.store, n.log)
	go func() {
		defer close(n.finished)
		if err := n.run(); err != nil {
			n.stop(err)
		}
	}()
	return n, nil
}

func (n *Node) run() error {
	if err := checkDisplaced(n.config.DataDir); err != nil {
		return err
	}
	self, err := n.identify()
	if err != nil {
		return err
	}
	if err := n.progress.Load(self); err != nil {
		return fmt.Errorf("starting from %s: %w\n%s", n.config.DataDir, err, storage.Remedy)
	}
	n.network.OnGreeting(func(theirs api.Hello) { n.greeted(self, theirs) })
	n.introduce(self)
	// A node whose cluster has been replaced should learn so before it can be elected.
	n.greetBriefly(n.ctx, self)
	if n.ctx.Err() != nil {
		return context.Cause(n.ctx)
	}
	n.transport = raftfix.NewTransport(n.ctx, n.network, raftfix.Node{
		ID: self.Node, Log: n.log, Store: n.overlap, Progress: n.progress, ReplicatesTo: n.replicatesTo, AddressOf: n.addressOf,
	})
	r, err := n.startRaft(self)
	if err != nil {
		return errors.Join(fmt.Errorf("starting from %s: %w\n%s", n.config.DataDir, err, storage.Remedy), n.transport.Close())
	}
	n.raft.Store(r)
	n.formation.Store(&formationStatus{cluster: self.Cluster})
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { n.transport.FilterRequests(r) })
	background.Go(func() { n.progress.SaveRegularly(n.ctx) })
	background.Go(func() { n.refreshHello(self) })
	background.Go(func() { n.greetPeers(self, r) })
	background.Go(func() { n.startJournal(self) })
	background.Go(func() { n.store.Compact(n.ctx, r) })
	background.Go(func() { raftfix.WatchLeader(n.ctx, n.log, r) })
	n.followLeadership(r)
	return nil
}

// fail stops the node for good. Its caller may be one of Raft's goroutines, so it waits for nothing.
func (n *Node) fail(err error) {
	n.stop(fmt.Errorf("%w; this node has stopped to protect the cluster, whose other nodes carry on\n%s", err, storage.Remedy))
	go func() { _ = n.Close() }() // Err has the cause.
}

// Done is closed when the node has failed, or is being closed.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns the reason for which the node stopped of its own accord, if it did.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close stops the node as a crash would, except that it releases its files. Call [Node.HandOver] first.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutdown() error {
	n.stop(errClosed)
	n.displacing.Lock()
	err := n.network.Close()
	n.displacing.Unlock()
	stopped := make(chan error, 1)
	go func() {
		<-n.finished
		var err error
		if r := n.raft.Load(); r != nil {
			err = r.Shutdown().Error()
		}
		n.overlap.Drain()
		n.greetings.Lock()
		defer n.greetings.Unlock()
		stopped <- errors.Join(err, n.progress.Close())
	}()
	select {
	case stopErr := <-stopped:
		return errors.Join(err, stopErr, n.store.Close())
	case <-n.store.Failed():
		// Raft's goroutines are stuck in the store, and closing it may hang too.
		go func() { _ = n.store.Close() }()
		return err
	}
}

// FSM returns this node's replica, which may be behind the cluster.
func (n *Node) FSM() *fsm.FSM { return n.fsm }

// Leader returns the Raft address of the leader, or "" if none is known, and whether it is this node.
func (n *Node) Leader() (address string, self bool) {
	r := n.raft.Load()
	if r == nil || n.ctx.Err() != nil {
		return "", false
	}
	_, leader := r.LeaderWithID()
	for _, server := range servers(r) {
		if server.ID == leader {
			address = n.addressOf(server.ID, server.Address)
		}
	}
	return address, r.State() == raft.Leader
}

// Cluster returns the ID of the node's cluster, or why it has none.
func (n *Node) Cluster() (id, waiting string) {
	s := n.formation.Load()
	return s.cluster, s.waiting
}

// Status describes this node alone. It does not wait for a slow entry.
func (n *Node) Status() api.Status {
	status := api.Status{ID: n.config.Name, Role: "follower", Alarms: slices.Concat(n.replicatedAlarms(), n.progress.Alarms())}
	status.AppliedIndex, status.Format, status.Applying = n.fsm.Index(), n.fsm.Format(), n.applying()
	status.Cluster, status.Waiting = n.Cluster()
	r := n.raft.Load()
	if r == nil {
		return status
	}
	if state := r.State(); state != raft.Shutdown {
		status.Role = strings.ToLower(state.String())
	}
	_, leader := r.LeaderWithID()
	status.Leader, status.Term = nodeid.Name(string(leader)), r.CurrentTerm()
	for _, server := range servers(r) {
		status.Votes = status.Votes || string(server.ID) == n.store.Identity.Node && server.Suffrage == raft.Voter
		status.Members = append(status.Members, api.Member{ID: nodeid.Name(string(server.ID)), Address: string(server.Address)})
	}
	status.Votes = status.Votes && !n.progress.RolledBack()
	return status
}
