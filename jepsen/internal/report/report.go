// Package report presents the result of a run.
package report

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
)

// A Result is one run's.
type Result struct {
	Seed     uint64
	Duration time.Duration
	Dir      string
	History  history.History
	Verdicts []check.Verdict
}

// Passed reports whether every checker did.
func (r *Result) Passed() bool {
	return !slices.ContainsFunc(r.Verdicts, func(v check.Verdict) bool { return !v.Passed() })
}

// Answered counts the operations whose outcome is known.
func (r *Result) Answered() (n int) {
	for _, op := range r.History.Ops {
		if op.Outcome != history.Unknown {
			n++
		}
	}
	return n
}

// Operations lists those that succeeded, by kind.
func (r *Result) Operations() string {
	counts := map[string]int{}
	for _, op := range r.History.Ops {
		if op.Outcome == history.OK {
			counts[string(op.Kind)]++
		}
	}
	return Tally(counts)
}

// Faults lists those that took effect, by kind.
func (r *Result) Faults() string {
	counts := map[string]int{}
	for _, f := range r.History.Faults {
		counts[f.Kind]++
	}
	return Tally(counts)
}

// Tally lists counts by name.
func Tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}

func (r *Result) page() string { return filepath.Join(r.Dir, "report.html") }

// Print writes a summary for a terminal.
func (r *Result) Print(w io.Writer) {
	fmt.Fprintf(w, "Seed %d, %v\n", r.Seed, r.Duration)
	fmt.Fprintf(w, "  %d operations answered, %d unknown. Done: %s\n", r.Answered(), len(r.History.Ops)-r.Answered(), r.Operations())
	fmt.Fprintf(w, "  %d faults took effect: %s\n", len(r.History.Faults), r.Faults())
	fmt.Fprintf(w, "  %d snapshots were sent to followers\n", r.History.Installs)
	for _, v := range r.Verdicts {
		fmt.Fprintf(w, "  %-12s %s, %d checked\n", v.Checker, map[bool]string{true: "ok", false: "FAILED"}[v.Passed()], v.Checked)
		for _, violation := range v.Violations {
			fmt.Fprintf(w, "    %s\n", violation)
		}
	}
	if fmt.Fprintf(w, "  Report: %s\n", r.page()); !r.Passed() {
		fmt.Fprintf(w, "  The history, logs and data directories are beside it.\n")
	}
}
