//go:build docker

// Package deploy_test runs the Compose file. "make test-docker" builds the binary that it needs.
package deploy_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

var nodes = []string{"n1", "n2", "n3"}

// A stack is the Compose file under a project name of its own.
type stack struct {
	t       *testing.T
	ctx     context.Context
	project string
	token   string
	env     []string
	tool    []string
	// published has each running node's address on the host, which is new with each container.
	published sync.Map
	transport *http.Transport
}

func (s *stack) try(args ...string) (string, error) {
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = s.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (s *stack) run(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	require.NoError(s.t, err)
	return out
}

func (s *stack) compose(args ...string) []string {
	return slices.Concat(s.tool, []string{"-f", "compose.yaml", "-p", s.project}, args)
}

func (s *stack) container(node string) string {
	return s.run("docker", "ps", "-aq", "--filter", "label=com.docker.compose.project="+s.project, "--filter", "label=com.docker.compose.service="+node)
}

func newStack(t *testing.T) *stack {
	// An interrupt or a hang fails the test in the ordinary way, so that it cleans up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	ctx, cancel := context.WithTimeout(ctx, 4*time.Minute)
	t.Cleanup(cancel)

	secrets := t.TempDir()
	s := &stack{t: t, ctx: ctx, project: "allot-test-" + strings.ToLower(rand.Text()[:10]), token: rand.Text(), tool: []string{"docker", "compose"}}
	s.env = append(os.Environ(), "IMAGE="+s.project, "SECRETS="+secrets, fmt.Sprintf("OWNER=%d:%d", os.Getuid(), os.Getgid()),
		"N1_PORT=", "N2_PORT=", "N3_PORT=", "ALLOT_TOKEN="+s.token)
	if _, err := s.try("docker", "compose", "version"); err != nil {
		s.tool = []string{"docker-compose"}
	}

	s.run("docker", "build", "--force-rm", "-f", "Dockerfile", "-t", s.project, "..")
	t.Cleanup(func() {
		s.ctx = context.Background()
		s.run("docker", "image", "rm", s.project)
	})
	s.run(append([]string{
		"docker", "run", "--rm", "--network", "none", "--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "-v", secrets + ":/secrets",
		s.project, "tls", "init", "--dir", "/secrets",
	}, nodes...)...)
	require.NoError(t, os.WriteFile(filepath.Join(secrets, "tokens"), []byte("admin "+s.token+"\n"), 0o600))
	ca, err := os.ReadFile(filepath.Join(secrets, "ca.pem"))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca))
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DialContext: s.dial}

	t.Cleanup(func() {
		s.ctx = context.Background()
		if t.Failed() {
			logs, _ := s.try(s.compose("logs", "--no-color", "--tail", "30")...)
			t.Log(logs)
		}
		s.run(s.compose("down", "--volumes", "--timeout", "1")...)
	})
	return s
}

func (s *stack) dial(ctx context.Context, network, address string) (net.Conn, error) {
	published, up := s.published.Load(strings.TrimSuffix(address, ":443"))
	if !up {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	return new(net.Dialer).DialContext(ctx, network, published.(string))
}

func (s *stack) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+s.token)
	return s.transport.RoundTrip(r)
}

func (s *stack) client(nodes ...string) *client.Client {
	var endpoints []string
	for _, node := range nodes {
		endpoints = append(endpoints, "https://"+node+":443")
	}
	c, err := client.New(endpoints, client.WithHTTPClient(&http.Client{Transport: s}))
	require.NoError(s.t, err)
	return c
}

// up creates the containers that are missing.
func (s *stack) up() {
	s.run(s.compose("up", "-d", "--no-recreate")...)
	for _, node := range nodes {
		address := s.run("docker", "port", s.container(node))
		require.Regexp(s.t, `^7460/tcp -> 127\.0\.0\.1:\d+$`, address, "only the API is published, and only on loopback")
		s.published.Store(node, strings.TrimPrefix(address, "7460/tcp -> "))
	}
}

