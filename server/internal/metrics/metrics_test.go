package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/server/clustertest"
	"github.com/allot/allot/server/internal/metrics"
)

// start returns the metrics of a leader that has applied some commands.
func start(t *testing.T, commands ...allocator.Command) *metrics.Metrics {
	c := clustertest.Start(t)
	master := c.Master(7)
	for _, command := range commands {
		_, err := master.Do(c.Ctx, command)
		require.NoError(t, err)
	}
	leader, _ := c.Roles()
	return metrics.New(leader.Server().Node)
}

func scrape(t require.TestingT, m *metrics.Metrics) string {
	reply := httptest.NewRecorder()
	m.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body.String())
	return reply.Body.String()
}

func find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestWhatIsExported(t *testing.T) {
	m := start(t,
		allocator.SetQuota{Role: "web", Guarantees: map[string]float64{"cpus": 1}, Limits: map[string]float64{"cpus": 2}},
		allocator.AddAgent{Agent: "a1", Total: resources.MustParse("cpus:4")},
		allocator.RemoveAgent{Agent: "a2", Gone: true},
		allocator.AddFramework{Framework: "f1", Roles: []string{"web"}},
		allocator.AddRequest{Framework: "f1", Request: "waits", Role: "web", Groups: []allocator.Group{{Count: new(3), Resources: resources.MustParse("gpus:8")}}},
		allocator.AddAgent{Agent: "g1", Total: resources.MustParse("gpus:1"), Active: new(false)},
	)
	m.ObserveRequest("GET /v1/agents", http.StatusOK, time.Millisecond)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Subset(t, strings.Split(scrape(t, m), "\n"), []string{
			`allot_raft_leader 1`, `allot_raft_voters 3`, `allot_raft_votes 1`, `allot_master_epoch 7`, `allot_offers 1`,
			`allot_agents{state="registered"} 2`, `allot_agents{state="gone"} 1`, `allot_resources{resource="cpus"} 4`,
			`allot_role_dominant_share{role="web"} 0.5`, `allot_quota_consumed{resource="cpus",role="web"} 0`,
			`allot_quota_offered_or_allocated{resource="cpus",role="web"} 2`, `allot_alarm{alarm="divergence"} 0`,
			`allot_http_requests_total{route="GET /v1/agents",status="200"} 1`,
			`allot_requests_waiting 1`, `allot_request_members_waiting 3`,
			`allot_role_requests_waiting{role="web"} 1`, `allot_role_request_members_waiting{role="web"} 3`,
			`allot_devices_stranded{resource="gpus"} 0`, `allot_request_evictions_total{cause="hold"} 0`,
			`allot_request_evictions_total{cause="guarantee"} 0`, `allot_alarm{alarm="eviction"} 0`, `allot_resources_kept{resource="cpus"} 0`,
			`allot_role_resources_waiting{resource="gpus",role="web"} 24`, `allot_role_resources_lent{resource="cpus",role="web"} 0`,
		})
	}, clustertest.Patience, 10*time.Millisecond)

	text, alerts, manual := scrape(t, m), readFile(t, "../../../deploy/alerts.yml"), readFile(t, "../../../docs/monitoring.md")
	assert.Subset(t, find(`(?m)^(\w+)\S* [1-9]`, text), []string{
		"allot_raft_leader_changes_total", "allot_raft_commit_duration_seconds_count", "allot_raft_disk_write_duration_seconds_count",
		"allot_allocation_runs_total", "allot_allocation_run_latency_seconds_count", "go_goroutines",
	}, "these have counted something")
	assert.Subset(t, find(`(?m)^(allot_\w+)`, text), find(`(allot_\w+)`, alerts), "alerts name only what is exported")
	assert.Equal(t, find(`# TYPE (allot_\w+)`, text), find(`(allot_\w+)`, manual), "the manual has every metric")
	assert.Equal(t, find(`alert: (\w+)`, alerts), find("`(Allot\\w+)`", manual), "the manual has every alert")
}

func TestPlacementsAndEvictionsAreCounted(t *testing.T) {
	c := clustertest.Start(t)
	master := c.Master(1)
	do := func(command allocator.Command) {
		_, err := master.Do(c.Ctx, command)
		require.NoError(t, err)
	}
	do(allocator.AddFramework{Framework: "f1", Roles: []string{"ml"}, Suppressed: []string{"ml"}})
	do(allocator.AddAgent{Agent: "a1", Total: resources.MustParse("cpus:2;gpus:4")})
	do(allocator.AddRequest{Framework: "f1", Request: "r", Role: "ml", Groups: []allocator.Group{{Count: new(2), Resources: resources.MustParse("cpus:1;gpus:1")}}})
	_, err := c.Client.WaitRequestStart(c.Ctx, "f1", "r")
	require.NoError(t, err)
	await := func(lines ...string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			leader, err := c.Leader(c.Ctx)
			require.NoError(t, err)
			assert.Subset(t, strings.Split(scrape(t, metrics.New(leader.Server().Node)), "\n"), lines)
		}, clustertest.Patience, 50*time.Millisecond)
	}
	await(`allot_devices_stranded{resource="gpus"} 2`) // They have no CPU beside them.

	do(allocator.UpdateRequest{Framework: "f1", Request: "r", Counts: []int{1}})
	do(allocator.Configure{EvictionAlarmSeconds: new(1.0)})
	await(
		`allot_request_members_placed_total 2`, `allot_request_members_running 2`, `allot_request_evictions_total{cause="removed"} 1`,
		`allot_alarm{alarm="eviction"} 1`,
		`allot_request_wait_seconds_count 1`, `allot_request_wait_seconds_bucket{le="3600"} 1`,
	)
}

func TestLabelsAreBounded(t *testing.T) {
	var roles, scalars []string
	for i := range 1100 {
		roles = append(roles, fmt.Sprintf(`r"\{é%d`, i))
	}
	for i := range 20 {
		scalars = append(scalars, fmt.Sprintf("a\"\n%d:1", i))
	}
	m := start(t,
		allocator.Pause{},
		allocator.AddAgent{Agent: "a1", Total: resources.MustParse("mem:1;" + strings.Join(scalars, ";"))},
		allocator.AddFramework{Framework: "f1", Roles: roles},
	)
	for i := range 200 {
		m.ObserveRequest(fmt.Sprint("/", i), http.StatusNotFound, 0)
	}
	text := scrape(t, m)
	assert.Equal(t, 256, strings.Count(text, "\nallot_role_dominant_share{"))
	assert.Equal(t, 256, strings.Count(text, "\nallot_role_requests_waiting{"))
	assert.Equal(t, 1024, strings.Count(text, "\nallot_framework_role_suppressed{"))
	assert.Equal(t, 16, strings.Count(text, "\nallot_resources{"))
	assert.Subset(t, strings.Split(text, "\n"), []string{
		`allot_resources{resource="mem"} 1`, `allot_http_requests_total{route="other",status="404"} 72`,
		`allot_metrics_omitted{kind="role"} 844`, `allot_metrics_omitted{kind="resource"} 5`, `allot_metrics_omitted{kind="framework_role"} 76`,
	})
}
