package nemesis

import (
	"context"
	"time"
)

var memberFaults = []fault{
	{name: "transfer", do: func(t *turn) string {
		nodes, led := t.rolesWithLeader()
		ctx, cancel := context.WithTimeout(t.ctx, 2*time.Second)
		defer cancel()
		return describeIf(t.Client.TransferLeadership(ctx, nodes[1].Name) == nil && led, nodes[0].Name+" to "+nodes[1].Name)
	}},
	// The cluster runs without the member for a while. The repair adds it again.
	{name: "replace-member", costsACopy: true, do: func(t *turn) string {
		n := t.victim()
		defer n.AllowExit()()
		ctx, cancel := context.WithTimeout(t.ctx, 3*time.Second)
		defer cancel()
		err := t.Client.RemoveMember(ctx, n.Name)
		t.waitAWhile()
		t.wipe(n)
		n.Start()
		return describeIf(err == nil, n.Name)
	}},
}
