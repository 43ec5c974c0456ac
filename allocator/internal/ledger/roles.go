package ledger

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/resources"
)

// A QuotaSetting is a role's quota as it was given. It has the fields of the command set_quota.
type QuotaSetting struct {
	Role       string
	Guarantees map[string]float64
	Limits     map[string]float64
}

// Role is all that is known of a role. It is in the fair order's tree while it
// has members or children, and has a record while it has anything at all.
type Role struct {
	Name   string
	Weight float64
	Quota  *QuotaSetting
	// Grants breaks ties. It is zero outside the tree.
	Grants uint64
	// SelfGrants is the count of the role's entry among its own children. It is
	// zero unless the role has both members and children.
	SelfGrants uint64

	Guarantees  resources.Quantities
	Limits      resources.Limits
	Members     int
	Children    int                  // that are in the tree
	Own         Tally                // held under exactly this role
	Below       Tally                // held under its descendants
	Offered     resources.Quantities // the part of Own.Plain and Below.Plain that is only offered; only for monitoring
	OfferedRest resources.Quantities // what else is only offered, except shared volumes; only for monitoring
	Preemptible resources.Quantities // the part of Own.Plain and Below.Plain that preemptible members have
	Reserved    resources.Quantities // to its subtree, in all totals
	Reserves    int                  // the counted reservations in its subtree, by agent and role; ranges and sets add nothing to reserved
	generation  uint64
}

// Member is a framework in a role that it subscribes to or holds something under.
type Member struct {
	Framework string
	Role      string
	Grants    uint64

	Subscribed bool
	Agents     btree.Set[AgentNumber] // those on which it holds something
	Held       resources.Quantities
	Prefs      *OfferPrefs // nil unless it is a candidate for offers
	generation uint64
}

// InTree reports whether the role is in the fair order's tree.
func (r *Role) InTree() bool { return r.Members > 0 || r.Children > 0 }

// HasSelf reports whether the role's own members compete with its child roles, as one more child.
func (r *Role) HasSelf() bool { return r.Members > 0 && r.Children > 0 }

// Held is what the subtree holds.
func (r *Role) Held() resources.Quantities { return r.Own.All().Add(r.Below.All()) }

// Consumed is what counts against the role's quota.
func (r *Role) Consumed() resources.Quantities {
	return r.Reserved.Add(r.Own.Plain).Add(r.Below.Plain)
}

// FirmlyConsumed is what the role would have consumed without its preemptible members.
func (r *Role) FirmlyConsumed() resources.Quantities { return r.Consumed().Sub(r.Preemptible) }

// Limited is what counts against the role's limits. Mesos's cycle does not see what it grants to descendants, so without nested quota neither may a check.
func (r *Role) Limited(nested bool) resources.Quantities {
	if nested {
		return r.Consumed()
	}
	return r.Reserved.Add(r.Own.Plain)
}

// HasReservationsFor reports whether anything may be reserved to a role or to its ancestors.
func (v *View) HasReservationsFor(role string) bool {
	top, _, _ := strings.Cut(role, "/")
	r, known := v.Roles.Get(top)
	return known && r.Reserves > 0
}

// hashedRecords are the present roles, members and meters once more, where they are faster to find than in the trees that views share.
type hashedRecords struct {
	roles   map[string]*Role
	members map[Pair]*Member
	meters  map[Pair]*meter
	// These were last looked up, or are nil. Settling comes back to the same ones several times over.
	role   *Role
	member *Member
}

func newHashedRecords() hashedRecords {
	return hashedRecords{roles: map[string]*Role{}, members: map[Pair]*Member{}, meters: map[Pair]*meter{}}
}

func (s *State) role(name string) *Role {
	if r := s.hashed.role; r == nil || r.Name != name {
		s.hashed.role = s.hashed.roles[name]
	}
	return s.hashed.role
}

