package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/report"
	"github.com/allot/allot/jepsen/internal/simulation"
)

// seedsForEveryChecker is enough that each must have had something to check.
const seedsForEveryChecker = 50

// seedsFrom yields a job for each seed, from the first on, for as long as more returns true.
func seedsFrom(first simulation.Job, more func(yielded uint64) bool) iter.Seq[simulation.Job] {
	return func(yield func(simulation.Job) bool) {
		for job := first; more(job.Seed - first.Seed); job.Seed++ {
			if !yield(job) {
				return
			}
		}
	}
}

// runSimulations simulates at least some seeds, and more until a duration has passed. Building does not count towards that.
func runSimulations(ctx context.Context, w io.Writer, seed, least uint64, duration time.Duration, out string) error {
	return withProgram(ctx, build.Simulator, func(binary string) error {
		var failed []uint64
		var seeds, faults, operations int
		byKind, checked, began := map[string]int{}, map[string]int{}, time.Now()
		jobs := seedsFrom(simulation.Job{Seed: seed}, func(n uint64) bool { return n < least || time.Since(began) < duration })
		for result := range simulateAll(ctx, binary, jobs) {
			seeds, faults, operations = seeds+1, faults+len(result.Faults), operations+result.Operations
			for _, fault := range result.Faults {
				byKind[fault.Kind]++
			}
			for _, verdict := range result.Verdicts {
				checked[verdict.Checker] += verdict.Checked
			}
			if len(result.Violations()) > 0 {
				failed = append(failed, result.Seed)
				explain(ctx, w, binary, result, filepath.Join(out, fmt.Sprint("simulated-", result.Seed)))
			}
		}
		fmt.Fprintf(w, "Faults: %s\nChecked, in %d operations: %s\n%d seeds, %d faults\n", report.Tally(byKind), operations, report.Tally(checked), seeds, faults)
		switch {
		case len(failed) > 0:
			return fmt.Errorf("these seeds failed: %v", failed)
		case seeds >= seedsForEveryChecker && slices.Contains(slices.Collect(maps.Values(checked)), 0):
			return errors.New("a checker had nothing to check")
		}
		return ctx.Err()
	})
}

// explain prints a failure, and runs its seed again to keep the evidence.
func explain(ctx context.Context, w io.Writer, binary string, failure simulation.Result, dir string) {
	const mostViolations, mostFaults = 5, 12
	fmt.Fprintf(w, "Seed %d FAILED: %v\n", failure.Seed, simulation.Draw(failure.Seed))
	violations := failure.Violations()
	for _, violation := range violations[:min(len(violations), mostViolations)] {
		fmt.Fprintf(w, "  %s\n", violation)
	}
	fmt.Fprintf(w, "  The last of its %d faults:\n", len(failure.Faults))
	for _, f := range failure.Faults[max(0, len(failure.Faults)-mostFaults):] {
		fmt.Fprintf(w, "    %.3f to %.3f s  %s: %s\n", f.Start.Seconds(), f.End.Seconds(), f.Kind, f.Detail)
	}
	s := &simulator{binary: binary}
	defer s.stop()
	again := s.do(ctx, simulation.Job{Seed: failure.Seed, Evidence: dir})
	way := "the same way"
	if failure.Fingerprint == 0 && len(again.Violations()) > 0 {
		way = "into a failure too" // The simulator ended, so there is no history to compare.
	} else if again.Fingerprint != failure.Fingerprint || len(again.Violations()) != len(violations) {
		way = fmt.Sprintf("another way, with %d violations,", len(again.Violations()))
	}
	fmt.Fprintf(w, "  It ran %s the second time. What that run left is in %s\n", way, dir)
}
