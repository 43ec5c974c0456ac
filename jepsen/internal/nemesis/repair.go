package nemesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// Repair starts what is down, and waits until all nodes vote and have hashed one index.
func (n *Nemesis) Repair(ctx context.Context) (err error) {
	whole := until(ctx, n.Patience, func() bool {
		if n.damaged != nil && !n.damaged.Up() {
			n.wipe(n.damaged)
		}
		for _, node := range n.Bed.Nodes {
			node.Start()
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if err = n.addMissingMembers(ctx); err == nil {
			err = n.verify(ctx)
		}
		return err == nil
	})
	if !whole && ctx.Err() == nil {
		n.Recorder.Mishap(fmt.Sprintf("%v after the faults had healed, the cluster was not whole: %v", n.Patience, err))
	}
	return err
}

func (n *Nemesis) addMissingMembers(ctx context.Context) error {
	members, err := n.Client.Members(ctx)
	if err != nil {
		return err
	}
	for _, node := range n.Bed.Nodes {
		switch i := slices.IndexFunc(members, func(m client.MemberStatus) bool { return m.ID == node.Name }); {
		case i < 0:
			return errors.Join(fmt.Errorf("%s is no member", node.Name), n.Client.AddMember(ctx, client.Member{ID: node.Name, Address: node.Raft}))
		case !members[i].Reachable || members[i].State != "voter" && members[i].State != "leader":
			return fmt.Errorf("the leader finds %+v", members[i])
		}
	}
	return nil
}

func (n *Nemesis) verify(ctx context.Context) error {
	verification, err := n.Client.Verify(ctx)
	hashes := history.Hashes{Index: verification.Index, ByNode: map[string]string{}}
	for _, replica := range verification.Replicas {
		if replica.Hash != "" {
			hashes.ByNode[replica.ID] = replica.Hash
		}
	}
	n.Recorder.With(func(h *history.History) { h.Hashes = append(h.Hashes, hashes) })
	if err == nil && len(hashes.ByNode) < len(n.Bed.Nodes) {
		err = fmt.Errorf("only %v reached index %d", hashes.ByNode, hashes.Index)
	}
	return err
}
