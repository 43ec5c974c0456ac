package simulation

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/allot/allot/jepsen/internal/testbed"
)

// A network is TCP in memory: each connection keeps its order, and has no bound on what it holds.
type network struct {
	rules     *testbed.Network
	latency   time.Duration // the most that a message usually takes
	owners    map[netip.Addr]string
	listeners map[netip.AddrPort]*listener
}

type listener struct {
	address netip.AddrPort
	owner   *process
	waiting chan net.Conn
	closed  chan struct{}
}

func (n *network) listen(owner *process, address string) *listener {
	const backlog = 1024
	l := &listener{netip.MustParseAddrPort(address), owner, make(chan net.Conn, backlog), make(chan struct{})}
	n.listeners[l.address] = l
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.waiting:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	if !isClosed(l.closed) {
		close(l.closed)
	}
	return nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Dial takes the place of every dial, so nothing in a simulation can reach a real socket.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	n, caller, from := current.network, currentProcess(), testbed.Clients
	if caller != nil {
		from = caller.node.Name
	}
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	to := n.owners[target.Addr()]
	// Across a partition, a caller does not even learn that the port is closed.
	fate := n.rules.Fate(from, to, nil, caller.dead())
	// Even a dial that is cancelled takes time. Raft repeats one in a tight loop while it shuts down, and nothing would preempt that.
	time.Sleep(n.draw(rand.Uint64()))
	if fate.Delay > 0 {
		select {
		case <-time.After(fate.Delay):
		case <-ctx.Done():
		}
	}
	for _, lifted := range fate.Holds {
		select {
		case <-lifted:
		case <-ctx.Done():
		}
	}
	l := n.listeners[target]
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case fate.Cut || caller.dead() || l == nil || isClosed(l.closed) || l.owner.dead() || len(l.waiting) == cap(l.waiting):
		return nil, fmt.Errorf("dial %s: %w", address, syscall.ECONNREFUSED)
	}
	near, far := n.newConn(caller, from, target), n.newConn(l.owner, to, target)
	near.peer, far.peer = far, near
	l.waiting <- far
	return near, nil
}

// draw returns the time that a message takes. Now and then one takes far longer, and those on other connections overtake it.
func (n *network) draw(random uint64) time.Duration {
	const oneIn = 200
	if random%oneIn == 0 {
		return 1 + time.Duration(random/oneIn)%(30*n.latency)
	}
	return n.latency/4 + time.Duration(random/oneIn)%(n.latency*3/4)
}

// A conn is one end of a connection.
type conn struct {
	network *network
	owner   *process // nil for a client
	party   string
	address netip.AddrPort
	peer    *conn
	// random is its own, since net/http closes connections in the order of their addresses.
	random *rand.PCG

	incoming []segment
	deadline time.Time
	closed   bool
	reset    bool
	changed  chan struct{}
	timer    *time.Timer
}

// A segment without data is the end of its connection.
type segment struct {
	data  []byte
	due   time.Time
	holds []<-chan struct{}
}

func (n *network) newConn(owner *process, party string, address netip.AddrPort) *conn {
	c := &conn{network: n, owner: owner, party: party, address: address, random: rand.NewPCG(rand.Uint64(), 0), changed: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
	c.timer.Stop()
	if owner != nil {
		owner.conns = append(slices.DeleteFunc(owner.conns, func(c *conn) bool { return c.closed }), c)
	}
	return c
}

func (c *conn) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		c.owner.awaitResumed()
		now, until := time.Now(), c.deadline
		var lifted <-chan struct{}
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case c.reset:
			return 0, syscall.ECONNRESET
		case !until.IsZero() && !now.Before(until):
			return 0, os.ErrDeadlineExceeded
		case len(c.incoming) == 0:
		case now.Before(c.incoming[0].due):
			if until.IsZero() || c.incoming[0].due.Before(until) {
				until = c.incoming[0].due
			}
		default:
			next := &c.incoming[0]
			if next.holds = slices.DeleteFunc(next.holds, isClosed); len(next.holds) == 0 {
				return c.take(p)
			}
			lifted = next.holds[0]
		}
		if !until.IsZero() {
			c.timer.Reset(until.Sub(now))
		}
		select {
		case <-c.changed:
		case <-c.timer.C:
		case <-lifted:
		}
		c.timer.Stop()
	}
}

func (c *conn) take(p []byte) (int, error) {
	next := &c.incoming[0]
	if next.data == nil {
		return 0, io.EOF
	}
	n := copy(p, next.data)
	if next.data = next.data[n:]; len(next.data) == 0 {
		c.incoming = c.incoming[1:]
	}
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) {
	c.owner.awaitResumed()
	switch {
	case c.closed:
		return 0, net.ErrClosed
	case c.reset:
		return 0, syscall.EPIPE
	case len(p) > 0:
		c.send(slices.Clone(p), 0)
	}
	return len(p), nil
}

func (c *conn) send(data []byte, delay time.Duration) {
	fate := c.network.rules.Fate(c.party, c.peer.party, data, data == nil || c.peer.closed)
	if fate.Cut {
		c.reset, c.peer.reset = true, true
		c.wake()
	} else if !c.peer.closed {
		c.peer.incoming = append(c.peer.incoming, segment{data, time.Now().Add(c.network.draw(c.random.Uint64()) + fate.Delay + delay), fate.Holds})
	}
	c.peer.wake()
}

func (c *conn) Close() error {
	c.closeUnseenFor(0)
	return nil
}

func (c *conn) closeUnseenFor(delay time.Duration) {
	if !c.closed {
		c.closed, c.incoming = true, nil
		c.send(nil, delay)
		c.wake()
	}
}

func (c *conn) SetDeadline(t time.Time) error { return c.SetReadDeadline(t) }

func (c *conn) SetReadDeadline(t time.Time) error {
	c.deadline = t
	c.wake()
	return nil
}

// SetWriteDeadline does nothing, since no write waits.
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.address) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.address) }
