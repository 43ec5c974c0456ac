package ledger

import (
	"time"

	"github.com/allot/allot/allocator/internal/model"
)

// What is removed is remembered within these bounds.
const (
	RemovedAgentAge      = 14 * 24 * time.Hour
	maxRemovedAgents     = 102_400
	maxRemovedFrameworks = 10_000
)

// removal is when an agent became unreachable or gone.
type removal struct {
	At    time.Duration
	Index uint64
}

// Departure is the removal of a framework, kept for readers who missed its event.
type Departure struct {
	Serial    uint64
	Framework string
	Index     uint64
}

// RemoveAgent settles a draft as unreachable or gone, and frees all that is held on it.
func (s *State) RemoveAgent(d *Draft, state model.Status) {
	d.State, d.Active, d.Inverse = state, false, nil
	d.Changed, d.Removal = s.NextSerial(), &removal{At: s.Current.Now, Index: s.Current.Index}
	d.Drop(func(*Holding) bool { return true })
	if state == model.Gone {
		d.Operator = OperatorSettings{}
		s.endAll(d, model.OperationGone, "the agent was declared gone")
	}
	s.Settle(d)
	s.DropAgentFilters(d.ID, AnyFilter)
	s.emit(d.RemovedEvent())
	s.forgetAgents()
}

// RemovedEvent announces the agent's removal.
func (a *Agent) RemovedEvent() model.Event {
	return model.Event{Type: model.EventAgentRemoved, Agent: a.ID, Gone: a.State == model.Gone}
}

func (v *View) forgetDeadline() time.Duration {
	if _, oldest, found := v.Forgettable.Min(); found {
		return oldest.Removal.At + RemovedAgentAge
	}
	return Never
}

// forgetAgents takes an agent with a pending operation or an operator's setting only for lack of room, and last.
func (s *State) forgetAgents() {
	for v := &s.Current; v.Removed.Len() > maxRemovedAgents || v.forgetDeadline() <= v.Now && !s.Spent(); {
		_, oldest, found := v.Forgettable.Min()
		if !found {
			_, oldest, _ = v.Removed.Min()
		}
		d := s.NewDraft(oldest)
		d.State, d.Operator = model.Gone, OperatorSettings{} // It leaves the indexes that an unreachable agent is in.
		s.endAll(d, model.OperationGone, "the agent was forgotten")
		s.Settle(d)
		v.Removed.Delete(d.Changed)
		v.Forgettable.Delete(d.Changed)
		v.Agents.forget(d.Agent)
		v.Gone--
		s.noteChange(Pair{Minor: d.ID})
	}
}

// RemoveFramework frees all that a framework holds, and forgets it. It can fail as [State.DropFilters] does.
func (s *State) RemoveFramework(id string) error {
	v := &s.Current
	if err := s.DropFilters(s.frameworkFilters(id, AnyFilter)); err != nil {
		return err
	}
	if err := s.dropRequests(id); err != nil {
		return err
	}
	s.putFramework(unknownFramework(id)) // It leaves the roles that it holds nothing under.
	v.Frameworks.Delete(id)
	v.MissingFrameworks.Delete(id)
	v.IdleFrameworks.Delete(id)
	hosts := v.Hosts(id)
	s.Expect(len(hosts) + 1)
	for _, host := range hosts {
		d := s.EditKnown(host)
		d.Drop(func(h *Holding) bool { return h.Framework == id })
		d.dropInverse(func(inverse InverseOffer) bool { return inverse.Framework == id })
		s.holdForOperations(d)
		s.Settle(d)
	}

	serial := s.NextSerial()
	v.Departed.Set(serial, Departure{serial, id, v.Index})
	if v.Departed.Len() > maxRemovedFrameworks {
		v.Departed.PopMin()
	}
	s.emit(model.Event{Type: model.EventFrameworkRemoved, Framework: id})
	return nil
}
