package nemesis

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/allot/allot/jepsen/internal/testbed"
)

var networkFaults = []fault{
	{name: "isolate-leader", do: func(t *turn) string {
		nodes, led := t.rolesWithLeader()
		return describeIf(led && t.impose(&testbed.Rule{Covers: touching(nodes[0]), Hold: true}), nodes[0].Name)
	}},
	{name: "one-way", do: func(t *turn) string {
		nodes, _ := t.roles()
		n, mute := nodes[t.IntN(2)], t.IntN(2) == 0
		covers := func(from, to string) bool { return touching(n)(from, to) && (from == n.Name) == mute }
		return describeIf(t.impose(&testbed.Rule{Covers: covers, Hold: true}), fmt.Sprintf("%s, mute: %t", n.Name, mute))
	}},
	{name: "bridge", do: func(t *turn) string {
		nodes, _ := t.roles()
		covers := func(from, to string) bool { return touching(nodes[0])(from, to) && touching(nodes[1])(from, to) }
		return describeIf(t.impose(&testbed.Rule{Covers: covers, Hold: true}), "through "+nodes[2].Name)
	}},
	{name: "partition", do: partition},
	{name: "long-absence", do: outlastTerms},
	{name: "flapping", do: flap},
	{name: "isolate-clients", do: func(t *turn) string {
		nodes, _ := t.roles()
		return describeIf(t.impose(&testbed.Rule{Covers: withClients(nodes[0]), Hold: true}), "from "+nodes[0].Name)
	}},
	{name: "delay", do: func(t *turn) string {
		n, delay := t.anyNode(), t.between(10, 250)
		covers := func(from, to string) bool { return from == n.Name || to == n.Name }
		return describeIf(t.impose(&testbed.Rule{Covers: covers, Delay: delay}), fmt.Sprint(n.Name, " by ", delay))
	}},
	{name: "cut-connections", do: func(t *turn) string {
		return describeIf(t.impose(&testbed.Rule{Covers: func(_, _ string) bool { return true }, Cut: 0.1}), "a tenth of all sends")
	}},
	{name: "lose-replies", do: func(t *turn) string {
		toClients := func(_, to string) bool { return to == testbed.Clients }
		committed := func(reply []byte) bool { return bytes.Contains(reply, []byte(`"results":`)) }
		return describeIf(t.impose(&testbed.Rule{Covers: toClients, Only: committed, Cut: 0.4}), "after their commit")
	}},
}

// touching covers the links between a node and its peers.
func touching(n *testbed.Node) func(from, to string) bool {
	return func(from, to string) bool {
		return (from == n.Name) != (to == n.Name) && from != testbed.Clients && to != testbed.Clients
	}
}

func withClients(n *testbed.Node) func(from, to string) bool {
	return func(from, to string) bool {
		return from == n.Name && to == testbed.Clients || from == testbed.Clients && to == n.Name
	}
}

// partition splits the nodes in two, one to three times with no healing in between.
func partition(t *turn) string {
	var sides []string
	var hits int64
	lift := func() int64 { return 0 }
	for range 1 + t.IntN(3) {
		side := map[string]bool{}
		for _, n := range t.someNodes() {
			side[n.Name] = true
		}
		rule := &testbed.Rule{Hold: true, Cut: float64(t.IntN(2)), Covers: func(from, to string) bool {
			return side[from] != side[to] && from != testbed.Clients && to != testbed.Clients
		}}
		next := t.Bed.Network.Impose(rule)
		hits, lift = hits+lift(), next
		sides = append(sides, strings.Join(slices.Sorted(maps.Keys(side)), " "))
		t.waitAWhile()
	}
	return describeIf(hits+lift() > 0, strings.Join(sides, ", then "))
}

// impose lets a rule last, and reports whether it disturbed anything.
func (t *turn) impose(rule *testbed.Rule) bool {
	lift := t.Bed.Network.Impose(rule)
	t.waitAWhile()
	return lift() > 0
}

// outlastTerms cuts the leader off until its successor has gone too. Nobody then tries to send it what came right after its own entries.
func outlastTerms(t *turn) string {
	nodes, _ := t.rolesWithLeader()
	absent := nodes[0]
	lift := t.Bed.Network.Impose(&testbed.Rule{Covers: touching(absent), Cut: 1})
	t.wait(1000, 2400)
	if t.leaderFirst(nodes) && nodes[0] != absent {
		nodes[0].Kill()
		nodes[0].Start()
	}
	t.wait(600, 1200)
	return describeIf(lift() > 0, absent.Name)
}

func flap(t *turn) string {
	nodes, _ := t.roles()
	var hits int64
	for range 4 {
		lift := t.Bed.Network.Impose(&testbed.Rule{Covers: touching(nodes[t.IntN(2)]), Hold: true})
		t.wait(100, 600)
		hits += lift()
		t.wait(10, 150)
	}
	return describeIf(hits > 0, nodes[0].Name+" "+nodes[1].Name)
}
