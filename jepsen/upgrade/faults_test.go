//go:build upgrade

package upgrade

import (
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var seed = flag.Uint64("upgrade.seed", rand.Uint64(), "the seed of the faults; without it, each run draws its own")

// shortElectionTimeout keeps each fault cheap, so that many fit into the test.
const shortElectionTimeout = 250 * time.Millisecond

// upgradeUnderFaults upgrades two nodes, takes one of them back, and then upgrades the rest. Every step has a
// fault while its node is down, one while it starts, and one when it serves.
func upgradeUnderFaults(t *testing.T, release, head binary) {
	t.Logf("-upgrade.seed=%d", *seed)
	c := startCluster(t, release, shortElectionTimeout)
	f := faults{c, rand.New(rand.NewPCG(*seed, 0))}
	load := c.startWorkload()
	c.awaitRounds(load)
	replies := []keptReply{c.keepRefusals(c.nodes[0], "at first")}

	order := f.Perm(len(c.nodes))
	first, second, last := c.nodes[order[0]], c.nodes[order[1]], c.nodes[order[2]]
	back := []*node{first, second}[f.IntN(2)]
	for _, step := range []struct {
		name string
		node *node
		to   binary
	}{
		{"is upgraded first", first, head}, {"is upgraded second", second, head},
		{"goes back", back, release}, {"is upgraded again", back, head}, {"is upgraded last", last, head},
	} {
		t.Log(step.node.name, step.name)
		[]func(){step.node.stop, step.node.kill}[f.IntN(2)]()
		f.strike(slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == step.node }))
		step.node.start(step.to)
		f.strike(c.nodes)
		c.awaitReady()
		c.awaitRounds(load)
		f.strike(c.nodes)
		c.awaitReady()
		c.awaitRounds(load)

		for _, kept := range replies {
			c.requireSameReply(step.node, kept)
		}
		replies = append(replies, c.keepRefusals(step.node, step.name))
		c.verify(step.to)
		if step.to == head && last.binary == release {
			c.awaitFormat(step.node, releaseFormat)
		}
	}
	c.requireNewFormat()
	c.stopWorkload(load)
	c.requireEachWriteOnce(load)
	c.verify(head)
}

// faults need no hooks, so the release can have them too. The seed fixes which ones come, but not what the nodes are doing then.
type faults struct {
	*cluster
	*rand.Rand
}

// strike kills or pauses one or all of some nodes, at a random moment. Afterwards they run again, each with the binary that it had.
func (f faults) strike(nodes []*node) {
	time.Sleep(f.upTo(shortElectionTimeout / 2))
	if f.IntN(3) > 0 {
		nodes = []*node{nodes[f.IntN(len(nodes))]}
	}
	name, begin, end := "killed", (*node).kill, func(n *node) { n.start(n.binary) }
	length := f.upTo(shortElectionTimeout)
	if f.IntN(3) == 0 {
		name, begin, end = "paused", sending(syscall.SIGSTOP), sending(syscall.SIGCONT)
		length = f.upTo(4 * shortElectionTimeout) // Most pauses of a leader are long enough to replace it.
	}
	for _, n := range nodes {
		f.t.Logf("  %s is %s for %v", n.name, name, length.Round(time.Millisecond))
		begin(n)
	}
	time.Sleep(length)
	for _, n := range nodes {
		end(n)
	}
}

func (f faults) upTo(most time.Duration) time.Duration { return time.Duration(f.Int64N(int64(most))) }

func sending(signal syscall.Signal) func(*node) {
	return func(n *node) { require.NoError(n.t, n.process.Signal(signal), n.name) }
}
