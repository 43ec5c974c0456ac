package main

import (
	"context"
	"fmt"

	"github.com/allot/allot/trace/workload"
)

// measureConstraints gives each framework a text_equals of its own. The earlier commit is left out, since one of its cycles takes 40 s.
func measureConstraints(ctx context.Context, l *lab, _ []string) (rows []row, err error) {
	agents, frameworks := 50_000/l.shrink, 6000/l.shrink
	cases := []struct {
		title  string
		build  func(agents, frameworks int) workload.Workload
		target target
	}{
		{"a rack that no agent is in", workload.Unmatched, target{ceiling, 2, 1}},
		{"a serial number that no agent has", workload.UnmatchedSerials, target{ceiling, 2, 1}},
		{"one agent's hostname", workload.OneHostEach, target{}},
	}
	runs := []replayRun{{l.allot, workload.Unconstrained(agents, frameworks)}}
	for _, c := range cases {
		runs = append(runs, replayRun{l.allot, c.build(agents, frameworks)})
	}
	costs, err := l.replayInTurn(ctx, l.rounds, runs...)
	if err != nil {
		return nil, err
	}
	for i, c := range cases {
		title := fmt.Sprintf("%d frameworks on %d agents each ask for %s: mean cycle", frameworks, agents, c.title)
		rows = append(rows, row{title, seconds, costs[i+1].meanCycle, "no constraints", costs[0].meanCycle, c.target})
	}
	return rows, nil
}
