package cluster

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
)

func TestTheNextLeaderSettlesAChangeOfTheMembers(t *testing.T) {
	t.Parallel()
	for name, made := range map[string]bool{"made": true, "only announced": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, newcomer := trio(t), plan(t, 1)[0]
			lt, err := c[0].serving()
			require.NoError(t, err)
			intent := api.Change{By: api.Actor{Name: "alice", Role: "admin"}, Kind: api.ChangeMember, Subject: "n9", From: noMember, To: newcomer.address}

			// The leader is cut off within changeMember, and the lock keeps it from settling until then.
			lt.changing.Lock()
			_, err = lt.commit(fsm.Entry{Change: &intent})
			require.NoError(t, err)
			if made {
				require.NoError(t, lt.await(lt.raft.AddNonvoter("n9/", raft.ServerAddress(newcomer.address), 0, 0)))
			}
			c.converge()
			c.isolate(c[0])
			lt.changing.Unlock()
			c[0].shutDown()

			c[1].elect()
			eventually(t, "the intent is settled", func() bool { return c[2].FSM().Intent() == nil })
			changes := slices.Collect(c[2].FSM().View().Changes(0))
			if !made {
				assert.Empty(t, changes)
				return
			}
			require.Len(t, changes, 1)
			assert.Equal(t, intent.By, changes[0].By)
			c[1].awaitLogged("recorded a change")
		})
	}
}
