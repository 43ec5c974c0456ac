package openapi_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/server/clustertest"
	"github.com/allot/allot/server/devcluster"
)

const (
	reservedDisk = `"name": "disk", "type": "SCALAR", "scalar": {"value": 64},
		"reservations": [{"type": "DYNAMIC", "role": "db", "principal": "ops", "labels": {"labels": [{"key": "k", "value": "v"}]}}]`
	reserve = `{"type": "RESERVE", "reserve": {"resources": [{` + reservedDisk + `}]}}`
	create  = `{"type": "CREATE", "create": {"volumes": [{` + reservedDisk + `,
		"disk": {"persistence": {"id": "v1"}, "volume": {"container_path": "data", "mode": "RW"}}}]}}`
	held = `"framework": "f1", "agent": "a1", "role": "web"`
)

// The script has every command of the allocator, and leaves something in every list.
var script = []struct {
	status  int
	command string
}{
	{200, `{"op": "pause"}`},
	{200, `{"op": "configure", "allocation_interval_seconds": 0.05, "min_allocatable": [{"cpus": 0.1}], "region": null}`},
	{200, `{"op": "add_framework", "framework": "f1", "roles": ["web"], "capabilities": ["GPU_RESOURCES"], "min_allocatable": {"web": [{"cpus": 1}]},
		"constraints": {"role_constraints": {"web": {"groups": [{"attribute_constraints": [
			{"selector": {"pseudoattribute_type": "HOSTNAME"}, "predicate": {"text_matches": {"regex": "a.*"}}}]}]}}}}`},
	{200, `{"op": "add_framework", "framework": "f2", "roles": null}`},
	{409, `{"op": "add_framework", "framework": "f2", "roles": []}`},
	{200, `{"op": "update_framework", "framework": "f2", "roles": ["ads"], "suppressed": ["ads"]}`},
	{200, `{"op": "deactivate_framework", "framework": "f2"}`},
	{200, `{"op": "activate_framework", "framework": "f2"}`},
	{200, `{"op": "revive", "framework": "f2"}`},
	{200, `{"op": "suppress", "framework": "f2", "roles": ["ads"]}`},
	{200, `{"op": "remove_framework", "framework": "f2"}`},
	{404, `{"op": "revive", "framework": "f9"}`},
	{200, `{"op": "add_agent", "agent": "a1", "total": "cpus:8;gpus:1;mem:4096;disk:512;ports:[1-9];nics:{a,b}", "attributes": "rack:r1;level:2;vlans:[1-2]",
		"resource_version": 0, "used": [{"framework": "f1", "role": "web", "executor": "e1", "resources": "cpus:2"}]}`},
	{200, `{"op": "add_agent", "agent": "a2", "total": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": "4"}}]}`},
	{200, `{"op": "add_provider", "agent": "a2", "total": [{"name": "disk", "type": "SCALAR", "scalar": {"value": 9},
		"provider_id": {"value": "p1"}, "disk": {"source": {"type": "RAW", "profile": "fast"}}}]}`},
	{200, `{"op": "update_agent", "agent": "a2", "attributes": [{"name": "rack", "type": "TEXT", "text": {"value": "r2"}}]}`},
	{200, `{"op": "deactivate_agent", "agent": "a2"}`},
	{200, `{"op": "activate_agent", "agent": "a2"}`},
	{200, `{"op": "drain_agent", "agent": "a2", "deadline_seconds": 3600, "reason": "new disks"}`},
	{200, `{"op": "undrain_agent", "agent": "a2"}`},
	{200, `{"op": "remove_agent", "agent": "a2", "gone": true}`},
	{409, `{"op": "add_agent", "agent": "a2", "total": "cpus:1"}`},
	{200, `{"op": "apply", "agent": "a1", "operations": [` + reserve + `, ` + create + `]}`},
	{200, `{"op": "update_agent", "agent": "a1", "total": "cpus:8;gpus:1;mem:4096;disk:512;ports:[1-9];nics:{a,b}", "resource_version": 0}`},
	{200, `{"op": "update_operation", "agent": "a1", "id": "o9", "resource_version": 0, "state": "FAILED", "message": "no"}`},
	{200, `{"op": "acknowledge_operation", "id": "o9"}`},
	{200, `{"op": "reconcile_operations", "operations": [{"id": "o9", "agent": "a1"}]}`},
	{200, `{"op": "unreserve", "role": "db", "labels": {"labels": [{"key": "k", "value": "v"}]}}`},
	{404, `{"op": "cancel_unreserve", "id": "none", "providers_gone": true}`},
	{409, `{"op": "accept", "framework": "f1", "offers": ["none"], "use": [{"resources": "cpus:1"}]}`},
	{409, `{"op": "use", ` + held + `, "resources": "cpus:99"}`},
	{200, `{"op": "use_offered", "agent": "a1", "role": "web", "resources": "cpus:99"}`},
	{409, `{"op": "exclude", ` + held + `, "resources": "cpus:99"}`},
	{200, `{"op": "clear_policy"}`},
	{409, `{"op": "decline", ` + held + `, "resources": "cpus:99", "refuse_seconds": 5}`},
	{409, `{"op": "convert", ` + held + `, "conversions": [{"consumed": "cpus:99", "converted": "cpus(web):99"}]}`},
	{200, `{"op": "release", ` + held + `, "executor": "e1", "resources": "cpus:1"}`},
	{400, `{"op": "resolve_recovery", "decision": "wait"}`},
	{200, `{"op": "set_quota", "role": "web", "guarantees": {"cpus": 1}, "limits": {"cpus": 100, "fpgas": 1}}`},
	{400, `{"op": "set_quota", "role": "web", "limits": {"memory": 100}}`},
	{200, `{"op": "set_weights", "weights": {"web": 2}}`},
	{200, `{"op": "set_allowlist", "hostnames": null}`},
	{200, `{"op": "set_allowlist", "hostnames": ["a1"]}`},
	{200, `{"op": "set_unavailability", "agent": "a1", "unavailability": null}`},
	{200, `{"op": "set_unavailability", "agent": "a1", "unavailability": {"start_seconds": 4e9, "duration_seconds": 60}}`},
	{200, `{"op": "answer_inverse_offer", "framework": "f1", "agent": "a1", "status": "ACCEPT"}`},
	{200, `{"op": "configure", "oversubscription": {"estimator": "fixed", "resources": "cpus:2"}}`},
	{200, `{"op": "add_agent", "agent": "a3", "total": "cpus:1", "used": [{"framework": "f1", "role": "web", "executor": "e2",
		"resources": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 2}, "revocable": {}}]}]}`},
	{200, `{"op": "configure", "oversubscription": {"estimator": "slack", "margin": 0.1, "window_seconds": null, "lend_reservations": true}}`},
	{200, `{"op": "configure", "device_resources": ["gpus", "fpgas"]}`},
	{200, `{"op": "add_request", "framework": "f1", "request": "placed", "role": "web", "gang": true, "within": "rack", "priority": 2, "duration_seconds": 60,
		"groups": [{"count": 2, "resources": "cpus:0.5;gpus:0.5", "pick": {"ports": 1}, "where": [{"attribute": "level", "at_least": 2}]}]}`},
	{200, `{"op": "add_request", "framework": "f1", "request": "waits", "role": "web", "spread": "rack", "preemptible": true, "requeue": false,
		"groups": [{"resources": "cpus:1", "where": [{"attribute": "rack", "in": ["r9"]}]}]}`},
	{200, `{"op": "add_request", "framework": "f1", "request": "expires", "role": "web", "wait_seconds": 0, "groups": [{"resources": "cpus:99"}]}`},
	{400, `{"op": "add_request", "framework": "f1", "request": "bad", "role": "web", "groups": [{"resources": "gpus:1.5"}]}`},
	{200, `{"op": "update_request", "framework": "f1", "request": "waits", "priority": -1, "counts": [3]}`},
	{404, `{"op": "remove_request", "framework": "f1", "request": "none"}`},
	{200, `{"op": "release", ` + held + `, "executor": "none", "requeue": true}`},
	{200, `{"op": "resume"}`},
}

