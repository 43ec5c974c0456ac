package deploy_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func readYAML[T any](t *testing.T, path string) (value T) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &value))
	return value
}

// promtool passes a rule that has no test, and a test that expects silence from a rule that does not exist.
func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	type rules struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	type tests struct {
		Tests []struct {
			Checks []struct {
				Alert    string      `yaml:"alertname"`
				Expected []yaml.Node `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}
	type coverage struct{ fires, silent bool }
	guide, err := os.ReadFile("../docs/monitoring.md")
	require.NoError(t, err)

	want, got := map[string]coverage{}, map[string]coverage{}
	for _, group := range readYAML[rules](t, "alerts.yml").Groups {
		for _, rule := range group.Rules {
			want[rule.Alert] = coverage{fires: true, silent: true}
			assert.True(t, bytes.Contains(guide, []byte("| `"+rule.Alert+"` |")), "docs/monitoring.md has no row for %s", rule.Alert)
		}
	}
	for _, test := range readYAML[tests](t, "alerts_test.yml").Tests {
		for _, check := range test.Checks {
			sofar := got[check.Alert]
			got[check.Alert] = coverage{sofar.fires || len(check.Expected) > 0, sofar.silent || len(check.Expected) == 0}
		}
	}
	require.NotEmpty(t, want)
	assert.Equal(t, want, got)
}
