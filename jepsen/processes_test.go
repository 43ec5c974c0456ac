package main

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSeedsAreDecimal(t *testing.T) {
	for text, want := range map[string]uint64{"0": 0, "08": 8, "-1": math.MaxUint64, "18446744073709551615": math.MaxUint64} {
		seed, err := parseSeed(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, seed, text)
	}
	for _, text := range []string{"", "seven", "1.5", "18446744073709551616"} {
		_, err := parseSeed(text)
		assert.Error(t, err, text)
	}
}

func TestRunningASeedAgainKeepsItsFailure(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "seed-1")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, keepFailure(dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, historyFile), nil, 0o600), "a run that passed stays in place")
	require.NoError(t, keepFailure(dir))
	kept, err := filepath.Glob(filepath.Join(dir+"-failed-*", historyFile))
	require.NoError(t, err)
	assert.Len(t, kept, 1)
}