// A caller makes requests, and holds each and its reply to the spec.
type caller struct {
	spec
	t      *testing.T
	ctx    context.Context
	client *http.Client
	base   string
	header http.Header
	seen   map[string]bool // routes that have answered 200
}

func start(t *testing.T) (*caller, *clustertest.Cluster) {
	nodes := clustertest.Start(t)
	_, followers := nodes.Roles()
	return &caller{load(t), t, nodes.Ctx, http.DefaultClient, "http://" + followers[0].Endpoint, http.Header{}, map[string]bool{}}, nodes
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// operation returns the route that a request takes, and its place in the spec.
func (c *caller) operation(request string) (route, pointer string) {
	request, _, _ = strings.Cut(request, "?")
	for _, route := range c.routes() {
		if regexp.MustCompile("^" + pathParameter.ReplaceAllString(route, "[^/]+") + "$").MatchString(request) {
			method, path, _ := strings.Cut(route, " ")
			return route, "#/paths/" + escape(path) + "/" + strings.ToLower(method)
		}
	}
	require.FailNow(c.t, "the spec has no route for "+request)
	return "", ""
}

// parameters returns the schemas of a route's query parameters.
func (c *caller) parameters(pointer string) map[string]object {
	operation, _ := c.find(pointer)
	list, _ := operation["parameters"].([]any)
	schemas := map[string]object{}
	for _, item := range list {
		if p := c.follow(item); p["in"] == "query" {
			schemas[p["name"].(string)] = p["schema"].(object)
		}
	}
	return schemas
}

func (c *caller) checkBody(request, body string) error {
	_, pointer := c.operation(request)
	return c.validate(c.t, pointer+"/requestBody/content/application~1json/schema", body)
}

// call sends a request that the spec allows.
func (c *caller) call(want int, request, body string) string {
	c.t.Helper()
	_, pointer := c.operation(request)
	_, query, _ := strings.Cut(request, "?")
	values, err := url.ParseQuery(query)
	require.NoError(c.t, err)
	for name := range values {
		assert.Contains(c.t, c.parameters(pointer), name, request)
	}
	declared, _ := c.find(pointer + "/requestBody")
	if binary, _ := c.find(pointer + "/requestBody/content/application~1octet-stream"); body == "" {
		assert.NotEqual(c.t, true, declared["required"], request)
	} else if binary == nil {
		assert.NoError(c.t, c.checkBody(request, body), body)
	}
	return c.expect(want, request, body)
}

func (c *caller) expect(want int, request, body string) string {
	c.t.Helper()
	status, reply := c.send(request, body)
	assert.Equal(c.t, want, status, "%s %.200s: %.500s", request, body, reply)
	return reply
}

// send sends anything, and checks the reply. Of a stream it reads the messages up to the first offer.
func (c *caller) send(request, body string) (int, string) {
	c.t.Helper()
	route, pointer := c.operation(request)
	method, target, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.ctx, method, c.base+target, strings.NewReader(body))
	require.NoError(c.t, err)
	r.Header = c.header.Clone()
	if len(body) > api.MaxBodyBytes {
		r.Header.Set("Expect", "100-continue") // Or the refusal races with the upload.
	}
	reply, err := c.client.Do(r)
	require.NoError(c.t, err)
	defer reply.Body.Close()

	status := strconv.Itoa(reply.StatusCode)
	response, at := c.find(pointer + "/responses/" + status)
	if response == nil {
		response, at = c.find(pointer + "/responses/" + status[:1] + "XX")
	}
	media, _, err := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	require.NoError(c.t, err)
	require.NotNil(c.t, response, "%s answered %s", request, status)
	require.Contains(c.t, response["content"], media, request)
	at += "/content/" + escape(media)
	if reply.StatusCode == http.StatusOK {
		c.seen[route] = true
	}
	if media == "text/event-stream" {
		lines := bufio.NewScanner(reply.Body)
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				assert.NoError(c.t, c.validate(c.t, at+"/x-data-schema", data), data)
				if strings.Contains(data, `"type":"offer"`) {
					return reply.StatusCode, data
				}
			}
		}
		require.FailNow(c.t, "the stream had no offer", "%v", lines.Err())
	}
	data, err := io.ReadAll(reply.Body)
	require.NoError(c.t, err)
	if media == "application/json" {
		assert.NoError(c.t, c.validate(c.t, at+"/schema", string(data)), "%s: %s", request, data)
	}
	if reply.StatusCode != http.StatusOK {
		code := decode[api.Result](c.t, string(data)).Error.Code
		assert.Regexp(c.t, `(?m)^`+status+` .*\b`+string(code)+`\b`, response["description"], request)
	}
	return reply.StatusCode, string(data)
}

