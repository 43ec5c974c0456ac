package allocator

import (
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
)

// The inner packages need these values too, so they are declared there. Their fields are documented in package model.

// A Capability is something that a framework can cope with, by Mesos's name.
type Capability = model.Capability

// A Cause is why a framework would get an offer on an agent, or none. Later versions add causes.
type Cause = model.Cause

// A Checkpoint is a total for an agent to take in place of its own, if its own version is lower.
type Checkpoint = model.Checkpoint

// A Code is the stable name of a cause of failure. It is an error itself, so
// errors.Is(err, allocator.CodeNotFound) tests for one.
type Code = model.Code

// A Constraint tests one attribute of an agent.
type Constraint = model.Constraint

// A ConstraintGroup is satisfied when all its constraints are.
type ConstraintGroup = model.ConstraintGroup

// Constraints are Mesos's OfferConstraints. A role without an entry takes any agent.
type Constraints = model.Constraints

// A Delivery is an operation for a master to send to an agent or, without Operation, to ask it about.
type Delivery = model.Delivery

// Effects are what changes to a [State] ask of the world around it.
type Effects = model.Effects

// An Error says why a request failed. The message is for people, and may change.
type Error = model.Error

// An Estimate is what samples show that one agent can lend.
type Estimate = model.Estimate

// An Event is something for a master to act on.
type Event = model.Event

// EventType says what happened. Later versions add types, so ignore any that you do not know.
type EventType = model.EventType

// An Eviction asks the master to end an executor: one that has revocable resources, or a member of a request.
// It stands until they are released, even if its cause has passed.
type Eviction = model.Eviction

// An Explanation is the answer of [View.Why].
type Explanation = model.Explanation

// A Holding is resources that a framework has on an agent, under a role. A
// command leaves out the framework or the agent if it already names it.
type Holding = model.Holding

// A Lender is an agent, as whoever estimates its slack needs it.
type Lender = ledger.Lender

// An Operation is the record of an operation on one agent, or of an [Unreserve].
type Operation = model.Operation

// OperationState is Mesos's, without the prefix OPERATION_.
type OperationState = model.OperationState

// An OperationStatus says where an operation stands.
type OperationStatus = model.OperationStatus

// Oversubscription says what to lend as revocable resources. It is replaced as a whole.
type Oversubscription = model.Oversubscription

// A Predicate has exactly one field set. An attribute that is a scalar or
// ranges passes all four tests of text.
type Predicate = model.Predicate

// A Query narrows a list. Empty fields match everything, and each list says which fields it heeds.
type Query = model.Query

// A Reason is what some agents have in common for a framework.
type Reason = model.Reason

// RecoveryState says how far a new master's recovery has come.
type RecoveryState = model.RecoveryState

// A ReportedOperation is one that an agent is running, or whose end has not been acknowledged to it.
type ReportedOperation = model.ReportedOperation

// A Reservation is all that one agent's total has reserved to one role, held or not.
type Reservation = model.Reservation

// Result is what a command that took effect has to say.
type Result = model.Result

// RoleConstraints take an agent that satisfies any one group.
type RoleConstraints = model.RoleConstraints

// A Selector has exactly one field set.
type Selector = model.Selector

// Status is the state of an agent or a framework. Being active is apart from it.
type Status = model.Status

// A TextRegex is in RE2 syntax, and must match the whole text.
type TextRegex = model.TextRegex

// A TextValue is text to compare with.
type TextValue = model.TextValue

// An UnreserveFailure is an agent that has failed its part of an [Unreserve], which is being tried again.
type UnreserveFailure = model.UnreserveFailure

// A Window is when an agent will be unavailable. It only informs frameworks:
// the allocator never compares it with a clock.
type Window = model.Window

// A Drain keeps new work off an agent, and asks what runs there to leave.
type Drain = model.Drain

