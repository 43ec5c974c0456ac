// Command jepsen runs Allot clusters, real or simulated, under a workload and faults, and checks what their clients saw.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/nemesis"
	"github.com/allot/allot/jepsen/internal/trial"
)

func main() {
	first := trial.Plan{Seed: 1, Faults: nemesis.Names(), Patience: 30 * time.Second}
	flag.Func("seed", "the `seed` of the schedule of faults (default 1)", func(text string) (err error) {
		first.Seed, err = parseSeed(text)
		return err
	})
	flag.DurationVar(&first.Duration, "duration", time.Minute, "how long faults go on in each run, or how long seeds are simulated")
	runs := flag.Uint64("runs", 1, "how many runs to make, each with the next seed; with -simulate, the fewest")
	out := flag.String("out", "bin/chaos", "the `directory` for reports, and for all that a failed run leaves")
	simulate := flag.Bool("simulate", false, "simulate whole clusters, and start no server")
	mutants := flag.Bool("mutants", false, "plant each bug in turn, and pass only if the simulation finds it")
	only := flag.String("mutant", "", "plant only the bug of this `name`: "+strings.Join(build.MutantNames(), ", "))
	flag.Func("faults", "on real servers only these, with commas between: "+strings.Join(first.Faults, ", "), func(list string) error {
		first.Faults = strings.Split(list, ",")
		for _, name := range first.Faults {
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
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is not a flag", flag.Arg(0))
	case first.Duration <= 0:
		err = fmt.Errorf("-duration must be above 0, such as 15s, and is %v", first.Duration)
	case *runs == 0:
		err = errors.New("-runs must be above 0")
	case (*simulate || *mutants || *only != "") && !slices.Equal(first.Faults, nemesis.Names()):
		err = errors.New("-faults is for real servers; in a simulation, each seed chooses its own")
	case *mutants || *only != "":
		err = runMutants(ctx, os.Stdout, first.Seed, *runs, *only)
	case *simulate:
		err = runSimulations(ctx, os.Stdout, first.Seed, *runs, first.Duration, *out)
	default:
		err = runProcesses(ctx, os.Stdout, first, *runs, *out)
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

// parseSeed takes a negative number for the unsigned one with the same bits.
func parseSeed(text string) (uint64, error) {
	if seed, err := strconv.ParseUint(text, 10, 64); err == nil {
		return seed, nil
	}
	seed, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number of up to 64 bits")
	}
	return uint64(seed), nil
}

// withProgram builds one for as long as a function runs.
func withProgram(ctx context.Context, build func(context.Context, string) (string, error), use func(binary string) error) error {
	dir, err := os.MkdirTemp("", "allot-chaos-")
	if err != nil {
		return err
	}
	binary, err := build(ctx, dir)
	if err == nil {
		err = use(binary)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
