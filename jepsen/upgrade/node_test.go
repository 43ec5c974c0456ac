//go:build upgrade

package upgrade

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A node is "allot server", which keeps its flags and its directory when its binary changes.
type node struct {
	t                            *testing.T
	name, dir, http, raft, peers string
	electionTimeout              time.Duration

	binary  binary
	process *os.Process
	exited  chan struct{}
	exit    error // set before exited is closed
}

// freeAddresses stays below the ports that the kernel hands out, which could be taken while a node is down.
func freeAddresses(t *testing.T, n int) (addresses []string) {
	for len(addresses) < n {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(10_000))); err == nil {
			defer func() { require.NoError(t, listener.Close()) }()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses
}

func (n *node) start(b binary) {
	log, err := os.Create(n.dir + ".log")
	require.NoError(n.t, err)
	defer log.Close()
	cmd := exec.Command(string(b), "server", "--name", n.name, "--data-dir", n.dir,
		"--http-addr", n.http, "--raft-addr", n.raft, "--peers", n.peers, "--election-timeout", n.electionTimeout.String())
	cmd.Stderr = log
	require.NoError(n.t, cmd.Start())
	n.binary, n.process, n.exited = b, cmd.Process, make(chan struct{})
	go func() {
		n.exit = cmd.Wait()
		close(n.exited)
	}()
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return true
	}
}

// wait returns how the process ended.
func (n *node) wait() error {
	select {
	case <-n.exited:
	case <-time.After(patience):
		require.FailNow(n.t, n.name+" is still running")
	}
	return n.exit
}

func (n *node) stop() {
	require.NoError(n.t, n.process.Signal(syscall.SIGTERM), n.name)
	require.NoError(n.t, n.wait(), n.name)
}

func (n *node) kill() {
	require.NoError(n.t, n.process.Kill(), n.name)
	require.ErrorContains(n.t, n.wait(), "killed", n.name)
}

// log returns what the node has written since its last start.
func (n *node) log() string {
	text, err := os.ReadFile(n.dir + ".log")
	require.NoError(n.t, err)
	return string(text)
}

// snapshots lists the node's finished snapshots.
func (n *node) snapshots() (finished []string) {
	paths, err := filepath.Glob(filepath.Join(n.dir, "snapshots", "*"))
	require.NoError(n.t, err)
	for _, path := range paths {
		if !strings.HasSuffix(path, ".tmp") {
			finished = append(finished, path)
		}
	}
	return finished
}
