package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/cmd/allot/internal/replicated"
	"github.com/allot/allot/internal/escape"
	"github.com/allot/allot/trace"
)

type replay struct {
	*cobra.Command
	asJSON, replicated bool
}

func replayCommand() *cobra.Command {
	r := replay{Command: &cobra.Command{
		Use:   "replay FILE...",
		Short: "Run traces, check what they expect, and show roles' shares",
		Long: `Run each trace on a fresh allocator, and exit with 0 only if every expectation
holds. A trace is JSON Lines of commands and directives, plain or gzipped; "-"
is standard input. No running cluster is needed or touched.

A trace that is given alone, or expects nothing, is followed by each role's
share at its end. To try a change, add it and a cycle to what "allot export" or
"allot import" prints.`,
		Example: `  allot replay testdata/traces/conformance/*
  allot replay --replicated testdata/traces/conformance/mixed-008.jsonl.gz
  allot replay --json big.jsonl
  (allot export
   echo '{"op": "set_quota", "role": "batch", "limits": {"cpus": 2}}'
   echo '{"op": "allocate"}') | allot replay -`,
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
		result, err := r.one(path)
		switch {
		case r.Context().Err() != nil:
			return errors.New("interrupted")
		case err != nil && r.asJSON:
			r.PrintErrf("FAIL  %s: %s\n", printable(path), printableLines(err.Error()))
		case err != nil:
			fmt.Fprintf(r.OutOrStdout(), "FAIL  %s: %s\n", printable(path), printableLines(err.Error()))
		case !r.asJSON:
			fmt.Fprintf(r.OutOrStdout(), "ok    %s: %s (%.2fs)\n", printable(path), result.summary, time.Since(start).Seconds())
			// A trace with expectations is a test, and tests come by the hundred.
			if len(paths) == 1 || result.counts.Expectations == 0 {
				err = r.printShares(result)
			}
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

// A replayed is the result of replaying one trace.
type replayed struct {
	summary string
	counts  trace.Summary
	roles   []allocator.Role
	offers  []allocator.Offer
}

type replayTarget interface {
	trace.Target
	Roles() ([]allocator.Role, error)
}

func (r *replay) one(path string) (result replayed, err error) {
	in, err := openInput(r.Command, path)
	if err != nil {
		return result, err
	}
	defer in.close()
	var printErr error
	lines := jsontext.NewEncoder(escape.Writer(r.OutOrStdout()), jsontext.AllowInvalidUTF8(true))
	run := func(target replayTarget) error {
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
		result.counts = s
		result.summary = fmt.Sprintf("%s, %s, %s, %s met", count(s.Commands, "command"), count(s.Cycles, "cycle"), count(s.Offers, "offer"), count(s.Expectations, "expectation"))
		if err = errors.Join(err, printErr); err != nil || r.asJSON {
			return err
		}
		if result.roles, err = target.Roles(); err == nil {
			result.offers, err = target.Outstanding()
		}
		return err
	}
	if !r.replicated {
		err = run(trace.NewEmbedded())
		return result, err
	}
	err = inTempDir(func(dir string) error {
		target, err := replicated.Start(r.Context(), dir)
		if err != nil {
			return err
		}
		err = errors.Join(run(target), target.Close())
		result.summary += ", through " + count(target.Failovers(), "failover")
		return err
	})
	return result, err
}

// printShares sets what is offered apart from what is allocated, because a new quota moves only the first.
func (r *replay) printShares(result replayed) error {
	if len(result.roles) == 0 {
		return nil
	}
	offered := map[string]resources.Quantities{}
	for _, o := range result.offers {
		for role := o.Role; role != ""; role = role[:max(0, strings.LastIndex(role, "/"))] {
			offered[role] = offered[role].Add(o.Resources.Quantities())
		}
	}
	rows := make([][]string, len(result.roles))
	for i, role := range result.roles {
		amounts := map[string]float64{}
		for name, amount := range offered[role.Role].All() {
			amounts[name] = float64(amount) / float64(resources.Unit)
		}
		rows[i] = []string{
			role.Role, formatNumber(role.Weight), fmt.Sprintf("%.1f%%", 100*role.Share),
			formatQuota(role, role.Guarantees), formatQuota(role, role.Limits), formatQuantities(role.Held), formatQuantities(amounts),
		}
	}
	err := printTable(r.OutOrStdout(), []string{"ROLE", "WEIGHT", "SHARE", "GUARANTEES", "LIMITS", "HELD", "OF WHICH OFFERED"}, rows)
	if result.counts.Cycles == 0 {
		say(r.Command, `No cycle ran. End the trace with {"op": "allocate"} to see who is offered what is free.`)
	}
	return err
}
