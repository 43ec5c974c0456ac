// Package client is the library with which a cluster master talks to Allot.
//
// A [Client] finds the leader among its endpoints, retries through failures,
// and reads. [Client.Lead] runs a whole master, from its election on:
//
//	c, err := client.New([]string{"10.0.0.1:7460", "10.0.0.2:7460", "10.0.0.3:7460"})
//	err = c.Lead(ctx, client.MasterConfig{Name: "m1", Serve: serve, Launch: launch, Evict: evict})
//
// Writes go through a [Session], which makes each take effect once. An [ElectedMaster] is
// one, a tool gets one from [Client.OpenSession], and a master that is elected elsewhere from [Client.OpenMaster].
//
// A write that returns nil has taken effect exactly once, and is on the disks
// of a majority. Otherwise its error is one of [ErrRefused], [ErrFenced] and
// [ErrOutcomeUnknown]. The failure of a node is none of these: a call just
// takes longer, and waits for as long as its context lets it.
//
// A secured cluster takes [WithTLS] and [WithToken]. A token that is unknown or
// has the wrong role, or a certificate that is not trusted, is refused at once,
// with [allocator.CodeUnauthenticated] or [allocator.CodeForbidden].
package client

import (
	"errors"
	"fmt"

	"github.com/allot/allot/allocator"
)

var (
	// ErrRefused means that the call changed nothing. The error also wraps an
	// [*allocator.Error], and so an [allocator.Code], that says why.
	ErrRefused = errors.New("refused")

	// ErrFenced means that a newer master has taken over, and this one should
	// exit. Nothing that it sends takes effect from then on; a call that was on
	// its way may have done so before.
	ErrFenced = errors.New("fenced")

	// ErrOutcomeUnknown means that the call may have taken effect, or may yet.
	// If it does, it does so once, and before any later call of the session,
	// which stays usable.
	//
	// It happens when the call's context ends, or that of [Session.Close]. It
	// also does if the cluster forgets the session while a call is on its way,
	// which takes an hour without contact and never happens to a master.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// classify wraps a definite answer in [ErrFenced] or [ErrRefused].
func classify(answer *allocator.Error) error {
	if answer.Code == allocator.CodeFenced {
		return fmt.Errorf("%w: %w", ErrFenced, answer)
	}
	return fmt.Errorf("%w: %w", ErrRefused, answer)
}

func outcomeUnknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }
