package workload

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/trace"
)

func TestCyclesMakeTheOffersThatMesosDoes(t *testing.T) {
	for _, w := range []Workload{Fresh(300, 7), {"quota", quota}, {"steady", steady}} {
		t.Run(w.Name, func(t *testing.T) {
			summary, err := trace.Run(bytes.NewReader(text(t, w)), trace.NewEmbedded(), func(trace.Cycle) {})
			require.NoError(t, err)
			require.Positive(t, summary.Offers)
			require.Equal(t, summary.Cycles, summary.Expectations)
		})
	}
}

func constraintWorkloads(agents, frameworks int) []Workload {
	return []Workload{Unconstrained(agents, frameworks), Unmatched(agents, frameworks), UnmatchedSerials(agents, frameworks), OneHostEach(agents, frameworks)}
}

func TestConstraintsLeaveTheOffersThatAreExpected(t *testing.T) {
	var offers []int
	for _, w := range constraintWorkloads(300, 7) {
		summary, err := trace.Run(bytes.NewReader(text(t, w)), trace.NewEmbedded(), func(trace.Cycle) {})
		require.NoError(t, err, w.Name)
		offers = append(offers, summary.Offers/summary.Cycles)
	}
	require.Equal(t, []int{300, 0, 0, 7}, offers)
}

// BenchmarkTrace times a whole trace, reading included, and reports the mean of its cycles besides.
func BenchmarkTrace(b *testing.B) {
	for _, w := range slices.Concat(All, constraintWorkloads(50_000, 6000)) {
		b.Run(w.Name, func(b *testing.B) {
			lines := text(b, w)
			var cycles, took time.Duration
			for b.Loop() {
				_, err := trace.Run(bytes.NewReader(lines), trace.NewEmbedded(), func(c trace.Cycle) { cycles, took = cycles+1, took+c.Took })
				require.NoError(b, err)
			}
			b.ReportMetric(float64(took/cycles)/1e6, "ms/cycle")
		})
	}
}

func text(t testing.TB, w Workload) []byte {
	var lines bytes.Buffer
	require.NoError(t, w.Write(&lines))
	return lines.Bytes()
}
