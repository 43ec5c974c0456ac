//go:build upgrade

package upgrade

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
)

func TestRollingUpgradeFromTheLastRelease(t *testing.T) {
	release, head := buildRelease(t), build(t, repository, "allot-head")
	t.Run("in order", func(t *testing.T) { upgradeInOrder(t, release, head) })
	t.Run("under faults", func(t *testing.T) { upgradeUnderFaults(t, release, head) })
}

func upgradeInOrder(t *testing.T, release, head binary) {
	// A long election timeout keeps the lead where the test puts it, also on a busy machine.
	c := startCluster(t, release, time.Second)
	n1, n2, n3 := c.nodes[0], c.nodes[1], c.nodes[2]
	load := c.startWorkload()

	// After each step the given node leads, takes writes and repeats the replies of all earlier steps.
	var replies []keptReply
	step := func(name string, leader *node, change func()) {
		t.Log(name)
		change()
		c.lead(leader)
		c.awaitRounds(load)
		for _, kept := range replies {
			c.requireSameReply(leader, kept)
		}
		replies = append(replies, c.keepRefusals(leader, name))
		c.verify(leader.binary)
		if leader.binary == head && n3.binary == release {
			c.requireReleaseFormat(leader)
		}
	}

	step("all run the release", n3, func() {})
	step("the release writes snapshots", n3, c.snapshot)
	backup, beforeBackup := filepath.Join(t.TempDir(), "release.snap"), c.counted()
	c.allot(release, "snapshot", "save", backup)
	afterBackup := c.counted()

	step("n1 is upgraded", n3, func() { c.replace(n1, head) })
	step("n1 leads two old nodes", n1, func() {})
	step("n2 is upgraded", n2, func() { c.replace(n2, head) })
	step("an old node leads two new ones", n3, func() {})
	step("the new nodes write snapshots", n1, c.snapshot)
	step("n2 goes back to the release", n1, func() { c.replace(n2, release) })
	step("n2 leads from what the new binary wrote", n2, func() {})
	step("n2 is upgraded again", n2, func() { c.replace(n2, head) })
	step("the last node is upgraded", n3, func() {
		c.replace(n3, head)
		c.requireNewFormat()
	})
	step("the release refuses a log of the new format", n1, func() { c.requireNoWayBack(n2, release) })
	step("all are killed and start cold", n2, func() {
		for _, n := range c.nodes {
			n.kill()
		}
		for _, n := range c.nodes {
			n.start(head)
		}
		c.awaitReady()
		c.requireNewFormat()
	})
	step("the release refuses a snapshot of the new format", n3, func() {
		c.snapshot()
		c.requireNoWayBack(n1, release)
	})
	c.stopWorkload(load)
	c.requireEachWriteOnce(load)

	t.Log("the release's backup is restored")
	c.allot(head, "snapshot", "restore", "--yes", backup)
	c.verify(head)
	c.requireNewFormat()
	restored := c.counted()
	for _, w := range load.writers() {
		require.GreaterOrEqual(t, restored[w.role], beforeBackup[w.role], w.role)
		require.LessOrEqual(t, restored[w.role], afterBackup[w.role], w.role)
	}
	c.requireMasterRounds(restored[load.master.role], allocator.Recovering)
}