func decode[T any](t *testing.T, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

const commands = "POST /v1/commands"

func TestEveryRoute(t *testing.T) {
	c, nodes := start(t)
	opened := decode[api.Result](t, c.call(200, commands, `{"op": "open_session", "key": "k"}`))
	for _, step := range script {
		c.call(step.status, commands, step.command)
	}
	c.call(200, "GET /v1/events?ended=true&after="+opened.Cursor, "")
	c.call(200, "GET /v1/events?types=offer&after="+opened.Cursor, "")
	c.call(200, "GET /v1/events/resync?after="+opened.Cursor, "")

	batch := `{"session": %q, "sequence": %d, "commands": [{"op": "revive", "framework": "f9"}, {"op": "resume"}]}`
	c.call(200, commands, fmt.Sprintf(batch, opened.Session, 1))
	c.call(409, commands, fmt.Sprintf(batch, opened.Session, 3))
	c.call(200, commands, fmt.Sprintf(`{"op": "close_session", "session": %q}`, opened.Session))
	c.call(409, commands, fmt.Sprintf(batch, opened.Session, 2))

	for _, list := range []string{
		"agents", "frameworks", "roles", "offers", "inverse_offers", "reservations", "operations", "evictions",
		"requests?state=running", "requests?state=expired", "accounts?from=2020-01-01", "audit?kind=quota&subject=web",
	} {
		for poll := time.Tick(10 * time.Millisecond); len(decode[api.Page[any]](t, c.call(200, "GET /v1/"+list, "")).Items) == 0; {
			<-poll // A request fails once the test's patience has run out.
		}
	}
	c.call(200, "GET /v1/frameworks/f1/requests/waits/why", "")
	c.call(404, "GET /v1/frameworks/f1/requests/none/why", "")
	c.call(200, commands, `{"op": "remove_request", "framework": "f1", "request": "placed"}`)
	assert.Contains(t, c.call(200, "GET /v1/evictions?request=placed", ""), `"cause":"removed"`)
	assert.NotContains(t, c.call(200, "GET /v1/evictions?request=placed&state=released", ""), `"cause"`)
	missed := c.call(200, "GET /v1/events/resync?after="+opened.Cursor, "")
	assert.Regexp(t, `"request_ended".*"placement".*"devices".*"cause":"removed"`, missed)
	for _, report := range []string{
		`[{"framework_id": "f1", "executor_id": "e1", "source": "e1"}]`,
		`{"type": "GET_CONTAINERS", "get_containers": {"containers": []}}`,
		`{"executors": [{"framework": "f1", "executor": "e1", "statistics": {"timestamp": 1, "cpus_user_time_secs": 2, "cpus_system_time_secs": 3,
			"cpus_limit": 4, "mem_rss_bytes": 5, "mem_total_bytes": 6, "mem_limit_bytes": 7}}]}`,
	} {
		c.call(200, "POST /v1/agents/a1/usage", report)
	}
	c.call(200, "GET /v1/agents/a1/usage", "")
	c.call(404, "POST /v1/agents/a9/usage", `[]`)
	next := decode[api.Page[any]](t, c.call(200, "GET /v1/agents?limit=1", "")).Next
	require.NotEmpty(t, next)
	for _, path := range []string{
		"/v1/agents?after=" + next, "/v1/agents/a1", "/v1/frameworks/f1", "/v1/frameworks/f1/why?agent=a1",
		"/v1/state", "/v1/settings", "/v1/master", "/v1/status", "/metrics", "/livez", "/readyz",
	} {
		c.call(200, "GET "+path, "")
	}
	assert.Contains(t, c.call(400, "GET /v1/accounts?to=March", ""), "is not a UTC day")
	next = decode[api.Page[api.Change]](t, c.call(200, "GET /v1/audit?limit=2", "")).Next
	assert.EqualValues(t, 3, decode[api.Page[api.Change]](t, c.call(200, "GET /v1/audit?after="+next, "")).Items[0].Number)
	assert.Contains(t, c.call(400, "GET /v1/audit?kind=quotas", ""), "is not one of [quota weight")
	c.call(404, "GET /v1/agents/a9", "")
	c.call(404, "GET /v1/frameworks/f9", "")
	c.call(200, commands, `{"op": "open_session", "key": "m", "epoch": 2}`)
	c.call(409, commands, `{"op": "open_session", "key": "old", "epoch": 1}`)
	c.call(200, "GET /v1/master", "")

	c.call(200, "POST /v1/verify", "")
	c.call(400, "POST /v1/members", fmt.Sprintf(`{"id": "n4", "address": %q}`, nodes.Nodes[0].Endpoint))
	// The new member never starts, so it gets an address at which nothing answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { assert.NoError(t, silent.Close()) }()
	c.call(200, "POST /v1/members", fmt.Sprintf(`{"id": "n4", "address": %q}`, silent.Addr()))
	c.call(200, "GET /v1/members", "")
	c.call(200, "DELETE /v1/members/n4", "")
	c.call(404, "DELETE /v1/members/n9", "")
	c.call(400, "POST /v1/snapshot", "not a backup")
	c.call(200, "POST /v1/snapshot?incarnation=abcdefghij", c.call(200, "GET /v1/snapshot", ""))
	c.call(200, "GET /v1/state", "")
	c.call(410, "GET /v1/events?after=zzzzzzzzzz-1", "")
	c.call(404, "POST /v1/transfer", `{"to": "n9"}`)
	c.call(200, "POST /v1/transfer", "")
	assert.ElementsMatch(t, c.routes(), slices.Collect(maps.Keys(c.seen)), "every route must have answered 200")

	c.header.Set(api.ClusterHeader, "another")
	for _, route := range c.routes() {
		c.expect(503, pathParameter.ReplaceAllString(route, "x"), "")
	}
}

// The server names the parameters that a route takes when it refuses another.
func TestParametersAreTheServers(t *testing.T) {
	c, _ := start(t)
	for _, route := range c.routes() {
		request := pathParameter.ReplaceAllString(route, "x")
		_, pointer := c.operation(request)
		parameters := c.parameters(pointer)
		status, reply := c.send(request+"?unknown=1", "")
		if status == http.StatusOK {
			assert.Empty(t, parameters, route)
			continue
		}
		taken := regexp.MustCompile(`which takes \[(.*)\]`).FindStringSubmatch(reply)
		require.NotNil(t, taken, "%s: %s", route, reply)
		assert.ElementsMatch(t, strings.Fields(taken[1]), slices.Collect(maps.Keys(parameters)), route)
		for name, schema := range parameters {
			values, _ := schema["enum"].([]any)
			for _, value := range values {
				c.call(200, fmt.Sprintf("%s?%s=%s", request, name, value), "")
			}
		}
	}
}

func TestBothRefuse(t *testing.T) {
	c, _ := start(t)
	for _, bad := range []struct {
		request, body string
		status        int
	}{
		{body: `{}`},
		{body: `{"op": "dance"}`},
		{body: `{"op": "pause", "for": 1}`},
		{body: `{"op": "add_agent", "agent": "a1"}`},
		{body: `{"op": "add_agent", "agent": 1, "total": "cpus:1"}`},
		{body: `{"op": "add_agent", "agent": "a1", "total": [{"name": "cpus", "type": "FLOAT"}]}`},
		{body: `{"op": "add_framework", "framework": "f1", "roles": [], "capabilities": ["FLIGHT"]}`},
		{body: `{"op": "add_request", "framework": "f1", "request": "r", "role": "web", "groups": []}`},
		{body: `{"op": "update_request", "framework": "f1", "request": "r", "counts": [-1]}`},
		{body: `{"op": "open_session", "key": "k", "epoch": -1}`},
		{body: `{"session": "s", "commands": []}`},
		{body: `{"commands": [` + strings.Repeat(`{"op": "pause"},`, api.MaxBatchCommands) + `{"op": "pause"}]}`, status: 413},
		{body: `{"op": "configure", "oversubscription": {"estimator": "slack", "window_seconds": 604801}}`},
		{request: "POST /v1/agents/a1/usage", body: `{"executors": [{"framework": "f1"}]}`},
		{request: "POST /v1/agents/a1/usage", body: `{"type": "GET_STATE"}`},
		{request: "POST /v1/members", body: `{"id": "n4"}`},
		{request: "POST /v1/transfer", body: `{"to": 2}`},
	} {
		request := cmp.Or(bad.request, commands)
		assert.Error(t, c.checkBody(request, bad.body), "%.200s", bad.body)
		c.expect(cmp.Or(bad.status, 400), request, bad.body)
	}
	c.expect(413, commands, strings.Repeat(" ", api.MaxBodyBytes+1))
}

func TestSecurityIsTheServers(t *testing.T) {
	dir := t.TempDir()
	pairs, err := security.Issue(dir, []string{"node"}, nil)
	require.NoError(t, err)
	files := security.Files{CA: pairs[0].Cert, Cert: pairs[1].Cert, Key: pairs[1].Key, Tokens: filepath.Join(dir, "tokens")}
	token := func(role string) string { return strings.Repeat(role, 8) }
	tokens := fmt.Appendf(nil, "reader %s\nmaster %s\nadmin %s\n", token("reader"), token("master"), token("admin"))
	require.NoError(t, os.WriteFile(files.Tokens, tokens, 0o600))
	credentials, err := security.Load(files)
	require.NoError(t, err)
	authorities, err := security.ReadAuthorities(files.CA)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	nodes, err := devcluster.Start(ctx, devcluster.Config{Dir: t.TempDir(), Credentials: credentials})
	require.NoError(t, err)
	defer func() { assert.NoError(t, nodes.Close()) }()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}}
	defer client.CloseIdleConnections()
	c := &caller{load(t), t, ctx, client, "https://" + nodes.Nodes[0].Endpoint, http.Header{}, map[string]bool{}}

	for _, route := range c.routes() {
		// The parameter stops a request that is let in from doing anything.
		request := pathParameter.ReplaceAllString(route, "x") + "?unknown=1"
		_, pointer := c.operation(request)
		operation, _ := c.find(pointer)
		requirements, own := operation["security"].([]any)
		if !own {
			requirements = c.root["security"].([]any)
		}
		var roles []any
		for _, requirement := range requirements {
			named, _ := requirement.(object)["token"].([]any)
			roles = append(roles, named...)
		}
		for _, role := range []string{"", "reader", "master", "admin"} {
			c.header.Set("Authorization", "Bearer "+token(role))
			status, _ := c.send(request, "")
			switch {
			case len(requirements) > 0 && role == "":
				assert.Equal(t, http.StatusUnauthorized, status, route)
			case len(roles) > 0 && !slices.Contains(roles, any(role)):
				assert.Equal(t, http.StatusForbidden, status, "%s as %s", route, role)
			default:
				assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, status, "%s as %q", route, role)
			}
		}
	}
}
