package testbed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/history"
)

// A Machine is a disk, and a way to run a server on it. Only DataDir may be called while a server runs.
type Machine interface {
	Start(chaos.Orders, *Node) (Process, error)
	// CutPower loses what was not synced.
	CutPower() error
	// EditData lets a function change the data directory for good.
	EditData(change func(dataDir string) error) error
	// DataDir is that of the server that runs.
	DataDir() string
}

// A Process is a server that was started. It calls [Node.Note], and [Node.Stopped] if it stops by itself.
type Process interface {
	Obey(chaos.Orders)
	// Signal takes SIGKILL, SIGSTOP and SIGCONT.
	Signal(syscall.Signal) error
	Exited() <-chan struct{}
}

// A Node is a server that is started in the same way every time. Faults may
// overlap, so each method does what it can in whatever state it finds the node.
type Node struct {
	Name string
	// HTTP and Raft are the addresses at which it is reached.
	HTTP, Raft string
	Machine    Machine
	Recorder   *history.Recorder

	mu      sync.Mutex // held while the process starts or is killed, and while its files change
	process Process
	orders  chaos.Orders

	notesMu sync.Mutex
	notes   map[string]int
	excuses []*Cause
}

// A Cause matches the message of a node that stops by itself. The node notes it then.
type Cause string

// The causes for which a fault may let a node stop.
const (
	FullDisk  Cause = "no space left on device"
	Damage    Cause = "data-dir: |starting from |the storage in "
	Removed   Cause = "has been removed from its cluster"
	Displaced Cause = "has formed a cluster of its own"
	Replaced  Cause = `has been replaced through "allot recover"`
)

func (n *Node) up() bool {
	if n.process == nil {
		return false
	}
	select {
	case <-n.process.Exited():
		return false
	default:
		return true
	}
}

// Up reports whether the process exists.
func (n *Node) Up() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.up()
}

// Start starts the node, unless it is up.
func (n *Node) Start() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.up() {
		return
	}
	var err error
	n.process, err = n.Machine.Start(n.orders, n)
	n.must(err)
}

func (n *Node) must(err error) {
	if err != nil {
		n.Recorder.Mishap(fmt.Sprintf("the test itself failed on %s: %v", n.Name, err))
	}
}

// Note counts something that the server has noted.
func (n *Node) Note(what string) {
	n.notesMu.Lock()
	defer n.notesMu.Unlock()
	if n.notes == nil {
		n.notes = map[string]int{}
	}
	n.notes[what]++
}

// Stopped lets a node stop only in order, with a message, and only for a cause.
func (n *Node) Stopped(inOrder bool, message string) {
	n.notesMu.Lock()
	causes := slices.Clone(n.excuses)
	n.notesMu.Unlock()
	// A restart is the documented cure for a transfer that another fault has interrupted.
	excused := strings.Contains(message, "a transfer of leadership is stuck")
	for _, cause := range causes {
		if regexp.MustCompile(string(*cause)).MatchString(message) {
			excused = true
			n.Note(string(*cause))
		}
	}
	if !inOrder || !excused {
		n.Recorder.Mishap(fmt.Sprintf("%s stopped at %v with %.300q", n.Name, n.Recorder.Now(), message))
	}
}

// AllowExit lets the node stop of its own accord for a cause, until the function is called.
func (n *Node) AllowExit(cause Cause) (end func()) {
	n.notesMu.Lock()
	defer n.notesMu.Unlock()
	n.excuses = append(n.excuses, &cause)
	return func() {
		n.notesMu.Lock()
		defer n.notesMu.Unlock()
		n.excuses = slices.DeleteFunc(n.excuses, func(c *Cause) bool { return c == &cause })
	}
}

// Signal reports whether there was a process to take the signal.
func (n *Node) Signal(signal syscall.Signal) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.up() && n.process.Signal(signal) == nil
}

// Kill is kill -9. It reports whether the node was up.
func (n *Node) Kill() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.kill()
}

func (n *Node) kill() bool {
	if !n.up() {
		return false
	}
	_ = n.process.Signal(syscall.SIGKILL) // It may just have died.
	<-n.process.Exited()
	return true
}

// CutPower kills the node, and loses what it has not synced.
func (n *Node) CutPower() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.kill()
	n.must(n.Machine.CutPower())
}

// EditData kills the node, and lets a function change its data directory for good, and the orders that it next starts with.
func (n *Node) EditData(change func(dataDir string) error, orders ...func(*chaos.Orders)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.kill()
	n.must(n.Machine.EditData(change))
	for _, change := range orders {
		change(&n.orders)
	}
}

// EditLiveData lets a function change the files under the node, if it is up. A power cut may undo that.
func (n *Node) EditLiveData(change func(dataDir string) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.up() {
		n.must(change(n.Machine.DataDir()))
	}
}

// Order changes the faults inside the node. They outlast a restart.
func (n *Node) Order(change func(*chaos.Orders)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.orders)
	if n.up() {
		n.process.Obey(n.orders)
	}
}

// Watch returns a function that reports whether the node has noted something since.
func (n *Node) Watch(note string) (noted func() bool) {
	count := func() int {
		n.notesMu.Lock()
		defer n.notesMu.Unlock()
		return n.notes[note]
	}
	before := count()
	return func() bool { return count() > before }
}
