package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// These limit one request.
const (
	MaxGroups      = 64
	MaxGroupCount  = 10_000_000
	MaxGangMembers = 20_000
	// A member's size counts its resources, ranges, set items and picked values. A gang is placed in one entry, so its sum is limited too.
	MaxMemberSize = 1024
	MaxGangSize   = 200_000
	MaxWhere      = 32   // tests in one group
	MaxValues     = 1024 // in one test
)

// Groups checks the groups of a request.
func Groups(groups []model.Group, gang bool) error {
	if len(groups) == 0 {
		return model.CodeInvalid.Errorf("groups: want at least one")
	}
	if err := Count("groups", len(groups), MaxGroups); err != nil {
		return err
	}
	members, size := 0, 0
	for i, g := range groups {
		field, count := fmt.Sprintf("groups[%d]", i), *cmp.Or(g.Count, new(1))
		if count < 1 {
			return model.CodeInvalid.Errorf("%s.count: %d is not at least 1", field, count)
		}
		each, err := memberSize(field, g)
		if err = cmp.Or(err, Count(field+".count", count, MaxGroupCount), Where(field+".where", g.Where)); err != nil {
			return err
		}
		members, size = members+count, size+count*each
	}
	if !gang {
		return nil
	}
	return cmp.Or(Count("groups: members of a gang", members, MaxGangMembers), Count("groups: resources, ranges and picked values in all of a gang", size, MaxGangSize))
}

// Counts checks the new counts of a request's groups.
func Counts(counts []int) error {
	err := Count("counts", len(counts), MaxGroups)
	for i := 0; i < len(counts) && err == nil; i++ {
		if counts[i] < 0 {
			return model.CodeInvalid.Errorf("counts[%d]: %d is negative", i, counts[i])
		}
		err = Count(fmt.Sprintf("counts[%d]", i), counts[i], MaxGroupCount)
	}
	return err
}

func memberSize(field string, g model.Group) (size int, err error) {
	if g.Resources.Empty() && len(g.Pick) == 0 {
		return 0, model.CodeInvalid.Errorf("%s.resources: a member must need something", field)
	}
	if err := cmp.Or(Count(field+".resources", g.Resources.Len(), MaxScalarNames), Count(field+".pick", len(g.Pick), MaxScalarNames)); err != nil {
		return 0, err
	}
	for r := range g.Resources.All() {
		switch {
		case r.Reserved():
			return 0, model.CodeInvalid.Errorf("%s.resources: %.200q names a reservation; leave it out, since those that are open to the role are used first", field, r)
		case r.Revocable || r.Disk != nil || r.Provider != "":
			return 0, model.CodeInvalid.Errorf("%s.resources: %.200q is revocable, a volume or a provider's, which only offers give", field, r)
		case r.Type == resources.TypeScalar && g.Pick[r.Name] > 0:
			return 0, model.CodeInvalid.Errorf("%s.pick: %.255q is a scalar in resources, and only a range or a set has values to pick", field, r.Name)
		}
		size += 1 + len(r.Ranges) + len(r.Set)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Pick)) {
		if n := g.Pick[name]; n < 1 || name == "" {
			return 0, model.CodeInvalid.Errorf("%s.pick: want a name and a number of at least 1, and not %.255q and %d", field, name, n)
		}
		if err := Name(field+".pick", name); err != nil {
			return 0, err
		}
		size += min(g.Pick[name], MaxMemberSize+1)
	}
	return size, cmp.Or(Bag(field+".resources", g.Resources), Count(field+": resources, ranges and picked values", size, MaxMemberSize))
}

// Where checks tests of attributes.
func Where(field string, tests []model.Where) error {
	if err := Count(field, len(tests), MaxWhere); err != nil {
		return err
	}
	for i, w := range tests {
		field, given := fmt.Sprintf("%s[%d]", field, i), 0
		for _, set := range []bool{w.In != nil, w.NotIn != nil, w.AtLeast != nil, w.AtMost != nil, w.Exists != nil} {
			if set {
				given++
			}
		}
		values := slices.Concat(w.In, w.NotIn)
		switch {
		case w.Attribute == "":
			return model.CodeInvalid.Errorf("%s.attribute: the name is empty", field)
		case given != 1:
			return model.CodeInvalid.Errorf("%s: want exactly one of in, not_in, at_least, at_most and exists", field)
		case len(values) == 0 && (w.In != nil || w.NotIn != nil):
			return model.CodeInvalid.Errorf("%s: the list of values is empty", field)
		}
		if err := cmp.Or(
			Name(field+".attribute", w.Attribute), Count(field+": values", len(values), MaxValues), Length(field, MaxTextBytes, values...), Text(field, values...),
			Finite(field, *cmp.Or(w.AtLeast, w.AtMost, new(0.0))),
		); err != nil {
			return err
		}
	}
	return nil
}
