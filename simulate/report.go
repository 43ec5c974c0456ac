package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxColours is how many report.css has. With more roles, the smallest share the last.
const maxColours = 8

// A legendEntry is the roles that are drawn in one colour.
type legendEntry struct {
	Class, Name string
	roles       []*figures
}

// legend puts first the roles that have used the largest share of some resource.
func (o *Outcome) legend() (legend []legendEntry) {
	shares := map[string]float64{}
	for role, f := range o.tally.roles {
		shares[role] = 0
		for name, l := range f.use {
			if all := o.tally.all.use[name].area; all > 0 {
				shares[role] = max(shares[role], l.area/all)
			}
		}
	}
	roles := slices.SortedFunc(maps.Keys(shares), func(a, b string) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(a, b)) })
	for i, role := range roles {
		if i < maxColours {
			legend = append(legend, legendEntry{Class: fmt.Sprint("colour", i), Name: role})
		}
		last := &legend[len(legend)-1]
		if last.roles = append(last.roles, o.tally.roles[role]); len(last.roles) > 1 {
			last.Name = fmt.Sprint(len(last.roles), " other roles")
		}
	}
	return legend
}

func (o *Outcome) plots(legend []legendEntry) (plots []plot) {
	if len(legend) == 0 {
		return nil
	}
	var blank series
	steps := blank.reach(o.span) + 1
	c := canvas{span: o.span, step: blank.step()}
	layers := func(pick func(*figures) *series, finish func([]float64) []float64) (layers []layer) {
		for _, entry := range legend {
			values := make([]float64, steps)
			for _, f := range entry.roles {
				if s := pick(f); s != nil {
					s.reach(o.span)
					for i, value := range s.values {
						values[i] = s.merge(values[i], value)
					}
				}
			}
			layers = append(layers, layer{entry, finish(values)})
		}
		return layers
	}
	asTheyAre := func(values []float64) []float64 { return values }
	each := "each " + FormatDuration(c.step)

	for _, name := range slices.Sorted(maps.Keys(o.tally.all.use)) {
		var capacity []float64
		if l := o.tally.capacity[name]; l != nil {
			capacity = c.means(l.areas.values)
		}
		use := func(f *figures) *series {
			if l := f.use[name]; l != nil {
				return &l.areas
			}
			return nil
		}
		plots = append(plots, c.stacked("Use of "+name, "The mean in "+each+". The dashed line is the capacity.", layers(use, c.means), capacity))
	}
	return append(plots,
		c.stacked("Requests waiting", "The mean in "+each+".", layers(func(f *figures) *series { return &f.queue.areas }, c.means), nil),
		c.dotted("Waits", "The longest that ended in "+each+".", layers(func(f *figures) *series { return &f.longestWaits }, asTheyAre)),
		c.stacked("Members evicted or lost", "The number in "+each+".", layers(func(f *figures) *series { return &f.evictionTimes }, asTheyAre), nil),
	)
}

// means divides areas by the length of their steps. The last step is cut short by the end, and may have no length.
func (c canvas) means(areas []float64) []float64 {
	means := make([]float64, len(areas))
	for i, area := range areas {
		if length := min(c.step, c.span-time.Duration(i)*c.step); length > 0 {
			means[i] = area / length.Seconds()
		} else {
			means[i] = means[i-1]
		}
	}
	return means
}
