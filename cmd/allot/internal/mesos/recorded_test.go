package mesos

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

// recordedSums reads a reply's sums without the importer's help.
type recordedSums struct {
	Slaves []struct {
		ID    string                    `json:"id"`
		Total map[string]jsontext.Value `json:"resources"`
		Used  map[string]jsontext.Value `json:"used_resources"`
	} `json:"slaves"`
	Frameworks []struct {
		ID   string                    `json:"id"`
		Used map[string]jsontext.Value `json:"used_resources"`
	} `json:"frameworks"`
	Subscribed struct {
		State struct {
			Agents struct {
				Agents []struct {
					Info struct {
						ID struct {
							Value string `json:"value"`
						} `json:"id"`
					} `json:"agent_info"`
					Total resources.Bag `json:"total_resources"`
					Used  resources.Bag `json:"allocated_resources"`
				} `json:"agents"`
			} `json:"get_agents"`
		} `json:"get_state"`
	} `json:"subscribed"`
}

// TestRecordedReplies imports each reply of real masters under $ALLOT_MESOS. A subdirectory is one cluster, and is imported as a whole too.
func TestRecordedReplies(t *testing.T) {
	dir := os.Getenv("ALLOT_MESOS")
	if dir == "" {
		t.Skip("ALLOT_MESOS names no directory")
	}
	ofAMaster := regexp.MustCompile(`^(state|slaves|roles|get_|v1-).*\.json$`)
	clusters := map[string][]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if ofAMaster.MatchString(filepath.Base(path)) {
			clusters[path] = []string{path}
			if parent := filepath.Dir(path); parent != filepath.Clean(dir) {
				clusters[parent] = append(clusters[parent], path)
			}
		}
		return err
	}))
	require.NotEmpty(t, clusters)
	for name, paths := range clusters {
		t.Run(strings.TrimPrefix(name, dir), func(t *testing.T) {
			o := run(t, paths...)
			assert.NotContains(t, o.script, `"note"`)
			assert.NotRegexp(t, "disagrees|for a role differs", o.notes)
			for _, path := range paths {
				var sums recordedSums
				require.NoError(t, json.Unmarshal([]byte(contents(t, path)), &sums))
				sums.check(t, o)
			}
		})
	}
}

func (sums recordedSums) check(t *testing.T, o outcome) {
	totals, onAgent, ofFramework := map[string]resources.Bag{}, map[string]resources.Bag{}, map[string]resources.Bag{}
	for id, a := range o.view.Agents(allocator.Query{}) {
		totals[id] = a.Total
		for _, h := range a.Allocated {
			onAgent[id], ofFramework[h.Framework] = onAgent[id].Add(h.Resources), ofFramework[h.Framework].Add(h.Resources)
		}
	}
	equal := func(want map[string]jsontext.Value, got resources.Bag, id string) {
		var pieces []string
		for name, value := range want {
			pieces = append(pieces, name+":"+strings.Trim(string(value), `"`))
		}
		if want != nil {
			assert.Equal(t, resources.MustParse(strings.Join(pieces, ";")).String(), flat(got).String(), id)
		}
	}
	for _, a := range sums.Slaves {
		equal(a.Total, totals[a.ID], a.ID)
		equal(a.Used, onAgent[a.ID], a.ID)
		assert.True(t, totals[a.ID].Contains(onAgent[a.ID]), a.ID)
	}
	for _, f := range sums.Frameworks {
		equal(f.Used, ofFramework[f.ID], f.ID)
	}
	for _, a := range sums.Subscribed.State.Agents.Agents {
		assert.Equal(t, a.Total.String(), totals[a.Info.ID.Value].String())
		assert.Equal(t, a.Used.String(), onAgent[a.Info.ID.Value].String())
	}
}
