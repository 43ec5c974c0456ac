package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/allot/allot/trace/workload"
)

func workloadNames() (names []string) {
	for _, w := range workload.All {
		names = append(names, w.Name)
	}
	return names
}

// gainTargets has the workloads whose cycles must be faster than the earlier commit's, in no more memory.
var gainTargets = []string{"fresh", "suppressed", "roles", "fresh-large"}

// measureCycles holds the mean cycle to the target, since a median would hide a slow first one.
func measureCycles(ctx context.Context, l *lab, names []string) (rows []row, err error) {
	for _, w := range workload.All {
		if !slices.Contains(names, w.Name) {
			continue
		}
		runs := []replayRun{{l.allot, w}}
		if l.earlier != "" {
			runs = append(runs, replayRun{l.earlier, w})
		}
		rounds := l.rounds
		if w.Name == "declined" {
			rounds = 1 // It has 202 cycles, and takes longer than all the others together.
		}
		costs, err := l.replayInTurn(ctx, rounds, runs...)
		if err != nil {
			return nil, err
		}
		rows = append(rows, cycleRows(w.Name, costs[0], costs[1:]...)...)
	}
	return rows, nil
}

// cycleRows compares a workload's cost with Mesos's, and with the earlier commit's if that is given.
func cycleRows(name string, c cost, earlier ...cost) []row {
	m := mesos[name]
	cycle := row{title: fmt.Sprintf("%s: mean of %d cycles", name, c.cycles), unit: seconds, allot: c.meanCycle}
	memory := row{name + ": peak memory", mebibytes, c.peakMiB, "Mesos", m.peakMiB, atMost(0.5)}
	if len(earlier) == 0 {
		return []row{cycle, memory}
	}
	was := earlier[0]
	faster, smaller := target{sense: speedup}, target{}
	if slices.Contains(gainTargets, name) {
		faster, smaller = target{speedup, 1.5, 3}, atMost(1)
	}
	rows := []row{{cycle.title, seconds, c.meanCycle, earlierCommit, was.meanCycle, faster}}
	if m.slower > 0 {
		rows = append(rows, row{cycle.title, seconds, c.meanCycle, fmt.Sprintf("Mesos, as %g times %s", m.slower, earlierCommit), m.slower * was.meanCycle, target{speedup, m.must, m.aim}})
	}
	return append(rows,
		row{name + ": whole trace", seconds, c.trace, earlierCommit, was.trace, target{sense: speedup}},
		row{memory.title, mebibytes, c.peakMiB, earlierCommit, was.peakMiB, smaller}, memory)
}

// A cost is what a trace took, in seconds.
type cost struct {
	cycles           int
	meanCycle, trace float64
	peakMiB          float64
}

// A replayRun is a workload, and the build of Allot that replays it.
type replayRun struct {
	binary   string
	workload workload.Workload
}

// replayInTurn returns the medians of each run over the rounds.
func (l *lab) replayInTurn(ctx context.Context, rounds int, runs ...replayRun) ([]cost, error) {
	paths := make([]string, len(runs))
	for i, r := range runs {
		paths[i] = filepath.Join(l.root, r.workload.Name+".jsonl")
		file, err := os.Create(paths[i])
		if err != nil {
			return nil, err
		}
		if err := errors.Join(r.workload.Write(file), file.Close()); err != nil {
			return nil, err
		}
	}
	all := make([][]cost, len(runs))
	for range rounds {
		for i, r := range runs {
			c, err := replay(ctx, r.binary, paths[i])
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], c)
		}
	}
	medians := make([]cost, len(runs))
	for i, costs := range all {
		var means, traces, peaks []float64
		for _, c := range costs {
			means, traces, peaks = append(means, c.meanCycle), append(traces, c.trace), append(peaks, c.peakMiB)
		}
		medians[i] = cost{costs[0].cycles, median(means), median(traces), median(peaks)}
	}
	return medians, nil
}

// replay fails unless every cycle makes the offers that the trace expects.
func replay(ctx context.Context, binary, path string) (cost, error) {
	var complaints bytes.Buffer
	cmd := command(ctx, binary, "replay", "--json", path)
	cmd.Stderr = &complaints
	start := time.Now()
	output, err := cmd.Output()
	took := time.Since(start)
	if err != nil {
		return cost{}, fmt.Errorf("allot replay: %w\n%s", err, &complaints)
	}
	var cycles []float64
	var sum float64
	for line := range bytes.Lines(output) {
		var cycle struct {
			Seconds float64 `json:"seconds"`
		}
		if err := json.Unmarshal(line, &cycle); err != nil {
			return cost{}, fmt.Errorf("reading the output of allot replay: %w", err)
		}
		cycles, sum = append(cycles, cycle.Seconds), sum+cycle.Seconds
	}
	if len(cycles) == 0 {
		return cost{}, fmt.Errorf("allot replay reported no cycle for %s", filepath.Base(path))
	}
	peakKiB := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	return cost{len(cycles), sum / float64(len(cycles)), took.Seconds(), float64(peakKiB) / 1024}, nil
}
