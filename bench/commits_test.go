package main

import (
	"context"
	"testing"
)

func TestEverySystemGetsTurnsRightAfterEveryOther(t *testing.T) {
	const systems, rounds = 4, 200
	var follows [systems][systems]bool
	var entrants []*entrant
	last := 0
	for i := range systems {
		entrants = append(entrants, &entrant{load: load{1, 1}, write: func(context.Context, int) error {
			follows[i][last], last = true, i
			return nil
		}})
	}
	if err := (options{rounds: rounds}).takeTurns(t.Context(), entrants, seconds); err != nil {
		t.Fatal(err)
	}
	for i, e := range entrants {
		if len(e.figures) != rounds {
			t.Errorf("system %d had %d turns, want %d", i, len(e.figures), rounds)
		}
		for j := range systems {
			if i != j && !follows[i][j] {
				t.Errorf("system %d never follows system %d", i, j)
			}
		}
	}
}
