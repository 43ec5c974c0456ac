package allottest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/allottest"
)

func TestAWriteOutlastsTheLossOfQuorum(t *testing.T) {
	cluster, ctx := allottest.New(t), t.Context()
	session, err := cluster.Client().OpenSession(ctx)
	require.NoError(t, err)
	_, err = session.AddAgent(ctx, allocator.AddAgent{Agent: "a1", Total: resources.MustParse("cpus:1")})
	require.NoError(t, err)
	require.NoError(t, session.Close(ctx))

	require.NoError(t, cluster.KillLeader(ctx))
	require.NoError(t, cluster.KillLeader(ctx))
	require.NoError(t, cluster.Restart(ctx))
	_, err = cluster.Client().Agent(ctx, "a1")
	require.NoError(t, err)

	require.NoError(t, cluster.Close())
	for _, node := range cluster.Client().Status(ctx) {
		require.Error(t, node.Err)
	}
}
