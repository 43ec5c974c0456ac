// Package chaos is the part of the fault tests that runs inside a server. No
// release has it: the tests link it in through an overlay of the build.
package chaos

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Orders are all the faults that are in force. Each replaces the one before.
type Orders struct {
	// Crash is a point given to [Around], with "/before" or "/after". The server first passes it CrashAfter times.
	Crash      string
	CrashAfter int

	DiskFull  bool
	SyncDelay time.Duration
	// ClockSeconds is added to the wall clock.
	ClockSeconds int64
	// OldCopy keeps Raft from starting until a peer has said that it saw the node with more. Allot promises nothing until then.
	OldCopy bool
	// Alone starts the server without its peers.
	Alone bool
}

// What a server notes, besides the points at which it crashes.
const (
	NoteDiskFull = "full"
	NoteSlowSync = "slow"
	NoteClock    = "clock"
	NoteTold     = "told"
	NoteRaft     = "raft" // It is about to start Raft.
)

// A Host is what a server runs on: a process, or a simulation of one.
type Host interface {
	// Note names a fault that has taken effect.
	Note(what string)
	// Die is kill -9. If it returns, nothing that the server does afterwards can be seen.
	Die()
	// Write comes before each pwrite.
	Write(fd int, data []byte, offset int64) error
	// Sync takes the place of each fsync and fdatasync.
	Sync(fd int) error
}

// A Server is one start of a node.
type Server struct {
	Host    Host
	Witness Witness

	skew atomic.Int64

	mu     sync.Mutex
	orders Orders
	noted  map[string]bool // since the orders came
	told   bool
}

// Current returns the server that the calling goroutine belongs to, or nil. It must not block.
var Current = func() *Server { return nil }

// Obey puts orders in force. The caller must belong to the server.
func (s *Server) Obey(orders Orders) {
	s.mu.Lock()
	s.orders, s.noted = orders, map[string]bool{}
	s.mu.Unlock()
	before := time.Now().Round(0)
	if s.skew.Swap(orders.ClockSeconds) != orders.ClockSeconds && time.Since(before).Abs() > time.Second {
		s.note(NoteClock)
	}
}

func (s *Server) inForce() Orders {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orders
}

func (s *Server) note(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.noted[what] {
		s.noted[what] = true
		s.Host.Note(what)
	}
}

func (s *Server) crashIfOrdered(point, side string) {
	s.mu.Lock()
	crash, reached := s.orders.Crash, false
	if len(crash) == len(point)+len(side) && crash == point+side {
		reached = s.orders.CrashAfter <= 0
		s.orders.CrashAfter--
	}
	s.mu.Unlock()
	if reached {
		s.note(crash)
		s.Host.Die()
	}
}

// Around marks both ends of a function as points to crash at: defer Around("append")().
func Around(point string) (after func()) {
	s := Current()
	if s == nil {
		return func() {}
	}
	s.crashIfOrdered(point, "/before")
	return func() { s.crashIfOrdered(point, "/after") }
}

// Skew is what [time.Now] adds to the wall clock, in seconds. The runtime calls it where nothing may block.
func Skew() int64 {
	if s := Current(); s != nil {
		return s.skew.Load()
	}
	return 0
}

// Write comes before each pwrite.
func Write(fd int, data []byte, offset int64) error {
	s := Current()
	switch {
	case s == nil:
		return nil
	case s.inForce().DiskFull:
		s.note(NoteDiskFull)
		return syscall.ENOSPC
	}
	return s.Host.Write(fd, data, offset)
}

// Sync takes the place of each fsync and fdatasync. A full disk can show itself here first, as with delayed allocation.
func Sync(fd int) error {
	s := Current()
	if s == nil {
		return nil
	}
	defer Around("sync")()
	switch o := s.inForce(); {
	case o.DiskFull:
		s.note(NoteDiskFull)
		return syscall.ENOSPC
	case o.SyncDelay > 0:
		s.note(NoteSlowSync)
		time.Sleep(o.SyncDelay)
	}
	return s.Host.Sync(fd)
}

// Told says that a peer has seen this node with entries that it lacks.
func Told() {
	if s := Current(); s != nil {
		s.mu.Lock()
		s.told = true
		s.mu.Unlock()
		s.note(NoteTold)
	}
}

// Untold reports whether the server must still wait to start Raft, because of [Orders.OldCopy].
func Untold() bool {
	s := Current()
	s.mu.Lock()
	untold := s.orders.OldCopy && !s.told
	s.mu.Unlock()
	if !untold {
		s.note(NoteRaft)
	}
	return untold
}
