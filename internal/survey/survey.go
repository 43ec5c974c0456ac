// Package survey is what the dashboard shows of the allocator: sums, and pages
// of short rows. None of it is part of the API, so it can change with the page.
package survey

// PageSize bounds every list.
const PageSize = 50

// A Reader reads one view of the allocator. Each method passes at most once
// over the records, and describes only those that it returns.
type Reader interface {
	Summary() Summary
	// Agents heeds all of a Search. Its Role is one that holds or reserves something there.
	Agents(Search) Page[Agent]
	Agent(id string) (detail AgentDetail, known bool)
	// Frameworks heeds all of a Search but Framework.
	Frameworks(Search) Page[Framework]
	Framework(id string) (detail FrameworkDetail, known bool)
	// Roles heeds Text and Page. A role comes directly before its descendants.
	Roles(Search) Page[Role]
	// Sample picks about so many of the agents that are not removed, and mostly the same ones each time.
	Sample(size int) (agents []string, of int)
}

// A Search narrows a list. Empty fields match everything.
type Search struct {
	// Text is words that must all occur in an item's names, in any case.
	Text string
	// Mark is a state, or another of an item's marks.
	Mark            string
	Framework, Role string
	Page            int // from 0
}

// A Page is part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Before counts the items on earlier pages, and Total those on all.
	Before int `json:"before"`
	Total  int `json:"total"`
}

// Count counts an item of the list, and reports whether it belongs on the page of this number.
func (p *Page[T]) Count(page int) bool {
	p.Total++
	on := (p.Total - 1) / PageSize
	if on < page {
		p.Before++
	}
	return on == page
}

// A Summary describes the whole cluster.
type Summary struct {
	// Agents and Frameworks count those with each mark.
	Agents     map[string]int `json:"agents"`
	Frameworks map[string]int `json:"frameworks"`
	Offers     int            `json:"offers"`
	Estimator  string         `json:"estimator"`
	Capacity   Capacity       `json:"capacity"`

	Operations Page[Operation] `json:"operations"` // the pending ones
	Orphans    Page[Orphan]    `json:"orphans"`
	Evictions  Page[Holding]   `json:"evictions"`
}

// Capacity is the scalars of some agents, by name.
type Capacity struct {
	Firm      map[string]Split `json:"firm"`
	Revocable map[string]Split `json:"revocable"`
}

// A Split divides a total into parts that do not overlap. They add up to more
// only where an agent's total has shrunk below what is held.
type Split struct {
	Total     float64 `json:"total"`
	Allocated float64 `json:"allocated"` // with what pending disk operations consume
	Offered   float64 `json:"offered"`
	Reserved  float64 `json:"reserved"` // and not held
	Free      float64 `json:"free"`
}

// An Operation is a pending one.
type Operation struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Framework string `json:"framework"`
	Agent     string `json:"agent"`
	Role      string `json:"role"`
	Resources string `json:"resources"`
	// An unreserve has no agent, and counts those that it waits for.
	Unconfirmed int `json:"unconfirmed"`
	InUse       int `json:"in_use"`
	Blocking    int `json:"blocking"`
}

// An Orphan is all that is reserved to a role that has no framework in its subtree.
type Orphan struct {
	Role     string             `json:"role"`
	Agents   int                `json:"agents"`
	Reserved map[string]float64 `json:"reserved"`
}

// A Holding is an allocation, an offer or an eviction.
type Holding struct {
	Agent     string `json:"agent"`
	Framework string `json:"framework"`
	Role      string `json:"role"`
	Executor  string `json:"executor"`
	State     string `json:"state"`
	Resources string `json:"resources"`
}

// An Agent is a row of the list of agents.
type Agent struct {
	ID       string   `json:"id"`
	Hostname string   `json:"hostname"`
	Marks    []string `json:"marks"`
	Capacity Capacity `json:"capacity"`
}

// An AgentDetail is an agent's own page.
type AgentDetail struct {
	Agent      Agent         `json:",embed"`
	Region     string        `json:"region"`
	Zone       string        `json:"zone"`
	Attributes []string      `json:"attributes"`
	Total      string        `json:"total"`
	Available  string        `json:"available"`
	Holdings   Page[Holding] `json:"holdings"`
}

// A Framework is a row of the list of frameworks.
type Framework struct {
	ID    string   `json:"id"`
	Marks []string `json:"marks"`
	// Roles are those that it subscribes to or holds something under.
	Roles Page[Member] `json:"roles"`
	Standing
}

// A FrameworkDetail is a framework's own page.
type FrameworkDetail struct {
	Framework    Framework `json:",embed"`
	Capabilities []string  `json:"capabilities"`
}

// A Member is a framework in one role.
type Member struct {
	Role       string `json:"role"`
	Subscribed bool   `json:"subscribed"`
	Suppressed bool   `json:"suppressed"`
	Agents     int    `json:"agents"`
	Standing
}

// A Standing is what is offered or allocated to someone, and the dominant share that this makes.
type Standing struct {
	Held  map[string]float64 `json:"held"`
	Share float64            `json:"share"`
}

// A Role is a row of the role tree. Its amounts cover its subtree.
type Role struct {
	Name       string             `json:"name"`
	Weight     float64            `json:"weight"`
	Frameworks int                `json:"frameworks"`
	Guarantees map[string]float64 `json:"guarantees"`
	Limits     map[string]float64 `json:"limits"`
	Consumed   map[string]float64 `json:"consumed"`
	Standing
}
