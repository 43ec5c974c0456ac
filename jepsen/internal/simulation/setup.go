package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/nemesis"
	"github.com/allot/allot/jepsen/internal/trial"
)

// A Setup is all that a seed chooses before its simulation starts.
type Setup struct {
	trial.Plan
	nodes             int
	tls               bool
	clientLoss        float64 // the chance that a send to or from a client cuts its connection, at any time
	latency, syncTime time.Duration
	sizes             map[chaos.SizeName]int
	stateEvery        uint64
}

// The last of each is the usual one, or stands for it.
var sizeChoices = []struct {
	name    chaos.SizeName
	choices []int
}{
	{chaos.AppendEntries, []int{2, 8, 256}},
	{chaos.AppendBytes, []int{1, 500, 4 << 20}},
	{chaos.TrailingEntries, []int{1, 2, 8, 64, 256}},
	{chaos.SnapshotEntries, []int{4, 8, 32, 8192}},
	{chaos.SnapshotMillis, []int{200, 400, 1000}},
	{chaos.JournalSectors, []int{4, 32, 128}},
	{chaos.EntriesInFlight, []int{1, 2, 4}},
	{chaos.EntryBytes, []int{1000, 256 << 10}},
	{chaos.EntryWork, []int{200, 2000, 400_000}},
	{chaos.BatchPartBytes, []int{1, 300, 512 << 10}},
	{chaos.PlanPartBytes, []int{1, 200, 16 << 10}},
	{chaos.BatchCalls, []int{1, 3, 8, 1024}},
	{chaos.CallsToSendAhead, []int{1, 1, 4, 256}},
	{chaos.Window, []int{1, 2, 4, 4}},
	{chaos.EventHistory, []int{4, 64, 1 << 18}},
}

// faultsInASeed is the fewest that take effect.
const faultsInASeed = 47

// Draw returns a seed's setup. Most seeds leave out half of the faults, since some hide what others would bring out.
func Draw(seed uint64) Setup {
	r := rand.New(rand.NewPCG(seed, 1))
	s := Setup{
		Plan: trial.Plan{
			Seed: seed, Faults: nemesis.Names(), Count: faultsInASeed, Slowness: []int{4, 8, 12, 12, 16, 16}[r.IntN(6)], Dense: true, Patience: time.Minute, Disaster: r.IntN(8) == 0,
		},
		nodes: []int{3, 3, 3, 5}[r.IntN(4)], tls: r.IntN(64) == 0, sizes: map[chaos.SizeName]int{}, stateEvery: 1,
		clientLoss: []float64{0, 0.05}[r.IntN(2)],
		latency:    []time.Duration{200, 1000, 5000}[r.IntN(3)] * time.Microsecond,
		syncTime:   []time.Duration{100, 1000, 4000}[r.IntN(3)] * time.Microsecond,
	}
	for _, size := range sizeChoices {
		s.sizes[size.name] = size.choices[r.IntN(len(size.choices))]
	}
	if s.latency+s.syncTime > 2*time.Millisecond { // A follower that takes one entry at a time could never catch up.
		s.sizes[chaos.AppendBytes], s.sizes[chaos.AppendEntries] = max(s.sizes[chaos.AppendBytes], 4000), max(s.sizes[chaos.AppendEntries], 8)
	}
	if r.IntN(4) > 0 {
		r.Shuffle(len(s.Faults), func(i, j int) { s.Faults[i], s.Faults[j] = s.Faults[j], s.Faults[i] })
		s.Faults = s.Faults[:len(s.Faults)/2]
	}
	if s.tls { // A certificate is not valid at every date.
		s.Faults = slices.DeleteFunc(s.Faults, func(name string) bool { return name == "clock-jump" })
	}
	if r.IntN(8) == 0 { // A comparison makes the next entry copy the records that it would otherwise change in place.
		s.stateEvery = 64
	}
	return s
}

func (s Setup) String() string {
	parts := []string{fmt.Sprint(s.nodes, " nodes"), fmt.Sprint("TLS ", s.tls), fmt.Sprint("loss ", s.clientLoss), fmt.Sprint("messages take ", s.latency), fmt.Sprint("syncs ", s.syncTime)}
	for _, size := range sizeChoices {
		parts = append(parts, fmt.Sprint(s.sizes[size.name], " ", size.name))
	}
	return strings.Join(parts, ", ")
}
