package simulation

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writtenDisk has a synced file, two sectors of which were then overwritten, and another that only its own sync has seen.
func writtenDisk(t *testing.T) *disk {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("a disk needs Linux")
	}
	d := &disk{root: newDirectory()}
	require.NoError(t, d.mount(t.TempDir()))
	open := func(name string, flag int) *os.File {
		f, err := os.OpenFile(filepath.Join(d.dir, name), flag, 0o600)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, f.Close()) })
		return f
	}
	beginSync := func(f *os.File) (end func()) {
		end, err := d.beginSync(int(f.Fd()))
		require.NoError(t, err)
		return end
	}
	paged := open("paged", os.O_RDWR|os.O_CREATE)
	write := func(b byte) {
		data := bytes.Repeat([]byte{b}, 2*sectorSize)
		require.NoError(t, d.noteWrite(int(paged.Fd()), data, 0))
		_, err := paged.WriteAt(data, 0)
		require.NoError(t, err)
	}
	write('a')
	endFile, endDirectory := beginSync(paged), beginSync(open(".", os.O_RDONLY))
	write('b')
	beginSync(open("unlisted", os.O_RDWR|os.O_CREATE))()
	endFile()
	endDirectory()
	require.NoError(t, d.unmount())
	return d
}

func TestAKillLosesNothingAndAPowerCutAllThatWasNotSynced(t *testing.T) {
	d := writtenDisk(t)
	assert.Equal(t, bytes.Repeat([]byte{'b'}, 2*sectorSize), d.root.live.entries["paged"].live.data)
	assert.Contains(t, d.root.live.entries, "unlisted")

	require.NoError(t, d.mount(t.TempDir())) // A start syncs nothing.
	require.NoError(t, d.unmount())
	d.root.cutPower(0)
	assert.Equal(t, bytes.Repeat([]byte{'a'}, 2*sectorSize), d.root.live.entries["paged"].live.data)
	assert.NotContains(t, d.root.live.entries, "unlisted")
}

func TestAPowerCutTearsAWriteOnlyBetweenSectors(t *testing.T) {
	seen := map[string]bool{}
	for tries := 0; len(seen) < 4; tries++ {
		require.Less(t, tries, 200, "only %v", seen)
		d := writtenDisk(t)
		d.root.cutPower(0.5)
		data := d.root.live.entries["paged"].live.data
		require.Equal(t, append(bytes.Repeat(data[:1], sectorSize), bytes.Repeat(data[sectorSize:][:1], sectorSize)...), data)
		seen[string([]byte{data[0], data[sectorSize]})] = true
	}
}
