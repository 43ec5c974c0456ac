package api

import (
	"context"
	"time"

	"github.com/allot/allot/allocator"
)

// An Actor is the token that a request came with, as the leader's file has it. It is zero on a cluster without tokens.
type Actor struct {
	// Name is empty if the token has none.
	Name string `json:"name,omitzero"`
	// Role is "master" or "admin".
	Role string `json:"role,omitzero"`
}

type actorKey struct{}

// WithActor returns the context of a request that has been authenticated.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns what [WithActor] was given, or zero.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}

// The kinds of change that are not the allocator's.
const (
	ChangeMember  = "member"
	ChangeRestore = "restore"
)

// ChangeKinds lists every kind.
var ChangeKinds = []string{
	allocator.ChangeQuota, allocator.ChangeWeight, allocator.ChangeSetting, allocator.ChangeDrain, allocator.ChangeRemoval, ChangeMember, ChangeRestore,
}

// A Change is one item of the record of changes.
type Change struct {
	// Number rises by one with each change.
	Number uint64 `json:"number"`
	// Time is the leader's wall clock. It is zero if the log entry had none, as in a replay.
	Time time.Time `json:"time,omitzero"`
	By   Actor     `json:"by"`
	// MasterSession says that the command came in the master session.
	MasterSession bool `json:"master_session,omitzero"`
	// Kind is "quota", "weight", "setting", "drain", "removal", "member" or "restore".
	Kind string `json:"kind"`
	// Subject is the role, setting, agent or member.
	Subject string `json:"subject"`
	// From and To are for people to read, and their wording may change. Long ones are cut.
	From string `json:"from"`
	To   string `json:"to"`
}
