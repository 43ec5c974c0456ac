package allocator

import (
	"bytes"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// requireTwins compares the outcome of a step on two states, and all that they then hold.
func requireTwins(t *rapid.T, a, b *State, aErr, bErr error) {
	require.Equal(t, aErr, bErr)
	durations := json.WithMarshalers(json.MarshalFunc(func(d time.Duration) ([]byte, error) { return json.Marshal(int64(d)) }))
	require.Equal(t, string(must(json.Marshal(a.Drain(), durations))), string(must(json.Marshal(b.Drain(), durations))))
	require.Equal(t, saved(t, a.current()), saved(t, b.current()))
}

func TestLoadChangesNothingLater(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, twin := New("t"), New("t")
		tightWorld.explore(t, s, func(st step) {
			if rapid.IntRange(0, 4).Draw(t, "reload") == 0 {
				data := saved(t, twin.View())
				twin = must(Load(bytes.NewReader(data)))
				require.Equal(t, data, saved(t, twin.View()))
			}
			requireTwins(t, s, twin, st.run(s), st.run(twin))
			require.Equal(t, s.ledger.Work.Done, twin.ledger.Work.Done, "work follows from the records alone")
			require.Equal(t, must(s.current().Plan(nil, nil).Split(1<<20)), must(twin.current().Plan(nil, nil).Split(1<<20)))
			deadline, _ := s.Deadline()
			twinDeadline, _ := twin.Deadline()
			require.Equal(t, deadline, twinDeadline)
		})
	})
}

func TestEncodingChangesNoOutcome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, twin := New("t"), New("t")
		anyWorld.explore(t, s, func(st step) {
			err := st.run(s)
			switch {
			case st.command != nil:
				var read, logged Envelope
				text, sendErr := Envelope{st.command}.MarshalJSON()
				if sendErr == nil {
					sendErr = read.UnmarshalJSON(text)
				}
				if sendErr != nil {
					require.Error(t, err, "it took effect, but cannot be sent: %v", sendErr)
					return
				}
				require.NoError(t, read.UnmarshalBinary(must(read.MarshalBinary())))
				require.NoError(t, logged.ReadCompact(must(read.AppendCompact(nil))))
				requireTwins(t, s, twin, err, step{command: logged.Command}.run(twin))
			case st.plan != nil:
				// Evictions and placements have parts of their own, and each part takes a serial.
				var whole Plan
				for _, part := range must(st.plan.Split(1 << 20)) {
					var plan Plan
					require.NoError(t, plan.UnmarshalBinary(part))
					sum, more := &whole.ledger, plan.ledger
					sum.ID.Serial, sum.Victims = more.ID.Serial, append(sum.Victims, more.Victims...)
					sum.Decisions, sum.Grants = append(sum.Decisions, more.Decisions...), append(sum.Grants, more.Grants...)
				}
				require.NoError(t, step{plan: &whole}.run(twin))
				requireTwins(t, s, twin, err, nil)
			default:
				requireTwins(t, s, twin, err, st.run(twin))
			}
		})
	})
}

func TestLoadRefusesAStateCutShort(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.cycle()
	whole := saved(t, x.View())
	for size := range whole {
		_, err := Load(bytes.NewReader(whole[:size]))
		require.Error(t, err, "%d of %d bytes", size, len(whole))
	}
}
