package client

import (
	"context"
	"iter"

	"github.com/allot/allot/api"
)

// A Change says who changed something, when, from what and to what.
type Change = api.Change

// An Actor is the token that made a change.
type Actor = api.Actor

// ByKind keeps the changes of one kind, such as "quota".
func ByKind(kind string) ReadOption { return parameter("kind", kind) }

// BySubject keeps the changes to one role, setting, agent or member.
func BySubject(subject string) ReadOption { return parameter("subject", subject) }

// ByTokenName keeps the changes made with the tokens of one name.
func ByTokenName(name string) ReadOption { return parameter("by", name) }

// Audit lists the record of changes, oldest first.
func (c *Client) Audit(ctx context.Context, options ...ReadOption) iter.Seq2[Change, error] {
	return list[Change](ctx, c, "/v1/audit", options)
}
