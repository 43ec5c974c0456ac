package ledger

import (
	"time"
)

// relending is a change of oversubscription that has yet to reach every agent.
type relending struct {
	From string // the agents from this ID on
	// Forget says that their samples are another estimator's.
	Forget bool
}

// awaitsRelending reports that an agent's estimate may follow from an earlier setting.
func (v *View) awaitsRelending(agent string) bool {
	return v.relending != nil && agent >= v.relending.From
}

func (v *View) hasForeignSamples(agent string) bool {
	return v.awaitsRelending(agent) && v.relending.Forget
}

func (v *View) relendDeadline() time.Duration {
	if v.relending == nil {
		return Never
	}
	return v.Now
}

// relend settles agents in order, which derives their estimates again, until the budget is spent.
func (s *State) relend() {
	if s.Current.relending == nil {
		return
	}
	for a := range From(s.Current.Agents.copy(), s.Current.relending.From) {
		if s.Spent() {
			s.Current.relending = &relending{a.ID, s.Current.relending.Forget}
			return
		}
		s.Settle(s.NewDraft(a))
	}
	s.Current.relending, s.Effects.Cycle = nil, true
}
