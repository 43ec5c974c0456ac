package allocator

import "github.com/allot/allot/allocator/internal/model"

// These values of requests are declared in package model too, like those in values.go.

// A Group is some alike members of a request. Each member runs on one agent.
type Group = model.Group

// A Where tests the attributes of one name, and has exactly one test set. Any of them can
// match, and numbers compare as numbers. "hostname", "region" and "zone" are attributes too.
type Where = model.Where

// A Member is a member of a request that has been placed.
type Member = model.Member

// RequestState says how far a request has come.
type RequestState = model.RequestState

// An EvictionCause is the rule under which a member is evicted. Later versions add causes.
type EvictionCause = model.EvictionCause

// A RequestID names a request.
type RequestID = model.RequestID

// A Requester is whom a member is evicted for: a request, or only a role if its frameworks take offers.
type Requester = model.Requester

// A Preemption says for whom members were evicted, and under which rule.
type Preemption = model.Preemption

// A RequestExplanation says what a request waits for.
type RequestExplanation = model.RequestExplanation

// A WaitCause is why a request waits. Later versions add causes.
type WaitCause = model.WaitCause

// The last three states are final.
const (
	RequestWaiting  = model.RequestWaiting
	RequestRunning  = model.RequestRunning
	RequestFinished = model.RequestFinished
	RequestExpired  = model.RequestExpired
	RequestFailed   = model.RequestFailed
)

// The causes of evictions.
const (
	EvictedForGuarantee = model.EvictedForGuarantee
	EvictedForPriority  = model.EvictedForPriority
	EvictedForFairShare = model.EvictedForFairShare
	EvictedForHold      = model.EvictedForHold
	EvictedWithGang     = model.EvictedWithGang
	EvictedForDrain     = model.EvictedForDrain
	EvictedRemoved      = model.EvictedRemoved
)

// The causes of waiting. Where several hold, the one that is listed first is given.
const (
	WaitsForNothing   = model.WaitsForNothing
	WaitsForResume    = model.WaitsForResume
	WaitsForFramework = model.WaitsForFramework
	WaitsForRelease   = model.WaitsForRelease
	WaitsForRetry     = model.WaitsForRetry
	WaitsForCycle     = model.WaitsForCycle
	WaitsForEvictions = model.WaitsForEvictions
	WaitsForever      = model.WaitsForever
	WaitsForLimit     = model.WaitsForLimit
	WaitsForGuarantee = model.WaitsForGuarantee
	WaitsForOffers    = model.WaitsForOffers
	WaitsForHolder    = model.WaitsForHolder
	WaitsForRoom      = model.WaitsForRoom
)
