package fsm

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
)

var alice = api.Actor{Name: "alice", Role: "admin"}

func weight(w float64) allocator.SetWeights {
	return allocator.SetWeights{Weights: map[string]float64{"r": w}}
}

func (r *replica) changes() []api.Change { return slices.Collect(r.View().Changes(0)) }

func describeChanges(changes []api.Change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, fmt.Sprintf("%s %s: %s -> %s", c.Kind, c.Subject, c.From, c.To))
	}
	return lines
}

func TestWhatEachCommandRecords(t *testing.T) {
	var clearPolicy allocator.Envelope
	require.NoError(t, clearPolicy.UnmarshalJSON([]byte(`{"op": "clear_policy"}`)))
	quota := allocator.SetQuota{Role: "r", Guarantees: map[string]float64{"cpus": 0.5}, Limits: map[string]float64{"cpus": 2, "mem": 0}}
	r := newReplica(t)
	for _, step := range []struct {
		command allocator.Command
		want    []string
	}{
		{addAgent, nil},
		{quota, []string{"quota r: none -> guarantees [cpus:0.5] limits [cpus:2;mem:0]"}},
		{allocator.SetWeights{Weights: map[string]float64{"r": 2.5, "q": 3, "same": 1}}, []string{"weight q: 1 -> 3", "weight r: 1 -> 2.5"}},
		{
			allocator.Configure{OfferTimeoutSeconds: new(30.0), NestedQuota: new(true), MinAllocatable: []map[string]float64{}},
			[]string{`setting min_allocatable: [{"cpus":0.01},{"mem":32}] -> []`, "setting offer_timeout_seconds: 0 -> 30"},
		},
		{
			allocator.Configure{Oversubscription: &allocator.Oversubscription{Estimator: "fixed", Resources: resources.MustParse("cpus:2")}},
			[]string{`setting oversubscription: {"estimator":"off"} -> {"estimator":"fixed","resources":"cpus:2"}`},
		},
		{allocator.SetAllowlist{Hostnames: []string{}}, []string{"setting allowlist: all -> no hostnames"}},
		{allocator.SetAllowlist{Hostnames: []string{"b", "a"}}, []string{`setting allowlist: no hostnames -> 2 of the hostnames: ["a" "b"]`}},
		{clearPolicy.Command, []string{
			`setting allowlist: 2 of the hostnames: ["a" "b"] -> all`, "weight q: 3 -> 1", "quota r: guarantees [cpus:0.5] limits [cpus:2;mem:0] -> none", "weight r: 2.5 -> 1",
		}},
		{allocator.Pause{}, []string{"setting paused: false -> true"}},
		{allocator.Resume{}, []string{"setting paused: true -> false"}},
		{allocator.DrainAgent{Agent: "a", Reason: "disk"}, []string{"drain a: not draining -> draining: disk"}},
		{allocator.DrainAgent{Agent: "a", DeadlineSeconds: new(60.0)}, []string{"drain a: draining: disk -> draining by 1970-01-01T00:01:00Z"}},
		{allocator.UndrainAgent{Agent: "a"}, []string{"drain a: draining by 1970-01-01T00:01:00Z -> not draining"}},
		{allocator.DeactivateAgent{Agent: "a"}, []string{"drain a: active -> deactivated"}},
		{allocator.ActivateAgent{Agent: "a"}, []string{"drain a: deactivated -> active"}},
		{
			allocator.SetUnavailability{Agent: "a", Unavailability: &allocator.Window{StartSeconds: 1.8e9, DurationSeconds: new(90.0)}},
			[]string{"drain a: no window -> window from 2027-01-15T08:00:00Z for 90 s"},
		},
		{allocator.DrainAgent{Agent: "refused"}, nil},
		{allocator.RemoveAgent{Agent: "a"}, []string{"removal a: registered -> unreachable"}},
		{allocator.RemoveAgent{Agent: "b"}, nil},
		{allocator.RemoveAgent{Agent: "b", Gone: true}, []string{"removal b: unknown -> gone"}},
	} {
		had := len(r.changes())
		r.submit(api.Batch{Steps: steps(step.command)})
		assert.Equal(t, step.want, describeChanges(r.changes()[had:]))
		r.restart()
		r.submit(api.Batch{Steps: steps(step.command)})
		assert.Len(t, r.changes(), had+len(step.want), "%s changes nothing the second time", step.command.Op())
	}
}

func TestADecisionToRemoveMissingAgentsIsRecorded(t *testing.T) {
	r := newReplica(t)
	r.do(addAgent)
	r.open("master", new(uint64(1)))
	r.do(allocator.ResolveRecovery{Decision: "remove"})
	require.Len(t, r.changes(), 1)
	assert.Contains(t, describeChanges(r.changes())[0], "removal missing agents (1): recovery waiting -> ")
}

