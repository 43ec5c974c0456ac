package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
	"github.com/allot/allot/server/clustertest"
)

var (
	oneCPU   = resources.MustParse("cpus:1")
	addAgent = allocator.AddAgent{Agent: "a", Total: oneCPU}
	// oneMore shows in the agent's total how many times it was applied.
	oneMore = allocator.AddProvider{Agent: "a", Total: oneCPU}
)

func total(t *testing.T, c *clustertest.Cluster) string {
	agent, err := c.Client.Agent(c.Ctx, "a")
	require.NoError(t, err)
	return agent.Total.String()
}

func do(t *testing.T, c *clustertest.Cluster, session *client.Session, commands ...allocator.Command) {
	for _, command := range commands {
		_, err := session.Do(c.Ctx, command)
		require.NoError(t, err)
	}
}

// A network stands between a client and the cluster.
type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(r *http.Request) (*http.Response, error) { return n(r) }

var direct = &http.Transport{}

func through(t *testing.T, c *clustertest.Cluster, n network) *client.Client {
	routed, err := client.New(c.Endpoints(), client.WithHTTPClient(&http.Client{Transport: n}))
	require.NoError(t, err)
	return routed
}

func open(t *testing.T, c *clustertest.Cluster, via *client.Client) *client.Session {
	session, err := via.OpenSession(c.Ctx)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close(c.Ctx) })
	return session
}

func TestCallsTakeEffectOnceThoughRepliesAreLostAndLeadersDie(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var posts, lost atomic.Int64
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		response, err := direct.RoundTrip(r)
		if err == nil && r.Method == http.MethodPost && posts.Add(1)%3 == 1 {
			lost.Add(1)
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}))
	do(t, c, session, addAgent)

	var calls atomic.Int64
	var callers sync.WaitGroup
	calling, stop := context.WithCancel(c.Ctx)
	for range 32 {
		callers.Go(func() {
			for calling.Err() == nil {
				_, err := session.AddProvider(c.Ctx, oneMore)
				assert.NoError(t, err)
				calls.Add(1)
			}
		})
	}
	c.FailOver()
	c.FailOver()
	stop()
	callers.Wait()
	assert.Equal(t, fmt.Sprint("cpus:", calls.Load()+1), total(t, c))
	assert.Positive(t, lost.Load())
}

func TestQueuedCallsKeepTheirOrderAndShareBatches(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var gate sync.Mutex
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		gate.Lock()
		defer gate.Unlock()
		return direct.RoundTrip(r)
	}))
	gate.Lock()
	var calls []*client.Call
	for i := range 1500 {
		// Each succeeds only straight after the one before.
		id := fmt.Sprint("f", i)
		calls = append(calls,
			session.Queue(c.Ctx, allocator.AddFramework{Framework: id}),
			session.Queue(c.Ctx, allocator.RemoveFramework{Framework: id}))
	}
	gate.Unlock()
	require.NoError(t, session.Flush(c.Ctx))
	done, cancel := context.WithCancel(c.Ctx)
	cancel()
	var last client.Result
	for _, call := range calls {
		result, err := call.Wait(done)
		require.NoError(t, err)
		require.GreaterOrEqual(t, result.Index, last.Index)
		last = result
	}
	// A window of batches may leave before the gate opens. Whatever those leave of the 3,000 calls fits in three more.
	assert.LessOrEqual(t, last.Sequence, uint64(api.Window+3))
}

func TestRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	session := open(t, c, c.Client)
	for _, refused := range []struct {
		command allocator.Command
		code    allocator.Code
	}{
		{allocator.Revive{Framework: "nobody"}, allocator.CodeNotFound},
		{allocator.SetWeights{Weights: map[string]float64{"a": math.NaN()}}, allocator.CodeInvalid},
		{allocator.AddAgent{Agent: "a", Hostname: "\xff"}, allocator.CodeInvalid},
		{allocator.SetAllowlist{Hostnames: []string{strings.Repeat("x", 8<<20)}}, allocator.CodeTooLarge},
		{nil, allocator.CodeInvalid},
	} {
		_, err := session.Do(c.Ctx, refused.command)
		assert.ErrorIs(t, err, client.ErrRefused)
		assert.ErrorIs(t, err, refused.code)
		assert.NotErrorIs(t, err, client.ErrOutcomeUnknown)
	}
	_, err := c.Client.Agent(c.Ctx, "a")
	assert.ErrorIs(t, err, allocator.CodeNotFound)

	queued := session.Queue(c.Ctx, addAgent)
	require.NoError(t, session.Close(c.Ctx))
	_, err = queued.Wait(c.Ctx)
	assert.NoError(t, err, "closing waits for what is queued")
	_, err = session.AddProvider(c.Ctx, oneMore)
	assert.ErrorIs(t, err, client.ErrRefused)
}

func TestTheSessionOutlivesAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	impatient, giveUp := context.WithCancel(c.Ctx)
	var cut atomic.Bool
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		response, err := direct.RoundTrip(r)
		if err == nil && cut.Load() {
			giveUp()
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}))
	do(t, c, session, addAgent)

	cut.Store(true)
	_, err := session.AddProvider(impatient, oneMore)
	assert.ErrorIs(t, err, client.ErrOutcomeUnknown)
	assert.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, client.ErrRefused)
	_, err = session.AddProvider(impatient, oneMore)
	assert.ErrorIs(t, err, client.ErrOutcomeUnknown)

	cut.Store(false)
	do(t, c, session, oneMore)
	assert.Equal(t, "cpus:3", total(t, c), "the call that was sent counts once, and the one that was not is dropped")
}

