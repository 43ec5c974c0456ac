// Package check judges a history. Each checker is a function of the history alone.
package check

import (
	"fmt"

	"github.com/allot/allot/jepsen/internal/history"
)

// A Verdict is the result of one checker.
type Verdict struct {
	Checker string
	// Checked counts the facts that it looked at. A checker that had none has failed.
	Checked int
	// Violations are the first few.
	Violations []string
}

// Passed reports whether there was something to check, and all of it held.
func (v Verdict) Passed() bool { return v.Checked > 0 && len(v.Violations) == 0 }

func (v *Verdict) expect(holds bool, format string, args ...any) {
	v.Checked++
	if !holds && len(v.Violations) < 5 {
		v.Violations = append(v.Violations, fmt.Sprintf(format, args...))
	}
}

// All runs every checker that applies to the history's workload. If the history is not linearizable, it draws why in a file, if one is named.
func All(h *history.History, picture string) []Verdict {
	all := []Verdict{Linearizable(h, picture), Durable(h), Conserved(h), Agreed(h), Converged(h)}
	if h.Requests == nil {
		return append(all, Fenced(h))
	}
	return append(all, Elected(h), Whole(h), Booked(h), Once(h), Justified(h), Drained(h), Served(h), Accounted(h))
}
