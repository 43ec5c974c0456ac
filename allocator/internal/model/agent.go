package model

import (
	"time"

	"github.com/allot/allot/allocator/resources"
)

// Status is the state of an agent or a framework. Being active is apart from it.
type Status string

// A framework is only ever registered or recovering.
const (
	Registered  Status = "registered"
	Recovering  Status = "recovering"  // not yet added by the present master
	Unreachable Status = "unreachable" // removed, and may return
	Gone        Status = "gone"        // removed for good
)

// A Holding is resources that a framework has on an agent, under a role. A
// command leaves out the framework or the agent if it already names it.
type Holding struct {
	Framework string        `json:"framework,omitzero"`
	Agent     string        `json:"agent,omitzero"`
	Role      string        `json:"role"`
	Executor  string        `json:"executor,omitzero"`
	Resources resources.Bag `json:"resources"`
}

// A Window is when an agent will be unavailable. It only informs frameworks:
// the allocator never compares it with a clock.
type Window struct {
	// StartSeconds is in Unix time.
	StartSeconds float64 `json:"start_seconds"`
	// DurationSeconds is nil if there is no end.
	DurationSeconds *float64 `json:"duration_seconds,omitzero"`
}

// A Drain keeps new work off an agent, and asks what runs there to leave.
type Drain struct {
	Reason string `json:"reason,omitzero"`
	// Since and Deadline are by the leader's wall clock. Deadline is nil if members are never evicted.
	Since    time.Time  `json:"since"`
	Deadline *time.Time `json:"deadline,omitzero"`
	// SecondsLeft is the cluster time until the deadline, which is what counts, or 0 once that has passed.
	SecondsLeft *float64 `json:"seconds_left,omitzero"`
}
