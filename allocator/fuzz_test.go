package allocator

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// requireLoads returns the state that a saved one loads as, which must save alike.
func requireLoads(t *testing.T, s *State) *State {
	t.Helper()
	data := saved(t, s.View())
	loaded, err := Load(bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, data, saved(t, loaded.View()))
	return loaded
}

const (
	seedReserved = `{"name":"cpus","type":"SCALAR","scalar":{"value":1},"reservations":[{"type":"DYNAMIC","role":"web"}]}`
	seedReserve  = `{"type":"RESERVE","id":{"value":"p"},"reserve":{"resources":[` + seedReserved + `]}}`
	seedHolder   = `"framework":"f1","agent":"a1","role":"web"`
)

// commandSeeds are scripts of one command a line.
var commandSeeds = []string{
	`{"op":"add_agent","agent":"a2","total":"cpus:2;ports(web):[1-9]","attributes":"rack:r1;n:2;r:[1-2]","region":"eu","zone":"z","used":[{"framework":"f2","role":"a/b","resources":"cpus:1"}]}
{"op":"update_agent","agent":"a2","hostname":"h","total":"cpus:1","attributes":[]}
{"op":"add_provider","agent":"a2","total":"disk:5"}
{"op":"remove_agent","agent":"a2","gone":true}`,
	`{"op":"deactivate_agent","agent":"a1"}
{"op":"activate_agent","agent":"a1"}
{"op":"drain_agent","agent":"a1","deadline_seconds":1,"reason":"new disks"}
{"op":"undrain_agent","agent":"a1"}
{"op":"deactivate_framework","framework":"f1"}
{"op":"activate_framework","framework":"f1"}`,
	`{"op":"add_framework","framework":"f2","roles":["a"],"min_allocatable":{"a":[]},"constraints":{"role_constraints":{"a":{"groups":[{"attribute_constraints":[{"selector":{"attribute_name":"rack"},"predicate":{"text_matches":{"regex":"r[0-9]+"}}}]}]}}}}
{"op":"update_framework","framework":"f2","roles":["a","b"],"suppressed":["b"]}
{"op":"remove_framework","framework":"f1"}`,
	`{"op":"suppress","framework":"f1"}
{"op":"decline",` + seedHolder + `,"resources":"cpus:2","refuse_seconds":5}
{"op":"revive","framework":"f1","roles":["web"]}`,
	`{"op":"use",` + seedHolder + `,"executor":"e","resources":"cpus:1"}
{"op":"release",` + seedHolder + `,"executor":"e"}
{"op":"convert",` + seedHolder + `,"conversions":[{"consumed":"cpus:1","converted":"cpus(web):1"}]}`,
	`{"op":"accept","framework":"f1","offers":["t-O1"],"operations":[` + seedReserve + `],"use":[{"resources":"mem:32"}]}
{"op":"update_operation","agent":"a1","framework":"f1","id":"p","resource_version":1,"state":"FAILED"}
{"op":"reconcile_operations","framework":"f1"}
{"op":"acknowledge_operation","framework":"f1","id":"p"}`,
	`{"op":"apply","agent":"a1","rescind":true,"operations":[` + seedReserve + `]}
{"op":"add_agent","agent":"a1","total":[` + seedReserved + `],"resource_version":1,"operations":[{"id":"p","resource_version":1,"state":"FINISHED"}]}
{"op":"unreserve","role":"web"}
{"op":"cancel_unreserve","id":"t-P2"}`,
	`{"op":"set_quota","role":"web","guarantees":{"cpus":1},"limits":{"cpus":2.5}}
{"op":"set_weights","weights":{"web":2}}
{"op":"configure","min_allocatable":[],"fairness_excludes":["mem"],"offer_timeout_seconds":1}
{"op":"set_allowlist","hostnames":[]}`,
	`{"op":"pause"}
{"op":"resume"}
{"op":"set_unavailability","agent":"a1","unavailability":{"start_seconds":1,"duration_seconds":2}}
{"op":"answer_inverse_offer","framework":"f1","agent":"a1","status":"DECLINE","refuse_seconds":2}
{"op":"use_offered","agent":"a1","role":"web","resources":"cpus:1"}
{"op":"exclude","framework":"f1","agent":"a1","role":"web","resources":"mem:1"}
{"op":"clear_policy"}
{"op":"resolve_recovery","decision":"wait"}`,
	`{"op":"suppress","framework":"f1"}
{"op":"add_agent","agent":"a2","total":"cpus:4;gpus:2;ports:[1-9]","attributes":"rack:7"}
{"op":"add_request","framework":"f1","request":"r","role":"web","duration_seconds":9,"spread":"rack","groups":[{"count":3,"resources":"gpus:0.5","pick":{"ports":1}}]}
{"op":"add_request","framework":"f1","request":"g","role":"web","gang":true,"within":"rack","wait_seconds":60,"groups":[{"count":2,"resources":"gpus:1","where":[{"attribute":"rack","in":["7"]}]}]}
{"op":"release","framework":"f1","agent":"a2","role":"web","executor":"t-E1","requeue":true}
{"op":"update_request","framework":"f1","request":"r","priority":1,"counts":[1]}
{"op":"configure","device_resources":["gpus","tpus"]}
{"op":"remove_request","framework":"f1","request":"r"}`,
}

// FuzzCommands runs a script on two replicas. One takes each command as it was
// parsed. The other takes it through JSON and the log, and is loaded anew each time.
func FuzzCommands(f *testing.F) {
	unseeded := maps.Clone(forms)
	for _, script := range commandSeeds {
		f.Add(script)
		for line := range strings.Lines(script) {
			var e Envelope
			require.NoError(f, e.UnmarshalJSON([]byte(line)), line)
			delete(unseeded, e.Command.Op())
		}
	}
	require.Empty(f, slices.Collect(maps.Keys(unseeded)), "each command needs a seed")

	f.Fuzz(func(t *testing.T, script string) {
		x := small(t, bag("cpus:4;mem:1024;ports:[1-100]").Add(volume("web", "v", 8, true)))
		x.cycle()
		twin := requireLoads(t, x.State)
		for line := range strings.Lines(script) {
			var parsed, relayed, logged Envelope
			if err := parsed.UnmarshalJSON([]byte(line)); err != nil {
				require.ErrorAs(t, err, new(*Error))
				continue
			}
			require.NoError(t, relayed.UnmarshalJSON(must(parsed.MarshalJSON())))
			require.NoError(t, relayed.UnmarshalBinary(must(relayed.MarshalBinary())))
			require.NoError(t, logged.ReadCompact(must(relayed.AppendCompact(nil))))

			before := saved(t, x.View())
			_, err := x.Apply(parsed.Command)
			_, twinErr := twin.Apply(logged.Command)
			require.Equal(t, err, twinErr)
			if err != nil {
				require.ErrorAs(t, err, new(*Error))
				require.Equal(t, before, saved(t, x.View()), "a refusal changes nothing")
			}
			for _, s := range []*State{x.State, twin} {
				s.Advance(s.current().ledger.Index+1, s.current().ledger.Now+time.Second)
				s.Commit(s.View().Plan(nil, nil), 0)
			}
			require.Equal(t, tell(x.Drain().Events), tell(twin.Drain().Events))
			require.Equal(t, recount(x.current()), derived(x.current()))
			require.Equal(t, saved(t, x.View()), saved(t, twin.View()))
			twin = requireLoads(t, twin)
		}
	})
}
