package allocator

import (
	"cmp"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/validate"
)

func checkWindow(w *Window) error {
	if w == nil {
		return nil
	}
	length := *cmp.Or(w.DurationSeconds, new(0.0))
	if length < 0 {
		return CodeInvalid.Errorf("unavailability.duration_seconds: %v is negative", length)
	}
	return cmp.Or(validate.Finite("unavailability.start_seconds", w.StartSeconds), validate.Finite("unavailability.duration_seconds", length), checkStart(w.StartSeconds))
}

// checkStart refuses a time past the year 5000, which is one of today in a smaller unit. Mesos's own times end in 2262.
func checkStart(seconds float64) error {
	const latest = 1e11
	if seconds < latest {
		return nil
	}
	unit, perSecond := "milliseconds", 1e3
	if seconds >= latest*1e6 {
		unit, perSecond = "nanoseconds", 1e9
	} else if seconds >= latest*1e3 {
		unit, perSecond = "microseconds", 1e6
	}
	return CodeInvalid.Errorf("unavailability.start_seconds: %v seems to be in %s; in seconds it is %.0f", seconds, unit, seconds/perSecond)
}

// SetUnavailability replaces an agent's window, or clears it with nil. It
// forgets the agent's inverse offers, their answers and its inverse filters.
// A window from outside the master's session takes the place of the master's, until it is cleared from there too.
type SetUnavailability struct {
	Agent          string  `json:"agent"`
	Unavailability *Window `json:"unavailability"`
}

// Op returns "set_unavailability".
func (SetUnavailability) Op() string { return "set_unavailability" }

func (c SetUnavailability) check() error {
	return cmp.Or(validate.ID("agent", c.Agent), checkWindow(c.Unavailability))
}

func (c SetUnavailability) apply(s *ledger.State) error {
	d, err := s.Edit(c.Agent)
	if err != nil {
		return err
	}
	d.Window = c.Unavailability
	s.AnnounceAnew(d)
	return nil
}

// AnswerInverseOffer ends an inverse offer. Without a filter, the next cycle asks again.
type AnswerInverseOffer struct {
	Framework string `json:"framework"`
	Agent     string `json:"agent"`
	// Status is "ACCEPT", "DECLINE" or empty. It is recorded for operators.
	Status string `json:"status,omitzero"`
	// RefuseSeconds is how long not to ask again, as in [Decline].
	RefuseSeconds float64 `json:"refuse_seconds,omitzero"`
}

// Op returns "answer_inverse_offer".
func (AnswerInverseOffer) Op() string { return "answer_inverse_offer" }

func (c AnswerInverseOffer) check() error {
	if c.Status != "" && c.Status != "ACCEPT" && c.Status != "DECLINE" {
		return CodeInvalid.Errorf("status: %.64q is not ACCEPT or DECLINE", c.Status)
	}
	return cmp.Or(validate.ID("framework", c.Framework), validate.ID("agent", c.Agent), validate.Finite("refuse_seconds", c.RefuseSeconds))
}

func (c AnswerInverseOffer) apply(s *ledger.State) error {
	_, d, err := s.EditFor(c.Framework, c.Agent)
	if err != nil {
		return err
	}
	if d.Announced() == nil {
		return CodeInvalid.Errorf("agent: %q has no unavailability window", c.Agent)
	}
	if d.AwaitsAnswer(c.Framework) {
		inverse := d.EditInverse(c.Framework)
		inverse.Outstanding, inverse.Answer = false, cmp.Or(c.Status, inverse.Answer)
		s.Settle(d)
	}
	s.Refuse(ledger.Filter{Framework: c.Framework, Role: ledger.InverseRole, Agent: d.ID}, c.RefuseSeconds)
	return nil
}
