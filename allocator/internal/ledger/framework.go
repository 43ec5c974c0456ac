package ledger

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/quota"
	"github.com/allot/allot/allocator/internal/validate"
)

// A FrameworkSpec is what a framework last said of itself. It has the fields of the command update_framework.
type FrameworkSpec struct {
	Framework           string
	Roles               []string
	Capabilities        []model.Capability
	Suppressed          []string
	MinAllocatable      map[string][]map[string]float64
	Constraints         model.Constraints
	RefinedReservations *bool
}

// Framework is an immutable record. What it holds is on the agents' records.
type Framework struct {
	// Spec has Roles sorted. Its Suppressed is nil or empty, which a snapshot tells apart: see [Framework.FullSpec].
	Spec   FrameworkSpec
	State  model.Status
	Active bool
	// Changed is the serial of its latest addition or update. Older plans do not apply.
	Changed uint64

	Suppressed big.Int                // a bit for each role, so that changing one does not copy a long list
	prefs      map[string]*OfferPrefs // by role
}

// unknownFramework stands for one that only an agent has spoken of.
func unknownFramework(id string) *Framework {
	return &Framework{Spec: FrameworkSpec{Framework: id}, State: model.Recovering}
}

// ID returns the name that the framework's master gave it.
func (f *Framework) ID() string { return f.Spec.Framework }

// Roles returns the roles that it subscribes to, sorted.
func (f *Framework) Roles() []string { return f.Spec.Roles }

// Subscribes reports whether a role is one of its own.
func (f *Framework) Subscribes(role string) bool { return Has(f.Roles(), role) }

// Suppresses reports whether it wants no offers under one of its roles.
func (f *Framework) Suppresses(role string) bool {
	i, found := slices.BinarySearch(f.Roles(), role)
	return found && f.Suppressed.Bit(i) == 1
}

// FullSpec returns the fields with the suppressed roles filled in.
func (f *Framework) FullSpec() FrameworkSpec {
	spec := f.Spec
	for i := range f.Suppressed.BitLen() {
		if f.Suppressed.Bit(i) == 1 {
			spec.Suppressed = append(spec.Suppressed, f.Roles()[i])
		}
	}
	return spec
}

// setSuppressed is for a copy of a record, and some of its roles.
func (f *Framework) setSuppressed(roles []string, bit uint) {
	next := new(big.Int).Set(&f.Suppressed)
	for _, role := range roles {
		i, _ := slices.BinarySearch(f.Roles(), role)
		next.SetBit(next, i, bit)
	}
	f.Suppressed = *next
	if next.Sign() != 0 {
		f.Spec.Suppressed = []string{}
	} else if bit == 1 {
		f.Spec.Suppressed = nil
	}
}

// Reachable reports whether offers and inverse offers can reach it.
func (f *Framework) Reachable() bool { return f.Active && f.State == model.Registered }

// Declines says why the framework is no candidate under one of its roles, or is empty.
func (f *Framework) Declines(role string) model.Cause {
	switch {
	case !f.Reachable():
		return model.CauseInactive
	case f.Suppresses(role):
		return model.CauseSuppressed
	}
	return ""
}

// Has searches a sorted list.
func Has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// SortedSet returns a sorted copy without repeats.
func SortedSet(names []string) []string {
	set := append([]string(nil), names...)
	slices.Sort(set)
	return slices.Compact(set)
}

// Framework returns a copy of a record, to read or to change and put.
func (v *View) Framework(id string) (*Framework, error) {
	f, err := v.knownFramework(id)
	if err != nil {
		return nil, err
	}
	return new(*f), nil
}

func (v *View) knownFramework(id string) (*Framework, error) {
	f, known := v.Frameworks.Get(id)
	if !known {
		return nil, model.CodeNotFound.Errorf("framework: %q is not known", id)
	}
	return f, nil
}

// putFramework stores a record and brings its memberships in line. It joins new
// roles before it leaves old ones, so that a common ancestor keeps its grant count.
func (s *State) putFramework(f *Framework) {
	was, known := s.Current.Frameworks.Set(f.ID(), f)
	include(s.Current.MissingFrameworks, f.ID(), f.State == model.Recovering)
	s.reindexIdle(f.ID())
	s.subscribe(f, f.Roles())
	if !known {
		return
	}
	for _, role := range was.Roles() {
		if !f.Subscribes(role) {
			s.Spend(RoleWork * quota.Depth(role))
			m := s.editMember(Pair{f.ID(), role})
			m.Subscribed, m.Prefs = false, nil
			s.pruneMember(m)
		}
	}
}

// subscribe makes a framework a member of some of its roles, and a candidate unless it declines them.
func (s *State) subscribe(f *Framework, roles []string) {
	for _, role := range roles {
		s.Spend(RoleWork * quota.Depth(role))
		m := s.editMember(Pair{f.ID(), role})
		m.Subscribed, m.Prefs = true, nil
		if f.Declines(role) == "" {
			m.Prefs = f.prefs[role]
		}
	}
}

// Specify gives a copy of a record the fields of a checked command.
func (f *Framework) Specify(spec FrameworkSpec) {
	spec.Roles = SortedSet(spec.Roles)
	f.Spec, f.Suppressed = spec, big.Int{}
	f.setSuppressed(spec.Suppressed, 1)
}

// Respecify stores a record that has been specified, after dropping the framework's filters that match.
func (s *State) Respecify(f *Framework, outdated func(*Filter) bool) error {
	if err := s.Current.checkRoomForMembers("roles", f.ID(), f.Roles()...); err != nil {
		return err
	}
	if err := s.DropFilters(s.frameworkFilters(f.ID(), outdated)); err != nil {
		return err
	}
	f.Changed = s.NextSerial()
	f.prefs = f.Spec.prefs(f.Changed)
	s.putFramework(f)
	return nil
}

// ActivateFramework starts or stops offers to a framework. Stopping them drops its filters.
func (s *State) ActivateFramework(id string, active bool) error {
	f, err := s.Current.Framework(id)
	if err != nil {
		return err
	}
	if active {
		s.Effects.Cycle = true
	} else if err := s.DropFilters(s.frameworkFilters(id, AnyFilter)); err != nil {
		return err
	}
	f.Active = active
	s.putFramework(f)
	return nil
}

// Suppress sets or clears the bits of some roles, and touches the members of no others.
func (s *State) Suppress(f *Framework, roles []string, bit uint) {
	f.setSuppressed(roles, bit)
	s.Spend(len(f.Roles()) / 256)
	s.Current.Frameworks.Set(f.ID(), f)
	s.subscribe(f, roles)
}

// ChooseRoles returns a framework and, in order, the roles that a command means.
func (v *View) ChooseRoles(id string, roles []string) (*Framework, []string, error) {
	f, err := v.Framework(id)
	if err != nil {
		return nil, nil, err
	}
	if len(roles) == 0 {
		return f, f.Roles(), nil
	}
	return f, SortedSet(roles), CheckSubscribed("roles", f.Roles(), roles)
}

// CheckSubscribed refuses roles that are not in a framework's sorted list.
func CheckSubscribed(field string, subscribed, roles []string) error {
	for _, role := range roles {
		if !Has(subscribed, role) {
			return validate.Field(field, fmt.Errorf("the framework does not subscribe to role %.255q", role))
		}
	}
	return nil
}
