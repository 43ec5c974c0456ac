package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// fullBatch is the most calls that a session sends at once.
	fullBatch = 1024
	// fullQueue is the most calls that wait in a session.
	fullQueue = 16 * fullBatch
)

// A load is callers that each write so many commands, wait, and do it again.
type load struct{ callers, commands int }

// A contest is one measure, with the load that each system gets for it. A session
// has one entry on its way at a time, so bare Raft gets one caller with entries as full.
type contest struct {
	title             string
	allot, etcd, bare load
	unit              unit
	target            target
}

var contests = map[string]contest{
	"latency": {"One caller: median latency", load{1, 1}, load{1, 1}, load{1, 1}, seconds, atMost(1.2)},
	"callers": {"64 callers: commands", load{64, 1}, load{64, 1}, load{1, 64}, perSecond, atLeast(3)},
	"queued":  {"Queued calls: commands", load{1, fullQueue}, load{1, transactionPuts}, load{1, fullBatch}, perSecond, atLeast(1)},
}

type writer func(ctx context.Context, commands int) error

// An entrant is one system in a contest, with a figure for each of its turns.
type entrant struct {
	name    string
	write   writer
	load    load
	target  target
	figures []float64
}

func measureCommits(ctx context.Context, l *lab, measures []string) (rows []row, err error) {
	const agents, frameworks = 1000, 100
	allot, _, err := startAllot(ctx, l, agents, frameworks)
	if err != nil {
		return nil, err
	}
	etcd, err := startEtcd(ctx, l, agents)
	if err != nil {
		return nil, err
	}
	bare, err := startBare(ctx, l)
	if err != nil {
		return nil, err
	}
	for _, name := range measures {
		c := contests[name]
		entrants := []*entrant{{write: allot.write, load: c.allot}}
		if etcd != nil {
			entrants = append(entrants, &entrant{name: "etcd", write: etcd.write, load: c.etcd, target: c.target})
		}
		if etcd != nil && c.etcd.commands > 1 {
			// A session keeps its calls in order, and these do not. But etcd then has as many commands on their way.
			many := load{fullBatch / c.etcd.commands, c.etcd.commands}
			entrants = append(entrants, &entrant{name: fmt.Sprintf("etcd, %d transactions at once", many.callers), write: etcd.write, load: many})
		}
		entrants = append(entrants, &entrant{name: "bare Raft", write: bare.write, load: c.bare})
		_, before, err := allot.settle(ctx)
		if err != nil {
			return nil, err
		}
		writesBefore := allot.writes.Load()
		if err := l.takeTurns(ctx, entrants, c.unit); err != nil {
			return nil, err
		}
		for _, e := range entrants[1:] {
			rows = append(rows, row{c.title, c.unit, median(entrants[0].figures), e.name, median(e.figures), e.target})
		}
		_, after, err := allot.settle(ctx)
		if err != nil {
			return nil, err
		}
		if c.unit == perSecond {
			perEntry := float64(allot.writes.Load()-writesBefore) / float64(after.AppliedIndex-before.AppliedIndex)
			rows = append(rows, row{title: c.title + " in an entry", unit: count, allot: perEntry})
		}
	}
	return rows, nil
}

// takeTurns draws the order anew in each round, since a turn can leave work behind
// that slows the next. In a rotation, that would mostly fall on the same system.
func (o options) takeTurns(ctx context.Context, entrants []*entrant, u unit) error {
	for range o.rounds {
		for _, i := range rand.Perm(len(entrants)) {
			e := entrants[i]
			figures, err := e.load.run(ctx, e.write, o.turn)
			if err != nil {
				return err
			}
			e.figures = append(e.figures, figures[u])
		}
	}
	return nil
}

// run returns the median latency and the rate of commands.
func (l load) run(ctx context.Context, write writer, turn time.Duration) (map[unit]float64, error) {
	latencies := make([][]float64, l.callers)
	callers, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for i := range latencies {
		callers.Go(func() error {
			for sent := time.Now(); latencies[i] == nil || sent.Sub(start) < turn; sent = time.Now() {
				if err := write(ctx, l.commands); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(sent).Seconds())
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		return nil, err
	}
	took, all := time.Since(start), slices.Concat(latencies...)
	return map[unit]float64{seconds: median(all), perSecond: float64(len(all)*l.commands) / took.Seconds()}, nil
}
