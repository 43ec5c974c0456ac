package inspect

import (
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/internal/survey"
)

// words are those of a search, in lower case.
type words []string

func wordsOf(text string) words { return strings.Fields(strings.ToLower(text)) }

// within reports whether each word is in one of the names.
func (ws words) within(names []string) bool {
	for _, word := range ws {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), word) }) {
			return false
		}
	}
	return true
}

func appendAgentMarks(a *ledger.Agent, marks []string) []string {
	marks = append(marks, string(a.State))
	if a.Draining() {
		marks = append(marks, "draining")
	}
	if a.Removal != nil {
		return marks
	}
	if !a.Activated() {
		marks = append(marks, "inactive")
	}
	if a.Maintenance() != nil {
		marks = append(marks, "maintenance")
	}
	if a.Overdrawn {
		marks = append(marks, "overdrawn")
	}
	if a.Evictions != nil || slices.ContainsFunc(a.Holdings, (*ledger.Holding).Evicting) {
		marks = append(marks, "evicting")
	}
	return marks
}

func appendAttributes(a *ledger.Agent, texts []string) []string {
	for _, attribute := range a.Attributes {
		texts = append(texts, attribute.Name+":"+attribute.ValueText())
	}
	return texts
}

func serves(a *ledger.Agent, role string) bool {
	return a.Total.Any(reservedTo(role)) || slices.ContainsFunc(a.Holdings, func(h *ledger.Holding) bool { return h.Role == role })
}

// AgentRow is an agent's line in the dashboard's list.
func AgentRow(a *ledger.Agent) survey.Agent {
	var c capacity
	c.add(a)
	return survey.Agent{ID: a.ID, Hostname: a.Hostname, Marks: appendAgentMarks(a, nil), Capacity: c.describe()}
}

func (s summarizer) Agents(search survey.Search) (page survey.Page[survey.Agent]) {
	wanted, scratch := wordsOf(search.Text), make([]string, 0, 32)
	for a := range ledger.From(s.v.Agents, "") {
		if (search.Mark == "" || slices.Contains(appendAgentMarks(a, scratch), search.Mark)) &&
			(search.Framework == "" || len(a.HeldBy(search.Framework)) > 0) &&
			(search.Role == "" || serves(a, search.Role)) &&
			(len(wanted) == 0 || wanted.within(appendAttributes(a, append(scratch, a.ID, a.Hostname, a.Region, a.Zone)))) &&
			page.Count(search.Page) {
			page.Items = append(page.Items, AgentRow(a))
		}
	}
	return page
}

func (s summarizer) Agent(id string) (detail survey.AgentDetail, known bool) {
	a, known := s.v.Agents.Get(id)
	if !known {
		return detail, false
	}
	detail = survey.AgentDetail{
		Agent: AgentRow(a), Region: a.Region, Zone: a.Zone, Attributes: appendAttributes(a, nil),
		Total: a.Total.Add(a.Estimate).String(), Available: a.Available.String(), Drain: (*survey.Drain)(s.v.DescribeDrain(a)),
	}
	for _, h := range a.Holdings {
		if !detail.Holdings.Count(0) {
			continue
		}
		row := survey.Holding{Agent: id, Framework: h.Framework, Role: h.Role, Executor: h.Executor, State: "allocated", Resources: h.Resources.String()}
		if h.Run != nil {
			row.Request, row.Cause, row.Devices = h.Run.Request, string(h.Run.Evicted), h.Run.Member(h).Devices
		}
		switch {
		case h.Offered():
			row.State = "offered"
		case h.Converting():
			row.State = "converting"
		case h.Evicting(), slices.ContainsFunc(a.Evictions, func(e model.Eviction) bool {
			return ledger.Pair{Major: e.Framework, Minor: e.Role} == h.Member() && e.Executor == h.Executor
		}):
			row.State = "evicting"
		}
		detail.Holdings.Items = append(detail.Holdings.Items, row)
	}
	return detail, true
}

func frameworkMarks(f *ledger.Framework) []string {
	marks := []string{string(f.State)}
	if !f.Active {
		marks = append(marks, "inactive")
	}
	if f.Suppressed.Sign() != 0 {
		marks = append(marks, "suppressed")
	}
	return marks
}

func standing(base ledger.ShareBase, held resources.Quantities) survey.Standing {
	return survey.Standing{Held: Numbers(held.All()), Share: base.Share(held, 1)}
}

func (s summarizer) frameworkRow(f *ledger.Framework) survey.Framework {
	row, base := survey.Framework{ID: f.ID(), Marks: frameworkMarks(f)}, s.v.NewShareBase()
	var held resources.Quantities
	s.v.Members.Ascend(ledger.Keyed[*ledger.Member]{Pair: ledger.Pair{Major: f.ID()}}, func(entry ledger.Keyed[*ledger.Member]) bool {
		m := entry.Value
		if m.Framework != f.ID() {
			return false
		}
		held = held.Add(m.Held)
		if row.Roles.Count(0) {
			row.Roles.Items = append(row.Roles.Items, survey.Member{
				Role: m.Role, Subscribed: m.Subscribed, Suppressed: f.Suppresses(m.Role), Agents: m.Agents.Len(), Standing: standing(base, m.Held),
			})
		}
		return true
	})
	row.Standing = standing(base, held)
	return row
}

func (s summarizer) Frameworks(search survey.Search) (page survey.Page[survey.Framework]) {
	wanted := wordsOf(search.Text)
	for f := range ledger.From(s.v.Frameworks, "") {
		if (search.Mark == "" || slices.Contains(frameworkMarks(f), search.Mark)) &&
			(search.Role == "" || s.v.Member(ledger.Pair{Major: f.ID(), Minor: search.Role}) != nil) &&
			(len(wanted) == 0 || wanted.within(append([]string{f.ID()}, f.Spec.Roles...))) &&
			page.Count(search.Page) {
			page.Items = append(page.Items, s.frameworkRow(f))
		}
	}
	return page
}

func (s summarizer) Framework(id string) (detail survey.FrameworkDetail, known bool) {
	f, known := s.v.Frameworks.Get(id)
	if !known {
		return detail, false
	}
	detail.Framework = s.frameworkRow(f)
	for _, capability := range f.Spec.Capabilities {
		detail.Capabilities = append(detail.Capabilities, string(capability))
	}
	return detail, true
}

func (s summarizer) Roles(search survey.Search) (page survey.Page[survey.Role]) {
	type path struct {
		parts []string
		*ledger.Role
	}
	var found []path
	wanted, base, borrowing := wordsOf(search.Text), s.v.NewShareBase(), NewBorrowing(s.v)
	for r := range ledger.From(s.v.Roles, "") {
		if wanted.within([]string{r.Name}) {
			found = append(found, path{strings.Split(r.Name, "/"), r})
		}
	}
	// By bytes, "a-b" would come between "a" and "a/b".
	slices.SortFunc(found, func(p, q path) int { return slices.Compare(p.parts, q.parts) })
	for _, r := range found {
		if page.Count(search.Page) {
			page.Items = append(page.Items, survey.Role{
				Name: r.Name, Weight: r.Weight, Frameworks: r.Members, Standing: standing(base, r.Held()),
				Guarantees: Numbers(r.Guarantees.All()), Limits: Numbers(r.Limits.All()), Consumed: Numbers(r.Consumed().All()),
				Borrowed: borrowing.Borrowed(r.Role), Lent: borrowing.Lent(r.Role), Waiting: Waiting(s.v, r.Name),
				UnknownResources: UnknownResources(s.v, r.Role),
			})
		}
	}
	return page
}
