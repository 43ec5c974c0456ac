package raftdb

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openJournaled(t testing.TB, path string) *DB {
	db, err := Open(path)
	require.NoError(t, err)
	db.bolt.NoSync = true
	require.NoError(t, db.StartJournal())
	return db
}

// files is the contents of raft.db and of its journal.
type files struct{ bolt, journal []byte }

func filesOf(t testing.TB, db *DB) files {
	bolt, boltErr := os.ReadFile(db.bolt.Path())
	journal, err := os.ReadFile(db.journalPath())
	require.NoError(t, errors.Join(boltErr, err))
	return files{bolt, journal}
}

func (f files) open(t testing.TB, dir string) (held, error) {
	path := filepath.Join(dir, "raft.db")
	require.NoError(t, errors.Join(os.WriteFile(path, f.bolt, 0o600), os.WriteFile(filepath.Join(dir, JournalFile), f.journal, 0o600)))
	db, err := Open(path)
	if err != nil {
		return held{}, err
	}
	found, err := readAll(db)
	return found, errors.Join(err, db.Close())
}

// appendEach appends entries of some sizes, and returns the files after each and the log at the end.
func appendEach(t testing.TB, sizes ...int) (after []files, log []raft.Log) {
	db := openJournaled(t, filepath.Join(t.TempDir(), "raft.db"))
	for i, size := range sizes {
		log = append(log, raft.Log{Index: uint64(i + 1), Term: 1, Data: bytes.Repeat([]byte{byte(i)}, size)})
		require.NoError(t, db.StoreLog(&log[i]))
		after = append(after, filesOf(t, db))
	}
	require.NoError(t, db.Close())
	return after, log
}

func TestJournalHoldsWhatBoltAloneWould(t *testing.T) {
	t.Parallel()
	path, random := tempPath(t), rand.New(rand.NewPCG(1, 0))
	var model held
	for term := range uint64(6) {
		db := openJournaled(t, path)
		found, err := readAll(db)
		require.NoError(t, err)
		require.Equal(t, model.Log, found.Log)

		runTerm(t, db, &model, random, term+1, 40)
		require.NotEmpty(t, db.index.Load().recent)
		found, err = readAll(db)
		require.NoError(t, err)
		require.Equal(t, model, found)

		for _, count := range []int{0, 3, len(model.Log) - 1, len(model.Log)} {
			last, taken := model.Log[len(model.Log)-1].Index, 0
			lowest, err := db.Back(last, func(int) bool { taken++; return taken <= count })
			require.NoError(t, err)
			require.Equal(t, last+1-uint64(count), lowest)
		}
		require.NoError(t, db.Close())
	}
}

func TestFullJournalIsStoredInBoltAndUsedAgain(t *testing.T) {
	t.Parallel()
	const third = journalSectors * sectorSize / 3
	after, log := appendEach(t, 1, third, third, third, 1, 4*third, third)
	for i, journaled := range []bool{true, true, false, true, false, true} {
		assert.Equal(t, journaled, bytes.Equal(after[i].bolt, after[i+1].bolt), "append %d", i+1)
		found, err := after[i+1].open(t, t.TempDir())
		require.NoError(t, err)
		require.Equal(t, log[:i+2], found.Log)
	}
}

func TestAppendThatWasCutShortIsDroppedWhole(t *testing.T) {
	t.Parallel()
	after, log := appendEach(t, 1, 700, 1200)
	const first, sectors = 2, 3
	for survived := range 1 << sectors {
		torn := files{after[1].bolt, bytes.Clone(after[1].journal)}
		for i := range sectors {
			if at := (first + i) * sectorSize; survived>>i&1 == 1 {
				copy(torn.journal[at:at+sectorSize], after[2].journal[at:])
			}
		}
		found, err := torn.open(t, t.TempDir())
		require.NoError(t, err)
		require.Equal(t, log[:2+survived/(1<<sectors-1)], found.Log, "sectors %03b", survived)
	}
}

func TestDamagedJournalIsRefused(t *testing.T) {
	t.Parallel()
	after, _ := appendEach(t, 1, 700, 1200, journalSectors*sectorSize, 1)
	others, _ := appendEach(t, 1, 700, 1200)
	whole := after[2]
	with := func(at int, data []byte) files {
		return files{whole.bolt, slices.Concat(whole.journal[:at], data, whole.journal[at+len(data):])}
	}
	const last = 4 * sectorSize
	for name, damage := range map[string]files{
		"a bit of the last append":    with(last+20, []byte{whole.journal[last+20] ^ 1}),
		"a sector of zeros":           with(last, make([]byte, sectorSize)),
		"a sector in the wrong place": with(last, whole.journal[last+sectorSize:][:sectorSize]),
		"an old first sector":         with(0, after[0].journal[:sectorSize]),
		"an old second sector":        with(sectorSize, after[0].journal[sectorSize:][:sectorSize]),
		"a short file":                {whole.bolt, whole.journal[:last]},
		"another node's journal":      {whole.bolt, others[2].journal},
		"an old raft.db":              {whole.bolt, after[4].journal},
	} {
		_, err := damage.open(t, t.TempDir())
		assert.ErrorContains(t, err, "it is damaged", name)
	}
}

func TestMissingJournalIsRefusedAndCanBePutBack(t *testing.T) {
	t.Parallel()
	after, log := appendEach(t, 1, 1)
	path := tempPath(t)
	require.NoError(t, os.WriteFile(path, after[1].bolt, 0o600))
	_, err := Open(path)
	require.ErrorIs(t, err, os.ErrNotExist)

	refused, err := os.ReadFile(path)
	require.NoError(t, err)
	found, err := files{refused, after[1].journal}.open(t, filepath.Dir(path))
	require.NoError(t, err)
	assert.Equal(t, log, found.Log)
}

func TestDamageWhereNoAppendReachesIsHarmless(t *testing.T) {
	t.Parallel()
	after, log := appendEach(t, 1, 700)
	for _, sector := range []int{3, journalSectors - 1} {
		after[1].journal[sector*sectorSize] ^= 1
	}
	found, err := after[1].open(t, t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, log, found.Log)
}

// An older release writes to the file before it learns that it cannot use it.
func TestJournalOutlastsStartsOfAnOlderRelease(t *testing.T) {
	t.Parallel()
	after, log := appendEach(t, 1, 1, 1)
	for starts := range 4 {
		path := tempPath(t)
		require.NoError(t, os.WriteFile(path, after[2].bolt, 0o600))
		for range starts {
			require.NoError(t, openOlder(t, path).Close())
		}
		touched, err := os.ReadFile(path)
		require.NoError(t, err)
		found, err := files{touched, after[2].journal}.open(t, t.TempDir())
		require.NoError(t, err)
		assert.Equal(t, log, found.Log, "after %d starts", starts)
	}
}

// The sectors get good checksums, since that is what lets the rest of the reader run.
func FuzzJournal(f *testing.F) {
	after, _ := appendEach(f, 1, 700, 1)
	f.Add(after[2].journal[:3*sectorSize])
	f.Fuzz(func(t *testing.T, sectors []byte) {
		data := make([]byte, journalSectors*sectorSize)
		copy(data, sectors)
		j := &journal{transaction: be.Uint64(data)}
		for position := range uint32(journalSectors) {
			sector := data[position*sectorSize:][:sectorSize]
			be.PutUint32(sector[sectorSize-4:], j.checksum(position, sector))
		}
		records, _ := j.read(data)
		for _, r := range records {
			_, err := decodeEntry(r.index, r.value)
			require.NoError(t, err)
		}
	})
}
