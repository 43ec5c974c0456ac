// Command simulator takes jobs on standard input, and simulates each. Only package build can make it work.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/simulation"
)

func main() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	runtime.MemProfileRate = 0
	// A bubble can only be made within a test.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Simulate", F: serve}}, nil, nil)
}

func serve(t *testing.T) {
	jobs, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var job simulation.Job
		if jobs.Decode(&job) != nil {
			os.Exit(0)
		}
		result, err := simulate(t, job)
		if err == nil {
			err = results.Encode(result)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func simulate(t *testing.T, job simulation.Job) (simulation.Result, error) {
	var log io.Writer
	var picture string
	if job.Evidence != "" {
		// The log is written as it goes, so that it outlasts a panic or a hang.
		mkdirErr := os.MkdirAll(job.Evidence, 0o700)
		file, err := os.Create(filepath.Join(job.Evidence, "nodes.log"))
		if err != nil {
			return simulation.Result{}, errors.Join(mkdirErr, err)
		}
		defer file.Close()
		log, picture = file, filepath.Join(job.Evidence, "porcupine.html")
	}
	chaos.Bug = job.Bug
	h, replicas, err := simulation.Run(t, simulation.Draw(job.Seed), log)
	if job.Evidence != "" {
		data, encodeErr := json.Marshal(h)
		err = errors.Join(err, encodeErr, os.WriteFile(filepath.Join(job.Evidence, "history.json"), data, 0o600))
	}
	if err != nil {
		return simulation.Result{}, err
	}
	result := simulation.Result{Job: job, Faults: h.Faults, Operations: len(h.Ops), Fingerprint: simulation.Fingerprint(h), Verdicts: []check.Verdict{replicas}}
	if len(replicas.Violations) == 0 { // Otherwise the history has no end.
		result.Verdicts = append(result.Verdicts, check.All(h, picture)...)
	}
	return result, nil
}
