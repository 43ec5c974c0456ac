package allocator

// Recover begins a new master's reign. Offers are rescinded, and every agent
// and framework is recovering until that master adds it. Allocations stay.
func (s *State) Recover() {
	before := s.View()
	for a := range from(before.agents, "") {
		if a.State == Registered {
			d := newDraft(a)
			d.State = Recovering
			d.drop((*holding).offered)
			d.dropInverse(func(inverse inverseOffer) bool { return inverse.Outstanding })
			s.settle(d)
		}
	}
	for f := range from(before.frameworks, "") {
		next := *f
		next.State = Recovering
		s.putFramework(&next)
	}
}
