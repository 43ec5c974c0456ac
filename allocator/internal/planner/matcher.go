package planner

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/allot/allot/allocator/internal/ledger"
)

// A Matcher keeps the results of frameworks' constraints from cycle to cycle.
//
// A cycle matches what is new within an allowance. A framework for which that is
// not enough joins the backlog, and no cycle matches for it until it has caught
// up. So only one goroutine at a time advances a framework's matches.
type Matcher struct {
	mu          sync.Mutex // not held during a test, which can be long
	incarnation string
	Index       *attributeIndex
	Frameworks  map[string]*frameworkMatches
	Backlog     []*frameworkMatches // in the order of their turns
	caughtUp    atomic.Uint64       // how often a turn has taken a framework out of the backlog
}

// frameworkMatches holds one framework's matches until the framework is updated.
type frameworkMatches struct {
	id      string
	changed uint64 // the framework's Changed
	Roles   map[string]*roleMatch
	lagging []*roleMatch // in the order of their turns

	backlogged bool // it is in the backlog, or is having its turn
	Debt       Cost // what it has spent beyond its allowance, which its next turns repay
}

type roleMatch struct {
	Match
	lagging bool
}

// refresh brings the results up to date for a cycle, as far as the bounds allow. It gives
// each agent its slot, and returns the results of each candidate that has constraints, or nil if none are needed.
func (m *Matcher) refresh(ctx context.Context, v *ledger.View, candidates []*ledger.Member, agents []*CycleAgent, within Bounds) map[*ledger.Member]results {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune(v)
	constrained := slices.DeleteFunc(slices.Clone(candidates), func(c *ledger.Member) bool { return !c.Prefs.Constrained() })
	if len(constrained) == 0 || len(agents) == 0 {
		return nil
	}
	m.Index.Slots = slices.Grow(m.Index.Slots, max(0, len(agents)-len(m.Index.Slots)))
	for _, s := range agents {
		s.slot = m.Index.add(s.Agent)
	}
	m.Index.seal(ctx)

	var lagging []*frameworkMatches
	for _, c := range constrained {
		f, r := m.matchOf(c)
		if !r.lagging && r.known < m.Index.sealed {
			r.lagging, f.lagging = true, append(f.lagging, r)
		}
		if r.lagging && !f.backlogged {
			lagging = append(lagging, f)
		}
	}
	for _, f := range m.share(ctx, slices.Compact(lagging), within) {
		f.backlogged, m.Backlog = true, append(m.Backlog, f)
	}

	known := make(map[*ledger.Member]results, len(constrained))
	for _, c := range constrained {
		known[c] = m.Frameworks[c.Framework].Roles[c.Role].results
	}
	return known
}

// prune forgets what no longer holds in a view. It starts afresh once most slots are of agents that have changed or gone.
func (m *Matcher) prune(v *ledger.View) {
	if m.Index == nil || m.incarnation != v.Incarnation || len(m.Index.Slots) > 2*v.PresentAgents()+BlockSize {
		m.incarnation, m.Index = v.Incarnation, newAttributeIndex()
		m.Frameworks, m.Backlog = map[string]*frameworkMatches{}, nil
	}
	for id, f := range m.Frameworks {
		if now, known := v.Frameworks.Get(id); !known {
			delete(m.Frameworks, id)
		} else if now.Changed != f.changed {
			m.Frameworks[id] = f.updated(now)
		}
	}
	m.Backlog = slices.DeleteFunc(m.Backlog, func(f *frameworkMatches) bool { return !m.has(f) })
}

func (m *Matcher) has(f *frameworkMatches) bool { return m.Frameworks[f.id] == f }

// updated keeps the matches whose constraints are the same, as they are when a master adds a framework again.
func (f *frameworkMatches) updated(now *ledger.Framework) *frameworkMatches {
	next := &frameworkMatches{id: f.id, changed: now.Changed, Roles: map[string]*roleMatch{}, Debt: f.Debt}
	for role, r := range f.Roles {
		if reflect.DeepEqual(r.constraints, now.Spec.Constraints.Roles[role]) {
			kept := r.Match
			kept.passing.runs = slices.Clip(kept.passing.runs) // A turn of f may still be appending to it.
			next.Roles[role] = &roleMatch{Match: kept}
		}
	}
	return next
}

func (m *Matcher) matchOf(c *ledger.Member) (*frameworkMatches, *roleMatch) {
	f := m.Frameworks[c.Framework]
	if f == nil {
		f = &frameworkMatches{id: c.Framework, changed: c.Prefs.Changed, Roles: map[string]*roleMatch{}}
		m.Frameworks[c.Framework] = f
	}
	if f.Roles[c.Role] == nil {
		f.Roles[c.Role] = &roleMatch{Match: Match{constraints: c.Prefs.Constraints}}
	}
	return f, f.Roles[c.Role]
}

// share divides a cycle's allowance equally, and returns the frameworks that
// still lag. A second round hands out what the first has left over.
func (m *Matcher) share(ctx context.Context, lagging []*frameworkMatches, within Bounds) []*frameworkMatches {
	left := within.Matching
	for range 2 {
		var still []*frameworkMatches
		for i, f := range lagging {
			if f.id == within.Exempt {
				m.advance(f, &Allowance{Ctx: ctx, Left: Unbounded})
				continue
			}
			part := left / Cost(len(lagging)-i)
			allowance := Allowance{Ctx: ctx, Left: part}
			if !m.advance(f, &allowance) {
				still = append(still, f)
			}
			left -= part - allowance.Left
		}
		lagging = still
	}
	return lagging
}

// advance matches for a framework's roles in turn, and reports whether all have
// caught up. The caller holds the lock, which advance gives up while it tests.
func (m *Matcher) advance(f *frameworkMatches, allowance *Allowance) (caughtUp bool) {
	for more := true; more && len(f.lagging) > 0 && m.has(f); {
		r := f.lagging[0]
		next, index, slots := r.Match, m.Index, m.Index.sealed
		m.mu.Unlock()
		more = next.advance(index, slots, allowance)
		m.mu.Lock()
		r.Match, f.lagging = next, f.lagging[1:]
		if r.lagging = r.known < m.Index.sealed; r.lagging {
			f.lagging = append(f.lagging, r)
		}
	}
	return len(f.lagging) == 0
}

// TakeTurn gives the first framework of the backlog a turn of some size, and reports whether a backlog remains.
func (m *Matcher) TakeTurn(ctx context.Context, v *ledger.View, turn Cost) (more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.Backlog) == 0 {
		return false
	}
	f := m.Backlog[0]
	m.Backlog = m.Backlog[1:]
	allowance := Allowance{Ctx: ctx, Left: turn - f.Debt, mayExceed: true}
	if now, known := v.Frameworks.Get(f.id); !known || now.Changed != f.changed {
		f.backlogged = false // The next cycle prunes it, or takes it up again if this view was the older.
	} else if allowance.Left > 0 {
		f.backlogged = !m.advance(f, &allowance)
	}
	f.Debt = max(-allowance.Left, 0)
	if f.backlogged && m.has(f) {
		m.Backlog = append(m.Backlog, f)
	} else {
		m.caughtUp.Add(1)
	}
	return len(m.Backlog) > 0
}
