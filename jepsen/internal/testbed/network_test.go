package testbed

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A link is both ends of a connection from n2 to n1, through n1's proxy.
type link struct {
	*testing.T
	*Network
	n1, n2 net.Conn
}

func newLink(t *testing.T) link {
	l := link{T: t, Network: &Network{ctx: t.Context()}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { assert.NoError(t, listener.Close()) }()
	address, err := l.proxy("n1", listener.Addr().String(), peer)
	require.NoError(t, err)
	l.n2, err = net.Dial("tcp", address)
	require.NoError(t, err)
	const body = `{"node":"n2/abc"}`
	greeting := string(binary.BigEndian.AppendUint16(make([]byte, 7), uint16(len(body)))) + body
	l.send(l.n2, greeting)
	l.n1, err = listener.Accept()
	require.NoError(t, err)
	for _, conn := range []net.Conn{l.n1, l.n2} {
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { _ = conn.Close() })
	}
	l.receive(l.n1, greeting)
	return l
}

func (l link) send(conn net.Conn, text string) {
	_, err := io.WriteString(conn, text)
	require.NoError(l, err)
}

func (l link) receive(conn net.Conn, want string) {
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	require.NoError(l, err)
	require.Equal(l, want, string(got))
}

func (l link) ends(conn net.Conn) {
	rest, err := io.ReadAll(conn)
	require.NoError(l, err)
	require.Empty(l, rest)
}

func towardsN1(from, to string) bool { return from == "n2" && to == "n1" }

func TestAHoldKeepsOneDirectionBackUntilItIsLifted(t *testing.T) {
	l, rule := newLink(t), &Rule{Covers: towardsN1, Hold: true}
	lift := l.Impose(rule)
	l.send(l.n2, "a")
	require.Eventually(t, func() bool { return rule.hits.Load() == 1 }, time.Minute, time.Millisecond)
	l.send(l.n1, "b")
	l.receive(l.n2, "b")

	// A slow machine can only make this pass.
	require.NoError(t, l.n1.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	_, err := l.n1.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, l.n1.SetReadDeadline(time.Now().Add(time.Minute)))

	assert.EqualValues(t, 1, lift())
	l.receive(l.n1, "a")
}

func TestADelayDeliversLate(t *testing.T) {
	const delay = 30 * time.Millisecond
	l := newLink(t)
	lift, sent := l.Impose(&Rule{Covers: towardsN1, Delay: delay}), time.Now()
	l.send(l.n2, "a")
	l.receive(l.n1, "a")
	assert.GreaterOrEqual(t, time.Since(sent), delay)
	assert.EqualValues(t, 1, lift())
}

func TestACutTakesOnlyTheBytesItPicksAndClosesBothEnds(t *testing.T) {
	l := newLink(t)
	lift := l.Impose(&Rule{Covers: towardsN1, Cut: 1, Only: func(data []byte) bool { return bytes.Contains(data, []byte("x")) }})
	l.send(l.n2, "a")
	l.receive(l.n1, "a")
	l.send(l.n2, "x")
	l.ends(l.n1)
	l.ends(l.n2)
	assert.EqualValues(t, 1, lift())
}

func TestARuleThatDisturbsNothingHasNoHits(t *testing.T) {
	l := newLink(t)
	lifted := &Rule{Covers: towardsN1, Cut: 1}
	l.Impose(lifted)()
	l.send(l.n2, "a")
	l.receive(l.n1, "a")
	assert.Zero(t, lifted.hits.Load())

	lift := l.Impose(&Rule{Covers: towardsN1, Cut: 1})
	require.NoError(t, l.n2.Close())
	l.ends(l.n1)
	assert.Zero(t, lift(), "the connection had ended anyway")
}
