package simulation

import (
	"fmt"
	"hash/crc32"

	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
)

// A Job is a line of the simulator's input.
type Job struct {
	Seed uint64
	// Bug is planted, unless it is empty.
	Bug string
	// Evidence, if set, is a directory for the nodes' log and the history.
	Evidence string
}

// A Result is a line of the simulator's output.
type Result struct {
	Job
	Faults     []history.Fault
	Operations int
	Verdicts   []check.Verdict
	// Fingerprint is equal for two runs that did the same things at the same times.
	Fingerprint uint32
}

// Violations are those of all checkers, each after its checker's name.
func (r Result) Violations() (all []string) {
	for _, v := range r.Verdicts {
		for _, violation := range v.Violations {
			all = append(all, v.Checker+": "+violation)
		}
	}
	return all
}

// Fingerprint sums up a history.
func Fingerprint(h *history.History) uint32 {
	sum := crc32.NewIEEE()
	for _, op := range h.Ops {
		fmt.Fprintln(sum, op.Client, op.Kind, op.Return, op.Outcome, op.Index)
	}
	return sum.Sum32()
}
