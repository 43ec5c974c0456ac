package ledger

import (
	"cmp"

	"github.com/allot/allot/allocator/internal/model"
)

// OperatorSettings are what operators have set on an agent. They are kept apart from what its master says,
// so that they outlast its registrations and its removal as unreachable. They end when it is gone.
type OperatorSettings struct {
	Inactive bool
	Window   *model.Window
	Drain    *AgentDrain
}

// Any reports whether anything is set.
func (o OperatorSettings) Any() bool { return o != OperatorSettings{} }

// Activated reports that neither its master nor an operator has deactivated the agent.
func (a *Agent) Activated() bool { return a.Active && !a.Operator.Inactive }

// Maintenance returns the agent's maintenance window, or nil. An operator's takes the place of the master's.
func (a *Agent) Maintenance() *model.Window { return cmp.Or(a.Operator.Window, a.Window) }

// EditUnlessGone drafts an operator's change to an agent, which may be unreachable.
func (s *State) EditUnlessGone(id string) (*Draft, error) {
	if a, known := s.Current.Agents.Get(id); known && a.State == model.Unreachable {
		return s.NewDraft(a), nil
	}
	return s.Edit(id)
}
