package allocator

import (
	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/resources"
)

// A seat is a place in the fair order, in the course of a cycle: a role, a
// role's entry among its own children, or a candidate. Seats form a tree whose
// leaves are the candidates, and a depth-first walk gives the order of offers.
// A grant moves only the seats on one path, so nothing is sorted again.
type seat struct {
	// The key among siblings. It must not change while the seat is listed.
	share  float64
	grants uint64
	name   string

	weight   float64
	held     resources.Quantities
	parent   *seat
	listed   bool                 // it is among its parent's children
	children *btree.BTreeG[*seat] // nil for a candidate

	bench *bench // set if its children are candidates

	// These are for a candidate.
	class   *class
	terms   *terms
	refuser refuser
}

// A bench is the candidates of one role.
type bench struct {
	role    string
	seat    *seat
	budget  *budget
	classes []*class
}

// A class is the candidates of one role who would all get the same offer.
type class struct {
	abilities
	minimum  *minimum
	proposal proposal // for the agent at hand
}

type classKey struct {
	bench *bench
	abilities
	minimum string
}

func (s *seat) before(t *seat) bool {
	if s.share != t.share {
		return s.share < t.share
	}
	if s.grants != t.grants {
		return s.grants < t.grants
	}
	return s.name < t.name
}

func newOrder() *btree.BTreeG[*seat] {
	return btree.NewBTreeGOptions((*seat).before, btree.Options{NoLocks: true, Degree: 8})
}

// list puts a seat in the order, with those of its ancestors that are not.
func (s *seat) list() {
	for ; s.parent != nil && !s.listed; s = s.parent {
		s.listed = true
		s.parent.children.Set(s)
	}
}

// unlist takes a seat out of the order, with the ancestors that this leaves empty.
func (s *seat) unlist() {
	for s.listed {
		s.listed = false
		s.parent.children.Delete(s)
		if s = s.parent; s.children.Len() > 0 {
			return
		}
	}
}

// raise counts one grant to a seat.
func (s *seat) raise(total shareBase, gain resources.Quantities) {
	if s.listed {
		s.parent.children.Delete(s)
	}
	s.held = s.held.Add(gain)
	s.share = total.share(s.held, s.weight)
	s.grants++
	if s.listed {
		s.parent.children.Set(s)
	}
}

// walk visits the benches under a seat in order, until visit returns false.
func (s *seat) walk(visit func(*bench) bool) (more bool) {
	if s.bench != nil {
		return visit(s.bench)
	}
	more = true
	s.children.Scan(func(child *seat) bool {
		more = child.walk(visit)
		return more
	})
	return more
}

// A shareBase is the cluster's total of the names that count in shares.
type shareBase resources.Quantities

func (v *View) shareBase() shareBase {
	return shareBase(v.total.Filter(func(name string) bool { return !has(v.policy.Excludes, name) }))
}

// share follows Mesos operation by operation, because rounding decides ties.
func (base shareBase) share(held resources.Quantities, weight float64) float64 {
	dominant := 0.0
	for name, amount := range held.All() {
		if total := resources.Quantities(base).Get(name); total > 0 {
			dominant = max(dominant, amount.Float()/total.Float())
		}
	}
	return dominant / weight
}

// seating builds the seats of the candidates and of the roles above them.
type seating struct {
	view    *View
	base    shareBase
	root    *seat
	roles   map[string]*seat
	benches map[string]*bench
	classes map[classKey]*class
}

func newSeating(v *View) *seating {
	return &seating{v, v.shareBase(), &seat{children: newOrder()}, map[string]*seat{}, map[string]*bench{}, map[classKey]*class{}}
}

func (p *seating) newSeat(parent *seat, name string, held resources.Quantities, weight float64, grants uint64) *seat {
	return &seat{share: p.base.share(held, weight), grants: grants, name: name, weight: weight, held: held, parent: parent}
}

func (p *seating) role(name string) *seat {
	if name == "" {
		return p.root
	}
	if p.roles[name] == nil {
		r, _ := p.view.roles.Get(name)
		s := p.newSeat(p.role(parent(name)), name, r.held(), r.Weight, r.Grants)
		s.children, p.roles[name] = newOrder(), s
	}
	return p.roles[name]
}

func (p *seating) bench(name string) *bench {
	if p.benches[name] == nil {
		s := p.role(name)
		if r, _ := p.view.roles.Get(name); r.hasSelf() {
			s = p.newSeat(s, name+"/.", r.own.all(), 1, r.SelfGrants)
			s.children = newOrder()
		}
		s.bench = &bench{role: name, seat: s}
		p.benches[name] = s.bench
	}
	return p.benches[name]
}

// candidate finds a member's seat. It returns nil if that is no candidate.
func (p *seating) candidate(key pair) *seat {
	if b := p.benches[key.minor]; b != nil {
		for s := range b.seat.children.Scan {
			if s.name == key.major {
				return s
			}
		}
	}
	return nil
}

// seatCandidate adds a candidate to its bench, which stays out of the order until it is listed.
func (p *seating) seatCandidate(m *member, least *minimum) {
	b := p.bench(m.Role)
	key := classKey{b, m.terms.abilities, least.key}
	alike := p.classes[key]
	if alike == nil {
		alike = &class{abilities: m.terms.abilities, minimum: least}
		p.classes[key], b.classes = alike, append(b.classes, alike)
	}
	s := p.newSeat(b.seat, m.Framework, m.held, 1, m.Grants)
	s.class, s.terms, s.refuser, s.listed = alike, m.terms, p.view.filters.refuserOf(m.key()), true
	b.seat.children.Set(s)
}
