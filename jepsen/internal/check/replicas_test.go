package check

import (
	"io"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/jepsen/internal/history"
)

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	entry := history.Applied{Index: 4, Term: 2, Data: []byte("x"), Now: time.Second, WriteEffects: writing("e"), WriteState: writing("s")}
	store := history.Store{Last: 4, VoteTerm: 2, Candidate: "n1", Self: "n2", Covered: maps.All(map[uint64]uint64{4: 2})}
	for violation, change := range map[string]func(*history.Applied, *history.Store){
		"":                     func(*history.Applied, *history.Store) {},
		"another of term 2":    func(a *history.Applied, _ *history.Store) { a.Data = nil },
		"different results":    func(a *history.Applied, _ *history.Store) { a.WriteEffects = writing("") },
		"different states":     func(a *history.Applied, _ *history.Store) { a.WriteState = writing("") },
		"cluster time is 1h":   func(a *history.Applied, _ *history.Store) { a.Index, a.Now = 6, time.Hour },
		"a log that ends at 3": func(_ *history.Applied, s *history.Store) { s.Last = 3 },
		"did not stand":        func(_ *history.Applied, s *history.Store) { s.VoteTerm = 3 },
		"entry 4 of term 1":    func(_ *history.Applied, s *history.Store) { s.Covered = maps.All(map[uint64]uint64{4: 1}) },
	} {
		r, second, opened := NewReplicas(1), entry, store
		change(&second, &opened)
		r.Stood(2, "n1")
		r.Stored("n2", 4, 2)
		r.Stored("n2", 5, 2) // It was never committed, so it may go.
		r.Applied("n1", entry, time.Second)
		r.Applied("n2", second, time.Minute)
		r.Opened("n2", opened)
		if violation == "" {
			assert.True(t, r.Passed(), r.Violations)
		} else if assert.Len(t, r.Violations, 1, violation) {
			assert.Contains(t, r.Violations[0], violation)
		}
	}
}

func TestARolledBackNodeMayVoteOnlyOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	r := NewReplicas(1)
	r.Stored("n1", 4, 2)
	r.Applied("n1", history.Applied{Index: 4, Term: 2, WriteEffects: writing(""), WriteState: writing("")}, 0)
	r.RolledBack("n1", 3)
	r.Opened("n1", history.Store{Last: 3, Covered: maps.All(map[uint64]uint64{})})
	r.Voted("n1", 3, "n2", 4)
	assert.True(t, r.Passed())
	r.Voted("n1", 4, "n2", 3)
	assert.False(t, r.Passed())
}

func TestAVoteIsCastOnceAndKept(t *testing.T) {
	t.Parallel()
	r := NewReplicas(1)
	r.Voted("n1", 3, "n2", 0)
	r.Voted("n1", 3, "n2", 0)
	assert.True(t, r.Passed())
	r.Voted("n1", 3, "n3", 0)
	r.Opened("n1", history.Store{Covered: maps.All(map[uint64]uint64{})})
	assert.Len(t, r.Violations, 2)
}
