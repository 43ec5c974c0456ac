package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/allot/allot/jepsen/internal/build"
	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/report"
	"github.com/allot/allot/jepsen/internal/testbed"
	"github.com/allot/allot/jepsen/internal/trial"
)

// runProcesses runs a plan on real servers, and then again with each next seed. Every third seed has five nodes, and every fourth ends in a disaster.
func runProcesses(ctx context.Context, w io.Writer, plan trial.Plan, runs uint64, out string) error {
	return withProgram(ctx, build.Server, func(binary string) error {
		var failed []uint64
		var ops, faults int
		for range runs {
			dir := filepath.Join(out, fmt.Sprint("seed-", plan.Seed))
			if err := keepFailure(dir); err != nil {
				return err
			}
			plan.Disaster = plan.Seed%4 == 0
			result, err := runOnce(ctx, plan, []int{5, 3, 3}[plan.Seed%3], binary, dir)
			if err != nil {
				return err
			}
			result.Print(w)
			if !result.Passed() {
				failed = append(failed, plan.Seed)
			}
			plan.Seed, ops, faults = plan.Seed+1, ops+result.Answered(), faults+len(result.History.Faults)
		}
		if runs > 1 {
			fmt.Fprintf(w, "In all: %d runs of %v, %d operations, %d faults\n", runs, plan.Duration, ops, faults)
		}
		if len(failed) > 0 {
			return fmt.Errorf("these seeds failed: %v", failed)
		}
		return nil
	})
}

// historyFile is left only by a run that failed.
const historyFile = "history.json"

// keepFailure moves a failed run's directory aside. A seed does not fix timing, so running it again may never bring the failure back.
func keepFailure(dir string) error {
	info, err := os.Stat(filepath.Join(dir, historyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Rename(dir, dir+"-failed-"+info.ModTime().Format("20060102-150405"))
}

// runOnce replaces a directory with the report and, if the run fails, all the evidence.
func runOnce(ctx context.Context, plan trial.Plan, size int, binary, dir string) (*report.Result, error) {
	nodes := filepath.Join(dir, "nodes")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(nodes, 0o700)); err != nil {
		return nil, err
	}
	recorder := history.NewRecorder()
	bed, err := testbed.Start(binary, nodes, size, recorder)
	if err == nil {
		err = errors.Join(plan.Run(ctx, bed, recorder), ctx.Err())
		bed.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("%w (the nodes' logs are in %s)", err, nodes)
	}
	result := &report.Result{Seed: plan.Seed, Duration: plan.Duration, Dir: dir}
	recorder.With(func(h *history.History) { result.History = *h })
	result.Verdicts = append(check.All(&result.History, filepath.Join(dir, "porcupine.html")), check.Enough(&result.History, plan.Duration))
	if result.Passed() {
		return result, errors.Join(result.WriteHTML(), os.RemoveAll(nodes))
	}
	data, err := json.Marshal(result.History)
	return result, errors.Join(err, result.WriteHTML(), os.WriteFile(filepath.Join(dir, historyFile), data, 0o600))
}