// EditRole returns a record that may be changed, and makes one if there is none.
func (s *State) EditRole(name string) *Role {
	r := s.role(name)
	if r != nil && r.Quota != nil {
		s.Budgets.Stale.Insert(name)
	}
	switch {
	case r == nil:
		r = &Role{Name: name, Weight: 1}
	case r.generation == s.generation:
		return r
	default:
		r = new(*r)
	}
	r.generation, s.hashed.role, s.hashed.roles[name] = s.generation, r, r
	s.Current.Roles.Set(name, r)
	return r
}

// PruneRole deletes a record that nothing needs any more.
func (s *State) PruneRole(r *Role) {
	if !r.InTree() && r.Weight == 1 && r.Quota == nil && r.Reserves == 0 {
		s.Current.Roles.Delete(r.Name)
		delete(s.hashed.roles, r.Name)
		s.hashed.role = nil
	}
}

// Key is the framework and the role.
func (m *Member) Key() Pair { return Pair{m.Framework, m.Role} }

// Member returns a record, or nil.
func (v *View) Member(key Pair) *Member {
	entry, _ := v.Members.Get(Keyed[*Member]{Pair: key})
	return entry.Value
}

func (s *State) member(key Pair) *Member {
	if m := s.hashed.member; m == nil || m.Key() != key {
		s.hashed.member = s.hashed.members[key]
	}
	return s.hashed.member
}

// editMember returns a record that may be changed. If there is none, the framework joins the role.
func (s *State) editMember(key Pair) *Member {
	m := s.member(key)
	switch {
	case m == nil:
		m = &Member{Framework: key.Major, Role: key.Minor}
		s.join(m.Role)
	case m.generation == s.generation:
		return m
	default:
		m = new(*m)
		m.Agents = *m.Agents.Copy()
	}
	m.generation, s.hashed.member, s.hashed.members[m.Key()] = s.generation, m, m
	s.Current.Members.Set(Keyed[*Member]{m.Key(), m})
	return m
}

func (s *State) pruneMember(m *Member) {
	if !m.Subscribed && m.Agents.Len() == 0 {
		s.Current.Members.Delete(Keyed[*Member]{Pair: m.Key()})
		delete(s.hashed.members, m.Key())
		s.hashed.member = nil
		s.leave(m.Role)
	}
}

// AgentsOf yields the IDs of the agents on which a member holds something, in no particular order.
func (v *View) AgentsOf(m *Member) iter.Seq[string] {
	return func(yield func(string) bool) {
		m.Agents.Scan(func(n AgentNumber) bool { return yield(v.Agents.at(n).ID) })
	}
}

// Hosts returns the agents on which a framework has a holding or an inverse offer, sorted.
func (v *View) Hosts(framework string) []string {
	agents := Minors(v.asked, framework)
	v.Members.Ascend(Keyed[*Member]{Pair: Pair{Major: framework}}, func(m Keyed[*Member]) bool {
		if m.Major == framework {
			agents = slices.AppendSeq(agents, v.AgentsOf(m.Value))
		}
		return m.Major == framework
	})
	return SortedSet(agents)
}

func (s *State) join(name string) {
	r := s.EditRole(name)
	wasInTree := r.InTree()
	r.Members++
	for !wasInTree && quota.Parent(r.Name) != "" {
		r = s.EditRole(quota.Parent(r.Name))
		wasInTree = r.InTree()
		if r.Children == 0 {
			r.SelfGrants = r.Grants // All its grants so far were its own members'.
		}
		r.Children++
	}
}

func (s *State) leave(name string) {
	r := s.EditRole(name)
	r.Members--
	for {
		if !r.HasSelf() {
			r.SelfGrants = 0
		}
		if r.InTree() {
			return
		}
		r.Grants = 0
		s.PruneRole(r)
		if quota.Parent(r.Name) == "" {
			return
		}
		r = s.EditRole(quota.Parent(r.Name))
		r.Children--
	}
}

// count raises the grant counts of a member and of everything above it.
func (s *State) count(key Pair, grants uint64) {
	s.editMember(key).Grants += grants
	for name := range quota.Lineage(key.Minor) {
		r := s.EditRole(name)
		r.Grants += grants
		if name == key.Minor && r.HasSelf() {
			r.SelfGrants += grants
		}
	}
}
