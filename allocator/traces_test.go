package allocator_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/internal/trace"
)

func TestTraces(t *testing.T) {
	dir := cmp.Or(os.Getenv("ALLOT_TRACES"), "../testdata/traces")
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*.jsonl*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			require.NoError(t, err)
			defer file.Close()
			summary, err := trace.Run(file, trace.NewEmbedded(), func(trace.Cycle) {})
			require.NoError(t, err)
			require.Positive(t, summary.Expectations)
		})
	}
}
