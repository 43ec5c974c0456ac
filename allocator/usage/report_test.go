package usage

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryFormGivesTheSameReport(t *testing.T) {
	const numbers = `{"timestamp": 10.5, "cpus_user_time_secs": 3, "mem_rss_bytes": 1048576, "net_rx_bytes": 7, "perf": {"cycles": 1}}`
	want := Report{Executors: []Sample{
		{"f", "e1", &Statistics{Timestamp: new(10.5), CPUsUserTimeSecs: new(3.0), MemRSSBytes: new(1048576.0)}}, {"f", "e2", nil},
	}}
	for form, text := range map[string]string{
		"ours":       `{"executors": [{"framework": "f", "executor": "e1", "statistics": NUMBERS}, {"framework": "f", "executor": "e2"}]}`,
		"statistics": `[{"framework_id": "f", "executor_id": "e1", "source": "x", "statistics": NUMBERS}, {"framework_id": "f", "executor_id": "e2"}]`,
		"containers": `[{"container_id": "c1", "framework_id": "f", "executor_id": "e1", "statistics": NUMBERS},
			{"container_id": "standalone", "statistics": NUMBERS}, {"container_id": "c2", "framework_id": "f", "executor_id": "e2", "status": {}}]`,
		"GET_CONTAINERS": `{"type": "GET_CONTAINERS", "get_containers": {"containers": [
			{"container_id": {"value": "c1"}, "framework_id": {"value": "f"}, "executor_id": {"value": "e1"}, "resource_statistics": NUMBERS},
			{"container_id": {"value": "nested", "parent": {"value": "c1"}}, "resource_statistics": NUMBERS},
			{"container_id": {"value": "c2"}, "framework_id": {"value": "f"}, "executor_id": {"value": "e2"}}]}}`,
	} {
		text = strings.ReplaceAll(text, "NUMBERS", numbers)
		for _, saved := range []string{text, "\ufeff\r\n" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n\r\n"} {
			got, err := Parse([]byte(saved))
			require.NoError(t, err, form)
			assert.Equal(t, want, got, form)
		}
	}
}

func TestAMalformedReportIsRefusedWithItsCause(t *testing.T) {
	const one = `{"framework": "f", "executor": "e"}`
	for text, cause := range map[string]string{
		`{"executors": [` + one + `,` + one + `]}`:                                        "executors[1]: executor \"e\" of framework \"f\" is listed twice",
		`{"executors": [` + strings.Repeat(one+",", maxSamples) + one + `]}`:              "more than 10000",
		`{"executors": [], "extra": 1}`:                                                   "extra",
		`{"executors": [], "estimate": "ports:[1-2]"}`:                                    "estimate: \"ports\" is not a plain scalar",
		`[{"framework_id": "f"}]`:                                                         "executors[0]: executor",
		`[{"framework_id": "f", "executor_id": "e", "statistics": {"timestamp": -1}}]`:    "timestamp: -1 is negative",
		`[{"framework_id": "f", "executor_id": "e", "statistics": {"timestamp": "now"}}]`: "timestamp",
		`{"type": "GET_STATE"}`:                                                           "is not GET_CONTAINERS",
		`{}`:                                                                              "executors",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, cause)
	}
}
