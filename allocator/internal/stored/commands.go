package stored

import "github.com/vmihailenco/msgpack/v5"

// Command is any command in the log. Its name decides the shape of its fields.
type Command struct {
	Op     string             `msgpack:"op"`
	Fields msgpack.RawMessage `msgpack:"fields"`
}

// Nothing is a command without fields.
type Nothing struct{}

// AgentID is a command that only names an agent.
type AgentID struct {
	Agent string `msgpack:"agent"`
}

// FrameworkID is a command that only names a framework.
type FrameworkID struct {
	Framework string `msgpack:"framework"`
}

// AddAgent is the command of that name.
type AddAgent struct {
	Agent           string              `msgpack:"agent"`
	Total           Bag                 `msgpack:"total"`
	Hostname        string              `msgpack:"hostname"`
	Attributes      []Attribute         `msgpack:"attributes"`
	Region          string              `msgpack:"region"`
	Zone            string              `msgpack:"zone"`
	Unavailability  *Window             `msgpack:"unavailability"`
	Active          *bool               `msgpack:"active"`
	Used            []Used              `msgpack:"used"`
	ResourceVersion *uint64             `msgpack:"resource_version"`
	Operations      []ReportedOperation `msgpack:"operations"`
}

// UpdateAgent is the command of that name.
type UpdateAgent struct {
	Agent           string              `msgpack:"agent"`
	Total           *Bag                `msgpack:"total"`
	Hostname        string              `msgpack:"hostname"`
	Region          string              `msgpack:"region"`
	Zone            string              `msgpack:"zone"`
	Attributes      []Attribute         `msgpack:"attributes"`
	ResourceVersion *uint64             `msgpack:"resource_version"`
	Operations      []ReportedOperation `msgpack:"operations"`
}

// AddProvider is the command of that name.
type AddProvider struct {
	Agent      string              `msgpack:"agent"`
	Total      Bag                 `msgpack:"total"`
	Used       []Used              `msgpack:"used"`
	Operations []ReportedOperation `msgpack:"operations"`
}

// RemoveAgent is the command of that name.
type RemoveAgent struct {
	Agent string `msgpack:"agent"`
	Gone  bool   `msgpack:"gone"`
}

// Used is a holding in a command.
type Used struct {
	Framework string `msgpack:"framework"`
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Executor  string `msgpack:"executor"`
	Resources Bag    `msgpack:"resources"`
}

// ReportedOperation is an operation in an agent's report.
type ReportedOperation struct {
	ID              string     `msgpack:"id"`
	Framework       string     `msgpack:"framework"`
	Role            string     `msgpack:"role"`
	ResourceVersion uint64     `msgpack:"resource_version"`
	State           string     `msgpack:"state"`
	Operation       *Operation `msgpack:"operation"`
	Converted       Bag        `msgpack:"converted"`
	Message         string     `msgpack:"message"`
}

// Window is when an agent will be unavailable.
type Window struct {
	StartSeconds    float64  `msgpack:"start_seconds"`
	DurationSeconds *float64 `msgpack:"duration_seconds"`
}

// SetUnavailability is the command of that name.
type SetUnavailability struct {
	Agent          string  `msgpack:"agent"`
	Unavailability *Window `msgpack:"unavailability"`
}

// DrainAgent is the command of that name.
type DrainAgent struct {
	Agent           string   `msgpack:"agent"`
	DeadlineSeconds *float64 `msgpack:"deadline_seconds"`
	Reason          string   `msgpack:"reason"`
}

// AnswerInverseOffer is the command of that name.
type AnswerInverseOffer struct {
	Framework     string  `msgpack:"framework"`
	Agent         string  `msgpack:"agent"`
	Status        string  `msgpack:"status"`
	RefuseSeconds float64 `msgpack:"refuse_seconds"`
}

// AddFramework is the command of that name.
type AddFramework struct {
	Framework           string                          `msgpack:"framework"`
	Roles               []string                        `msgpack:"roles"`
	Capabilities        []string                        `msgpack:"capabilities"`
	Suppressed          []string                        `msgpack:"suppressed"`
	MinAllocatable      map[string][]map[string]float64 `msgpack:"min_allocatable"`
	Constraints         Constraints                     `msgpack:"constraints"`
	RefinedReservations *bool                           `msgpack:"refined_reservations"`
	Active              *bool                           `msgpack:"active"`
	Used                []Used                          `msgpack:"used"`
}

