package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
)

// A record is what Mesos's allocator took for a workload, and how much faster a cycle has to be.
// Times are seconds within the allocator's calls, as medians of three or four runs.
type record struct {
	cycles      int
	allCycles   float64
	medianCycle float64
	trace       float64
	peakMiB     float64
	must, aim   float64
}

// mesos is the HierarchicalDRFAllocatorProcess of Apache Mesos c1b42f79, built
// with g++ 12.2 -O2, on two cores of an AMD EPYC whose speed drifts by about 20%.
var mesos = map[string]record{
	"fresh":       {3, 2.226, 0.746, 3.527, 269, 10, 25},
	"fresh-large": {3, 33.974, 11.294, 40.689, 1233, 30, 60},
	"roles":       {3, 3.892, 1.261, 26.678, 5844, 15, 30},
	"quota":       {2, 24.367, 12.184, 43.260, 5158, 100, 500},
	"declined":    {202, 267.413, 1.308, 354.171, 4276, 20, 50},
	"suppressed":  {5, 3.784, 0.776, 7.304, 301, 10, 25},
	"steady":      {5, 19.872, 3.919, 21.336, 306, 200, 2000},
}

// mesosCalibration is the median user time of "head -c 1000000000 /dev/zero | sha1sum" on that
// machine, with GNU coreutils 9.1 built without OpenSSL. One with OpenSSL is several times faster,
// which makes the targets harder.
const mesosCalibration = 1.68

// calibrate returns the same figure for this machine.
func calibrate(ctx context.Context, rounds int) (float64, error) {
	megabyte := make([]byte, 1e6)
	times := make([]float64, rounds)
	for i := range times {
		zeros := make([]io.Reader, 1000)
		for j := range zeros {
			zeros[j] = bytes.NewReader(megabyte)
		}
		cmd := command(ctx, "sha1sum")
		cmd.Stdin = io.MultiReader(zeros...)
		if err := cmd.Run(); err != nil {
			return 0, fmt.Errorf("calibrating with sha1sum: %w", err)
		}
		times[i] = cmd.ProcessState.UserTime().Seconds()
	}
	return median(times), nil
}
