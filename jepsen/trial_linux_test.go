package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/jepsen/internal/nemesis"
)

func TestAShortRun(t *testing.T) {
	var output strings.Builder
	err := soak(t.Context(), &output, trial{seed: 1, faults: nemesis.Names(), duration: 12 * time.Second, patience: time.Minute}, 1, t.TempDir())
	t.Log(output.String())
	require.NoError(t, err)
}