func TestAFencedMasterIsToldSo(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	writer := c.Master(1)
	do(t, c, writer, addAgent)
	listener := c.Master(2)
	_, err := writer.AddProvider(c.Ctx, oneMore)
	assert.ErrorIs(t, err, client.ErrFenced)
	assert.NotErrorIs(t, err, client.ErrRefused)
	<-writer.Done()
	assert.Equal(t, "cpus:1", total(t, c))

	c.Master(3)
	_, err = client.Collect(listener.Events(c.Ctx))
	assert.ErrorIs(t, err, client.ErrFenced)
	_, err = c.Client.OpenMaster(c.Ctx, 3)
	assert.ErrorIs(t, err, client.ErrFenced)
}

func TestASessionThatTheClusterForgotBeginsAgain(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var forget atomic.Bool
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPost && forget.Swap(false) {
			const expired = `{"error":{"code":"session_expired","message":"idle"}}`
			return &http.Response{StatusCode: http.StatusConflict, Body: io.NopCloser(strings.NewReader(expired))}, nil
		}
		return direct.RoundTrip(r)
	}))
	do(t, c, session, addAgent)
	forget.Store(true)
	result, err := session.AddProvider(c.Ctx, oneMore)
	require.NoError(t, err)
	assert.EqualValues(t, 1, result.Sequence)
	assert.Equal(t, "cpus:2", total(t, c))
}

// A retry can be refused before it reaches the log, as when a proxy cuts it short.
func TestARefusalOfARepeatDoesNotHideTheFirstAttempt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var posts atomic.Int64
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPost {
			return direct.RoundTrip(r)
		}
		if posts.Load() == 2 {
			posts.Add(1)
			const invalid = `{"error":{"code":"invalid","message":"the JSON ends too soon"}}`
			return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(invalid))}, nil
		}
		response, err := direct.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusOK && posts.Add(1) == 2 {
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}))
	do(t, c, session, addAgent, oneMore)
	assert.Equal(t, "cpus:2", total(t, c))
}

func TestWritesGoToTheClusterOfMostEndpoints(t *testing.T) {
	t.Parallel()
	c, stray := clustertest.Start(t), clustertest.Start(t)
	strayLeader, _ := stray.Roles()
	_, followers := c.Roles()
	for i := range 5 {
		mixed, err := client.New([]string{strayLeader.Endpoint, followers[0].Endpoint, followers[1].Endpoint})
		require.NoError(t, err)
		do(t, c, open(t, c, mixed), allocator.AddAgent{Agent: fmt.Sprint(i)})
	}
	agents, err := client.Collect(c.Client.Agents(c.Ctx))
	require.NoError(t, err)
	assert.Len(t, agents, 5)

	// The node behind an endpoint changes between two requests.
	var swapped atomic.Bool
	var turnedAway atomic.Int64
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPost || !swapped.Swap(false) {
			return direct.RoundTrip(r)
		}
		r.URL.Host = strayLeader.Endpoint
		response, err := direct.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusServiceUnavailable {
			turnedAway.Add(1)
		}
		return response, err
	}))
	swapped.Store(true)
	do(t, c, session, addAgent)
	assert.EqualValues(t, 1, turnedAway.Load())
	assert.Equal(t, "cpus:1", total(t, c))
}

func TestEndpoints(t *testing.T) {
	for _, bad := range []string{"", "localhost", "ftp://localhost:1", "http://", "http://localhost:1?x=1"} {
		_, err := client.New([]string{bad})
		assert.Error(t, err, bad)
	}
	c := clustertest.Start(t)
	_, followers := c.Roles()
	require.NoError(t, followers[0].Kill())
	partial, err := client.New([]string{followers[0].Endpoint, " http://" + followers[1].Endpoint + "/"})
	require.NoError(t, err)
	do(t, c, open(t, c, partial), addAgent)
	statuses := partial.Status(c.Ctx)
	assert.Error(t, statuses[0].Err)
	assert.Equal(t, followers[1].Name, statuses[1].ID)
}

func TestTheLibraryPullsInNoServer(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(deps), "allot/allocator")
	assert.NotRegexp(t, "raft|bolt", string(deps))
}

func TestLongRepliesReachTheCallerWhole(t *testing.T) {
	t.Parallel()
	const records, askers = 10_500, 20
	c := clustertest.Start(t)
	session := open(t, c, c.Client)
	for range records {
		session.Queue(c.Ctx, allocator.Unreserve{Role: "nobody"})
	}
	all, err := session.ReconcileOperations(c.Ctx, allocator.ReconcileOperations{})
	require.NoError(t, err)
	assert.Len(t, all.Operations, records)

	// Together these overfill a reply, and what follows them must still run once.
	calls := []*client.Call{session.Queue(c.Ctx, addAgent)}
	for range askers {
		calls = append(calls, session.Queue(c.Ctx, allocator.ReconcileOperations{}), session.Queue(c.Ctx, oneMore))
	}
	for _, call := range calls {
		_, err := call.Wait(c.Ctx)
		require.NoError(t, err)
	}
	assert.Equal(t, fmt.Sprint("cpus:", 1+askers), total(t, c))
}
