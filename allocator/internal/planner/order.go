package planner

import (
	"strings"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// A shareNode is a node in the tree that gives the fair order. It stands for a role, for a
// role's own frameworks beside its child roles, or for a candidate. Candidates are the
// leaves, and a depth-first walk gives the order of offers. A grant moves only the
// nodes on one path, so nothing is sorted again.
type shareNode struct {
	// These four order a node among its siblings. They must not change while it is listed.
	priority int // of a framework's first request; zero for offers
	share    float64
	grants   uint64
	name     string

	weight   float64
	past     float64 // the part of share that its history gives; zero without a half-life
	held     resources.Quantities
	parent   *shareNode
	listed   [tiers]bool                      // it is among its parent's children
	children [tiers]*btree.BTreeG[*shareNode] // nil until it has had one
	// A child that is served leaves from the front, and often returns near the one before it.
	lastRemoved, lastAdded btree.PathHint

	queue *roleQueue // set if its children are candidates

	// These are for a candidate.
	class       *class
	prefs       *ledger.OfferPrefs
	filterOwner ledger.FilterOwner
	scan        *constraintScan // nil without constraints
	account     int32           // its framework's index in turns.Accounts
	away        bool            // it has left the order, or will after the current agent
}

// A tier is the fair order of some of the candidates.
type tier int

const (
	everyone tier = iota
	// lowMinimum is the candidates whose own minimum is below the configured one. Only they are asked about an agent
	// that has too little for the rest. Otherwise one of them would cost every candidate a turn on every full agent.
	lowMinimum
	tiers
)

// A roleQueue holds the candidates of one role, in the fair order.
type roleQueue struct {
	Role     string
	node     *shareNode
	Budget   *quota.Budget
	Classes  []*class
	walkCost Cost // of walking from the root to one of the candidates
}

// A class is the candidates of one role who would all get the same offer.
type class struct {
	ledger.Abilities
	minimum    *ledger.Minimum
	lowMinimum bool
	sole       *shareNode // its candidate, if it has only one: a proposal is then worked out for one framework alone
	proposal   Proposal   // for the current agent
}

type classKey struct {
	queue *roleQueue
	ledger.Abilities
	minimum string
}

func (s *shareNode) before(t *shareNode) bool {
	if s.priority != t.priority {
		return s.priority > t.priority
	}
	if s.share != t.share {
		return s.share < t.share
	}
	if s.grants != t.grants {
		return s.grants < t.grants
	}
	return s.name < t.name
}

func (s *shareNode) order(t tier) *btree.BTreeG[*shareNode] {
	if s.children[t] == nil {
		s.children[t] = newTree((*shareNode).before)
	}
	return s.children[t]
}

// belongs reports whether a node is a candidate of a tier, or has a child that is listed in it.
func (s *shareNode) belongs(t tier) bool {
	if s.class != nil {
		return t == everyone || s.class.lowMinimum
	}
	return s.children[t] != nil && s.children[t].Len() > 0
}

// list puts a node into the order, along with any ancestors that are missing from it.
func (s *shareNode) list() {
	for t := range tiers {
		for s := s; s.parent != nil && !s.listed[t] && s.belongs(t); s = s.parent {
			s.listed[t] = true
			s.parent.order(t).Set(s)
		}
	}
}

// unlist takes a node out of the order, with the ancestors that this leaves empty.
func (s *shareNode) unlist() {
	for t := range tiers {
		for s := s; s.listed[t]; {
			s.listed[t] = false
			s.parent.children[t].Delete(s)
			if s = s.parent; s.belongs(t) {
				break
			}
		}
	}
}

// shareWith is the share that a node would have if it held some amounts.
func (s *shareNode) shareWith(total ledger.ShareBase, held resources.Quantities) float64 {
	return s.past + total.Share(held, s.weight)
}

// reshare gives a node what it now holds, counts some grants, and moves the node to its new place.
func (s *shareNode) reshare(total ledger.ShareBase, held resources.Quantities, grants uint64) {
	var moves [tiers]bool
	for t, listed := range s.listed {
		moves[t] = listed && s.parent.children[t].Len() > 1
		if moves[t] {
			s.parent.children[t].DeleteHint(s, &s.parent.lastRemoved)
		}
	}
	s.held = held
	s.share = s.shareWith(total, held)
	s.grants += grants
	for t := range tiers {
		if moves[t] {
			s.parent.children[t].SetHint(s, &s.parent.lastAdded)
		}
	}
}

// walk visits the queues under a node in order, until visit returns false.
func (s *shareNode) walk(t tier, visit func(*roleQueue) bool) (more bool) {
	if s.queue != nil {
		return visit(s.queue)
	}
	more = true
	s.order(t).Scan(func(child *shareNode) bool {
		more = child.walk(t, visit)
		return more
	})
	return more
}

// fairOrder is the tree of the candidates and of the roles above them.
type fairOrder struct {
	view    *ledger.View
	base    ledger.ShareBase
	root    *shareNode
	roles   map[string]*shareNode
	Queues  map[string]*roleQueue
	classes map[classKey]*class
	leaves  []*shareNode // of the candidates
}

func newFairOrder(v *ledger.View) *fairOrder {
	return &fairOrder{v, v.NewShareBase(), &shareNode{}, map[string]*shareNode{}, map[string]*roleQueue{}, map[classKey]*class{}, nil}
}

// pastWeight is how much more a decayed mean share counts than the present one. The order is then that of the means
// as they would be after some 3% of a half-life more. The present must count, so that a grant moves a node back. It must count
// little, or a role could never get the hold while its last job runs, and roles would take equal turns instead of equal time.
const pastWeight = 48

func (p *fairOrder) newNode(parent *shareNode, name string, history ledger.Pair, held resources.Quantities, weight float64, grants uint64) *shareNode {
	s := &shareNode{past: pastWeight * p.view.MeanShare(p.base, history, held) / weight, grants: grants, name: name, weight: weight, held: held, parent: parent}
	s.share = s.shareWith(p.base, held)
	return s
}

func (p *fairOrder) role(name string) *shareNode {
	if name == "" {
		return p.root
	}
	if p.roles[name] == nil {
		r, _ := p.view.Roles.Get(name)
		p.roles[name] = p.newNode(p.role(quota.Parent(name)), name, ledger.SubtreeKey(name), r.Held(), r.Weight, r.Grants)
	}
	return p.roles[name]
}

func (p *fairOrder) queue(name string) *roleQueue {
	if p.Queues[name] == nil {
		s := p.role(name)
		if r, _ := p.view.Roles.Get(name); r.HasSelf() {
			s = p.newNode(s, name+"/.", ledger.OwnKey(name), r.Own.All(), 1, r.SelfGrants)
		}
		s.queue = &roleQueue{Role: name, node: s, walkCost: levelCost * Cost(1+strings.Count(name, "/"))}
		p.Queues[name] = s.queue
	}
	return p.Queues[name]
}

// candidate finds a member's node. It returns nil if the member is not a candidate.
func (p *fairOrder) candidate(key ledger.Pair) *shareNode {
	if rq := p.Queues[key.Minor]; rq != nil {
		for s := range rq.node.order(everyone).Scan {
			if s.name == key.Major {
				return s
			}
		}
	}
	return nil
}

// addCandidate adds a candidate to its role's queue, which stays out of the order until it is listed.
func (p *fairOrder) addCandidate(m *ledger.Member, least *ledger.Minimum, configuredFloor Floor) *shareNode {
	rq := p.queue(m.Role)
	s := p.newNode(rq.node, m.Framework, m.Key(), m.Held, 1, m.Grants)
	key := classKey{rq, m.Prefs.Abilities, least.Key}
	alike := p.classes[key]
	if alike == nil {
		alike = &class{Abilities: m.Prefs.Abilities, minimum: least, lowMinimum: m.Prefs.Minimum != nil && !configuredFloor.Covers(least), sole: s}
		p.classes[key], rq.Classes = alike, append(rq.Classes, alike)
	} else {
		alike.sole = nil
	}
	s.class, s.prefs, s.filterOwner = alike, m.Prefs, p.view.Filters.OwnerOf(m.Key())
	for t := range tiers {
		s.listed[t] = s.belongs(t)
		if s.listed[t] {
			rq.node.order(t).Set(s)
		}
	}
	p.leaves = append(p.leaves, s)
	return s
}
