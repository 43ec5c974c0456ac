package nemesis

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
)

var processFaults = []fault{
	{name: "kill-leader", do: func(t *turn) string {
		if nodes, led := t.rolesWithLeader(); led {
			return t.kill(nodes[0])
		}
		return ""
	}},
	{name: "kill-minority", do: func(t *turn) string {
		nodes, _ := t.roles()
		return t.kill(nodes[1 : 2+t.IntN(len(nodes)/2)]...)
	}},
	{name: "kill-all", do: func(t *turn) string { return t.kill(t.Bed.Nodes...) }},
	{name: "pause", do: pause},
	{name: "clock-jump", do: jumpClock},
	crash("append"), crash("truncate"), crash("sync"), crash("apply"), crash("snapshot"), crash("restore"), crash("vote"),
}

// signalAll signals all the nodes before it waits for any, so that they die together. It returns their
// names only if all were up, because otherwise it was a lesser fault than it would be counted as.
func signalAll(nodes []*testbed.Node) string {
	var killed []string
	for _, n := range nodes {
		if n.Signal(syscall.SIGKILL) {
			killed = append(killed, n.Name)
		}
	}
	return describeIf(len(killed) == len(nodes), strings.Join(killed, " "))
}

func (t *turn) kill(nodes ...*testbed.Node) string {
	killed := signalAll(nodes)
	t.waitAWhile()
	for _, n := range nodes {
		n.Start()
	}
	return killed
}

func pause(t *turn) string {
	nodes, _ := t.roles()
	n := nodes[t.IntN(2)]
	defer n.Signal(syscall.SIGCONT)
	defer t.waitAWhile()
	return describeIf(n.Signal(syscall.SIGSTOP), n.Name)
}

// jumpClock leaves the clock where it lands, so nodes come to disagree.
func jumpClock(t *turn) string {
	nodes, _ := t.roles()
	n, seconds := nodes[t.IntN(2)], []int64{-400 * 86400, -3600, -5, 5, 3600, 86400, 400 * 86400}[t.IntN(7)]
	noted := n.Watch(chaos.NoteClock)
	n.Order(func(o *chaos.Orders) { o.ClockSeconds = seconds })
	defer t.waitAWhile()
	return describeIf(until(t.ctx, time.Second, noted), fmt.Sprintf("%s to %+d s", n.Name, seconds))
}

// crash has a node die at a point, and half the time lose its power too.
func crash(point string) fault {
	return fault{name: "crash-" + point, do: func(t *turn) string {
		nodes, _ := t.roles()
		n, at, cut := nodes[t.IntN(2)], point+[]string{"/before", "/after"}[t.IntN(2)], t.IntN(2) == 0
		if point == "restore" {
			n = nodes[1] // It falls behind, and is sent a snapshot.
			lift := t.Bed.Network.Impose(&testbed.Rule{Covers: touching(n), Cut: 1})
			t.wait(1000, 1500)
			lift()
		}
		passes := 0
		if point == "sync" || point == "vote" {
			passes = t.IntN(3) // Several make one step, and the gaps between them matter.
		}
		if point == "vote" {
			n = nodes[1] // It loses its leader.
			defer t.Bed.Network.Impose(&testbed.Rule{Covers: touching(nodes[0]), Cut: 1})()
		}
		noted := n.Watch(at)
		n.Order(func(o *chaos.Orders) { o.Crash, o.CrashAfter = at, passes })
		until(t.ctx, t.fixed(2000), noted)
		n.Order(func(o *chaos.Orders) { o.Crash = "" })
		if !noted() {
			return ""
		}
		n.Kill()
		if cut {
			n.CutPower()
			at += " with a power cut"
		}
		t.wait(0, 500)
		n.Start()
		return n.Name + " " + at
	}}
}
