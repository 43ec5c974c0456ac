package transport

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
)

type handler func(*exchange) error

// eachRoute lists every route, and who may use it.
func eachRoute(route func(pattern string, allowed security.Roles, serve handler)) {
	route("POST /v1/commands", writers, (*exchange).commands)
	route("GET /v1/agents", readers, list((*allocator.View).Agents, agentStates, "agent", "id", "state", "framework", "role"))
	route("GET /v1/agents/{id}", readers, getOne((*allocator.View).Agents, "agent"))
	route("GET /v1/agents/{id}/usage", readers, (*exchange).usage)
	route("POST /v1/agents/{id}/usage", writers, (*exchange).reportUsage)
	route("GET /v1/frameworks", readers, list(streamFrameworks, agentStates[:2], "framework", "id", "state", "agent", "role"))
	route("GET /v1/frameworks/{id}", readers, getOne(streamFrameworks, "framework"))
	route("GET /v1/frameworks/{id}/why", readers, (*exchange).why)
	route("GET /v1/frameworks/{id}/requests/{request}/why", readers, (*exchange).whyRequest)
	route("GET /v1/requests", readers, list(streamRequests, requestStates, "framework", "request", "role", "state"))
	route("GET /v1/roles", readers, list((*allocator.View).Roles, nil, "role", "id", "framework"))
	route("GET /v1/offers", readers, list((*allocator.View).Offers, nil, "id", "agent", "framework", "role"))
	route("GET /v1/inverse_offers", readers, list((*allocator.View).InverseOffers, inverseStates, "agent", "framework", "state"))
	route("GET /v1/evictions", readers, (*exchange).evictions)
	route("GET /v1/reservations", readers, list((*allocator.View).Reservations, nil, "agent", "role", "orphaned", "resurrected"))
	route("GET /v1/operations", readers, list((*allocator.View).Operations, operationStates, "id", "agent", "framework", "role", "state"))
	route("GET /v1/accounts", readers, list((*allocator.View).Accounts, nil, "from", "to", "role", "framework"))
	route("GET /v1/audit", readers, (*exchange).audit)
	route("GET /v1/state", readers, (*exchange).state)
	route("GET /v1/settings", readers, (*exchange).settings)
	route("GET /v1/master", readers, (*exchange).master)
	route("GET /v1/events", readers, (*exchange).events)
	route("GET /v1/events/resync", readers, (*exchange).resync)
	route("GET /v1/members", admins, listMembers)
	route("POST /v1/members", admins, addMember)
	route("DELETE /v1/members/{id}", admins, removeMember)
	route("POST /v1/transfer", admins, transfer)
	route("POST /v1/verify", admins, verify)
	route("GET /v1/snapshot", admins, (*exchange).backup)
	route("POST /v1/snapshot", admins, (*exchange).restore)
	route("GET /v1/status", readers, func(x *exchange) error { return x.ok(x.node.Status()) })
	route("GET /livez", anyone, func(x *exchange) error { return x.ok(health{"alive"}) })
	route("GET /readyz", anyone, (*exchange).ready)
	route("GET /metrics", readers, (*exchange).scrape)
	route("GET /debug/pprof/", admins, (*exchange).profile)
	eachDashboardRoute(route)
}

func (s *Server) routes(forwarded bool) *http.ServeMux {
	mux := http.NewServeMux()
	handle := func(pattern string, allowed security.Roles, serve handler) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			x := &exchange{Server: s, w: w, r: r, timeout: commitTimeout, forwarded: forwarded}
			defer x.releaseBody()
			if err := x.admit(allowed); err != nil {
				x.fail(err)
			} else if err := serve(x); err != nil {
				x.fail(err)
			}
		})
	}
	methods := map[string][]string{}
	eachRoute(func(pattern string, allowed security.Roles, serve handler) {
		handle(pattern, allowed, serve)
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
		if len(methods[path]) > 1 {
			return
		}
		handle(path, allowed, func(x *exchange) error {
			taken := strings.Join(methods[path], ", ")
			x.w.Header().Set("Allow", taken)
			x.reply(http.StatusMethodNotAllowed, api.Result{Error: allocator.CodeInvalid.Errorf("%s takes only %s", path, taken)})
			return nil
		})
	})
	handle("/", readers, func(x *exchange) error {
		return allocator.CodeNotFound.Errorf("there is no route %.200q", x.r.URL.Path)
	})
	return mux
}

// admit runs before any of the body is read.
func (x *exchange) admit(allowed security.Roles) error {
	if !x.forwarded {
		if err := x.refuseCrossOrigin(); err != nil {
			return err
		}
	}
	// The cluster is checked before the token. A node of another cluster would refuse the token,
	// and the client would then give up when it should try another node.
	if cluster, _ := x.node.Cluster(); cmp.Or(x.r.Header.Get(api.ClusterHeader), cluster) != cluster {
		return allocator.CodeUnavailable.Errorf("this node is not in the cluster that the request is for")
	}
	return x.authorize(allowed)
}