// UpdateFramework is the command of that name. Snapshots hold it too, as JSON.
type UpdateFramework struct {
	Framework           string                          `json:"framework"`
	Roles               []string                        `json:"roles"`
	Capabilities        []string                        `json:"capabilities,omitzero"`
	Suppressed          []string                        `json:"suppressed,omitzero"`
	MinAllocatable      map[string][]map[string]float64 `json:"min_allocatable,omitzero"`
	Constraints         Constraints                     `json:"constraints,omitzero"`
	RefinedReservations *bool                           `json:"refined_reservations,omitzero"`
}

// Constraints are a framework's offer constraints.
type Constraints struct {
	Roles map[string]RoleConstraints `json:"role_constraints,omitzero"`
}

// RoleConstraints are those of one role.
type RoleConstraints struct {
	Groups []ConstraintGroup `json:"groups"`
}

// ConstraintGroup is constraints that must all hold.
type ConstraintGroup struct {
	Constraints []Constraint `json:"attribute_constraints"`
}

// Constraint is one test of an agent.
type Constraint struct {
	Selector  Selector  `json:"selector"`
	Predicate Predicate `json:"predicate"`
}

// Selector is what a constraint tests.
type Selector struct {
	Attribute       string `json:"attribute_name,omitzero"`
	Pseudoattribute string `json:"pseudoattribute_type,omitzero"`
}

// Predicate is how a constraint tests it.
type Predicate struct {
	Exists         *struct{}  `json:"exists,omitzero"`
	NotExists      *struct{}  `json:"not_exists,omitzero"`
	TextEquals     *TextValue `json:"text_equals,omitzero"`
	TextNotEquals  *TextValue `json:"text_not_equals,omitzero"`
	TextMatches    *TextRegex `json:"text_matches,omitzero"`
	TextNotMatches *TextRegex `json:"text_not_matches,omitzero"`
}

// TextValue is text in a predicate.
type TextValue struct {
	Value string `json:"value"`
}

// TextRegex is a regex in a predicate.
type TextRegex struct {
	Regex string `json:"regex"`
}

// FrameworkRoles is suppress or revive.
type FrameworkRoles struct {
	Framework string   `msgpack:"framework"`
	Roles     []string `msgpack:"roles"`
}

// Accept is the command of that name.
type Accept struct {
	Framework     string      `msgpack:"framework"`
	Offers        []string    `msgpack:"offers"`
	Operations    []Operation `msgpack:"operations"`
	Use           []Launch    `msgpack:"use"`
	RefuseSeconds float64     `msgpack:"refuse_seconds"`
	Confirmed     bool        `msgpack:"confirmed"`
}

// Launch is what an accept allocates to one executor.
type Launch struct {
	Executor  string `msgpack:"executor"`
	Resources Bag    `msgpack:"resources"`
}

// Use is the command of that name.
type Use struct {
	Framework string `msgpack:"framework"`
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Executor  string `msgpack:"executor"`
	Resources Bag    `msgpack:"resources"`
}

// UseOffered is the command of that name.
type UseOffered struct {
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Resources Bag    `msgpack:"resources"`
}

// Decline is the command of that name.
type Decline struct {
	Framework     string  `msgpack:"framework"`
	Agent         string  `msgpack:"agent"`
	Role          string  `msgpack:"role"`
	Resources     Bag     `msgpack:"resources"`
	RefuseSeconds float64 `msgpack:"refuse_seconds"`
}

// Exclude is the command of that name.
type Exclude struct {
	Framework string `msgpack:"framework"`
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Resources Bag    `msgpack:"resources"`
}

// Release is the command of that name.
type Release struct {
	Framework string `msgpack:"framework"`
	Agent     string `msgpack:"agent"`
	Role      string `msgpack:"role"`
	Executor  string `msgpack:"executor"`
	Resources *Bag   `msgpack:"resources"`

	// From format 2.
	Requeue *bool `msgpack:"requeue,omitempty"`
}

// Apply is the command of that name.
type Apply struct {
	Agent      string      `msgpack:"agent"`
	Framework  string      `msgpack:"framework"`
	Role       string      `msgpack:"role"`
	Operations []Operation `msgpack:"operations"`
	Confirmed  bool        `msgpack:"confirmed"`
	Rescind    bool        `msgpack:"rescind"`
}

