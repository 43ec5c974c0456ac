// Package mesos_test tests the allocator module. With the tag "mesos" it runs a
// real Mesos; without, it replays what the module sent in such runs.
package mesos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/compact"
	"github.com/allot/allot/server/clustertest"
	"github.com/allot/allot/server/devcluster"
)

// A step is one line of a recording. It is a request, a cycle, or a look at the master.
type step struct {
	Seconds float64 `json:"seconds"`

	Request jsontext.Value `json:"request,omitzero"`
	Session string         `json:"session,omitzero"` // that it opened
	Refused []int          `json:"refused,omitzero"` // the places of the commands that were

	Offers []allocator.Event `json:"offers,omitzero"`

	Ledger      ledger `json:"ledger,omitzero"`      // the Mesos master's own
	Amounts     bool   `json:"amounts,omitzero"`     // the ledger gives only how much is reserved and unreserved
	Resurrected int    `json:"resurrected,omitzero"` // how many reservations then were

	index uint64
}

// A ledger gives, for each agent, what it has, and what is allocated and offered of that.
type ledger map[string][3]string

func entry(amounts bool, total, allocated, offered resources.Bag) [3]string {
	format := resources.Bag.String
	if amounts {
		format = func(b resources.Bag) string {
			reserved := b.Filter((*resources.Kind).Reserved)
			return fmt.Sprint("reserved ", maps.Collect(reserved.Quantities().All()), ", unreserved ", maps.Collect(b.Sub(reserved).Quantities().All()))
		}
	}
	return [3]string{format(total), format(allocated.Once()), format(offered.Once())}
}

func allotLedger(state client.State, amounts bool) (l ledger, resurrected int) {
	l = ledger{}
	for _, a := range state.Agents {
		var allocated, offered resources.Bag
		for _, h := range a.Allocated {
			allocated = allocated.Add(h.Resources)
		}
		for _, o := range a.Offered {
			offered = offered.Add(o.Resources)
		}
		if a.State == allocator.Registered {
			l[a.Agent] = entry(amounts, a.Total, allocated, offered)
		}
	}
	for _, r := range state.Reservations {
		if r.Resurrected {
			resurrected++
		}
	}
	return l, resurrected
}

// An answer is to a batch or to one command.
type answer struct {
	Index   uint64       `json:"index"`
	Session string       `json:"session"`
	Results []api.Result `json:"results"`
}

func (a answer) refused() (places []int) {
	for i, result := range a.Results {
		if result.Error != nil {
			places = append(places, i)
		}
	}
	return places
}

func post(ctx context.Context, url string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

func TestRecordedRuns(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			var steps []step
			for line := range bytes.Lines(data) {
				var s step
				require.NoError(t, json.Unmarshal(line, &s))
				steps = append(steps, s)
			}
			r, looks := startReplay(t), 0
			for i, s := range steps {
				r.setTime(s.Seconds)
				if next := slices.IndexFunc(steps[i:], func(s step) bool { return s.Offers != nil }); next >= 0 {
					r.plan(steps[i+next].Offers)
				}
				r.run(s)
				looks += len(s.Ledger)
			}
			require.Positive(t, looks)
		})
	}
}

// A replay is a cluster whose clock and cycles follow the recording.
type replay struct {
	t        *testing.T
	nodes    *devcluster.Cluster
	client   *client.Client
	sessions []string // recorded tokens, each followed by the one that stands for it
	planned  [][]byte // the latest plan that has the next recorded offers
}

func startReplay(t *testing.T) *replay {
	nodes, err := devcluster.Start(t.Context(), devcluster.Config{Dir: t.TempDir(), Driven: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, nodes.Close()) })
	c, err := client.New(nodes.Endpoints())
	require.NoError(t, err)
	return &replay{t: t, nodes: nodes, client: c}
}

// lead repeats a call until a leader has seen it through, since a loaded machine can set off an election.
func (r *replay) lead(do func(*devcluster.Node) error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), clustertest.Patience)
	defer cancel()
	for {
		leader, err := r.nodes.Leader(ctx)
		require.NoError(r.t, err)
		if err = do(leader); err == nil {
			return
		}
		require.NoError(r.t, ctx.Err(), "%v", err)
	}
}

