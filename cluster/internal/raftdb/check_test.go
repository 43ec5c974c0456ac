package raftdb

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

var pageSize = os.Getpagesize()

// writtenFile returns a closed file with branches, overflows and free pages, what it holds, and its bytes.
func writtenFile(t *testing.T, open func(*testing.T, string) store) (path string, model held, file []byte) {
	path = tempPath(t)
	s, random := open(t, path), rand.New(rand.NewPCG(3, 0))
	for term := range uint64(2) {
		runTerm(t, s, &model, random, term+1, 25)
	}
	require.NoError(t, s.Close())
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, model, file
}

// reopen returns what a file holds, or why it is refused.
func reopen(t *testing.T, path string, file []byte) (held, error) {
	require.NoError(t, os.WriteFile(path, file, 0o600))
	db, err := Open(path)
	if err != nil {
		return held{}, err
	}
	defer func() { require.NoError(t, db.Close()) }()
	found, err := readAll(db)
	require.NoError(t, err)
	return found, nil
}

// A sweep damages one file in many ways, each of which must be refused or harmless.
type sweep struct {
	t       *testing.T
	path    string
	file    *os.File
	sound   []byte
	want    held
	refused int
}

func newSweep(t *testing.T, open func(*testing.T, string) store) *sweep {
	s := &sweep{t: t}
	s.path, s.want, s.sound = writtenFile(t, open)
	var err error
	s.file, err = os.OpenFile(s.path, os.O_WRONLY, 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, s.file.Close())
		require.NotZero(t, s.refused)
	})
	return s
}

// try opens the file as Open does, but to read only, which spares a sync and leaves the file as it is.
func (s *sweep) try(at int, damage ...byte) {
	_, err := s.file.WriteAt(damage, int64(at))
	require.NoError(s.t, err)
	if checked, err := check(s.path); err != nil {
		s.refused++
	} else {
		// With its freelist, bolt walks the pages as it does when it opens a file to write.
		bolt, err := bbolt.Open(s.path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
		require.NoError(s.t, err)
		found, err := readAll(newDB(bolt, checked.index))
		require.NoError(s.t, errors.Join(err, bolt.Close()))
		require.Equal(s.t, s.want, found, "%.16x at byte %d of page %d", damage, at%pageSize, at/pageSize)
	}
	_, err = s.file.WriteAt(s.sound[at:at+len(damage)], int64(at))
	require.NoError(s.t, err)
}

// pages returns the offsets of the pages in use, beginning with the meta pages.
func (s *sweep) pages() (offsets []int, root int) {
	file := bytes.NewReader(s.sound)
	m, _, err := readMetas(file, uint64(pageSize))
	require.NoError(s.t, err)
	w, err := newWalk(file, uint64(len(s.sound)), uint64(pageSize), m)
	require.NoError(s.t, err)
	require.NoError(s.t, w.bucket(m.root, nil, func(e element) error {
		return newContents(0).addBucket(w, e, []string{valuesBucket, logBucket})
	}))
	for id, used := range w.used {
		if id < 2 || used && native.Uint64(s.sound[id*pageSize:]) == uint64(id) {
			offsets = append(offsets, id*pageSize)
		}
	}
	return offsets, int(m.root) * pageSize
}

func (s *sweep) nudge(at int) {
	s.try(at, s.sound[at]-1)
	s.try(at, s.sound[at]^0x41)
}

func TestChangedByteIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	s, random := newSweep(t, openNew), rand.New(rand.NewPCG(1, 0))
	pages, root := s.pages()
	for _, page := range pages {
		length := pageHeaderSize + 2*elementSize
		if page == root || page < 2*pageSize {
			length = len(bytes.TrimRight(s.sound[page:page+pageSize], "\x00"))
		}
		for i := range min(length, 400) {
			s.nudge(page + i)
		}
		for range 30 {
			s.try(page+random.IntN(pageSize), byte(random.Uint32()))
		}
	}
	// Each field of an entry, with the code that claims the greatest length.
	entry := bytes.LastIndex(s.sound, encodeEntry(&s.want.Log[len(s.want.Log)-1]))
	for i := range 40 {
		s.try(entry+i, codeStr32)
	}
}

// A disk can lose a write, or put it in the wrong place. Free pages are earlier versions of those in use.
func TestReplacedPageIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	s := newSweep(t, openNew)
	pages, _ := s.pages()
	for _, page := range pages {
		s.try(page, make([]byte, pageSize)...)
		for from := 0; from <= slices.Max(pages); from += pageSize {
			other := bytes.Clone(s.sound[from : from+pageSize])
			copy(other, s.sound[page:page+8])
			s.try(page, other...)
		}
	}
}

