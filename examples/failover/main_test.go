package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLostUnreserveIsMadeGood(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out), out.String())
	assert.Regexp(t, `new master.*\n +agent: .*db.*\n +Allot: cpus:8\n.*FINISHED.*\n +agent: cpus:8\n +Allot: cpus:8\n$`, out.String())
}