func (r *replay) setTime(seconds float64) {
	r.lead(func(n *devcluster.Node) error {
		return n.Driver().SetTime(r.t.Context(), time.Duration(seconds*float64(time.Second)))
	})
}

type planID struct{ Serial, Part uint64 }

// A grant is an offer as a plan has it. An inverse offer has no resources.
type grant struct {
	Framework, Agent, Role string
	Resources              resources.Bag
	Count                  uint64
}

func (g grant) String() string {
	return strings.Join([]string{g.Framework, g.Agent, g.Role, g.Resources.String()}, " ")
}

func describe(offers []allocator.Event) (list []string) {
	for _, o := range offers {
		list = append(list, grant{Framework: o.Framework, Agent: o.Agent, Role: o.Role, Resources: o.Resources}.String())
	}
	return slices.Sorted(slices.Values(list))
}

// plan keeps the plan of the present state if it makes these offers. Batches land
// while a cycle plans, and a recording cannot tell which state that cycle saw.
func (r *replay) plan(offers []allocator.Event) {
	var agents, granted []string
	for _, o := range offers {
		agents = append(agents, o.Agent)
	}
	var parts [][]byte
	r.lead(func(n *devcluster.Node) (err error) {
		parts, _, err = n.Driver().Plan(r.t.Context(), agents...)
		return err
	})
	for _, part := range parts {
		// A part is a byte that says how it is encoded, the plan's ID and the grants.
		rest, err := compact.For[planID]().Read(part[1:], new(planID))
		require.NoError(r.t, err)
		for len(rest) > 0 {
			var g grant
			rest, err = compact.For[grant]().Read(rest, &g)
			if require.NoError(r.t, err); !g.Resources.Empty() {
				granted = append(granted, g.String())
			}
		}
	}
	if slices.Sort(granted); slices.Equal(granted, describe(offers)) {
		r.planned = parts
	}
}

func (r *replay) run(s step) {
	t, ctx := r.t, r.t.Context()
	switch {
	case s.Request != nil:
		var reply []byte
		r.lead(func(n *devcluster.Node) (err error) {
			var status int
			status, reply, err = post(ctx, "http://"+n.Endpoint+"/v1/commands", []byte(strings.NewReplacer(r.sessions...).Replace(string(s.Request))))
			if status == http.StatusServiceUnavailable {
				return errors.New(string(reply))
			}
			require.Equal(t, http.StatusOK, status, "%s %v", reply, err)
			return err
		})
		var a answer
		require.NoError(t, json.Unmarshal(reply, &a))
		require.Equal(t, s.Refused, a.refused(), "at %v s: %s", s.Seconds, reply)
		if s.Session != "" {
			r.sessions = append(r.sessions, `"`+s.Session+`"`, `"`+a.Session+`"`)
		}
	case s.Offers != nil:
		require.NotEmpty(t, r.planned, "no state since the last cycle gives the offers at %v s: %v", s.Seconds, describe(s.Offers))
		before, err := r.client.State(ctx)
		require.NoError(t, err)
		r.lead(func(n *devcluster.Node) error { return n.Driver().Commit(ctx, r.planned) })
		var made []string
		for o, err := range r.client.Offers(ctx) {
			if require.NoError(t, err); o.Index > before.Index {
				made = append(made, grant{Framework: o.Framework, Agent: o.Agent, Role: o.Role, Resources: o.Resources}.String())
			}
		}
		require.ElementsMatch(t, describe(s.Offers), made, "at %v s", s.Seconds)
		r.planned = nil
	default:
		state, err := r.client.State(ctx)
		require.NoError(t, err)
		ours, resurrected := allotLedger(state, s.Amounts)
		require.Equal(t, s.Ledger, ours, "at %v s", s.Seconds)
		require.Equal(t, s.Resurrected, resurrected, "at %v s", s.Seconds)
	}
}
