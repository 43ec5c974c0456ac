package simulation

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/allot/allot/jepsen/chaos"
)

// A disk keeps a tree of files, each as it is and as it was last synced. Bolt
// maps its file, so while a server runs the tree is also in a real directory.
type disk struct {
	root *file

	dir    string // empty unless it is mounted
	inodes map[uint64]*file
	pins   []*os.File // keep the numbers of inodes from being used again
}

// A file is a regular one, or a directory if it has entries.
type file struct {
	live, synced contents // live is as of the last unmount
	// paged says that it is written only by pwrite, so that the writes are all that has changed since it was synced.
	paged  bool
	writes []write
	// Syncs may overlap, so they are numbered.
	syncsBegun, lastSync int
}

type contents struct {
	data    []byte
	entries map[string]*file
}

type write struct {
	offset     int
	data       []byte
	syncsBegun int // before it
}

const sectorSize = 512

func newDirectory() *file {
	return &file{live: contents{entries: map[string]*file{}}, synced: contents{entries: map[string]*file{}}}
}

func (f *file) isDirectory() bool { return f.live.entries != nil }

// mount writes the tree to a new directory. So whatever an earlier server still does, it does elsewhere.
func (d *disk) mount(parent string) (err error) {
	if d.dir, err = os.MkdirTemp(parent, ""); err != nil {
		return err
	}
	d.inodes = map[uint64]*file{}
	return d.write(d.dir, d.root)
}

func (d *disk) write(path string, f *file) (err error) {
	if f.isDirectory() {
		err = os.MkdirAll(path, 0o700)
	} else {
		err = os.WriteFile(path, f.live.data, 0o600)
	}
	for name, child := range f.live.entries {
		err = errors.Join(err, d.write(filepath.Join(path, name), child))
	}
	if err == nil {
		_, err = d.pin(path, f)
	}
	return err
}

// pin ties the inode at a path to a file, or to a new one if that is nil.
func (d *disk) pin(path string, f *file) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d.pins = append(d.pins, handle)
	info, err := handle.Stat()
	switch {
	case err != nil:
		return nil, err
	case f == nil && info.IsDir():
		f = newDirectory()
	case f == nil:
		f = new(file)
	}
	d.inodes[info.Sys().(*syscall.Stat_t).Ino] = f
	return f, nil
}

func (d *disk) fileAt(path string) (*file, error) {
	var status syscall.Stat_t
	if err := syscall.Stat(path, &status); err != nil || d.inodes[status.Ino] != nil {
		return d.inodes[status.Ino], err
	}
	return d.pin(path, nil)
}

func (d *disk) fileOf(fd int) (_ *file, size int, err error) {
	var status syscall.Stat_t
	err = syscall.Fstat(fd, &status)
	f := d.inodes[status.Ino]
	if f == nil && err == nil {
		f, err = d.pin(chaos.PathOf(fd), nil)
	}
	return f, int(status.Size), err
}

// read returns what is at a path now.
func (d *disk) read(path string, f *file) (c contents, err error) {
	if !f.isDirectory() {
		c.data, err = os.ReadFile(path)
		return c, err
	}
	names, err := os.ReadDir(path)
	c.entries = map[string]*file{}
	for _, name := range names {
		if c.entries[name.Name()], err = d.fileAt(filepath.Join(path, name.Name())); err != nil {
			break
		}
	}
	return c, err
}

// unmount takes the tree back from its directory, and leaves that for the caller to remove.
func (d *disk) unmount() error {
	err := d.readTree(d.dir, d.root)
	for _, handle := range d.pins {
		err = errors.Join(err, handle.Close())
	}
	d.dir, d.inodes, d.pins = "", nil, nil
	return err
}

func (d *disk) readTree(path string, f *file) (err error) {
	if f.live, err = d.read(path, f); err != nil {
		return err
	}
	for name, child := range f.live.entries {
		err = errors.Join(err, d.readTree(filepath.Join(path, name), child))
	}
	return err
}

func (d *disk) noteWrite(fd int, data []byte, offset int) error {
	f, _, err := d.fileOf(fd)
	if err != nil {
		return err
	}
	// A file that is never synced would gather writes without end.
	const mostWrites = 64
	if len(f.writes) >= mostWrites {
		f.writes = slices.DeleteFunc(f.writes, func(w write) bool { return w.offset == offset && len(w.data) <= len(data) })
	}
	f.paged, f.writes = true, append(f.writes, write{offset, slices.Clone(data), f.syncsBegun})
	return nil
}

// beginSync returns the function that ends the sync. What changes in between is not synced.
func (d *disk) beginSync(fd int) (end func(), err error) {
	f, size, err := d.fileOf(fd)
	if err != nil {
		return nil, err
	}
	f.syncsBegun++
	number := f.syncsBegun
	if !f.paged {
		now, err := d.read(chaos.PathOf(fd), f)
		return func() {
			if number > f.lastSync {
				f.synced, f.lastSync = now, number
			}
		}, err
	}
	return func() {
		for len(f.writes) > 0 && f.writes[0].syncsBegun < number {
			f.synced.put(f.writes[0])
			f.writes = f.writes[1:]
		}
		f.synced.resize(size)
	}, nil
}

func (c *contents) resize(size int) {
	c.data = append(c.data, make([]byte, max(0, size-len(c.data)))...)[:size]
}

func (c *contents) put(w write) {
	c.resize(max(len(c.data), w.offset+len(w.data)))
	copy(c.data[w.offset:], w.data)
}

// cutPower keeps what was synced, and with some chance each of these: a sector that was
// written in place, the start of what was written in sequence, and a directory's changes.
func (f *file) cutPower(chance float64) {
	switch survives := rand.Float64() < chance; {
	case f.paged:
		for _, w := range f.writes {
			for len(w.data) > 0 {
				n := min(len(w.data), sectorSize-w.offset%sectorSize)
				if rand.Float64() < chance {
					f.synced.put(write{offset: w.offset, data: w.data[:n]})
				}
				w.offset, w.data = w.offset+n, w.data[n:]
			}
		}
	case survives && f.isDirectory():
		f.synced = f.live
	case survives && len(f.live.data) > len(f.synced.data):
		f.synced.data = f.live.data[:len(f.synced.data)+rand.IntN(len(f.live.data)-len(f.synced.data)+1)]
	}
	f.live, f.writes = contents{slices.Clone(f.synced.data), f.synced.entries}, nil
	for _, name := range slices.Sorted(maps.Keys(f.live.entries)) {
		f.live.entries[name].cutPower(chance)
	}
}

// settle takes all that is live to be synced.
func (f *file) settle() {
	f.synced, f.writes = contents{slices.Clone(f.live.data), f.live.entries}, nil
	for _, child := range f.live.entries {
		child.settle()
	}
}
