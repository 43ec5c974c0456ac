package model

import (
	"fmt"
)

// A Code is the stable name of a cause of failure. It is an error itself, so
// errors.Is(err, allocator.CodeNotFound) tests for one.
type Code string

// The codes that refuse a command.
const (
	CodeInvalid      Code = "invalid"      // malformed, or against a rule
	CodeNotFound     Code = "not_found"    // it names something unknown
	CodeExists       Code = "exists"       // it adds an ID that is in use
	CodeInsufficient Code = "insufficient" // it draws on resources that are not there
	CodeOfferGone    Code = "offer_gone"   // the offer was answered or rescinded
	CodeAgentGone    Code = "agent_gone"   // the agent was declared gone
)

// The codes that a cluster adds.
const (
	CodeFenced         Code = "fenced"          // a newer master has taken over
	CodeMasterExists   Code = "master_exists"   // a candidate has met a master whose lease is live
	CodeSessionExpired Code = "session_expired" // the session has ended, or never was
	CodeBadSequence    Code = "bad_sequence"    // neither the next batch nor the last again
	CodeResync         Code = "resync"          // the events after the cursor are no longer kept
	CodeTooLarge       Code = "too_large"       // past a limit on size
	CodeOverloaded     Code = "overloaded"      // not applied; try again later
	CodeUnavailable    Code = "unavailable"     // not applied; no leader serves
	CodeOutcomeUnknown Code = "outcome_unknown" // it may have been applied, or may yet be
)

// The codes of a cluster that has tokens or TLS.
const (
	CodeUnauthenticated Code = "unauthenticated" // the token is missing or unknown, or the client does not trust the node
	CodeForbidden       Code = "forbidden"       // the token's role may not do this
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error with this code.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// An Error says why a request failed. The message is for people, and may change.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }
