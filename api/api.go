// Package api has the messages that clients and nodes exchange, beyond the
// allocator's own types.
//
// This package is for Allot's own use. Only the types that package client names are kept compatible.
package api

import "github.com/allot/allot/allocator"

// The bounds on a request.
const (
	MaxBodyBytes     = 8 << 20
	MaxBatchCommands = 10_000
	MaxBackupBytes   = 1 << 30
)

// ForwardedHeader is set on a reply that a node fetched from the leader.
const ForwardedHeader = "Allot-Forwarded"

// ClusterHeader names the only cluster that may answer a request.
const ClusterHeader = "Allot-Cluster"

// A Batch is commands that are applied in order, within one log entry.
type Batch struct {
	Session  string
	Sequence uint64
	// Unanswered is Sequence, less the lowest one whose reply the client has yet to get. It is below [Window].
	Unanswered int
	// Digest tells a repeat of a batch from another batch under its number.
	Digest []byte
	Steps  []Step
	// By is set by the leader.
	By Actor
}

// A Step has exactly one field set.
type Step struct {
	Command *allocator.Envelope
	Open    *OpenSession
	Close   *CloseSession
	// Malformed keeps the place of a command that could not be read, so that a
	// repeat of the batch gets the same reply.
	Malformed *allocator.Error
}

// Op returns the name of the step's command, or nothing if it is malformed.
func (s Step) Op() string {
	switch {
	case s.Command != nil:
		return s.Command.Command.Op()
	case s.Open != nil:
		return OpOpenSession
	case s.Close != nil:
		return OpCloseSession
	}
	return ""
}

// Admit returns a refusal if a format does not have the step.
func (s Step) Admit(format uint32) *allocator.Error {
	switch {
	case s.Command != nil:
		return s.Command.Admit(format)
	case s.Open != nil && s.Open.Candidate != nil && format < electionFormat:
		return allocator.CodeInvalid.Errorf(`candidate: elections need format %d, and the cluster stays in format %d until every member has been upgraded; see "allot member list"`,
			electionFormat, format)
	}
	return nil
}

// A Reply answers a batch.
type Reply struct {
	Index   uint64   `json:"index"`
	Results []Result `json:"results"`
}

// A Result answers one command.
type Result struct {
	Result  allocator.Result `json:",embed"`
	Session string           `json:"session,omitzero"`
	Cursor  string           `json:"cursor,omitzero"`
	// Window is how many batches a session that was opened may have on their way, if that is more than one.
	Window int `json:"window,omitzero"`
	// Epoch is the one that a candidate has won.
	Epoch uint64           `json:"epoch,omitzero"`
	Error *allocator.Error `json:"error,omitzero"`
}

// Indexed is one thing, with the index at which it was so.
type Indexed[T any] struct {
	Index uint64 `json:"index"`
	Value T      `json:",embed"`
}

// A Page is part of a list. Next, if set, is the "after" of the next page.
type Page[T any] struct {
	Index uint64 `json:"index"`
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero"`
}

// A Message is the events of one log entry.
type Message struct {
	Index  uint64            `json:"index"`
	Cursor string            `json:"cursor"`
	Events []allocator.Event `json:"events"`
	// Ended are the offers that the entry ended, answered ones too. With them a
	// reader knows which offers stand, and so what a gap has rescinded.
	Ended []string `json:"ended,omitempty"`
}

// A Resync takes the place of the messages that a reader has missed.
type Resync struct {
	Index  uint64 `json:"index"`
	Cursor string `json:"cursor"`
	// Events are the missed ones that still stand.
	Events []allocator.Event `json:"events"`
	// Outstanding are the offers from before the gap that still stand.
	Outstanding []string `json:"outstanding"`
}

// A UsageReceipt answers a report of usage.
type UsageReceipt struct {
	Index   uint64 `json:"index"`
	Matched int    `json:"matched"`
	Ignored int    `json:"ignored"` // executors that have no allocation on the agent
}

// Status is what one node knows of itself.
type Status struct {
	ID           string   `json:"id"`
	Role         string   `json:"role"`
	Leader       string   `json:"leader"`
	Cluster      string   `json:"cluster"`
	Waiting      string   `json:"waiting,omitzero"` // why it has no cluster yet
	Term         uint64   `json:"term"`
	AppliedIndex uint64   `json:"applied_index"`
	Applying     Applying `json:"applying,omitzero"`
	Format       uint32   `json:"format"` // in force on this replica
	Members      []Member `json:"members"`
	Votes        bool     `json:"votes"` // it is a voter
	Alarms       []Alarm  `json:"alarms"`
}

// A Member is a node of the cluster.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}
