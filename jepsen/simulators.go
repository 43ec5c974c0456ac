package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/simulation"
)

const (
	// A simulator is replaced after this many jobs, since each leaves some goroutines behind.
	jobsPerSimulator = 32
	// jobTimeout is many times what a job takes.
	jobTimeout = 5 * time.Minute
)

// A simulator is a process that does one job at a time.
type simulator struct {
	binary string

	cmd     *exec.Cmd // nil until it is needed
	jobs    io.WriteCloser
	results *json.Decoder
	said    bytes.Buffer
	done    int
}

func (s *simulator) start(ctx context.Context) error {
	s.cmd, s.done = exec.CommandContext(ctx, s.binary), 0
	s.said.Reset()
	// Its files go beside the binary, and so are removed even if it is killed.
	s.cmd.Env, s.cmd.Stderr = append(os.Environ(), "TMPDIR="+filepath.Dir(s.binary)), &s.said
	jobs, inErr := s.cmd.StdinPipe()
	results, outErr := s.cmd.StdoutPipe()
	s.jobs, s.results = jobs, json.NewDecoder(results)
	return errors.Join(inErr, outErr, s.cmd.Start())
}

func (s *simulator) stop() {
	if s.cmd != nil {
		_ = errors.Join(s.jobs.Close(), s.cmd.Wait()) // What it said has the cause.
		s.cmd = nil
	}
}

// do reports a panic or a hang as a violation.
func (s *simulator) do(ctx context.Context, job simulation.Job) (result simulation.Result) {
	var err error
	if s.cmd == nil {
		err = s.start(ctx)
	}
	if process := s.cmd.Process; err == nil {
		defer time.AfterFunc(jobTimeout, func() { _ = process.Signal(syscall.SIGQUIT) }).Stop()
		err = errors.Join(json.NewEncoder(s.jobs).Encode(job), s.results.Decode(&result))
	}
	if s.done++; err != nil || s.done == jobsPerSimulator {
		s.stop()
	}
	if err != nil {
		violation := fmt.Sprintf("the simulator ended (%v): %.3000s", err, &s.said)
		return simulation.Result{Job: job, Verdicts: []check.Verdict{{Checker: "survived", Checked: 1, Violations: []string{violation}}}}
	}
	return result
}

// simulateAll does jobs on every core, and yields their results in the order of the jobs.
func simulateAll(ctx context.Context, binary string, jobs iter.Seq[simulation.Job]) iter.Seq[simulation.Result] {
	return func(yield func(simulation.Result) bool) {
		type assignment struct {
			job    simulation.Job
			result chan simulation.Result
		}
		var workers sync.WaitGroup
		defer workers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		const mostAhead = 64
		unassigned, inOrder := make(chan assignment), make(chan assignment, mostAhead)
		workers.Go(func() {
			defer close(unassigned)
			defer close(inOrder)
			for job := range jobs {
				a := assignment{job, make(chan simulation.Result, 1)}
				unassigned <- a
				select {
				case inOrder <- a:
				case <-ctx.Done():
				}
				if ctx.Err() != nil {
					return
				}
			}
		})
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				s := &simulator{binary: binary}
				defer s.stop()
				for a := range unassigned {
					a.result <- s.do(ctx, a.job)
				}
			})
		}
		for a := range inOrder {
			if result := <-a.result; ctx.Err() != nil || !yield(result) {
				return
			}
		}
	}
}
