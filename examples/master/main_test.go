package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allottest"
)

func TestTheExampleRunsItsTasksEachTime(t *testing.T) {
	c := allottest.New(t)
	for range 2 {
		var out strings.Builder
		require.NoError(t, run(t.Context(), c.Endpoints(), &out))
		assert.Equal(t, 5, strings.Count(out.String(), " runs on example-"))
		framework, err := c.Client().Framework(t.Context(), "example")
		require.NoError(t, err)
		assert.Len(t, framework.Allocated, 5)
	}
}
