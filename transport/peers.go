package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"

	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
)

// A connection between nodes begins with a greeting each way, the caller's
// first: the magic, a purpose, a 16-bit length and an api.Hello as JSON. Raft
// does not identify its peers, and would obey any sender with a high enough term.
const (
	greetingMagic   = "ALLOT1"
	greetingTimeout = 5 * time.Second
)

type purpose byte

const (
	toProbe   purpose = 'p' // only the greetings
	toRaft    purpose = 'r'
	toForward purpose = 'f' // HTTP requests for the leader
)

// Peers is a node's Raft port. It carries Raft and forwarded requests between
// members of one cluster, so nodes need not know each other's HTTP addresses.
// Addresses are resolved at each dial.
type Peers struct {
	listener    net.Listener
	credentials *security.Credentials
	hello       atomic.Pointer[api.Hello]
	onGreeting  atomic.Pointer[func(api.Hello)]
	accepted    map[purpose]chan net.Conn
	callers     chan string

	ctx    context.Context // ends on Close, and with it every connection
	cancel context.CancelFunc
	close  func() error
}

// NewPeers takes over a listener, for nodes without TLS.
func NewPeers(listener net.Listener) *Peers { return NewPeersWith(listener, security.Open()) }

// NewPeersWith takes over a listener. If the credentials have TLS, each side of
// a connection authenticates the other before the greeting.
func NewPeersWith(listener net.Listener, credentials *security.Credentials) *Peers {
	p := &Peers{listener: listener, credentials: credentials, callers: make(chan string, 32), accepted: map[purpose]chan net.Conn{toRaft: make(chan net.Conn), toForward: make(chan net.Conn)}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.close = sync.OnceValue(listener.Close)
	p.hello.Store(&api.Hello{})
	p.OnGreeting(func(api.Hello) {})
	go p.serve()
	return p
}

// Introduce sets what this node says of itself. Until it has a cluster, it only answers probes.
func (p *Peers) Introduce(hello api.Hello) { p.hello.Store(&hello) }

// OnGreeting sets a function that is given every peer's hello, whichever side
// called. It returns before the connection carries anything else, and before a
// caller is answered, so the answer has what the function introduces.
func (p *Peers) OnGreeting(greeted func(api.Hello)) { p.onGreeting.Store(&greeted) }

// Probe asks a peer for its hello.
func (p *Peers) Probe(ctx context.Context, address string) (api.Hello, error) {
	conn, hello, err := p.dial(ctx, address, toProbe)
	if err != nil {
		return hello, err
	}
	return hello, conn.Close()
}

// Dial implements [raft.StreamLayer]. Given node@address, it connects to no other node.
func (p *Peers) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	node, address, named := strings.Cut(string(target), "@")
	if !named {
		address = node
	}
	conn, theirs, err := p.dial(ctx, address, toRaft)
	if err == nil && named && theirs.Node != node {
		return nil, errors.Join(fmt.Errorf("the node at %s, %q, is not the member %q", address, theirs.Node, node), conn.Close())
	}
	return conn, err
}

// Callers returns the addresses that members have given as theirs since it was last called.
func (p *Peers) Callers() (addresses []string) {
	for len(p.callers) > 0 {
		addresses = append(addresses, <-p.callers)
	}
	return addresses
}

// Accept implements [raft.StreamLayer].
func (p *Peers) Accept() (net.Conn, error) { return p.accept(p.ctx, toRaft) }

// Addr implements [raft.StreamLayer].
func (p *Peers) Addr() net.Addr { return p.listener.Addr() }

// Close ends the listener and every connection.
func (p *Peers) Close() error {
	p.cancel()
	return p.close()
}

func (p *Peers) accept(ctx context.Context, why purpose) (net.Conn, error) {
	select {
	case conn := <-p.accepted[why]:
		return conn, nil
	case <-ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *Peers) serve() {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Such as for lack of file descriptors.
			continue
		}
		go func() {
			owned := p.own(conn)
			if p.credentials.HasTLS() {
				owned.Conn = tls.Server(conn, p.credentials.FromPeer())
			}
			if !p.answer(owned) {
				_ = owned.Close()
			}
		}()
	}
}

