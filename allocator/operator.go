package allocator

import "github.com/allot/allot/allocator/internal/ledger"

// An operatorCommand has another effect when it comes from outside the master's session: what it sets
// stands until an operator clears it. If no operator has set anything, clearing acts on what the master set.
type operatorCommand interface {
	applyForOperator(*ledger.State) error
}

// ApplyLoggedFrom is [State.ApplyLogged] for a server, which knows whether a command came in the master's session.
// It may change in any release.
func (s *State) ApplyLoggedFrom(command Command, byMaster bool) (Result, *Error) {
	if c, differs := command.(operatorCommand); differs && !byMaster && s.ledger.Current.Uses(ledger.KeepsOperatorSettings) {
		return s.run(c.applyForOperator)
	}
	return s.ApplyLogged(command)
}

func (c DeactivateAgent) applyForOperator(s *ledger.State) error {
	d, err := s.EditUnlessGone(c.Agent)
	if err == nil {
		d.Operator.Inactive = true
		s.Settle(d)
	}
	return err
}

func (c ActivateAgent) applyForOperator(s *ledger.State) error {
	d, err := s.EditUnlessGone(c.Agent)
	if err != nil {
		return err
	}
	if !d.Operator.Inactive {
		return c.apply(s)
	}
	d.Operator.Inactive = false
	s.Settle(d)
	return nil
}

func (c SetUnavailability) applyForOperator(s *ledger.State) error {
	d, err := s.EditUnlessGone(c.Agent)
	if err != nil {
		return err
	}
	if c.Unavailability == nil && d.Operator.Window == nil {
		d.Window = nil
	}
	d.Operator.Window = c.Unavailability
	s.AnnounceAnew(d)
	return nil
}
