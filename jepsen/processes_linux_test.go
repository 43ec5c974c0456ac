package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/jepsen/internal/nemesis"
	"github.com/allot/allot/jepsen/internal/trial"
)

// evidenceDir is a temporary directory that outlasts a test that fails.
func evidenceDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "allot-chaos-evidence-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The evidence is in", dir)
		} else {
			assert.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func TestAShortRun(t *testing.T) {
	t.Parallel()
	var output strings.Builder
	err := runProcesses(t.Context(), &output, trial.Plan{Seed: 1, Faults: nemesis.Names(), Duration: 4 * time.Second, Patience: time.Minute}, 1, evidenceDir(t))
	t.Log(output.String())
	require.NoError(t, err)
}
