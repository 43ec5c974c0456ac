package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/server/clustertest"
)

func TestEverySettingHasARow(t *testing.T) {
	var want []string
	for prefix, fields := range map[string]reflect.Type{"": reflect.TypeFor[allocator.Configure](), "oversubscription.": reflect.TypeFor[allocator.Oversubscription]()} {
		for field := range fields.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "oversubscription" {
				want = append(want, prefix+name)
			}
		}
	}
	assert.ElementsMatch(t, want, settingNames())
}

func TestConfig(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	run := operator(t, c)
	assert.Regexp(t, `(?m)^min_allocatable +cpus:0.01\|mem:32$`, run("config", "get"))
	assert.Equal(t, "offer_timeout_seconds was 0, and is now 300.\n", run("config", "set", "offer-timeout", "5m"))
	assert.Equal(t, "offer_timeout_seconds was already 300.\n", run("config", "set", "offer_timeout_seconds=300"))
	assert.Contains(t, run("config", "get", "--json"), `"offer_timeout_seconds": 300`)

	for _, row := range [][3]string{
		{"fairness_excludes", "gpus, disk", "disk,gpus"}, {"fairness_excludes", "none", "none"}, {"device_resources", "", "none"},
		{"min_allocatable", "cpus:100m,mem:1Gi|disk:5", "cpus:0.1;mem:1024|disk:5"}, {"min_allocatable", "none", "none"},
		{"nested_quota", "Off", "false"}, {"region", "eu", "eu"}, {"region", "none", "none"}, {"recovery_removal_limit", "0.5", "0.5"},
	} {
		name, typed, shown := row[0], row[1], row[2]
		assert.Contains(t, run("config", "set", name, typed), ", and is now "+shown+".")
		assert.Equal(t, shown+"\n", run("config", "get", name))
		assert.Contains(t, run("config", "set", name, shown), "was already")
	}

	run("config", "set", "oversubscription.margin=0.2", "oversubscription.estimator=slack")
	assert.Equal(t, "oversubscription.window_seconds was 900, and is now 60.\n", run("config", "set", "oversubscription.window=1m"), "the margin is kept")
	assert.Equal(t, `oversubscription.estimator was slack, and is now fixed.
oversubscription.margin was 0.2, and is now none.
oversubscription.resources was none, and is now cpus:2;mem:1024.
oversubscription.window_seconds was 60, and is now none.
`, run("config", "set", "oversubscription.estimator=fixed", "oversubscription.resources=cpus:2,mem:1Gi"))

	_, err := allot(t, "", "config", "set", "region=us", "recovery_removal_limit=2", "--timeout=1m", "--endpoints", c.Endpoints()[0])
	assert.ErrorContains(t, err, "recovery_removal_limit: 2 is not between 0 and 1")
	assert.Equal(t, "none\n", run("config", "get", "region"))
}

func TestMistakesInConfigNeedNoCluster(t *testing.T) {
	for line, cause := range map[string]string{
		"get offer_timout_seconds":     "did you mean offer_timeout_seconds?",
		"set estimator slack":          "did you mean oversubscription.estimator?",
		"set colour=red":               `"colour" is not a setting; "allot config get" lists them`,
		"set election-timeout 1s":      "is a flag of each node",
		"set region":                   "region: give a value",
		"set region=a region=b":        "region: it is given twice",
		"set offer_timeout 2d":         `offer_timeout_seconds: "2d" is not a number of seconds`,
		"set removals_per_second NaN":  "is not a number",
		"set nested_quota maybe":       "is not true or false",
		`set fairness_excludes ["a"]`:  "is not names with commas",
		"set min_allocatable cpus=one": "is not a name and a number",
		"get region --json":            "name none",
	} {
		_, err := allot(t, "", strings.Fields("config "+line+" --endpoints 127.0.0.1:0 --timeout 1ms")...)
		assert.ErrorContains(t, err, cause, line)
	}
}
