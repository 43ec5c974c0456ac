package model

import (
	"time"

	"github.com/allot/allot/allocator/resources"
)

// A Query narrows a list. Empty fields match everything, and each list says which fields it heeds.
type Query struct {
	Agent     string
	Framework string
	Role      string
	ID        string
	Request   string
	State     string
	// Subtree has Role match its descendants too.
	Subtree bool
	// Now is the time at which to give the ages of offers. A view's own clock stands still while nothing is written.
	Now time.Duration
	// Orphaned keeps only the reservations that are.
	Orphaned bool
	// Resurrected keeps only the part of each reservation that is.
	Resurrected bool
	// WithoutHoldings leaves out what each framework holds, which [View.HeldBy] yields, and the members of each request.
	WithoutHoldings bool
	// From and To keep the accounts of their UTC days, and of those in between.
	From, To time.Time
	// After is a position that an earlier listing yielded. The list goes on behind it.
	After string
}

// A Reservation is all that one agent's total has reserved to one role, held or not.
type Reservation struct {
	Agent     string        `json:"agent"`
	Role      string        `json:"role"`
	Resources resources.Bag `json:"resources"`
	// Orphaned says that neither the role nor any of its descendants has a framework.
	Orphaned bool `json:"orphaned"`
	// Resurrected says that a Mesos master had unreserved some of it, and the agent has brought that back.
	Resurrected bool `json:"resurrected,omitzero"`
}

// An Operation is the record of an operation on one agent, or of an [Unreserve].
type Operation struct {
	OperationStatus
	Role string `json:"role,omitzero"`
	// Operation is nil for an Unreserve, and may be for an ended one that an agent told of.
	Operation *resources.Operation `json:"operation,omitzero"`
	// Converted is what a disk operation has made, if its status said so.
	Converted resources.Bag `json:"converted,omitzero"`

	// A pending Unreserve waits for these.
	Unconfirmed []string           `json:"unconfirmed,omitzero"` // agents that have yet to confirm
	InUse       []Reservation      `json:"in_use,omitzero"`
	Blocking    []Reservation      `json:"blocking,omitzero"` // volumes that it was not asked to destroy
	Away        []Reservation      `json:"away,omitzero"`     // on providers that have yet to return
	Failing     []UnreserveFailure `json:"failing,omitzero"`
}

// An UnreserveFailure is an agent that has failed its part of an [Unreserve], which is being tried again.
type UnreserveFailure struct {
	Agent string `json:"agent"`
	// Failures counts those in a row, and Message is what the agent said of the last.
	Failures int    `json:"failures"`
	Message  string `json:"message,omitzero"`
}

// RecoveryState says how far a new master's recovery has come.
type RecoveryState string

// A recovery waits, may raise an alarm, removes what is still missing, and is complete.
const (
	RecoveryWaiting  RecoveryState = "waiting"
	RecoveryAlarm    RecoveryState = "alarm" // too many agents are missing, and an operator must decide
	RecoveryRemoving RecoveryState = "removing"
	RecoveryComplete RecoveryState = "complete"
)
