// Package survey is what the dashboard shows of the allocator: sums, and pages
// of short rows. None of it is part of the API, so it can change with the page.
package survey

import "time"

// PageSize bounds every list.
const PageSize = 50

// A Reader reads one view of the allocator. Each method passes once or twice
// over the records, and describes only those that it returns.
type Reader interface {
	// Now is the cluster time of the view.
	Now() time.Duration
	Summary() Summary
	// Agents heeds all of a Search. Its Role is one that holds or reserves something there.
	Agents(Search) Page[Agent]
	Agent(id string) (detail AgentDetail, known bool)
	// Frameworks heeds all of a Search but Framework.
	Frameworks(Search) Page[Framework]
	Framework(id string) (detail FrameworkDetail, known bool)
	// Roles heeds Text and Page. A role comes directly before its descendants.
	Roles(Search) Page[Role]
	// Requests heeds all of a Search. Holders come first, then those that wait and
	// those that run, each oldest first, and then those that have ended, latest first.
	Requests(Search) Queue
	// Domains groups the agents that are registered and active by an attribute, or by the commonest if that is empty.
	Domains(attribute string, page int) Domains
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
	Waiting    Waiting        `json:"waiting"`
	// Kept is the part of the free capacity that unmet guarantees need.
	Kept map[string]float64 `json:"kept"`

	Operations Page[Operation] `json:"operations"` // the pending ones
	Orphans    Page[Orphan]    `json:"orphans"`
	Evictions  Page[Eviction]  `json:"evictions"`
	Released   Page[Eviction]  `json:"released"` // the latest that were honoured, latest first
}

// Waiting counts the requests of which some member waits, and those members.
type Waiting struct {
	Requests int `json:"requests"`
	Members  int `json:"members"`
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

// An Eviction has a request and a cause only if it is a member's.
type Eviction struct {
	Agent     string     `json:"agent"`
	Framework string     `json:"framework"`
	Role      string     `json:"role"`
	Executor  string     `json:"executor"`
	Resources string     `json:"resources"`
	Request   string     `json:"request"`
	Cause     string     `json:"cause"`
	For       *Requester `json:"for,omitzero"`
	Overdue   bool       `json:"overdue,omitzero"`
}

// A Requester is whom a member is evicted for: a request, or only a role.
type Requester struct {
	Framework string `json:"framework,omitzero"`
	Request   string `json:"request,omitzero"`
	Role      string `json:"role"`
}

// A Holding is an allocation or an offer.
type Holding struct {
	Agent     string `json:"agent"`
	Framework string `json:"framework"`
	Role      string `json:"role"`
	Executor  string `json:"executor"`
	State     string `json:"state"`
	Resources string `json:"resources"`
	// These are for a member of a request. It has a cause once it is evicted.
	Request string           `json:"request"`
	Cause   string           `json:"cause"`
	Devices map[string][]int `json:"devices"`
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
	Drain      *Drain        `json:"drain,omitzero"`
}

// A Drain is an operator's order to empty an agent.
type Drain struct {
	Reason      string     `json:"reason"`
	Since       time.Time  `json:"since"`
	Deadline    *time.Time `json:"deadline,omitzero"`
	SecondsLeft *float64   `json:"seconds_left,omitzero"`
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
	Borrowed   map[string]float64 `json:"borrowed"`
	Lent       map[string]float64 `json:"lent"`
	Waiting    map[string]float64 `json:"waiting"`
	// UnknownResources are the names in the quota that no agent has.
	UnknownResources []string `json:"unknown_resources"`
	Standing
}

// A Queue is a page of requests.
type Queue struct {
	// Marks counts the requests with each, whatever the search.
	Marks    map[string]int
	Requests Page[Request]
}

// A Request is a row of the queue.
type Request struct {
	ID          string      `json:"id"`
	Framework   string      `json:"framework"`
	Role        string      `json:"role"`
	Marks       []string    `json:"marks"`
	Priority    int         `json:"priority"`
	Gang        bool        `json:"gang"`
	Preemptible bool        `json:"preemptible"`
	Groups      Page[Group] `json:"groups"`
	// These count members.
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	// Added is in cluster time.
	Added time.Duration `json:"-"`
}

// A Group is some alike members of a request, and the scalars that each needs.
type Group struct {
	Count int                `json:"count"`
	Each  map[string]float64 `json:"each"`
}

// Domains are the values of one attribute, such as the racks.
type Domains struct {
	Attribute string `json:"attribute"`
	// Attributes are the commonest names.
	Attributes []string     `json:"attributes"`
	Values     Page[Domain] `json:"values"`
}

// A Domain is the agents with one value of an attribute. The value is empty for those that lack it.
type Domain struct {
	Value  string `json:"value"`
	Agents int    `json:"agents"`
	// Whole counts the agents on which nothing is allocated.
	Whole    int      `json:"whole"`
	Capacity Capacity `json:"capacity"`
}
