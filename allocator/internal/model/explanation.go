package model

// An Explanation is the answer to why a framework gets no offers.
type Explanation struct {
	Framework string `json:"framework"`
	// Agents counts those that were looked at. Under each role, each has one reason.
	Agents int `json:"agents"`
	// Reasons are by role, and within a role those with the most agents come first.
	Reasons []Reason `json:"reasons"`
}

// A Reason is what some agents have in common for a framework.
type Reason struct {
	// Role is empty if the cause holds under every role.
	Role   string `json:"role,omitzero"`
	Cause  Cause  `json:"cause"`
	Agents int    `json:"agents"`
	// Examples are the first few of those agents.
	Examples []string `json:"examples"`
	// Who is the few roles or frameworks that the cause names on the most agents.
	Who []string `json:"who,omitzero"`
	// Text says it in words, and Remedy what would change it. Their wording may change.
	Text   string `json:"text"`
	Remedy string `json:"remedy,omitzero"`
}

// A Cause is why a framework would get an offer on an agent, or none. Later versions add causes.
type Cause string

// The causes. Where several hold, the one that is listed first is given,
// except that a limit or a filter comes before unanswered offers that it would outlast.
const (
	CauseOffered        Cause = "offered" // The next cycle would make an offer.
	CausePaused         Cause = "paused"
	CauseInactive       Cause = "inactive"
	CauseNoRoles        Cause = "no_roles"
	CauseNoAgents       Cause = "no_agents"
	CauseSuppressed     Cause = "suppressed"
	CauseAgentAway      Cause = "agent_away"
	CauseAgentDraining  Cause = "agent_draining"
	CauseAgentInactive  Cause = "agent_inactive"
	CauseAgentOverdrawn Cause = "agent_overdrawn"
	CauseAllowlist      Cause = "allowlist"
	CauseGPUs           Cause = "gpus"
	CauseRegion         Cause = "region"
	CauseConstraint     Cause = "constraint"
	CauseUnanswered     Cause = "unanswered" // Who is the frameworks that have the offers.
	CauseCapability     Cause = "capability"
	CauseReserved       Cause = "reserved" // Who is the roles that have the reservations.
	CauseInUse          Cause = "in_use"
	CauseBelowMinimum   Cause = "below_minimum"
	CauseLimit          Cause = "limit"     // Who is the roles that have the limits.
	CauseGuarantee      Cause = "guarantee" // Who is the roles that have the guarantees.
	CauseHeld           Cause = "held"
	CauseFiltered       Cause = "filtered"
	CauseBehind         Cause = "behind" // Who is the frameworks that would get the offers.
)
