package nemesis

import (
	"context"

	"github.com/allot/allot/jepsen/internal/testbed"
)

var memberFaults = []fault{
	{name: "transfer", do: func(t *turn) string {
		nodes, led := t.rolesWithLeader()
		ctx, cancel := context.WithTimeout(t.ctx, t.fixed(2000))
		defer cancel()
		return describeIf(t.Client.TransferLeadership(ctx, nodes[1].Name) == nil && led, nodes[0].Name+" to "+nodes[1].Name)
	}},
	// The cluster runs without the member for a while. The repair adds it again.
	{name: "replace-member", costsACopy: true, do: func(t *turn) string {
		n := t.victim()
		defer n.AllowExit(testbed.Removed)()
		ctx, cancel := context.WithTimeout(t.ctx, t.fixed(3000))
		defer cancel()
		err := t.Client.RemoveMember(ctx, n.Name)
		t.waitAWhile()
		t.wipe(n)
		n.Start()
		return describeIf(err == nil, n.Name)
	}},
}
