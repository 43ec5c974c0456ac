package nemesis

import (
	"bytes"
	"context"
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

// damageStopped has a node start from damaged files, on which it must stop or be right. It runs on them until it stops, or another fault wipes it.
func damageStopped(t *turn) string {
	n, what := t.victim(), ""
	if t.damaged == nil {
		t.damaged, t.forgive = n, n.AllowExit(testbed.Damage)
	}
	// A node that refuses its files before it has started Raft has done nothing, so it can have them back for another try.
	const tries = 6
	var sound fstest.MapFS
	var started func() bool
	for try := range tries {
		n.EditData(func(dir string) (err error) {
			if try == 0 {
				sound, err = filesIn(dir)
				started = n.Watch(chaos.NoteRaft)
			} else if !started() {
				err = putBack(dir, sound)
			}
			if err == nil {
				what, err = t.damage(dir)
			}
			return err
		})
		n.Start()
		if until(t.ctx, time.Second, func() bool { return started() || !n.Up() }); started() {
			break
		}
	}
	if what != "" && !n.Up() {
		what += ", and it stopped"
	} else if t.IntN(2) == 0 {
		ctx, cancel := context.WithTimeout(t.ctx, time.Second)
		defer cancel()
		_ = t.Client.TransferLeadership(ctx, n.Name) // It only gives the damage its chance.
	}
	return describeIf(what != "", n.Name+": "+what)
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

// damage changes any one file. Pages and sectors keep their counts and offsets at their starts, so it often aims there.
func (t *turn) damage(dir string) (what string, err error) {
	top, _ := filepath.Glob(filepath.Join(dir, "[pr]*")) // The patterns are well formed.
	inSnapshots, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "*"))
	if len(top) == 0 {
		return "", nil
	}
	path := top[t.IntN(len(top))]
	if len(inSnapshots) > 0 && t.IntN(3) == 0 {
		path = inSnapshots[t.IntN(len(inSnapshots))]
	}
	name := filepath.Base(path)
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		return "", err
	}
	const sector, page = 512, 4096
	at := t.IntN(1 + t.IntN(len(data)))
	switch t.IntN(8) {
	case 0:
		return name + " removed", os.Remove(path)
	case 1:
		return fmt.Sprint(name, " cut short at ", at), os.Truncate(path, int64(at))
	case 2:
		at -= at % sector
		zeroed := data[at:min(at+sector, len(data))]
		if what = "zeros"; len(bytes.Trim(zeroed, "\x00")) == 0 {
			return "", nil
		}
		clear(zeroed)
	case 3, 4:
		at, what = min(at-at%page+2*t.IntN(8), len(data)-1), "one less"
		data[at]--
	default:
		what = "a bit flipped"
		data[at] ^= 1 << t.IntN(8)
	}
	return fmt.Sprint(name, " has ", what, " at ", at), os.WriteFile(path, data, 0o600)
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
