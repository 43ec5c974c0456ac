package simulation

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/allot/allot/cluster"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
	"github.com/allot/allot/server"
)

// electionTimeout is half of the default, and the faults are shorter to match, so that a seed has more of them for its cost.
const electionTimeout = 150 * time.Millisecond

// A machine runs one node's servers, one after another.
type machine struct {
	world       *world
	disk        disk
	credentials *security.Credentials
	rolledBack  bool // and no server has started Raft since
}

// A process is the goroutines of one server. They cannot be killed, so once it has died
// they are cut off from the network and the disk, and are left to shut the server down.
type process struct {
	*machine
	id     int
	node   *testbed.Node
	server *chaos.Server

	conns   []*conn
	resumed chan struct{} // nil unless it is paused
	exited  chan struct{}
}

func dataDir(dir string) string { return filepath.Join(dir, "data") }

func (m *machine) DataDir() string { return dataDir(m.disk.dir) }

func (m *machine) CutPower() error {
	m.disk.root.cutPower([]float64{0, 0.5, 0.9}[rand.IntN(3)])
	return nil
}

func (m *machine) EditData(change func(dataDir string) error) error {
	if err := m.disk.mount(m.world.dir); err != nil {
		return err
	}
	dir := m.disk.dir
	err := errors.Join(change(dataDir(dir)), m.disk.unmount(), os.RemoveAll(dir))
	m.disk.root.settle()
	return err
}

func (m *machine) Start(orders chaos.Orders, node *testbed.Node) (testbed.Process, error) {
	if err := m.disk.mount(m.world.dir); err != nil {
		return nil, err
	}
	w, dir := m.world, m.disk.dir
	p := &process{machine: m, id: len(w.processes), node: node, exited: make(chan struct{})}
	p.server, w.processes = &chaos.Server{Host: p}, append(w.processes, p)
	config := cluster.Config{Name: node.Name, DataDir: dataDir(dir), Advertise: node.Raft, ElectionTimeout: electionTimeout, Logger: p.logger()}
	if !orders.Alone {
		config.Peers, p.server.Witness = w.peers, &witness{process: p}
	}
	m.rolledBack = m.rolledBack || orders.OldCopy
	p.Obey(orders)
	http, raft := w.network.listen(p, node.HTTP), w.network.listen(p, node.Raft)
	go func() {
		Runtime.Enter(p.id)
		defer os.RemoveAll(dir) //nolint:errcheck // The whole simulation's is removed too.
		s, err := server.Start(config, m.credentials, http, raft)
		if err == nil {
			select {
			case <-s.Done():
			case <-p.exited:
			}
			err = errors.Join(s.Err(), s.Kill())
		}
		if !p.dead() {
			config.Logger.Error("stopped", "error", err)
			p.Die()
			node.Stopped(true, fmt.Sprint(err))
		}
	}()
	return p, nil
}

// logger writes the time since the start, which no jump of the wall clock moves.
func (p *process) logger() hclog.Logger {
	if p.world.log == nil {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{
		Name: p.node.Name, Level: hclog.Debug, Output: p.world.log, TimeFormat: "04:05.0000",
		TimeFn:  func() time.Time { return time.Time{}.Add(p.node.Recorder.Now()) },
		Exclude: func(hclog.Level, string, ...any) bool { return p.dead() },
	})
}

func (p *process) dead() bool { return p != nil && isClosed(p.exited) }

func (p *process) Exited() <-chan struct{} { return p.exited }

func (p *process) Obey(orders chaos.Orders) {
	defer Runtime.Enter(Runtime.Process())
	Runtime.Enter(p.id)
	p.server.Obey(orders)
}

// Signal pauses a process only at the network and the disk. Its timers go on.
func (p *process) Signal(signal syscall.Signal) error {
	switch {
	case signal == syscall.SIGKILL:
		p.Die()
	case signal == syscall.SIGSTOP && p.resumed == nil:
		p.resumed = make(chan struct{})
	case signal == syscall.SIGCONT:
		p.resume()
	}
	return nil
}

func (p *process) resume() {
	if p.resumed != nil {
		close(p.resumed)
		p.resumed = nil
	}
}

func (p *process) awaitResumed() {
	for p != nil && p.resumed != nil {
		<-p.resumed
	}
}

func (p *process) Note(what string) {
	if !p.dead() {
		p.node.Note(what)
	}
}

// Die sometimes lets the peers find out only late, as when a machine has lost its power.
func (p *process) Die() {
	if p.dead() {
		return
	}
	p.logger().Warn("=== died")
	close(p.exited)
	if err := p.disk.unmount(); err != nil {
		p.node.Recorder.Mishap(fmt.Sprint("the test itself failed: ", err))
	}
	unseen := []time.Duration{0, 0, 1500 * time.Millisecond}[rand.IntN(3)]
	for _, c := range p.conns {
		c.closeUnseenFor(unseen)
	}
	p.resume()
}

func (p *process) Write(fd int, data []byte, offset int64) error {
	if p.dead() {
		return nil
	}
	return p.disk.noteWrite(fd, data, int(offset))
}

// Sync takes time, in which a crash finds the writes unsynced.
func (p *process) Sync(fd int) error {
	if p.dead() {
		return nil
	}
	end, err := p.disk.beginSync(fd)
	if err != nil {
		return err
	}
	time.Sleep(p.world.syncTime/2 + rand.N(p.world.syncTime))
	if p.awaitResumed(); !p.dead() {
		end()
	}
	return nil
}
