package cluster

import (
	"context"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/escape"
)

// noMember is a member's address before it is added, and after it is removed.
const noMember = "none"

// logChanges is called by the leader that proposed an entry, so no replica and no replay logs them again.
func (n *Node) logChanges(outcomes []fsm.Outcome) {
	for _, outcome := range outcomes {
		for _, c := range outcome.Changes {
			n.log.Info("recorded a change", "number", c.Number, "token", c.By.Name, "token_role", c.By.Role, "master_session", c.MasterSession,
				"kind", c.Kind, "subject", escape.Label(c.Subject), "from", escape.Label(c.From), "to", escape.Label(c.To))
		}
	}
}

// describeChange returns nil if the format in force keeps no record.
func (n *Node) describeChange(ctx context.Context, kind, subject, from, to string) *api.Change {
	if n.fsm.Format() == allocator.FirstFormat {
		return nil
	}
	return &api.Change{By: api.ActorOf(ctx), Kind: kind, Subject: subject, From: from, To: to}
}

// changeMember adds or removes a member, and records that. The caller holds lt.changing.
func (lt *leaderTerm) changeMember(ctx context.Context, name, from, to string, change func() error) error {
	if intent := lt.node.describeChange(ctx, api.ChangeMember, name, from, to); intent != nil {
		if _, err := lt.commit(fsm.Entry{Change: intent}); err != nil {
			return err
		}
	}
	err := change()
	_ = lt.settleIntent() // It is tried again, by this leader or the next, and must not make the change seem to have failed.
	return err
}

// settleIntent records the announced change of the members if it was made, and otherwise drops it. Its entry follows
// any that made the change, so it cannot be committed without that. The caller holds lt.changing.
func (lt *leaderTerm) settleIntent() error {
	intent := lt.node.fsm.Intent()
	if intent == nil {
		return nil
	}
	_, absent := named(withoutPlaceholders(servers(lt.raft)), intent.Subject)
	made := (absent != nil) == (intent.To == noMember)
	_, err := lt.commit(fsm.Entry{ChangeMade: &made})
	return err
}

// finishInterrupted clears up after changes of the members that a leader did not see through. The caller holds lt.changing.
func (lt *leaderTerm) finishInterrupted() error {
	if err := lt.removePlaceholders(); err != nil {
		return err
	}
	return lt.settleIntent()
}