func TestLostWriteOfTheRootPageIsRefused(t *testing.T) {
	t.Parallel()
	path, want, _ := writtenFile(t, openNew)
	s := openNew(t, path)
	next := want.Log[len(want.Log)-1].Index + 1
	for i := range uint64(8) {
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, s.StoreLog(&raft.Log{Index: next + i, Term: 2}))
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		// Only the meta page reaches the disk.
		copy(before, after[:2*pageSize])
		_, err = reopen(t, tempPath(t), before)
		require.ErrorContains(t, err, "it is damaged")
	}
	require.NoError(t, s.Close())
}

// Without a manifest, the pages' own consistency must tell.
func TestChangedHeaderInAnOlderReleasesFileIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	s := newSweep(t, openOlder)
	pages, _ := s.pages()
	for _, page := range pages {
		for i := range pageHeaderSize + 8 {
			s.nudge(page + i)
		}
		s.try(page+10, 0, 0)
	}
}

func TestTermBehindTheLogOrTheVoteInAnOlderReleasesFileIsRefused(t *testing.T) {
	t.Parallel()
	for _, terms := range []struct{ current, vote uint64 }{{1, 1}, {2, 3}} {
		path, _, _ := writtenFile(t, openNew)
		s := openOlder(t, path)
		require.NoError(t, errors.Join(s.SetUint64([]byte(CurrentTerm), terms.current), s.SetUint64([]byte(VoteTerm), terms.vote), s.Close()))
		_, err := Open(path)
		require.ErrorContains(t, err, "its term is behind")
	}
}

// A page may be read from the disk again at any time, long after the file was checked.
func TestDamageWhileOpenIsAnErrorOrHarmless(t *testing.T) {
	t.Parallel()
	s := newSweep(t, openNew)
	pages, _ := s.pages()
	const count, metaTransaction = 10, 64
	for _, page := range pages {
		for _, at := range []int{page + count, page + metaTransaction, page + pageSize/2} {
			s.tryWhileOpen(at, s.sound[at]-1)
		}
		// A wrong key sends bolt to the wrong page, where it does not find what it should delete.
		for _, entry := range s.want.Log {
			if at := bytes.Index(s.sound[page:page+pageSize], Uint64(entry.Index)); at >= 0 {
				s.tryWhileOpen(page+at+7, byte(entry.Index)^0x20)
			}
		}
	}
}

// tryWhileOpen damages an open file, and then has a new leader overrule half of its log.
func (s *sweep) tryWhileOpen(at int, damage byte) {
	_, err := s.file.WriteAt(s.sound, 0)
	require.NoError(s.t, err)
	checked, err := check(s.path)
	require.NoError(s.t, err)
	bolt, err := bbolt.Open(s.path, 0o600, &bbolt.Options{NoSync: true, NoFreelistSync: true, Logger: newCommitter()})
	require.NoError(s.t, err)
	db, want := newDB(bolt, checked.index), held{slices.Clone(s.want.Log), s.want.Values}
	_, err = s.file.WriteAt([]byte{damage}, int64(at))
	require.NoError(s.t, err)
	requireRightOrRefused := func() {
		for _, entry := range want.Log {
			var found raft.Log
			if err := db.GetLog(entry.Index, &found); err != nil {
				require.ErrorContains(s.t, err, "damaged", "byte %d", at)
			} else {
				require.Equal(s.t, entry, found, "byte %d", at)
			}
		}
	}
	requireRightOrRefused()

	var replaced []*raft.Log
	for i := len(want.Log) / 2; i < len(want.Log); i++ {
		want.Log[i].Term++
		replaced = append(replaced, &want.Log[i])
	}
	if db.DeleteRange(replaced[0].Index, math.MaxUint64) != nil || db.StoreLogs(replaced) != nil {
		s.refused++
		require.NoError(s.t, db.Close())
		return
	}
	requireRightOrRefused()

	// The writes may not have made the damage look sound.
	require.NoError(s.t, db.Close())
	if checked, err = check(s.path); err == nil {
		bolt, err = bbolt.Open(s.path, 0o600, &bbolt.Options{ReadOnly: true})
		require.NoError(s.t, err)
		found, err := readAll(newDB(bolt, checked.index))
		require.NoError(s.t, errors.Join(err, bolt.Close()))
		require.Equal(s.t, want, found, "byte %d", at)
	}
}

func TestAFailedWriteToADamagedFileIsAnError(t *testing.T) {
	t.Parallel()
	s := newSweep(t, openNew)
	db := openNew(t, s.path).(*DB)
	pages, _ := s.pages()
	oldest := pages[slices.IndexFunc(pages, func(page int) bool {
		return bytes.Contains(s.sound[page:page+pageSize], encodeEntry(&s.want.Log[0]))
	})]
	_, err := s.file.WriteAt([]byte{0xff}, int64(oldest+2))
	require.NoError(t, err)
	db.bolt.MaxSize = len(s.sound)

	next := &raft.Log{Index: s.want.Log[len(s.want.Log)-1].Index + 1, Term: 2, Data: make([]byte, 4*len(s.sound))}
	require.ErrorContains(t, db.StoreLog(next), "maximum")
	require.NoError(t, db.Close())
	s.try(oldest+2, 0xff)
}
