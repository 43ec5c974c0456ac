package model

import "github.com/allot/allot/allocator/resources"

// A Group is some alike members of a request. Each member runs on one agent.
type Group struct {
	// Count defaults to 1.
	Count *int `json:"count,omitzero"`
	// Resources are what one member needs, without reservations. Those that are open to the role are used first.
	Resources resources.Bag `json:"resources,omitzero"`
	// Pick asks for so many values of a range or a set, which Allot chooses.
	Pick map[string]int `json:"pick,omitzero"`
	// Where are tests that the agent must all pass.
	Where []Where `json:"where,omitzero"`
}

// A Where tests the attributes of one name, and has exactly one test set. Any of them can
// match, and numbers compare as numbers. "hostname", "region" and "zone" are attributes too.
type Where struct {
	Attribute string   `json:"attribute"`
	In        []string `json:"in,omitzero"`
	// NotIn passes an agent that lacks the attribute.
	NotIn   []string `json:"not_in,omitzero"`
	AtLeast *float64 `json:"at_least,omitzero"`
	AtMost  *float64 `json:"at_most,omitzero"`
	Exists  *bool    `json:"exists,omitzero"`
}

// A Member is a member of a request that has been placed.
type Member struct {
	// Executor is a name that Allot never gives again.
	Executor string `json:"executor"`
	// Group is an index into the request's groups.
	Group     int           `json:"group"`
	Agent     string        `json:"agent"`
	Resources resources.Bag `json:"resources"`
	// Devices are the indexes of its devices on the agent, by resource name.
	Devices map[string][]int `json:"devices,omitzero"`
}

// RequestState says how far a request has come.
type RequestState string

// The last three states are final.
const (
	RequestWaiting  RequestState = "waiting"  // no member runs
	RequestRunning  RequestState = "running"  // some member runs, and others may still wait
	RequestFinished RequestState = "finished" // every member is done
	RequestExpired  RequestState = "expired"  // nothing was placed within wait_seconds
	RequestFailed   RequestState = "failed"   // a member was evicted or lost, and requeue is false
)

// An EvictionCause is the rule under which a member is evicted. Later versions add causes.
type EvictionCause string

// The causes of evictions.
const (
	EvictedForGuarantee EvictionCause = "guarantee"  // its role is above its guarantee, and the requester is within its own
	EvictedForPriority  EvictionCause = "priority"   // a request of its role has a higher priority
	EvictedForFairShare EvictionCause = "fair_share" // its role still has a higher share than the requester's
	EvictedForHold      EvictionCause = "hold"       // it was backfilled, and is all that keeps the holder waiting
	EvictedWithGang     EvictionCause = "gang"       // its gang has lost another member
	EvictedForDrain     EvictionCause = "drain"      // the deadline of its agent's drain has passed
	EvictedRemoved      EvictionCause = "removed"    // its request was scaled down or removed, or has given it up as lost
)

// A RequestID names a request.
type RequestID struct {
	Framework string `json:"framework"`
	Request   string `json:"request"`
}

// A Requester is whom a member is evicted for: a request, or only a role if its frameworks take offers.
type Requester struct {
	Framework string `json:"framework,omitzero"`
	Request   string `json:"request,omitzero"`
	Role      string `json:"role"`
}

// A RequestExplanation says what a request waits for.
type RequestExplanation struct {
	RequestID
	State RequestState `json:"state"`
	// Waiting counts the members that wait.
	Waiting int       `json:"waiting"`
	Cause   WaitCause `json:"cause"`
	// Text says it in words, and Remedy what would change it. Their wording may change.
	Text   string `json:"text"`
	Remedy string `json:"remedy,omitzero"`
	// Ahead counts the requests that come before it now, and First names the first few of them.
	Ahead int         `json:"ahead"`
	First []RequestID `json:"first,omitzero"`
	// Hold says that room is being held for it.
	Hold bool `json:"hold,omitzero"`
	// StartsInSeconds is when it should start at the latest, if that is known.
	StartsInSeconds *float64 `json:"starts_in_seconds,omitzero"`
	// Evicting counts the members that have been evicted for it and not released, and Victims has the first few.
	Evicting int        `json:"evicting,omitzero"`
	Victims  []Eviction `json:"victims,omitzero"`
	// Preempted is the last time that members of its own were evicted for another.
	Preempted *Preemption `json:"preempted,omitzero"`
}

// A Preemption says for whom members were evicted, and under which rule.
type Preemption struct {
	Cause      EvictionCause `json:"cause"`
	For        Requester     `json:"for"`
	AgeSeconds float64       `json:"age_seconds"`
}

// A WaitCause is why a request waits. Later versions add causes.
type WaitCause string

// The causes of waiting. Where several hold, the one that is listed first is given.
const (
	WaitsForNothing   WaitCause = "nothing"   // no member waits
	WaitsForResume    WaitCause = "paused"    // allocation is paused, or a Mesos master leads
	WaitsForFramework WaitCause = "framework" // the framework is inactive or recovering, or has left the role
	WaitsForRelease   WaitCause = "release"   // the gang's evicted members have not all been released
	WaitsForRetry     WaitCause = "retry"     // a launch has failed
	WaitsForCycle     WaitCause = "cycle"     // the next cycle would place it
	WaitsForEvictions WaitCause = "evictions" // members have been evicted to make room for it, and are not released yet
	WaitsForever      WaitCause = "impossible"
	WaitsForLimit     WaitCause = "limit"
	WaitsForGuarantee WaitCause = "guarantee"
	WaitsForOffers    WaitCause = "offers" // the room is offered to frameworks that are ahead of it
	WaitsForHolder    WaitCause = "held"   // the room is held for another request
	WaitsForRoom      WaitCause = "room"
)