// destroy kills containers without warning, and removes them.
func (s *stack) destroy(nodes ...string) {
	var ids []string
	for _, node := range nodes {
		ids = append(ids, s.container(node))
	}
	for _, node := range nodes {
		s.published.Delete(node)
	}
	s.run(append([]string{"docker", "rm", "--force"}, ids...)...)
}

func (s *stack) await(what string, check func() error) {
	s.t.Helper()
	var last error
	for poll := time.Tick(100 * time.Millisecond); ; {
		err := check()
		if err == nil {
			return
		}
		if s.ctx.Err() == nil {
			last = err
		}
		select {
		case <-poll:
		case <-s.ctx.Done():
			require.FailNow(s.t, "gave up waiting for "+what, "%v", last)
		}
	}
}

// whole waits until all three nodes vote, and returns the leader.
func (s *stack) whole() (leader string) {
	s.await("three voters", func() error {
		members, err := s.client(nodes...).Members(s.ctx)
		voters := 0
		for _, m := range members {
			if m.State == "leader" {
				leader = m.ID
			}
			if m.Reachable && (m.State == "leader" || m.State == "voter") {
				voters++
			}
		}
		if err == nil && (voters != len(nodes) || len(members) != len(nodes)) {
			err = fmt.Errorf("the members are %+v", members)
		}
		return err
	})
	return leader
}

func framework(i int64) string { return fmt.Sprint("f", i) }

func TestComposeLosesNothing(t *testing.T) {
	s := newStack(t)
	s.up()
	s.whole()

	anonymous, err := (&http.Client{Transport: s.transport}).Get("https://n1/v1/agents")
	require.NoError(t, err)
	require.NoError(t, anonymous.Body.Close())
	require.Equal(t, http.StatusUnauthorized, anonymous.StatusCode)

	// One session writes all the while, so that every kill lands among writes.
	session, err := s.client(nodes...).OpenSession(s.ctx)
	require.NoError(t, err)
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	writing, stopWriting := context.WithCancel(s.ctx)
	defer writer.Wait()
	defer stopWriting()
	writer.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); ; <-pace {
			_, err := session.Do(writing, allocator.AddFramework{Framework: framework(acknowledged.Load()), Roles: []string{"web"}})
			if writing.Err() != nil || !assert.NoError(t, err) {
				return
			}
			acknowledged.Add(1)
		}
	})
	progress := func() {
		want := acknowledged.Load() + 20
		s.await("writes", func() error {
			require.False(t, t.Failed(), "the writer has stopped")
			if n := acknowledged.Load(); n < want {
				return fmt.Errorf("%d of %d are acknowledged", n, want)
			}
			return nil
		})
	}
	check := func(stage string) {
		leader := s.whole()
		progress()
		n := acknowledged.Load()
		// Each node has applied all that came before, once it has given its hash.
		require.Contains(t, s.run("docker", "exec", "-e", "ALLOT_TOKEN", s.container(leader), "/allot", "verify", "--endpoints", "https://127.0.0.1:7460"), "All replicas agree")
		for _, node := range nodes {
			has := map[string]bool{}
			for f, err := range s.client(node).Frameworks(s.ctx, client.Stale()) {
				require.NoError(t, err)
				has[f.Framework] = true
			}
			for i := range n {
				require.True(t, has[framework(i)], "%s: %s lacks write %d of %d", stage, node, i, n)
			}
		}
		t.Logf("%s: every node has all %d acknowledged writes", stage, n)
	}
	check("at the start")

	s.destroy(s.whole())
	progress()
	s.up()
	check("after the leader was recreated")

	s.destroy(nodes...)
	s.up()
	check("after all were recreated")

	leader := s.whole()
	s.destroy(leader)
	s.run("docker", "volume", "rm", s.project+"_"+leader)
	progress()
	s.up()
	check("after the leader lost its volume")
}
