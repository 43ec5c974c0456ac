// Command jepsen runs real Allot servers under a workload and faults, and checks what their clients saw.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/nemesis"
)

func main() {
	first := trial{faults: nemesis.Names(), patience: 30 * time.Second}
	flag.Uint64Var(&first.seed, "seed", 1, "the `seed` of the schedule of faults")
	flag.DurationVar(&first.duration, "duration", time.Minute, "how long faults go on, in each run")
	runs := flag.Uint64("runs", 1, "how many runs to make, each with the next seed")
	out := flag.String("out", "bin/chaos", "the `directory` for reports, and for all that a failed run leaves")
	mutants := flag.Bool("mutants", false, "plant each bug in turn, and pass only if its checker catches it")
	flag.Func("faults", "only these, with commas between: "+strings.Join(first.faults, ", "), func(list string) error {
		first.faults = strings.Split(list, ",")
		for _, name := range first.faults {
			if !slices.Contains(nemesis.Names(), name) {
				return fmt.Errorf("%q is not a fault", name)
			}
		}
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch {
	case flag.NArg() > 0 || first.duration <= 0 || *runs == 0:
		err = errors.New("want only flags, and a duration and a number of runs above 0")
	case *mutants:
		err = huntMutants(ctx, os.Stdout, first, *out)
	default:
		err = soak(ctx, os.Stdout, first, *runs, *out)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

// withServer builds the server for as long as a function runs.
func withServer(ctx context.Context, mutant build.Mutant, use func(binary string) error) error {
	dir, err := os.MkdirTemp("", "allot-chaos-")
	if err != nil {
		return err
	}
	binary, err := build.Server(ctx, dir, mutant)
	if err == nil {
		err = use(binary)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func soak(ctx context.Context, w io.Writer, t trial, runs uint64, out string) error {
	return withServer(ctx, build.Mutant{}, func(binary string) error {
		var failed []uint64
		var ops, faults int
		for range runs {
			result, err := t.run(ctx, binary, filepath.Join(out, fmt.Sprint("seed-", t.seed)))
			if err != nil {
				return err
			}
			if result.Print(w); !result.Passed() {
				failed = append(failed, t.seed)
			}
			t.seed, ops, faults = t.seed+1, ops+result.Answered(), faults+len(result.History.Faults)
		}
		if runs > 1 {
			fmt.Fprintf(w, "In all: %d runs of %v, %d operations, %d faults\n", runs, t.duration, ops, faults)
		}
		if len(failed) > 0 {
			return fmt.Errorf("these seeds failed: %v", failed)
		}
		return nil
	})
}

func huntMutants(ctx context.Context, w io.Writer, t trial, out string) error {
	const tries = 4
	t.duration, t.patience = 10*time.Second, 8*time.Second
	var escaped []string
	for _, mutant := range build.Mutants {
		t.faults = mutant.Faults
		err := withServer(ctx, mutant, func(binary string) error {
			for try := t; try.seed < t.seed+tries; try.seed++ {
				result, err := try.run(ctx, binary, filepath.Join(out, mutant.Name))
				if err != nil {
					return err
				}
				for _, verdict := range result.Verdicts {
					if verdict.Checker == mutant.Checker && len(verdict.Violations) > 0 {
						fmt.Fprintf(w, "%s: caught by %s with seed %d\n    %.200s\n", mutant.Name, verdict.Checker, try.seed, verdict.Violations[0])
						return nil
					}
				}
			}
			fmt.Fprintf(w, "%s: ESCAPED %s in %d runs\n", mutant.Name, mutant.Checker, tries)
			escaped = append(escaped, mutant.Name)
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", mutant.Name, err)
		}
	}
	if len(escaped) > 0 {
		return fmt.Errorf("these bugs were not caught: %v", escaped)
	}
	return nil
}
