package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/simulation"
)

const (
	// A search gives up after this many seeds.
	seedsInASearch = 1000
	// The first seeds of searches are this far apart.
	searchDistance = 1_000_000
)

// runMutants plants the bug of one name or, given none, each in turn, and makes some searches for it.
func runMutants(ctx context.Context, w io.Writer, seed, searches uint64, only string) error {
	names := build.MutantNames()
	if only != "" {
		if !slices.Contains(names, only) {
			return fmt.Errorf("%q is not one of the bugs: %v", only, names)
		}
		names = []string{only}
	}
	return withProgram(ctx, build.Simulator, func(binary string) error {
		var escaped []string
		sound := &soundSeeds{simulator: simulator{binary: binary}, passed: map[uint64]bool{}}
		defer sound.stop()
		for _, name := range names {
			var times []time.Duration
			for i := range searches {
				first, began := seed+i*searchDistance, time.Now()
				failure, found := search(ctx, binary, simulation.Job{Seed: first, Bug: name})
				times = append(times, time.Since(began).Round(100*time.Millisecond))
				switch {
				case ctx.Err() != nil:
					return ctx.Err()
				case !found:
					fmt.Fprintf(w, "%s: ESCAPED %d seeds from %d\n", name, seedsInASearch, first)
					escaped = append(escaped, name)
				case !sound.passes(ctx, failure.Seed):
					return fmt.Errorf("seed %d fails without a planted bug", failure.Seed)
				default:
					fmt.Fprintf(w, "%s: caught from seed %d, after %d seeds and %v\n    %.200s\n", name, first, failure.Seed-first+1, times[i], failure.Violations()[0])
				}
			}
			if slices.Sort(times); searches > 1 {
				fmt.Fprintf(w, "%s: median %v, longest %v\n", name, times[len(times)/2], times[len(times)-1])
			}
		}
		if len(escaped) > 0 {
			return fmt.Errorf("these bugs were not caught: %v", slices.Compact(escaped))
		}
		return nil
	})
}

// search draws its seeds just as a run without a bug does, and knows nothing of where the bug is.
func search(ctx context.Context, binary string, first simulation.Job) (failure simulation.Result, found bool) {
	for result := range simulateAll(ctx, binary, seedsFrom(first, func(n uint64) bool { return n < seedsInASearch })) {
		if len(result.Violations()) > 0 {
			return result, true
		}
	}
	return failure, false
}

// soundSeeds shows that a failure is the bug's doing.
type soundSeeds struct {
	simulator
	passed map[uint64]bool
}

func (s *soundSeeds) passes(ctx context.Context, seed uint64) bool {
	s.passed[seed] = s.passed[seed] || len(s.do(ctx, simulation.Job{Seed: seed}).Violations()) == 0
	return s.passed[seed]
}