// answer exchanges greetings with a caller. It reports whether it has passed the connection to Raft or to the HTTP server.
func (p *Peers) answer(conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(p.ctx, greetingTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	why, theirs, err := readGreeting(conn)
	if err != nil {
		return false
	}
	// Admission is decided before onGreeting is loaded. Otherwise a caller could be admitted
	// without being seen by the function that the node sets as it starts.
	admitted := sameCluster(p.hello.Load(), &theirs)
	(*p.onGreeting.Load())(theirs)
	if admitted && theirs.Address != "" {
		select {
		case p.callers <- theirs.Address:
		default: // It will call again.
		}
	}
	if writeGreeting(conn, why, p.hello.Load()) != nil || p.accepted[why] == nil || !admitted || !stop() {
		return false
	}
	select {
	case p.accepted[why] <- conn:
		return true
	case <-ctx.Done():
		return false
	}
}

func sameCluster(a, b *api.Hello) bool { return a.Cluster != "" && a.Cluster == b.Cluster }

func (p *Peers) dial(ctx context.Context, address string, why purpose) (_ net.Conn, theirs api.Hello, err error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, theirs, err
	}
	conn := p.own(raw)
	if p.credentials.HasTLS() {
		conn.Conn = tls.Client(raw, p.credentials.ToPeer())
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	ours := new(*p.hello.Load())
	ours.Dialled = address
	if err = writeGreeting(conn, why, ours); err == nil {
		_, theirs, err = readGreeting(conn)
	}
	if err == nil {
		(*p.onGreeting.Load())(theirs)
	}
	switch notTLS, _ := errors.AsType[tls.RecordHeaderError](err); {
	case !stop():
		err = ctx.Err()
	case isHTTPReply(notTLS.RecordHeader[:]):
		err = api.ErrHTTPPort
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		err = fmt.Errorf("%w (the node is stopping, or only one of the two has TLS)", err)
	case err == nil && why != toProbe && !sameCluster(ours, &theirs):
		err = fmt.Errorf("the node there, %q, is not in this cluster", theirs.Node)
	}
	if err != nil {
		_ = conn.Close()
		return nil, theirs, fmt.Errorf("greeting %s: %w", address, err)
	}
	return conn, theirs, nil
}

func writeGreeting(w io.Writer, why purpose, hello *api.Hello) error {
	body, err := json.Marshal(hello)
	if err != nil {
		return err
	}
	body = append(body, '\n') // An HTTP server answers only once a line has ended.
	head := binary.BigEndian.AppendUint16(append([]byte(greetingMagic), byte(why)), uint16(len(body)))
	_, err = w.Write(append(head, body...))
	return err
}

func readGreeting(r io.Reader) (why purpose, hello api.Hello, err error) {
	head := make([]byte, len(greetingMagic)+3)
	if _, err := io.ReadFull(r, head); err != nil {
		return 0, hello, err
	}
	if isHTTPReply(head) {
		return 0, hello, api.ErrHTTPPort
	}
	head, ours := bytes.CutPrefix(head, []byte(greetingMagic))
	if !ours {
		return 0, hello, errors.New("that is not the Raft port of an Allot node")
	}
	body := make([]byte, binary.BigEndian.Uint16(head[1:]))
	if _, err = io.ReadFull(r, body); err == nil {
		err = json.Unmarshal(body, &hello)
	}
	return purpose(head[0]), hello, err
}

func isHTTPReply(start []byte) bool { return bytes.HasPrefix(start, []byte("HTTP/")) }

// ownedConn is closed with the Peers, at the latest.
type ownedConn struct {
	net.Conn
	raw     net.Conn // beneath any TLS
	release func() bool
}

func (p *Peers) own(conn net.Conn) *ownedConn {
	return &ownedConn{conn, conn, context.AfterFunc(p.ctx, func() { _ = conn.Close() })}
}

// Close skips TLS's close_notify, which would block on a peer that hangs. Every message
// on these connections carries its length, so truncation is noticed without it.
func (c *ownedConn) Close() error {
	c.release()
	return c.raw.Close()
}

// forwarded is the listener of requests that other nodes pass on.
type forwarded struct {
	*Peers
	ctx    context.Context
	cancel context.CancelFunc
}

func (p *Peers) forwarded() net.Listener {
	ctx, cancel := context.WithCancel(p.ctx)
	return forwarded{p, ctx, cancel}
}

func (f forwarded) Accept() (net.Conn, error) { return f.accept(f.ctx, toForward) }

func (f forwarded) Close() error {
	f.cancel()
	return nil
}
