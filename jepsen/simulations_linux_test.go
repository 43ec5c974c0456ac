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
	jobs := []simulation.Job{{Seed: 6}, {Seed: 6, Bug: "field-left-out-of-snapshots"}, {Seed: 6}}
	results := slices.Collect(simulateAll(t.Context(), binary, slices.Values(jobs)))
	require.Len(t, results, len(jobs))
	assert.Empty(t, results[0].Violations())
	assert.NotEmpty(t, results[0].Faults)
	assert.NotEmpty(t, results[1].Violations())
	assert.Equal(t, results[0], results[2])
}

func TestRunningAnUnknownMutantFails(t *testing.T) {
	assert.ErrorContains(t, runMutants(t.Context(), io.Discard, 1, 1, "none"), "no-fsync")
}
