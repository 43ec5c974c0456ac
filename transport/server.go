// Package transport is what crosses the network: the HTTP API, and the
// connections between nodes.
package transport

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-hclog"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/api"
)

// A Node is what the API serves. Its errors are [*allocator.Error].
type Node interface {
	// Submit and Read fail with unavailable unless the node leads.
	Submit(context.Context, api.Batch) (api.Reply, error)
	Read(context.Context) (*fsm.View, error)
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

	closing context.Context // ends event streams, which would otherwise hold up a shutdown
	close   context.CancelFunc
}

// Serve serves clients on a listener, and other nodes through peers, until it is shut down.
func Serve(node Node, listener net.Listener, peers *Peers, log hclog.Logger) *Server {
	s := &Server{node: node, toLeader: &http.Transport{
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, _, err := peers.dial(ctx, address, toForward)
			return conn, err
		},
	}}
	s.closing, s.close = context.WithCancel(context.Background())
	serve := func(listener net.Listener, forwarded bool) {
		server := &http.Server{
			Handler: s.routes(forwarded), ReadHeaderTimeout: clientTimeout, IdleTimeout: 5 * time.Minute,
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
	serve(listener, false)
	serve(peers.forwarded(), true)
	return s
}

// closeIfUnused closes at shutdown the connections that have sent nothing, for which net/http would wait.
func (s *Server) closeIfUnused() func(net.Conn, http.ConnState) {
	var unused sync.Map // net.Conn to the func() bool that spares it
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, context.AfterFunc(s.closing, func() { _ = conn.Close() }))
		} else if spare, found := unused.LoadAndDelete(conn); found {
			spare.(func() bool)()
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
	patience  time.Duration // for the leader's answer
	forwarded bool          // it came from another node, and must not be passed on again
}

func (s *Server) routes(forwarded bool) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(*exchange) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			x := &exchange{s, w, r, commitTimeout, forwarded}
			if cluster, _ := s.node.Cluster(); cmp.Or(r.Header.Get(api.ClusterHeader), cluster) != cluster {
				x.fail(allocator.CodeUnavailable.Errorf("this node is not in the cluster that the request is for"))
			} else if err := serve(x); err != nil {
				x.fail(err)
			}
		})
	}
	methods := map[string][]string{}
	route := func(pattern string, serve func(*exchange) error) {
		handle(pattern, serve)
		method, path, _ := strings.Cut(pattern, " ")
		if methods[path] = append(methods[path], method); len(methods[path]) > 1 {
			return
		}
		handle(path, func(x *exchange) error {
			allowed := strings.Join(methods[path], ", ")
			x.w.Header().Set("Allow", allowed)
			x.reply(http.StatusMethodNotAllowed, api.Result{Error: allocator.CodeInvalid.Errorf("%s takes only %s", path, allowed)})
			return nil
		})
	}
	route("POST /v1/commands", (*exchange).commands)
	route("GET /v1/agents", list((*allocator.View).Agents, agentStates, "agent", "id", "state", "framework", "role"))
	route("GET /v1/agents/{id}", one((*allocator.View).Agents, "agent"))
	route("GET /v1/frameworks", list((*allocator.View).Frameworks, agentStates[:2], "framework", "id", "state", "agent", "role"))
	route("GET /v1/frameworks/{id}", one((*allocator.View).Frameworks, "framework"))
	route("GET /v1/roles", list((*allocator.View).Roles, nil, "role", "id", "framework"))
	route("GET /v1/offers", list((*allocator.View).Offers, nil, "id", "agent", "framework", "role"))
	route("GET /v1/inverse_offers", list((*allocator.View).InverseOffers, inverseStates, "agent", "framework", "state"))
	route("GET /v1/reservations", list((*allocator.View).Reservations, nil, "agent", "role", "orphaned"))
	route("GET /v1/operations", list((*allocator.View).Operations, operationStates, "id", "agent", "framework", "role", "state"))
	route("GET /v1/state", (*exchange).state)
	route("GET /v1/master", (*exchange).master)
	route("GET /v1/events", (*exchange).events)
	route("GET /v1/events/resync", (*exchange).resync)
	route("GET /v1/members", listMembers)
	route("POST /v1/members", addMember)
	route("DELETE /v1/members/{id}", removeMember)
	route("POST /v1/transfer", transfer)
	route("POST /v1/verify", verify)
	route("GET /v1/snapshot", (*exchange).backup)
	route("POST /v1/snapshot", (*exchange).restore)
	route("GET /v1/status", func(x *exchange) error { return x.ok(s.node.Status()) })
	route("GET /livez", func(x *exchange) error { return x.ok(health{"alive"}) })
	route("GET /readyz", (*exchange).ready)
	handle("/", func(x *exchange) error {
		return allocator.CodeNotFound.Errorf("there is no route %.200q", x.r.URL.Path)
	})
	return mux
}

type health struct {
	Status string `json:"status"`
}

func (x *exchange) ready() error {
	ctx, cancel := context.WithTimeout(x.r.Context(), time.Second)
	defer cancel()
	if err := x.catchUp(ctx); err != nil {
		return err
	}
	return x.ok(health{"ready"})
}

var statuses = map[allocator.Code]int{
	allocator.CodeInvalid:        http.StatusBadRequest,
	allocator.CodeNotFound:       http.StatusNotFound,
	allocator.CodeExists:         http.StatusConflict,
	allocator.CodeInsufficient:   http.StatusConflict,
	allocator.CodeOfferGone:      http.StatusConflict,
	allocator.CodeAgentGone:      http.StatusConflict,
	allocator.CodeFenced:         http.StatusConflict,
	allocator.CodeSessionExpired: http.StatusConflict,
	allocator.CodeBadSequence:    http.StatusConflict,
	allocator.CodeResync:         http.StatusGone,
	allocator.CodeTooLarge:       http.StatusRequestEntityTooLarge,
	allocator.CodeOverloaded:     http.StatusServiceUnavailable,
	allocator.CodeUnavailable:    http.StatusServiceUnavailable,
	allocator.CodeOutcomeUnknown: http.StatusServiceUnavailable,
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

// encoding makes equal states equal bytes, on whichever node. Error messages
// may quote a request's bytes, or be cut in the middle of a character.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func (x *exchange) reply(status int, body any) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	abortOn(json.MarshalEncode(jsontext.NewEncoder(x, encoding), body))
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
