package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestPlotWithoutADirectoryIsRefusedBeforeMeasuring(t *testing.T) {
	dir := t.TempDir()
	missing := filepath.Join(dir, "missing")
	err := run(t.Context(), options{only: []string{"latency"}, allot: missing, dir: dir, plot: filepath.Join(missing, "plot.svg")})
	if err == nil || !strings.HasPrefix(err.Error(), "-plot: ") {
		t.Errorf("got %v, want an error about -plot", err)
	}
}
