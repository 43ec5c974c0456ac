package ledger

import (
	"iter"
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// Values yields an agent's attributes of one name. Its hostname, region and zone come before the others.
func (a *Agent) Values(name string) iter.Seq[resources.Attribute] {
	return func(yield func(resources.Attribute) bool) {
		var own string
		switch name {
		case "hostname":
			own = a.Hostname
		case "region":
			own = a.Region
		case "zone":
			own = a.Zone
		}
		if own != "" && !yield(resources.Attribute{Name: name, Type: resources.TypeText, Text: own}) {
			return
		}
		for _, attribute := range a.Attributes {
			if attribute.Name == name && !yield(attribute) {
				return
			}
		}
	}
}

// Domain is the agent's first value of an attribute, such as its rack, or empty if it has none.
func (a *Agent) Domain(attribute string) string {
	for value := range a.Values(attribute) {
		return value.ValueText()
	}
	return ""
}

// Remote reports whether an agent is in another region than the cluster's own.
func (p *policy) Remote(a *Agent) bool { return a.Region != "" && a.Region != p.Region }

// MayGoRemote reports whether a group's members may be placed in other regions than the cluster's own.
// They may if the framework could be offered agents there, or if the group says in which regions it runs.
func (v *View) MayGoRemote(framework string, g *model.Group) bool {
	f, known := v.Frameworks.Get(framework)
	return known && slices.Contains(f.Spec.Capabilities, model.RegionAware) ||
		slices.ContainsFunc(g.Where, func(w model.Where) bool { return w.Attribute == "region" })
}

// RunsIntoWindow reports whether work of some duration, if that is known, would overlap the agent's unavailability.
func (a *Agent) RunsIntoWindow(unixNow float64, seconds *float64) bool {
	w := a.Maintenance()
	return w != nil && seconds != nil && unixNow+*seconds > w.StartSeconds && (w.DurationSeconds == nil || unixNow < w.StartSeconds+*w.DurationSeconds)
}

// SharedDomain is the value of a request's "within" that its running members have, or empty if none runs.
func (v *View) SharedDomain(r *Request) string {
	if r.Spec.Within != "" {
		for h := range v.RunsOf(r) {
			a, _ := v.Agents.Get(h.Agent)
			return a.Domain(r.Spec.Within)
		}
	}
	return ""
}
