package main

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/simulation"
)

func TestASeedPassesRepeatsItselfAndFindsABug(t *testing.T) {
	t.Parallel()
	binary, err := build.Simulator(t.Context(), t.TempDir())
	require.NoError(t, err)
	results := slices.Collect(simulateAll(t.Context(), binary, slices.Values([]simulation.Job{{Seed: 6}, {Seed: 6}})))
	require.Len(t, results, 2)
	assert.Empty(t, results[0].Violations())
	assert.NotEmpty(t, results[0].Faults)
	assert.Equal(t, results[0], results[1])

	failure, found := search(t.Context(), binary, simulation.Job{Seed: 1, Bug: "local-read"})
	require.True(t, found)
	assert.Contains(t, failure.Violations()[0], "linearizable")
}

func TestRunningAnUnknownMutantFails(t *testing.T) {
	assert.ErrorContains(t, runMutants(t.Context(), io.Discard, 1, 1, "none"), "no-fsync")
}
