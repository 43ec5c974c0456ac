package nemesis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
)

var storageFaults = []fault{
	{name: "power-cut", do: func(t *turn) string { return t.cutPower(t.anyNode()) }},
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
	{name: "damaged-disk", do: damageDisk, costsACopy: true},
	{name: "wipe", costsACopy: true, do: func(t *turn) string {
		n := t.anyNode()
		n.EditData(os.RemoveAll)
		t.wait(0, 500)
		n.Start()
		return n.Name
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
	defer n.AllowExit()()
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

// damageDisk lets a node run on damaged files, where it must stop or be right.
// Then it is wiped, since damage that waits unseen on two nodes can lose anything.
func damageDisk(t *turn) string {
	n, what := t.anyNode(), ""
	defer n.AllowExit()()
	n.EditData(func(dir string) (err error) {
		what, err = t.damage(dir)
		return err
	})
	n.Start()
	if until(t.ctx, time.Second, func() bool { return !n.Up() }) {
		what += ", and it stopped"
	} else {
		ctx, cancel := context.WithTimeout(t.ctx, time.Second)
		defer cancel()
		_ = errors.Join(t.Client.TransferLeadership(ctx, n.Name), t.verify(ctx)) // They only give the damage its chance.
	}
	n.EditData(os.RemoveAll)
	n.Start()
	return n.Name + ": " + what
}

func (t *turn) damage(dir string) (what string, err error) {
	path := filepath.Join(dir, []string{"raft.db", "raft.journal"}[t.IntN(2)])
	if files, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "*")); len(files) > 0 && t.IntN(2) == 0 {
		path = files[t.IntN(len(files))]
	}
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		return filepath.Base(path) + " removed", os.RemoveAll(path)
	}
	switch t.IntN(4) {
	case 0:
		return filepath.Base(path) + " removed", os.Remove(path)
	case 1:
		return filepath.Base(path) + " cut short", os.Truncate(path, t.Int64N(int64(len(data))))
	}
	for range 1 + len(data)/20_000 {
		data[t.IntN(len(data))] ^= 1 << t.IntN(8)
	}
	return filepath.Base(path) + " with bits flipped", os.WriteFile(path, data, 0o600)
}
