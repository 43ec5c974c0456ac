package nemesis

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
	"time"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// lossFaults each cost one node its data.
var lossFaults = []fault{
	{name: "damaged-disk", costsACopy: true, do: damageStopped},
	{name: "decaying-disk", costsACopy: true, do: damageRunning},
	{name: "rolled-back-disk", costsACopy: true, do: rollBack},
	{name: "second-cluster", costsACopy: true, do: startAlone},
	{name: "wipe", costsACopy: true, do: func(t *turn) string {
		n := t.victim()
		t.wipe(n)
		t.wait(0, 500)
		n.Start()
		return n.Name
	}},
}

// victim returns a node whose data may be lost.
func (t *turn) victim() *testbed.Node {
	n := t.anyNode()
	if t.damaged != nil {
		return t.damaged
	}
	return n
}

func (n *Nemesis) wipe(node *testbed.Node, orders ...func(*chaos.Orders)) {
	node.EditData(os.RemoveAll, orders...)
	if node == n.damaged {
		n.forgive()
		n.damaged = nil
	}
}

func putBack(dir string, files fstest.MapFS) error {
	return errors.Join(os.RemoveAll(dir), os.CopyFS(dir, files))
}

func filesIn(dir string) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // The node was killed before it had made its directory.
		} else if err == nil && !entry.IsDir() {
			files[name] = new(fstest.MapFile)
			files[name].Data, err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	})
}

// rollBack puts back an earlier copy of a node's directory. If no peer can tell the node of that, it is wiped instead.
func rollBack(t *turn) string {
	n := t.anyNode()
	if t.damaged != nil {
		return ""
	}
	var old fstest.MapFS
	n.EditData(func(dir string) (err error) {
		old, err = filesIn(dir)
		return err
	})
	n.Start()
	t.wait(1200, 2400)
	told := n.Watch(chaos.NoteTold)
	n.EditData(func(dir string) error { return putBack(dir, old) }, func(o *chaos.Orders) { o.OldCopy = true })
	n.Start()
	if !until(t.ctx, 2*time.Second, told) {
		t.wipe(n, func(o *chaos.Orders) { o.OldCopy = false })
		n.Start()
		return ""
	}
	t.waitAWhile()
	n.Order(func(o *chaos.Orders) { o.OldCopy = false })
	return n.Name
}

// startAlone empties a member and starts it without its peers, so that it forms a cluster of its own. It must stop once a
// member reaches it. Until then both clusters may serve, so it is kept from the clients.
func startAlone(t *turn) string {
	n := t.victim()
	defer n.AllowExit(testbed.Displaced)()
	defer t.Bed.Network.Impose(&testbed.Rule{Covers: withClients(n), Cut: 1})()
	t.wipe(n, func(o *chaos.Orders) { o.Alone = true })
	displaced := n.Watch(string(testbed.Displaced))
	if !until(t.ctx, t.Patience/2, func() bool { n.Start(); return displaced() }) && t.ctx.Err() == nil {
		t.Recorder.Mishap(fmt.Sprintf("at %v, %s still serves a second cluster at a member's address", t.Recorder.Now(), n.Name))
	}
	t.wipe(n, func(o *chaos.Orders) { o.Alone = false })
	n.Start()
	return n.Name
}
