package transport

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
)

// Who may use a route.
const (
	anyone  security.Roles = 0 // even without a token
	readers                = security.AnyRole
	writers                = security.Master | security.Admin
	admins                 = security.Admin
)

// authorize looks the token up afresh, so a second call notices a revocation.
func (x *exchange) authorize(allowed security.Roles) error {
	if allowed == anyone {
		return nil
	}
	scheme, token, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	switch x.roles, x.tokenName = x.credentials.Identify(token); {
	case x.roles&allowed != 0:
		return nil
	case x.roles != 0:
		return x.forbidden(x.r.Pattern, allowed)
	case token == "":
		return allocator.CodeUnauthenticated.Errorf("this node needs a bearer token, and the request has none")
	default:
		return allocator.CodeUnauthenticated.Errorf("the bearer token is not known")
	}
}

// actor says who the record of changes is to name. On the leader it follows from the token alone, even for a forwarded request.
func (x *exchange) actor() api.Actor {
	if !x.credentials.HasTokens() {
		return api.Actor{}
	}
	return api.Actor{Name: x.tokenName, Role: x.roles.String()}
}

// forbidden returns nil if the request's token has one of the roles.
func (x *exchange) forbidden(what string, allowed security.Roles) *allocator.Error {
	if x.roles&allowed != 0 {
		return nil
	}
	return allocator.CodeForbidden.Errorf("%s needs the role %v, and the token has the role %v", what, allowed, x.roles)
}

// permit replaces a command with a refusal if the token may not send it.
func (x *exchange) permit(step api.Step) api.Step {
	var refusal *allocator.Error
	switch {
	case step.Open != nil && step.Open.ForMaster():
		// Not even an admin may open the master session, because that would fence the real master.
		refusal = x.forbidden("opening the master session", security.Master)
	case step.Close != nil:
		refusal = x.permitSession(&step.Close.Session)
	case step.Command != nil:
		op := step.Command.Command.Op()
		refusal = x.forbidden(op, commandRoles[op])
	}
	if refusal != nil {
		return api.Step{Malformed: refusal}
	}
	return step
}

// commandRoles has the roles that may send each command, by its name. No role may send one that is missing.
var commandRoles = func() map[string]security.Roles {
	byOp := map[string]security.Roles{}
	for _, command := range allocator.Commands() {
		roles := writers
		if command.AdminOnly {
			roles = admins
		}
		byOp[command.Zero.Op()] = roles
	}
	return byOp
}()

// permitSession lets only a master use the master session. A session's token is not a secret. It
// is the incarnation, then "-M" for the master session or "-S" for another, then a number.
func (x *exchange) permitSession(token *string) *allocator.Error {
	if token == nil || !strings.HasSuffix(strings.TrimRight(*token, "0123456789"), "-M") {
		return nil
	}
	return x.forbidden("using the master session", security.Master)
}

var crossOrigin = http.NewCrossOriginProtection()

// refuseCrossOrigin keeps a browser from acting for a page of another origin.
func (x *exchange) refuseCrossOrigin() error {
	// The request is checked as a POST, because the check lets every GET pass. Even a GET whose
	// reply the page cannot read could hold a stream open or start a profile.
	if !x.opensDashboard() && crossOrigin.Check(&http.Request{Method: http.MethodPost, Host: x.r.Host, Header: x.r.Header, URL: x.r.URL}) != nil {
		return allocator.CodeForbidden.Errorf("a web page of another origin may not use this node")
	}
	if x.localOnly && !cannotBeRebound(x.r.Host) {
		return allocator.CodeForbidden.Errorf("a loopback node without TLS or tokens answers only to localhost or an IP address, not to %.100q", x.r.Host)
	}
	return nil
}

// opensDashboard reports whether someone has followed a link to the dashboard. The page
// that has the link can neither read nor frame it, and its own requests are checked like any.
func (x *exchange) opensDashboard() bool {
	return x.r.Pattern == dashboardPage && x.r.Header.Get("Sec-Fetch-Dest") == "document"
}

// cannotBeRebound reports whether a Host is safe from DNS rebinding: an IP address, or localhost.
func cannotBeRebound(host string) bool {
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