// Convert is the command of that name.
type Convert struct {
	Framework   string       `msgpack:"framework"`
	Agent       string       `msgpack:"agent"`
	Role        string       `msgpack:"role"`
	Conversions []Conversion `msgpack:"conversions"`
}

// Unreserve is the command of that name. A [Claim] holds it too.
type Unreserve struct {
	Role           string  `msgpack:"role"`
	Agent          string  `msgpack:"agent"`
	Labels         *Labels `msgpack:"labels"`
	Principal      *string `msgpack:"principal"`
	DestroyVolumes bool    `msgpack:"destroy_volumes"`
	Confirmed      bool    `msgpack:"confirmed"`
}

// CancelUnreserve is the command of that name, from format 2.
type CancelUnreserve struct {
	ID            string `msgpack:"id"`
	ProvidersGone bool   `msgpack:"providers_gone"`
}

// UpdateOperation is the command of that name.
type UpdateOperation struct {
	Agent           string `msgpack:"agent"`
	Framework       string `msgpack:"framework"`
	ID              string `msgpack:"id"`
	ResourceVersion uint64 `msgpack:"resource_version"`
	State           string `msgpack:"state"`
	Converted       Bag    `msgpack:"converted"`
	Message         string `msgpack:"message"`
}

// AcknowledgeOperation is the command of that name.
type AcknowledgeOperation struct {
	Framework string `msgpack:"framework"`
	ID        string `msgpack:"id"`
}

// ReconcileOperations is the command of that name.
type ReconcileOperations struct {
	Framework  string    `msgpack:"framework"`
	Operations []Inquiry `msgpack:"operations"`

	// From format 2.
	After string `msgpack:"after,omitempty"`
}

// Inquiry is an operation to reconcile.
type Inquiry struct {
	ID       string `msgpack:"id"`
	Agent    string `msgpack:"agent"`
	Provider string `msgpack:"provider"`
}

// ResolveRecovery is the command of that name.
type ResolveRecovery struct {
	Decision string `msgpack:"decision"`
}

// Configure is the command of that name.
type Configure struct {
	MinAllocatable                []map[string]float64 `msgpack:"min_allocatable"`
	FairnessExcludes              []string             `msgpack:"fairness_excludes"`
	FilterGPUResources            *bool                `msgpack:"filter_gpu_resources"`
	Region                        *string              `msgpack:"region"`
	AllocationIntervalSeconds     *float64             `msgpack:"allocation_interval_seconds"`
	NestedQuota                   *bool                `msgpack:"nested_quota"`
	OfferTimeoutSeconds           *float64             `msgpack:"offer_timeout_seconds"`
	AgentReregisterTimeoutSeconds *float64             `msgpack:"agent_reregister_timeout_seconds"`
	RecoveryRemovalLimit          *float64             `msgpack:"recovery_removal_limit"`
	RemovalsPerSecond             *float64             `msgpack:"removals_per_second"`
	Oversubscription              *Oversubscription    `msgpack:"oversubscription"`

	// From format 2.
	DeviceResources      *[]string `msgpack:"device_resources,omitempty"`
	PreemptForFairShare  *bool     `msgpack:"preempt_for_fair_share,omitempty"`
	MinRunSeconds        *float64  `msgpack:"min_run_seconds,omitempty"`
	EvictionAlarmSeconds *float64  `msgpack:"eviction_alarm_seconds,omitempty"`
	ShareHalfLifeSeconds *float64  `msgpack:"share_half_life_seconds,omitempty"`
}

// Oversubscription is the setting of that name.
type Oversubscription struct {
	Estimator        string   `msgpack:"estimator"`
	Resources        Bag      `msgpack:"resources"`
	Margin           *float64 `msgpack:"margin"`
	WindowSeconds    *float64 `msgpack:"window_seconds"`
	LendReservations bool     `msgpack:"lend_reservations"`
}

// SetAllowlist is the command of that name.
type SetAllowlist struct {
	Hostnames []string `msgpack:"hostnames"`
}

// SetWeights is the command of that name.
type SetWeights struct {
	Weights map[string]float64 `msgpack:"weights"`
}

// SetQuota is the command of that name. Snapshots hold it too, as JSON.
type SetQuota struct {
	Role       string             `json:"role"`
	Guarantees map[string]float64 `json:"guarantees,omitzero"`
	Limits     map[string]float64 `json:"limits,omitzero"`
}
