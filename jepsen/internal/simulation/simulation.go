// Package simulation runs a whole cluster with its clients in one process, on the fake clock of
// testing/synctest, a network in memory, and disks that lose or tear what was not synced.
//
// It needs the runtime that package build makes. In that, one goroutine runs
// at a time and until it blocks, so nothing here takes a lock.
package simulation

import (
	"context"
	crand "crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// A Scheduler is what package build adds to the runtime.
type Scheduler struct {
	// Seed fixes the order of events in a bubble. Zero ends that.
	Seed func(uint64)
	// Process returns the number of the calling goroutine's, and Enter sets it. Zero is none.
	Process func() int
	Enter   func(process int)
}

// Runtime must be set before [Run] is called.
var Runtime Scheduler

// A world is one simulation.
type world struct {
	Setup
	dir       string
	log       io.Writer // nil unless one is wanted
	network   *network
	peers     []string
	processes []*process // by number
	replicas  *check.Replicas
	stop      context.CancelFunc
	// rewound says that a recovery has begun another history, which the checker of replicas does not follow.
	rewound bool
}

var current = new(world)

func currentProcess() *process {
	if id := Runtime.Process(); id < len(current.processes) {
		return current.processes[id]
	}
	return nil
}

// Run simulates a setup, and returns its history and the verdict on its replicas. The nodes write to a log, unless that is nil.
func Run(t *testing.T, setup Setup, log io.Writer) (h *history.History, _ check.Verdict, err error) {
	w := &world{Setup: setup, log: log, processes: []*process{nil}, replicas: check.NewReplicas(setup.stateEvery)}
	if w.dir, err = os.MkdirTemp("", "allot-simulation-"); err != nil {
		return nil, check.Verdict{}, err
	}
	current, chaos.Sizes = w, setup.sizes
	chaos.Current = func() *chaos.Server {
		if p := currentProcess(); p != nil {
			return p.server
		}
		return nil
	}
	crand.Reader = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, setup.Seed)))
	inBubble(t, setup.Seed, func() { h, err = w.run() })
	return h, w.replicas.Verdict, errors.Join(err, os.RemoveAll(w.dir))
}

func inBubble(t *testing.T, seed uint64, run func()) {
	runtime.GC()
	runtime.GC() // Two empty every sync.Pool, whose buffers decide how writes are split.
	Runtime.Seed(2*seed + 1)
	defer Runtime.Seed(0)
	// A node whose disk has failed leaves goroutines behind, which synctest reports with a panic.
	defer func() {
		if cause := recover(); cause != nil && !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain") {
			panic(cause)
		}
	}()
	synctest.Test(t, func(*testing.T) { run() })
}

func (w *world) run() (h *history.History, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go collectGarbage(ctx)
	ctx, w.stop = context.WithCancel(ctx)
	recorder := history.NewRecorder()
	bed, err := w.build(recorder)
	if err != nil {
		return nil, err
	}
	w.Rewinding = func() { w.rewound = true }
	err = w.Run(ctx, bed, recorder)
	bed.Close()
	if len(w.replicas.Violations) > 0 {
		err = nil // It only says that the run was ended.
	}
	recorder.With(func(recorded *history.History) { h = new(*recorded) })
	time.Sleep(6 * time.Second) // The servers and the clients end their goroutines.
	return h, err
}

// collectGarbage does so only while every goroutine is blocked, since the collector would otherwise change their order.
func collectGarbage(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(15 * time.Second) {
		synctest.Wait()
		runtime.GC()
	}
}

func (w *world) build(recorder *history.Recorder) (*testbed.Testbed, error) {
	bed := &testbed.Testbed{Network: new(testbed.Network)}
	w.network = &network{rules: bed.Network, latency: w.latency, owners: map[netip.Addr]string{}, listeners: map[netip.AddrPort]*listener{}}
	if w.clientLoss > 0 {
		bed.Network.Impose(&testbed.Rule{Cut: w.clientLoss, Covers: func(from, to string) bool { return from == testbed.Clients || to == testbed.Clients }})
	}
	credentials := security.Open()
	var hosts []string
	for i := range w.nodes {
		hosts = append(hosts, fmt.Sprint("192.0.2.", i+1))
	}
	if w.tls {
		var err error
		if credentials, bed.TLS, err = issue(w.dir, hosts); err != nil {
			return nil, err
		}
	}
	for i, host := range hosts {
		m := &machine{world: w, disk: disk{root: newDirectory()}, credentials: credentials}
		n := &testbed.Node{Name: fmt.Sprint("n", i+1), HTTP: host + ":7460", Raft: host + ":7470", Machine: m, Recorder: recorder}
		w.network.owners[netip.MustParseAddr(host)] = n.Name
		bed.Nodes, w.peers = append(bed.Nodes, n), append(w.peers, n.Raft)
	}
	return bed, nil
}

// issue makes one certificate for all the nodes.
func issue(dir string, hosts []string) (*security.Credentials, *tls.Config, error) {
	pairs, err := security.Issue(dir, []string{"node"}, hosts)
	if err != nil {
		return nil, nil, err
	}
	authority, readErr := os.ReadFile(pairs[0].Cert)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	credentials, err := security.Load(security.Files{CA: pairs[0].Cert, Cert: pairs[1].Cert, Key: pairs[1].Key})
	return credentials, &tls.Config{RootCAs: roots}, errors.Join(readErr, err)
}
