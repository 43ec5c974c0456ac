package inspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/internal/survey"
)

func (s summarizer) Domains(attribute string, page int) survey.Domains {
	domains := survey.Domains{Attribute: attribute, Attributes: s.attributeNames()}
	if attribute == "" && len(domains.Attributes) > 0 {
		domains.Attribute = domains.Attributes[0]
	}
	byValue := map[string][]*ledger.Agent{}
	for a := range ledger.From(s.v.Agents, "") {
		if a.State == model.Registered && a.Activated() && !a.Draining() {
			value := a.Domain(domains.Attribute)
			byValue[value] = append(byValue[value], a)
		}
	}
	// Shorter first puts "r2" before "r10".
	for _, value := range slices.SortedFunc(maps.Keys(byValue), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		if domains.Values.Count(page) {
			domains.Values.Items = append(domains.Values.Items, domainRow(value, byValue[value]))
		}
	}
	return domains
}

// attributeNames returns a page of them, those that most agents have first.
func (s summarizer) attributeNames() []string {
	agents := map[string]int{}
	for a := range ledger.From(s.v.Agents, "") {
		if a.Removal != nil {
			continue
		}
		for _, attribute := range a.Attributes {
			agents[attribute.Name]++
		}
		if a.Region != "" {
			agents["region"]++
		}
		if a.Zone != "" {
			agents["zone"]++
		}
	}
	names := slices.SortedFunc(maps.Keys(agents), func(a, b string) int { return cmp.Or(agents[b]-agents[a], cmp.Compare(a, b)) })
	return names[:min(len(names), survey.PageSize)]
}

func domainRow(value string, agents []*ledger.Agent) survey.Domain {
	row := survey.Domain{Value: value, Agents: len(agents)}
	var sum capacity
	for _, a := range agents {
		sum.add(a)
		if !slices.ContainsFunc(a.Holdings, func(h *ledger.Holding) bool { return !h.Offered() }) {
			row.Whole++
		}
	}
	row.Capacity = sum.describe()
	return row
}