// The causes. Where several hold, the one that is listed first is given,
// except that a limit or a filter comes before unanswered offers that it would outlast.
const (
	CauseOffered        = model.CauseOffered
	CausePaused         = model.CausePaused
	CauseInactive       = model.CauseInactive
	CauseNoRoles        = model.CauseNoRoles
	CauseNoAgents       = model.CauseNoAgents
	CauseSuppressed     = model.CauseSuppressed
	CauseAgentAway      = model.CauseAgentAway
	CauseAgentDraining  = model.CauseAgentDraining
	CauseAgentInactive  = model.CauseAgentInactive
	CauseAgentOverdrawn = model.CauseAgentOverdrawn
	CauseAllowlist      = model.CauseAllowlist
	CauseGPUs           = model.CauseGPUs
	CauseRegion         = model.CauseRegion
	CauseConstraint     = model.CauseConstraint
	CauseUnanswered     = model.CauseUnanswered
	CauseCapability     = model.CauseCapability
	CauseReserved       = model.CauseReserved
	CauseInUse          = model.CauseInUse
	CauseBelowMinimum   = model.CauseBelowMinimum
	CauseLimit          = model.CauseLimit
	CauseGuarantee      = model.CauseGuarantee
	CauseHeld           = model.CauseHeld
	CauseFiltered       = model.CauseFiltered
	CauseBehind         = model.CauseBehind
)

// The codes that a cluster adds.
const (
	CodeFenced         = model.CodeFenced
	CodeMasterExists   = model.CodeMasterExists
	CodeSessionExpired = model.CodeSessionExpired
	CodeBadSequence    = model.CodeBadSequence
	CodeResync         = model.CodeResync
	CodeTooLarge       = model.CodeTooLarge
	CodeOverloaded     = model.CodeOverloaded
	CodeUnavailable    = model.CodeUnavailable
	CodeOutcomeUnknown = model.CodeOutcomeUnknown
)

// The codes that refuse a command.
const (
	CodeInvalid      = model.CodeInvalid
	CodeNotFound     = model.CodeNotFound
	CodeExists       = model.CodeExists
	CodeInsufficient = model.CodeInsufficient
	CodeOfferGone    = model.CodeOfferGone
	CodeAgentGone    = model.CodeAgentGone
)

// The codes of a cluster that has tokens or TLS.
const (
	CodeUnauthenticated = model.CodeUnauthenticated
	CodeForbidden       = model.CodeForbidden
)

// The estimators.
const (
	EstimatorOff      = model.EstimatorOff
	EstimatorFixed    = model.EstimatorFixed
	EstimatorSlack    = model.EstimatorSlack
	EstimatorExternal = model.EstimatorExternal
)

// The types of event, with the fields that each sets.
const (
	EventOffer            = model.EventOffer
	EventRescind          = model.EventRescind
	EventInverseOffer     = model.EventInverseOffer
	EventOperation        = model.EventOperation
	EventOperationStatus  = model.EventOperationStatus
	EventPlacement        = model.EventPlacement
	EventRequestEnded     = model.EventRequestEnded
	EventEviction         = model.EventEviction
	EventAlarm            = model.EventAlarm
	EventAgentRemoved     = model.EventAgentRemoved
	EventFrameworkRemoved = model.EventFrameworkRemoved
	EventFenced           = model.EventFenced
)

// A format is a version of what is stored, and of what applying it does. Any
// change to what a released command does, even a fix, needs a new one, or
// replicas of different versions would differ and an old log would change its meaning.
const (
	FirstFormat  = ledger.FirstFormat
	NewestFormat = ledger.NewestFormat
)

// A record is pending, and then takes the first terminal state that it is given.
const (
	OperationPending  = model.OperationPending
	OperationFinished = model.OperationFinished
	OperationFailed   = model.OperationFailed
	OperationError    = model.OperationError
	OperationDropped  = model.OperationDropped
	OperationGone     = model.OperationGone
)

// These are only ever answers about an operation that has no record.
const (
	OperationUnreachable = model.OperationUnreachable
	OperationRecovering  = model.OperationRecovering
	OperationUnknown     = model.OperationUnknown
)

// A recovery waits, may raise an alarm, removes what is still missing, and is complete.
const (
	RecoveryWaiting  = model.RecoveryWaiting
	RecoveryAlarm    = model.RecoveryAlarm
	RecoveryRemoving = model.RecoveryRemoving
	RecoveryComplete = model.RecoveryComplete
)

// A framework is only ever registered or recovering.
const (
	Registered  = model.Registered
	Recovering  = model.Recovering
	Unreachable = model.Unreachable
	Gone        = model.Gone
)

// The capabilities that affect offers. Mesos's others are accepted and have no effect.
const (
	RevocableResources = model.RevocableResources
	GPUResources       = model.GPUResources
	SharedResources    = model.SharedResources
	RegionAware        = model.RegionAware
)
