package transport_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/server/clustertest"
	"github.com/allot/allot/server/devcluster"
)

func TestASecuredCluster(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	dir := t.TempDir()
	pairs, err := security.Issue(dir, []string{"n"}, nil)
	require.NoError(t, err)
	files := security.Files{Cert: pairs[1].Cert, Key: pairs[1].Key, CA: pairs[0].Cert, Tokens: filepath.Join(dir, "tokens")}
	require.NoError(t, os.WriteFile(files.Tokens, []byte("reader r\nmaster m\nadmin a\n"), 0o600))
	credentials, err := security.Load(files)
	require.NoError(t, err)
	c, err := devcluster.Start(ctx, devcluster.Config{Dir: dir, Credentials: credentials})
	require.NoError(t, err)
	defer func() { assert.NoError(t, c.Close()) }()
	authorities, err := security.ReadAuthorities(files.CA)
	require.NoError(t, err)
	trust := &tls.Config{RootCAs: authorities}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
	send := func(node *devcluster.Node, token, route, body string) (int, string) {
		for {
			method, path, _ := strings.Cut(route, " ")
			request, err := http.NewRequestWithContext(ctx, method, "https://"+node.Endpoint+path, strings.NewReader(body))
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := web.Do(request)
			require.NoError(t, err)
			text, err := io.ReadAll(response.Body)
			response.Body.Close()
			require.NoError(t, err)
			if response.StatusCode != http.StatusServiceUnavailable {
				return response.StatusCode, string(text)
			}
		}
	}
	connect := func(options ...client.Option) *client.Client {
		connected, err := client.New(c.Endpoints(), options...)
		require.NoError(t, err)
		return connected
	}

	const commands = "POST /v1/commands"
	for _, node := range c.Nodes {
		for _, rule := range []struct {
			route, body string
			statuses    [5]int // for no token, an unknown one, a reader, a master and an admin
		}{
			{"GET /livez", "", [5]int{200, 200, 200, 200, 200}},
			{"GET /readyz", "", [5]int{200, 200, 200, 200, 200}},
			{"GET /v1/agents", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /", "", [5]int{200, 200, 200, 200, 200}},
			{"GET /dashboard/summary", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /dashboard/nodes", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /metrics", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /v1/accounts", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /v1/evictions", "", [5]int{401, 401, 200, 200, 200}},
			{"GET /v1/agents/unknown/usage", "", [5]int{401, 401, 404, 404, 404}},
			{"POST /v1/agents/unknown/usage", "[]", [5]int{401, 401, 403, 404, 404}},
			{"GET /v1/members", "", [5]int{401, 401, 403, 403, 200}},
			{"GET /v1/snapshot", "", [5]int{401, 401, 403, 403, 200}},
			{"GET /debug/pprof/heap", "", [5]int{401, 401, 403, 403, 200}},
			{commands, `{"op":"set_weights","weights":{"web":2}}`, [5]int{401, 401, 403, 200, 200}},
			{commands, `{"op":"resume"}`, [5]int{401, 401, 403, 403, 200}},
			{commands, `{"op":"open_session","key":"k","epoch":1}`, [5]int{401, 401, 403, 200, 403}},
			{commands, `{"op":"open_session","key":"k","candidate":{"name":""}}`, [5]int{401, 401, 403, 400, 400}},
			{commands, `{"op":"close_session","session":"x-M1"}`, [5]int{401, 401, 403, 200, 403}},
		} {
			for i, token := range []string{"", "x", "r", "m", "a"} {
				status, text := send(node, token, rule.route, rule.body)
				assert.Equal(t, rule.statuses[i], status, "%s %s with %q: %.200s", rule.route, rule.body, token, text)
			}
		}
		_, text := send(node, "m", commands, `{"commands":[{"op":"pause"},{"op":"set_quota","role":"web"}]}`)
		assert.Regexp(t, `"results":\[{"error":{"code":"forbidden",[^}]*}},{}\]`, text)
		_, text = send(node, "m", commands, `{"op":"open_session","key":"k","epoch":1}`)
		status, _ := send(node, "a", commands, `{"session":"`+strings.Split(text, `"`)[5]+`","sequence":1,"commands":[]}`)
		assert.Equal(t, http.StatusForbidden, status, text)
		_, text = send(node, "r", "GET /metrics", "")
		assert.Contains(t, text, `requests_total{route="GET /livez",status="200"} 5`)
	}

	for name, options := range map[string][]client.Option{
		"no token":  {client.WithTLS(trust)},
		"no TLS":    {client.WithToken("m")},
		"untrusted": {client.WithToken("m"), client.WithTLS(&tls.Config{})},
	} {
		_, err := connect(options...).OpenMaster(ctx, 2)
		require.ErrorIs(t, err, allocator.CodeUnauthenticated, name)
	}
	master, err := connect(client.WithTLS(trust), client.WithToken("m")).OpenMaster(ctx, 2)
	require.NoError(t, err)
	require.NoError(t, master.Close(ctx))

	var streams []io.Reader
	for _, node := range c.Nodes {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+node.Endpoint+"/v1/events", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer r")
		response, err := web.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode)
		streams = append(streams, response.Body)
	}
	require.NoError(t, os.WriteFile(files.Tokens, []byte("admin a\n"), 0o600))
	require.NoError(t, credentials.Reload())
	_, err = io.Copy(io.Discard, io.MultiReader(streams...))
	assert.NoError(t, err, "the streams of a revoked token end")
}

func TestWebPagesCannotUseAnOpenNode(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t).Nodes[0]
	for header, want := range map[string]int{
		"Host: localhost:7460": 200, "Host: [::1]:7460": 200, "Sec-Fetch-Site: none": 200,
		"Host: rebound.example": 403, "Origin: http://page.example": 403, "Sec-Fetch-Site: cross-site": 403,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+node.Endpoint+"/v1/status", nil)
		require.NoError(t, err)
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, want, response.StatusCode, header)
	}
}
