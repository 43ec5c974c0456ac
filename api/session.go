package api

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/allot/allot/allocator"
)

// The commands that concern sessions, and never reach the allocator.
const (
	OpOpenSession  = "open_session"
	OpCloseSession = "close_session"
)

// Window is the most batches that a session may have on their way, from format 2.
const Window = 4

// MaxKeyBytes bounds a session's key and token, and a candidate's name and address.
const MaxKeyBytes = 255

// OpenSession opens a session or, with an epoch or a candidate, the master session.
type OpenSession struct {
	Op        string     `json:"op"`
	Key       string     `json:"key"`
	Epoch     *uint64    `json:"epoch,omitzero"`
	Candidate *Candidate `json:"candidate,omitzero"`
	// Mode is empty or, beside an epoch, ModeMesos.
	Mode string `json:"mode,omitzero"`
}

// ModeMesos is that of a stock Mesos master, which the ledger only mirrors.
const ModeMesos = "mesos"

// ForMaster reports whether it asks for the master session.
func (o OpenSession) ForMaster() bool { return o.Epoch != nil || o.Candidate != nil }

// Check reports what is wrong whatever the state.
func (o OpenSession) Check() error {
	switch {
	case o.Key == "" || len(o.Key) > MaxKeyBytes:
		return fmt.Errorf("key: want 1 to %d bytes that no other client would choose", MaxKeyBytes)
	case o.Mode != "" && (o.Mode != ModeMesos || o.Epoch == nil):
		return errors.New(`mode: the only one is "mesos", and it needs an epoch`)
	case o.Candidate != nil && o.Epoch != nil:
		return errors.New("epoch and candidate: give only one, since a candidate gets the next epoch")
	case o.Candidate != nil:
		return o.Candidate.check()
	}
	return nil
}

const (
	electionFormat = 2

	defaultLease, shortestLease, longestLease = 10 * time.Second, time.Second, time.Hour

	// FailoverGrace is what a new leader adds to a lease, for the master to find it.
	// It bears on the replicated state, so changing it needs a new format.
	FailoverGrace = 5 * time.Second
)

// A Candidate asks to be the master, unless another's lease is live.
type Candidate struct {
	Name string `json:"name"`
	// Address is for agents and frameworks to find the master by. Allot only shows it.
	Address      string   `json:"address,omitzero"`
	LeaseSeconds *float64 `json:"lease_seconds,omitzero"`
}

// Lease is how long the master leads after each batch.
func (c Candidate) Lease() time.Duration {
	if c.LeaseSeconds == nil {
		return defaultLease
	}
	return time.Duration(*c.LeaseSeconds * float64(time.Second)).Round(time.Millisecond)
}

func (c Candidate) check() error {
	switch lease := c.LeaseSeconds; {
	case strings.TrimSpace(c.Name) == "" || !isShortLine(c.Name):
		return fmt.Errorf("candidate.name: want 1 to %d bytes, without control characters", MaxKeyBytes)
	case !isShortLine(c.Address):
		return fmt.Errorf("candidate.address: want at most %d bytes, without control characters", MaxKeyBytes)
	case lease != nil && (*lease < shortestLease.Seconds() || *lease > longestLease.Seconds()):
		return fmt.Errorf("candidate.lease_seconds: %v is not from %v to %v seconds", *lease, shortestLease.Seconds(), longestLease.Seconds())
	}
	return nil
}

func isShortLine(text string) bool {
	return len(text) <= MaxKeyBytes && !strings.ContainsFunc(text, unicode.IsControl)
}

// CloseSession ends a session before it expires. An elected master thus gives up its lease.
// It does nothing to the session of a master with an explicit epoch.
type CloseSession struct {
	Op      string `json:"op"`
	Session string `json:"session"`
}

// Master describes the latest master session.
type Master struct {
	// Epoch is 0 if there has been no master.
	Epoch uint64 `json:"epoch"`
	// Sequence is the number of its last batch.
	Sequence uint64 `json:"sequence"`
	// Mode is "mesos" for a stock Mesos master, and otherwise empty.
	Mode string `json:"mode,omitzero"`
	// Name, Address and LeaseSeconds are those of a master that was elected.
	Name         string  `json:"name,omitzero"`
	Address      string  `json:"address,omitzero"`
	LeaseSeconds float64 `json:"lease_seconds,omitzero"`
	// Live says that it leads: its session is open and, if it has a lease, that has not run out.
	Live bool `json:"live"`
	// LastHeardSeconds is the time since its last batch, without any in which the cluster had no leader.
	// It is nil if there is no session, and in a dump of the state.
	LastHeardSeconds *float64           `json:"last_heard_seconds,omitzero"`
	Recovery         allocator.Recovery `json:"recovery"`
}
