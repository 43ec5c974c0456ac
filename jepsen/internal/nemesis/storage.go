package nemesis

import (
	"fmt"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
)

var storageFaults = []fault{
	{name: "power-cut", do: func(t *turn) string { return t.cutPower(t.anyNode()) }},
	{name: "power-cut-some", do: func(t *turn) string { return t.cutPower(t.someNodes()...) }},
	{name: "power-cut-all", do: func(t *turn) string { return t.cutPower(t.Bed.Nodes...) }},
	{name: "full-disk", do: fillDisk},
	{name: "slow-disk", do: func(t *turn) string {
		n, delay := t.anyNode(), t.between(20, 400)
		noted := n.Watch(chaos.NoteSlowSync)
		n.Order(func(o *chaos.Orders) { o.SyncDelay = delay })
		t.waitAWhile()
		n.Order(func(o *chaos.Orders) { o.SyncDelay = 0 })
		return describeIf(noted(), fmt.Sprint(n.Name, " by ", delay))
	}},
}

func (t *turn) cutPower(nodes ...*testbed.Node) string {
	killed := signalAll(nodes)
	for _, n := range nodes {
		n.CutPower()
	}
	t.wait(0, 700)
	for _, n := range nodes {
		n.Start()
	}
	return killed
}

func fillDisk(t *turn) string {
	n := t.anyNode()
	defer n.AllowExit(testbed.FullDisk)()
	noted := n.Watch(chaos.NoteDiskFull)
	n.Order(func(o *chaos.Orders) { o.DiskFull = true })
	t.waitAWhile()
	n.Start() // As a supervisor would, before there is room.
	t.wait(100, 300)
	n.Order(func(o *chaos.Orders) { o.DiskFull = false })
	n.Kill()
	n.Start()
	return describeIf(noted(), n.Name)
}
