package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/allot/allot/cmd/allot/internal/replicated"
	"github.com/allot/allot/internal/trace"
)

type replay struct {
	*cobra.Command
	asJSON, replicated bool
}

func replayCommand() *cobra.Command {
	r := replay{Command: &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run traces, and check what they expect",
		Long: `Run each trace on a fresh allocator, and exit with 0 only if every expectation
holds. A trace is JSON Lines of commands and directives, plain or gzipped; "-"
is standard input. No running cluster is needed or touched.`,
		Example: `  allot replay testdata/traces/conformance/*
  allot replay --replicated testdata/traces/conformance/mixed-008.jsonl.gz
  allot replay --json big.jsonl`,
		Args: arguments(cobra.MinimumNArgs(1)),
	}}
	r.Flags().BoolVar(&r.asJSON, "json", false, "print only a line for each cycle, with the time to plan and apply it")
	r.Flags().BoolVar(&r.replicated, "replicated", false, "run through three Raft nodes, stopping and restarting the leader on the way")
	r.RunE = func(_ *cobra.Command, paths []string) error { return r.all(paths) }
	return r.Command
}

func (r *replay) all(paths []string) error {
	failed := 0
	for _, path := range paths {
		start := time.Now()
		summary, err := r.one(path)
		switch {
		case r.Context().Err() != nil:
			return errors.New("interrupted")
		case err != nil && r.asJSON:
			r.PrintErrf("FAIL  %s: %s\n", printable(path), printableLines(err.Error()))
		case err != nil:
			fmt.Fprintf(r.OutOrStdout(), "FAIL  %s: %s\n", printable(path), printableLines(err.Error()))
		case !r.asJSON:
			fmt.Fprintf(r.OutOrStdout(), "ok    %s: %s (%.2fs)\n", printable(path), summary, time.Since(start).Seconds())
		}
		if err != nil {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, count(len(paths), "trace"))
	}
	if !r.asJSON && len(paths) > 1 {
		fmt.Fprintf(r.OutOrStdout(), "All %d traces hold.\n", len(paths))
	}
	return nil
}

func (r *replay) one(path string) (summary string, err error) {
	in, err := openInput(r.Command, path)
	if err != nil {
		return "", err
	}
	defer in.close()
	var printErr error
	lines := jsontext.NewEncoder(r.OutOrStdout(), jsontext.AllowInvalidUTF8(true))
	run := func(target trace.Target) error {
		s, err := trace.Run(in, target, func(cycle trace.Cycle) {
			if r.asJSON && printErr == nil {
				in.clear()
				printErr = json.MarshalEncode(lines, struct {
					File    string  `json:"file"`
					Label   string  `json:"label"`
					Offers  int     `json:"offers"`
					Seconds float64 `json:"seconds"`
				}{path, cycle.Label, cycle.Offers, cycle.Took.Seconds()})
			}
		})
		summary = fmt.Sprintf("%s, %s, %s, %s met", count(s.Commands, "command"), count(s.Cycles, "cycle"), count(s.Offers, "offer"), count(s.Expectations, "expectation"))
		return errors.Join(err, printErr)
	}
	if !r.replicated {
		err = run(trace.NewEmbedded())
		return summary, err
	}
	err = inTempDir(func(dir string) error {
		target, err := replicated.Start(r.Context(), dir)
		if err != nil {
			return err
		}
		err = errors.Join(run(target), target.Close())
		summary += ", through " + count(target.Failovers(), "failover")
		return err
	})
	return summary, err
}
