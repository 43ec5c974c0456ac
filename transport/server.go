// Package transport is what crosses the network: the HTTP API, and the
// connections between nodes.
//
// This package is for Allot's own use. Its Go names may change in any release.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/semaphore"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/usage"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/escape"
	"github.com/allot/allot/internal/security"
)

// A Node is what the API serves. Its errors are [*allocator.Error].
type Node interface {
	// Submit and Read fail with unavailable unless the node leads.
	Submit(context.Context, api.Batch) (api.Reply, error)
	Read(context.Context) (*fsm.View, error)
	// ReportUsage fails likewise. Usage works on any node, but only a leader has samples.
	ReportUsage(agent string, report usage.Report) (api.UsageReceipt, error)
	Usage(view *fsm.View, agent string) (usage.View, error)
	// Now is cluster time, or zero unless the node leads.
	Now() time.Duration
	// Leader returns the leader's Raft address, or "", and whether it is this node.
	Leader() (address string, self bool)
	// Cluster returns the ID of the node's cluster, or why it has none.
	Cluster() (id, waiting string)
	Status() api.Status
	FSM() *fsm.FSM
	Operable
}

const (
	// leaderTimeout is how long a request waits for there to be a leader, and commitTimeout for its answer.
	leaderTimeout = 5 * time.Second
	commitTimeout = 10 * time.Second
	// A client that sends or takes nothing for this long is cut off.
	clientTimeout = 30 * time.Second
)

// A Server serves the HTTP API of one node.
type Server struct {
	node     Node
	toLeader *http.Transport
	servers  []*http.Server
	metrics  Metrics

	credentials *security.Credentials
	localOnly   bool // the node listens on loopback, with neither TLS nor tokens

	requests, backups bodyLimits
	eventReaders      *semaphore.Weighted
	// Each explanation plans a whole cycle. They take turns, so that together they keep one core busy at most.
	whySlots *semaphore.Weighted

	closing context.Context // ends event streams, which would otherwise hold up a shutdown
	close   context.CancelFunc
}

// Serve serves clients on a listener, and other nodes through peers, until it is
// shut down. Both ports have the credentials of the peers.
func Serve(node Node, listener net.Listener, peers *Peers, metrics Metrics, log hclog.Logger) *Server {
	s := &Server{node: node, metrics: metrics, credentials: peers.credentials, toLeader: &http.Transport{
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, _, err := peers.dial(ctx, address, toForward)
			return conn, err
		},
	}}
	s.whySlots = semaphore.NewWeighted(1)
	s.requests = bodyLimits{api.MaxBodyBytes, semaphore.NewWeighted(maxBytesInFlight)}
	s.backups = bodyLimits{api.MaxBackupBytes, semaphore.NewWeighted(api.MaxBackupBytes)}
	s.eventReaders = semaphore.NewWeighted(maxEventReaders)
	if s.credentials.HasTLS() {
		listener = tls.NewListener(listener, s.credentials.ForClients())
	} else {
		s.localOnly = !s.credentials.HasTokens() && isLoopback(listener.Addr())
	}
	s.closing, s.close = context.WithCancel(context.Background())
	serve := func(listener net.Listener, handler http.Handler) {
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: clientTimeout, IdleTimeout: 5 * time.Minute,
			ConnState: s.closeIfUnused(),
			ErrorLog:  log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
		}
		s.servers = append(s.servers, server)
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
				log.Error("the HTTP API has stopped", "error", err)
			}
		}()
	}
	serve(listener, withMetrics(s.routes(false), metrics))
	serve(peers.forwarded(), s.routes(true)) // The node that passed a request on has counted it.
	return s
}

// closeIfUnused closes at shutdown the connections that have sent nothing, for which net/http would wait.
func (s *Server) closeIfUnused() func(net.Conn, http.ConnState) {
	var unused sync.Map // from a net.Conn to the func() bool that cancels its closing
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, context.AfterFunc(s.closing, func() { _ = conn.Close() }))
		} else if keepOpen, found := unused.LoadAndDelete(conn); found {
			keepOpen.(func() bool)()
		}
	}
}

// Shutdown lets requests finish until the context ends, and then cuts them off.
func (s *Server) Shutdown(ctx context.Context) {
	s.close()
	for _, server := range s.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Nothing is left to do if this fails.
		}
	}
	s.toLeader.CloseIdleConnections()
}

// An exchange is one request and its reply.
type exchange struct {
	*Server
	w         http.ResponseWriter
	r         *http.Request
	timeout   time.Duration  // how long to wait for the leader's answer
	forwarded bool           // it came from another node, and must not be passed on again
	roles     security.Roles // of its token; none on a route that is open to anyone
	tokenName string         // empty if it has none
	body      *bodyReader    // nil unless one was read
}

var statuses = map[allocator.Code]int{
	allocator.CodeInvalid:         http.StatusBadRequest,
	allocator.CodeUnauthenticated: http.StatusUnauthorized,
	allocator.CodeForbidden:       http.StatusForbidden,
	allocator.CodeNotFound:        http.StatusNotFound,
	allocator.CodeExists:          http.StatusConflict,
	allocator.CodeInsufficient:    http.StatusConflict,
	allocator.CodeOfferGone:       http.StatusConflict,
	allocator.CodeAgentGone:       http.StatusConflict,
	allocator.CodeMasterExists:    http.StatusConflict,
	allocator.CodeFenced:          http.StatusConflict,
	allocator.CodeSessionExpired:  http.StatusConflict,
	allocator.CodeBadSequence:     http.StatusConflict,
	allocator.CodeResync:          http.StatusGone,
	allocator.CodeTooLarge:        http.StatusRequestEntityTooLarge,
	allocator.CodeOverloaded:      http.StatusServiceUnavailable,
	allocator.CodeUnavailable:     http.StatusServiceUnavailable,
	allocator.CodeOutcomeUnknown:  http.StatusServiceUnavailable,
}

func (x *exchange) fail(err error) {
	failure, ok := errors.AsType[*allocator.Error](err)
	if !ok {
		failure = allocator.CodeOutcomeUnknown.Errorf("%v", err)
	}
	status := statuses[failure.Code]
	if x.forwarded && failure.Code == allocator.CodeUnavailable {
		status = http.StatusMisdirectedRequest // The node that sent it looks for the leader again.
	}
	x.reply(status, api.Result{Error: failure})
}

func (x *exchange) ok(body any) error {
	x.reply(http.StatusOK, body)
	return nil
}

// encoding gives equal bytes for equal states, on every node. It allows invalid UTF-8 because
// an error message may quote a request's bytes, or be cut in the middle of a character.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func (x *exchange) reply(status int, body any) {
	x.w.Header().Set("Content-Type", "application/json")
	x.writeHeader(status)
	abortOn(json.MarshalEncode(jsontext.NewEncoder(escape.Writer(x), encoding), body))
}

func (x *exchange) writeHeader(status int) {
	if status == http.StatusUnauthorized {
		x.w.Header().Set("WWW-Authenticate", `Bearer realm="allot"`)
	}
	x.w.WriteHeader(status)
}

// Write gives the client a fresh deadline for each piece of a reply.
func (x *exchange) Write(p []byte) (int, error) {
	if err := http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(clientTimeout)); err != nil {
		return 0, err
	}
	return x.w.Write(p)
}

// abortOn breaks the connection, so that a reply that is cut short cannot pass for a whole one.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}
