// Package testbed is a cluster that can be given faults. [Start] makes one of real processes.
package testbed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/history"
)

// A Testbed is a cluster and its network.
type Testbed struct {
	Nodes   []*Node
	Network *Network
	// TLS is how clients verify the nodes, or nil.
	TLS  *tls.Config
	stop context.CancelFunc
}

// Start runs server processes on loopback, with a proxy in front of each port. It keeps each node's disk and log in a directory.
func Start(binary, dir string, nodes int, recorder *history.Recorder) (*Testbed, error) {
	ctx, stop := context.WithCancel(context.Background())
	bed := &Testbed{Network: &Network{ctx: ctx}, stop: stop}
	// A loopback address of its own keeps a run's ports from being taken while a node is down.
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	var peers []string
	var machines []*realMachine
	for i := range nodes {
		name := fmt.Sprint("n", i+1)
		m := &realMachine{dir: filepath.Join(dir, name)}
		n := &Node{Name: name, Machine: m, Recorder: recorder}
		http, raft := net.JoinHostPort(host, fmt.Sprint(17460+i)), net.JoinHostPort(host, fmt.Sprint(17470+i))
		var httpErr, raftErr error
		n.HTTP, httpErr = bed.Network.proxy(name, http, client)
		n.Raft, raftErr = bed.Network.proxy(name, raft, peer)
		if err := errors.Join(httpErr, raftErr, chaos.NewDisk(m.dir).Settle()); err != nil {
			stop()
			return nil, err
		}
		m.command = []string{binary, "server", "--name", name, "--data-dir", m.DataDir(), "--http-addr", http, "--raft-addr", raft, "--advertise-addr", n.Raft}
		bed.Nodes, machines, peers = append(bed.Nodes, n), append(machines, m), append(peers, n.Raft)
	}
	for i, n := range bed.Nodes {
		machines[i].peers = strings.Join(peers, ",")
		n.Start()
	}
	return bed, nil
}

// Endpoints are the addresses for clients.
func (b *Testbed) Endpoints() (endpoints []string) {
	for _, n := range b.Nodes {
		endpoints = append(endpoints, n.HTTP)
	}
	return endpoints
}

// Close ends every process and proxy.
func (b *Testbed) Close() {
	for _, n := range b.Nodes {
		n.Kill()
	}
	if b.stop != nil {
		b.stop()
	}
}
