package allocator

import (
	"cmp"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/validate"
)

// DrainAgent empties an agent. Its offers are rescinded, nothing new goes to it, and those who hold something
// there get inverse offers. It replaces an earlier drain, and stands until [UndrainAgent] or until the agent is gone.
// The agent may be unreachable.
type DrainAgent struct {
	Agent string `json:"agent"`
	// DeadlineSeconds is how long from now the members of requests may stay, up to a year. Without it, none is evicted.
	DeadlineSeconds *float64 `json:"deadline_seconds,omitzero"`
	// Reason is for other operators.
	Reason string `json:"reason,omitzero"`
}

// Op returns "drain_agent".
func (DrainAgent) Op() string { return "drain_agent" }

func (c DrainAgent) check() error {
	seconds := *cmp.Or(c.DeadlineSeconds, new(0.0))
	if seconds < 0 || seconds > ledger.Year.Seconds() {
		return CodeInvalid.Errorf("deadline_seconds: %v is not between 0 and a year; it counts from now, and is not a Unix time", seconds)
	}
	return cmp.Or(validate.ID("agent", c.Agent), validate.Finite("deadline_seconds", seconds), validate.Name("reason", c.Reason))
}

func (c DrainAgent) apply(s *ledger.State) error            { return c.applyFrom(s, false) }
func (c DrainAgent) applyForOperator(s *ledger.State) error { return c.applyFrom(s, true) }

func (c DrainAgent) applyFrom(s *ledger.State, operator bool) error {
	if s.Current.Mirroring && c.DeadlineSeconds != nil {
		return ledger.NotWithMesos("the deadline of a drain")
	}
	d, err := editDrain(s, c.Agent, operator)
	if err == nil {
		s.StartDrain(d, c.Reason, c.DeadlineSeconds, operator)
	}
	return err
}

// UndrainAgent ends an agent's drain, if it has one. Members that have been evicted must still be released.
type UndrainAgent struct {
	Agent string `json:"agent"`
}

// Op returns "undrain_agent".
func (UndrainAgent) Op() string     { return "undrain_agent" }
func (c UndrainAgent) check() error { return validate.ID("agent", c.Agent) }

func (c UndrainAgent) apply(s *ledger.State) error            { return c.applyFrom(s, false) }
func (c UndrainAgent) applyForOperator(s *ledger.State) error { return c.applyFrom(s, true) }

func (c UndrainAgent) applyFrom(s *ledger.State, operator bool) error {
	d, err := editDrain(s, c.Agent, operator)
	if err == nil {
		s.EndDrain(d)
	}
	return err
}

func editDrain(s *ledger.State, agent string, operator bool) (*ledger.Draft, error) {
	d, err := s.EditUnlessGone(agent)
	if err == nil && !operator && d.Draining() && d.Operator.Drain.ByOperator {
		return nil, CodeInvalid.Errorf("agent: an operator has drained %q, so the master session cannot change that drain", agent)
	}
	return d, err
}