func TestARepeatedBatchIsRecordedOnce(t *testing.T) {
	r := newReplica(t)
	batch := api.Batch{Session: r.open("k", nil).Session, Sequence: 1, By: alice, Steps: steps(weight(2), weight(3))}
	at := time.Date(2026, 3, 2, 9, 14, 7, 0, time.UTC)
	send := func() []api.Change {
		return r.commit(Entry{Wall: at.UnixMilli(), Batches: []msgpack.RawMessage{r.next(r.begin(batch))}})[0].Changes
	}
	want := []api.Change{
		{Number: 1, Time: at, By: alice, Kind: "weight", Subject: "r", From: "1", To: "2"},
		{Number: 2, Time: at, By: alice, Kind: "weight", Subject: "r", From: "2", To: "3"},
	}
	assert.Equal(t, want, send())
	r.restart()
	assert.Empty(t, send())
	assert.Equal(t, want, r.changes())
	assert.Equal(t, want[1:], slices.Collect(r.View().Changes(1)))
}

func TestABatchInPartsIsRecordedWhole(t *testing.T) {
	r := newReplica(t)
	r.work = 1
	r.submit(api.Batch{Session: r.open("k", nil).Session, Sequence: 1, By: alice, Steps: steps(weight(2), weight(3), weight(4))})
	require.Len(t, r.changes(), 3)
	assert.Equal(t, alice, r.changes()[2].By)
}

func TestAMastersRemovalsDisplaceOnlyEachOther(t *testing.T) {
	r := newReplica(t)
	r.submit(api.Batch{By: alice, Steps: steps(weight(2), allocator.RemoveAgent{Agent: "old", Gone: true})})
	before := r.View()
	master := r.open("master", new(uint64(1))).Session
	r.submit(api.Batch{Session: master, Sequence: 1, Steps: steps(addAgent, allocator.DeactivateAgent{Agent: "a"}, weight(3))})
	removals := func(prefix string) (commands []allocator.Command) {
		for i := range maxChangesPerGroup {
			commands = append(commands, allocator.RemoveAgent{Agent: fmt.Sprint(prefix, i), Gone: true})
		}
		return commands
	}
	r.submit(api.Batch{Session: master, Sequence: 2, Steps: steps(removals("x")...)})
	r.restart()
	r.submit(api.Batch{By: api.Actor{Role: "master"}, Steps: steps(removals("y")...)})

	changes := r.changes()
	require.Len(t, changes, 3+maxChangesPerGroup)
	assert.Equal(t, []string{"weight r: 1 -> 2", "removal old: unknown -> gone", "weight r: 2 -> 3", "removal y0: unknown -> gone"}, describeChanges(changes[:4]))
	assert.True(t, changes[2].MasterSession)
	assert.Len(t, slices.Collect(before.Changes(0)), 2, "a view does not change")
}

func TestALongValueIsCutBetweenCharacters(t *testing.T) {
	r := newReplica(t)
	hostnames := slices.Repeat([]string{strings.Repeat("é", 100)}, 20)
	r.do(allocator.SetAllowlist{Hostnames: append(hostnames, "ö")}, allocator.SetAllowlist{Hostnames: append(hostnames, "ü")})
	require.Len(t, r.changes(), 2, "a change past the cut counts too")
	to := r.changes()[0].To
	assert.True(t, len(to) <= maxChangeTextBytes && utf8.ValidString(to) && strings.HasSuffix(to, "..."), to)
}

func TestOnlyARecordedCommandInFormat2CarriesAName(t *testing.T) {
	encode := func(format uint32, by api.Actor, command allocator.Command) []byte {
		submission, err := NewSubmission(api.Batch{By: by, Steps: steps(command)}, format)
		require.NoError(t, err)
		part, err := submission.Next()
		require.NoError(t, err)
		return part
	}
	assert.True(t, bytes.Contains(encode(Format, alice, weight(2)), []byte("alice")))
	assert.Equal(t, encode(Format, api.Actor{}, addAgent), encode(Format, alice, addAgent))
	assert.Equal(t, encode(firstFormat, api.Actor{}, weight(2)), encode(firstFormat, alice, weight(2)))

	old := &replica{t: t, FSM: New(func(err error) { t.Error(err) })}
	old.commit(Entry{Incarnation: "old"})
	old.do(weight(2))
	assert.Empty(t, old.changes())
}

func TestAnIntentOutlastsASnapshotAndIsSettledOnce(t *testing.T) {
	r := newReplica(t)
	for _, made := range []bool{false, true} {
		r.commit(Entry{Change: &api.Change{By: alice, Kind: api.ChangeMember, Subject: fmt.Sprint("n-", made), From: "none", To: "h:1"}})
		r.restart()
		assert.Empty(t, r.changes())
		r.commit(Entry{ChangeMade: &made})
		r.commit(Entry{ChangeMade: new(true)})
	}
	assert.Equal(t, []string{"member n-true: none -> h:1"}, describeChanges(r.changes()))
	assert.Nil(t, r.Intent())
}
