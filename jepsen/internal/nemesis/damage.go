package nemesis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// nodeToDamage returns one that must from now on either stop or be right. It runs until it stops, or another fault wipes it.
func (t *turn) nodeToDamage() *testbed.Node {
	n := t.victim()
	if t.damaged == nil {
		t.damaged, t.forgive = n, n.AllowExit(testbed.Damage)
	}
	return n
}

// sometimesLead gives a node's damage its chance to spread.
func (t *turn) sometimesLead(n *testbed.Node) {
	if t.IntN(2) == 0 {
		ctx, cancel := context.WithTimeout(t.ctx, time.Second)
		defer cancel()
		_ = t.Client.TransferLeadership(ctx, n.Name) // Another fault may prevent it.
	}
}

// damageRunning changes files long after the node has checked them.
func damageRunning(t *turn) string {
	n, done := t.nodeToDamage(), []string(nil)
	for range 1 + t.IntN(6) {
		n.EditLiveData(func(dir string) error {
			what, err := t.damageInPlace(t.anyFile(dir))
			if what != "" {
				done = append(done, what)
			}
			return err
		})
		t.wait(0, 200)
	}
	t.sometimesLead(n)
	return describeIf(done != nil, n.Name+": "+strings.Join(done, ", "))
}

// damageStopped has a node start from damaged files.
func damageStopped(t *turn) string {
	n, what := t.nodeToDamage(), ""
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
				what, err = t.damage(t.anyFile(dir))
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
	} else {
		t.sometimesLead(n)
	}
	return describeIf(what != "", n.Name+": "+what)
}

// anyFile returns "" if there is none.
func (t *turn) anyFile(dir string) string {
	files, _ := filepath.Glob(filepath.Join(dir, "[pr]*")) // The patterns are well formed.
	if inSnapshots, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "*")); len(inSnapshots) > 0 && t.IntN(3) == 0 {
		files = inSnapshots
	}
	if len(files) == 0 {
		return ""
	}
	return files[t.IntN(len(files))]
}

// damage describes what it did to a file, or returns "" if there was nothing to damage.
func (t *turn) damage(path string) (what string, err error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return "", unlessMissing(err)
	}
	switch t.IntN(8) {
	case 0:
		return info.Name() + " removed", os.Remove(path)
	case 1:
		at := t.offset(int(info.Size()))
		return fmt.Sprint(info.Name(), " cut short at ", at), os.Truncate(path, int64(at))
	}
	return t.damageInPlace(path)
}

// offset favours the start of a file, which is the part in use.
func (t *turn) offset(size int) int { return t.IntN(1 + t.IntN(size)) }

// damageInPlace writes no byte that it does not damage. Pages keep their counts at their starts, so it often aims there.
func (t *turn) damageInPlace(path string) (what string, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", unlessMissing(err)
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil || len(data) == 0 {
		return "", err
	}
	const sector, page = 512, 4096
	at := t.offset(len(data))
	what, damage := "a bit flipped", []byte{data[at] ^ 1<<t.IntN(8)}
	switch t.IntN(6) {
	case 0:
		if t.IntN(4) == 0 {
			at = min(t.IntN(2)*page, len(data)-1) // Bolt's meta pages are there.
		}
		at -= at % sector
		what, damage = "zeros", make([]byte, min(sector, len(data)-at))
	case 1, 2:
		at = min(at-at%page+2*t.IntN(8), len(data)-1)
		what, damage = "one less", []byte{data[at] - 1}
	}
	_, err = file.WriteAt(damage, int64(at))
	return describeIf(!bytes.HasPrefix(data[at:], damage), fmt.Sprint(filepath.Base(path), " has ", what, " at ", at)), err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
