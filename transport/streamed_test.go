package transport

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/security"
)

// A loneReplica is a node with a state machine and no Raft. It can serve stale reads and events.
type loneReplica struct {
	Node
	state *fsm.FSM
}

func (r loneReplica) FSM() *fsm.FSM           { return r.state }
func (loneReplica) Now() time.Duration        { return 0 }
func (loneReplica) Cluster() (string, string) { return "test", "" }

func (r loneReplica) commit(t testing.TB, entry fsm.Entry) {
	entry.Version, entry.Term = r.state.Format(), 1
	data, err := entry.Encode()
	require.NoError(t, err)
	r.state.Apply(&raft.Log{Index: r.state.Index() + 1, Term: 1, Data: data})
}

// offering returns a replica whose last entry has offered each of its agents to one framework, and the cursor before that.
func offering(t testing.TB, agents int) (r loneReplica, before string) {
	r.state = fsm.New(func(err error) { require.NoError(t, err) })
	r.commit(t, fsm.Entry{Incarnation: "test"})
	steps := []api.Step{{Command: &allocator.Envelope{Command: allocator.AddFramework{Framework: "f", Roles: []string{"r"}}}}}
	total := resources.MustParse("cpus:4;mem:4096")
	for i := range agents {
		steps = append(steps, api.Step{Command: &allocator.Envelope{Command: allocator.AddAgent{Agent: fmt.Sprint("a", i), Total: total}}})
	}
	submission, err := fsm.NewSubmission(api.Batch{Steps: steps}, r.state.Format())
	require.NoError(t, err)
	batch, err := submission.Next()
	require.NoError(t, err)
	var adding fsm.Entry
	adding.Batches = append(adding.Batches, batch)
	r.commit(t, adding)
	before = r.state.View().Cursor
	parts, err := r.state.View().Allocator.Plan(nil, nil).Split(1 << 30)
	require.NoError(t, err)
	r.commit(t, fsm.Entry{Plan: parts[0]})
	return r, before
}

func (r loneReplica) routes(t testing.TB) http.Handler {
	s := &Server{node: r, credentials: security.Open(), eventReaders: semaphore.NewWeighted(maxEventReaders), closing: t.Context()}
	return s.routes(false)
}

// A stallingClient takes some bytes of a reply, and then nothing until it hangs up.
type stallingClient struct {
	*httptest.ResponseRecorder
	room    int
	stalled chan<- bool
	hangUp  <-chan struct{}
}

func (*stallingClient) SetWriteDeadline(time.Time) error { return nil }

func (c *stallingClient) Write(p []byte) (int, error) {
	if c.room -= len(p); c.room >= 0 {
		return len(p), nil
	}
	c.stalled <- true
	<-c.hangUp
	runtime.KeepAlive(p) // as a connection does
	return 0, io.ErrClosedPipe
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAClientThatStopsReadingHoldsLittle(t *testing.T) {
	const agents, clients = 10_000, 20
	r, before := offering(t, agents)
	routes := r.routes(t)
	for _, path := range []string{
		"/v1/events?after=" + before, "/v1/events?types=offer&after=" + before,
		"/v1/events/resync?stale=true", "/v1/events/resync?stale=true&after=" + r.state.View().Cursor,
		"/v1/agents?stale=true&limit=10000", "/v1/offers?stale=true&limit=10000",
		"/v1/frameworks?stale=true", "/v1/frameworks/f?stale=true", "/v1/state?stale=true",
	} {
		var handlers sync.WaitGroup
		stalled, hangUp := make(chan bool, 2*clients), make(chan struct{})
		idle := liveBytes()
		for range clients {
			handlers.Go(func() {
				client := &stallingClient{httptest.NewRecorder(), 16 << 10, stalled, hangUp}
				assert.PanicsWithError(t, http.ErrAbortHandler.Error(), func() { routes.ServeHTTP(client, httptest.NewRequest(http.MethodGet, path, nil)) })
				stalled <- false
			})
			assert.True(t, <-stalled, path)
		}
		each := (liveBytes() - idle) / clients
		close(hangUp)
		handlers.Wait()
		t.Logf("%s: %d KiB for each client", path, each>>10)
		most := 32 << 10
		if strings.Contains(path, "frameworks") || strings.Contains(path, "state") {
			most += 10 * agents // It keeps a pointer to each agent that the framework is on.
		}
		assert.Less(t, each, most, path)
	}
}

func TestStreamedRepliesAreTheTypesThatClientsRead(t *testing.T) {
	r, before := offering(t, 3)
	view := r.state.View()
	same := func(want any, path string) {
		reply := httptest.NewRecorder()
		r.routes(t).ServeHTTP(patientRecorder{reply}, httptest.NewRequest(http.MethodGet, path, nil))
		data, err := json.Marshal(want, encoding)
		require.NoError(t, err)
		assert.Equal(t, string(data)+"\n", reply.Body.String())
	}
	page := api.Page[allocator.Framework]{Index: view.Index}
	for _, f := range view.Allocator.Frameworks(allocator.Query{}) {
		require.Len(t, f.Offered, 3)
		page.Items = append(page.Items, f)
	}
	same(page, "/v1/frameworks?stale=true&limit=1")
	resync, err := view.Resync(before)
	require.NoError(t, err)
	same(resync, "/v1/events/resync?stale=true&after="+before)

	messages, _, err := r.state.Messages(before)
	require.NoError(t, err)
	whole, err := json.Marshal(messages[0])
	require.NoError(t, err)
	part, err := json.Marshal(selection{ended: true}.of(messages[0]))
	require.NoError(t, err)
	assert.Equal(t, string(whole), string(part))
}
