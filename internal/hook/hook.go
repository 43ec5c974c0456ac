// Package hook lets a replay take over what a leader does of its own accord.
// It is internal so that no server can be configured with it.
package hook

import (
	"context"
	"time"
)

// A Driver stops the clock and the cycles of a node that is given it. The node fills in
// the functions. All but Snapshot need it to lead, and all are safe to repeat.
type Driver struct {
	// SetTime commits a cluster time.
	SetTime func(ctx context.Context, now time.Duration) error
	// Plan plans a cycle over some agents or all, in byte order, from the state at an index.
	Plan func(ctx context.Context, agents ...string) (parts [][]byte, index uint64, err error)
	// Commit commits the parts of a plan, which may be an earlier leader's.
	Commit func(ctx context.Context, parts [][]byte) error
	// Snapshot takes a snapshot, if anything has been applied since the last.
	Snapshot func(ctx context.Context) error
}
