package stored

import "time"

// Header begins a saved state. Counted sections follow it, of [Framework], [Agent],
// [Role], [Member], [Filter], [Departure], [OperationRecord] and, from format 2, [Request] and [PastEviction].
// A [Calendar] and its sections then follow.
type Header struct {
	Incarnation   string        `msgpack:"incarnation"`
	Index         uint64        `msgpack:"index"`
	Now           time.Duration `msgpack:"now"`
	Serial        uint64        `msgpack:"serial"`
	LastOffer     uint64        `msgpack:"last_offer"`
	LastOperation uint64        `msgpack:"last_operation"`
	Recovery      Recovery      `msgpack:"recovery"`
	LastPlan      PlanID        `msgpack:"last_plan"`
	Policy        Policy        `msgpack:"policy"`
	Mirroring     bool          `msgpack:"mirroring,omitempty"`

	// From format 2.
	Format    uint32     `msgpack:"format,omitempty"`
	Relending *Relending `msgpack:"relending,omitempty"`
	LastRun   uint64     `msgpack:"last_run,omitempty"`
	LastInput uint64     `msgpack:"last_input,omitempty"`
}

// Relending is how far a change of oversubscription has got.
type Relending struct {
	From   string `msgpack:"from"`
	Forget bool   `msgpack:"forget"`
}

// Recovery is the progress of a new master.
type Recovery struct {
	State  string        `msgpack:"state"`
	Agents int           `msgpack:"agents"`
	Since  time.Duration `msgpack:"since"`
	Index  uint64        `msgpack:"index"`

	// From format 2.
	Returned bool `msgpack:"returned,omitempty"`
	Overdue  bool `msgpack:"overdue,omitempty"`
}

// Policy is the settings of the cluster.
type Policy struct {
	Minimum           Sorted[[]map[string]float64] `msgpack:"minimum"`
	Excludes          []string                     `msgpack:"excludes"`
	FilterGPUs        bool                         `msgpack:"filter_gpus"`
	Region            string                       `msgpack:"region"`
	Interval          time.Duration                `msgpack:"interval"`
	NestedQuota       bool                         `msgpack:"nested_quota"`
	OfferTimeout      time.Duration                `msgpack:"offer_timeout"`
	ReregisterTimeout time.Duration                `msgpack:"reregister_timeout"`
	RemovalLimit      float64                      `msgpack:"removal_limit"`
	RemovalsPerSecond float64                      `msgpack:"removals_per_second"`
	Oversubscription  Oversubscription             `msgpack:"oversubscription"`
	Allowlist         []string                     `msgpack:"allowlist"`
	Paused            bool                         `msgpack:"paused"`
	Changed           uint64                       `msgpack:"changed"`

	// From format 2.
	Devices             *[]string     `msgpack:"devices,omitempty"`
	PreemptForFairShare bool          `msgpack:"preempt_for_fair_share,omitempty"`
	MinRun              time.Duration `msgpack:"min_run,omitempty"`
	EvictionAlarm       time.Duration `msgpack:"eviction_alarm,omitempty"`
	ShareHalfLife       time.Duration `msgpack:"share_half_life,omitempty"`
}

// Framework is a framework's record.
type Framework struct {
	Spec    Sorted[UpdateFramework] `msgpack:"spec"`
	State   string                  `msgpack:"state"`
	Active  bool                    `msgpack:"active"`
	Changed uint64                  `msgpack:"changed"`
}

// Agent is an agent's record.
type Agent struct {
	ID               string            `msgpack:"id"`
	State            string            `msgpack:"state"`
	Active           bool              `msgpack:"active"`
	Hostname         string            `msgpack:"hostname"`
	Region           string            `msgpack:"region"`
	Zone             string            `msgpack:"zone"`
	Attributes       []Attribute       `msgpack:"attributes"`
	Window           *Window           `msgpack:"window"`
	Total            Bag               `msgpack:"total"`
	Holdings         []*Holding        `msgpack:"holdings"`
	Inverse          []InverseOffer    `msgpack:"inverse"`
	Changed          uint64            `msgpack:"changed"`
	Removal          *Removal          `msgpack:"removal"`
	Version          uint64            `msgpack:"version"`
	ConfirmedVersion uint64            `msgpack:"confirmed_version"`
	Confirmed        Bag               `msgpack:"confirmed"`
	Backlog          []OperationRecord `msgpack:"backlog"`
	Claims           []Claim           `msgpack:"claims"`
	RestoredAt       *uint64           `msgpack:"restored_at"`
	Overdrawn        bool              `msgpack:"overdrawn"`
	Estimate         Bag               `msgpack:"estimate"`
	Sampled          Bag               `msgpack:"sampled"`
	Evictions        []Eviction        `msgpack:"evictions"`
	GivenUp          []Bag             `msgpack:"given_up,omitempty"`
	Resurrected      Bag               `msgpack:"resurrected"`

	// From format 2.
	Away      *Bag `msgpack:"away,omitempty"`
	Overlent  bool `msgpack:"overlent,omitempty"`
	Postponed bool `msgpack:"postponed,omitempty"`

	OperatorInactive bool    `msgpack:"operator_inactive,omitempty"`
	OperatorWindow   *Window `msgpack:"operator_window,omitempty"`
	Drain            *Drain  `msgpack:"drain,omitempty"`
}

// Drain is an agent's drain. Since and Start are in Unix seconds, and Deadline is in cluster time.
type Drain struct {
	Reason     string        `msgpack:"reason"`
	Since      float64       `msgpack:"since"`
	Start      float64       `msgpack:"start"`
	Deadline   time.Duration `msgpack:"deadline"`
	Evicted    bool          `msgpack:"evicted"`
	ByOperator bool          `msgpack:"by_operator"`
}

// Holding is an offer, an allocation, or what a disk operation consumes.
type Holding struct {
	Agent     string        `msgpack:"agent"`
	Framework string        `msgpack:"framework"`
	Role      string        `msgpack:"role"`
	Executor  string        `msgpack:"executor"`
	Resources Bag           `msgpack:"resources"`
	Operation uint64        `msgpack:"operation"`
	Offer     uint64        `msgpack:"offer"`
	Made      time.Duration `msgpack:"made"`
	Index     uint64        `msgpack:"index"`
	Sequence  uint64        `msgpack:"sequence"`

	// From format 2.
	Run *Run `msgpack:"run,omitempty"`
}

// InverseOffer is where a framework stands on an agent's window.
type InverseOffer struct {
	Framework   string `msgpack:"framework"`
	Outstanding bool   `msgpack:"outstanding"`
	Answer      string `msgpack:"answer"`
	Index       uint64 `msgpack:"index"`
}

// Removal is when an agent was removed.
type Removal struct {
	At    time.Duration `msgpack:"at"`
	Index uint64        `msgpack:"index"`
}

// Claim is one agent's part of an unreserve.
type Claim struct {
	ID        string    `msgpack:"id"`
	Request   Unreserve `msgpack:"request"`
	Remaining Bag       `msgpack:"remaining"`
	Volumes   []string  `msgpack:"volumes"`
	Awaits    uint64    `msgpack:"awaits"`
	Failures  int       `msgpack:"failures"`
	Message   string    `msgpack:"message"`

	// From format 2.
	Counted uint64        `msgpack:"counted,omitempty"`
	Paused  *Bag          `msgpack:"paused,omitempty"`
	RetryAt time.Duration `msgpack:"retry_at,omitempty"`
}

// Eviction is an eviction that stands.
type Eviction struct {
	Framework string `msgpack:"framework"`
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Executor  string `msgpack:"executor"`
	Resources Bag    `msgpack:"resources"`
	Index     uint64 `msgpack:"index"`
}

// Role is a role's record.
type Role struct {
	Name       string            `msgpack:"name"`
	Weight     float64           `msgpack:"weight"`
	Quota      *Sorted[SetQuota] `msgpack:"quota"`
	Grants     uint64            `msgpack:"grants"`
	SelfGrants uint64            `msgpack:"self_grants"`
}

// Member is a framework in a role.
type Member struct {
	Framework string `msgpack:"framework"`
	Role      string `msgpack:"role"`
	Grants    uint64 `msgpack:"grants"`
}

// Filter is one refusal of an offer.
type Filter struct {
	Framework string        `msgpack:"framework"`
	Role      string        `msgpack:"role"`
	Agent     string        `msgpack:"agent"`
	Resources Bag           `msgpack:"resources"`
	Expiry    time.Duration `msgpack:"expiry"`
	Serial    uint64        `msgpack:"serial"`
	Excludes  bool          `msgpack:"excludes,omitempty"`
}

// Departure is the removal of a framework.
type Departure struct {
	Serial    uint64 `msgpack:"serial"`
	Framework string `msgpack:"framework"`
	Index     uint64 `msgpack:"index"`
}

// OperationRecord is an operation's record.
type OperationRecord struct {
	ID        string       `msgpack:"id"`
	Framework string       `msgpack:"framework"`
	Role      string       `msgpack:"role"`
	Agent     string       `msgpack:"agent"`
	Version   uint64       `msgpack:"version"`
	Request   *Operation   `msgpack:"request"`
	Steps     []Conversion `msgpack:"steps"`
	State     string       `msgpack:"state"`
	Message   string       `msgpack:"message"`
	Taken     bool         `msgpack:"taken"`
	Number    uint64       `msgpack:"number"`
	Index     uint64       `msgpack:"index"`
	Ended     uint64       `msgpack:"ended"`

	// From format 2.
	Repeats string `msgpack:"repeats,omitempty"`
}
