package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot/api"
)

const (
	// fullBatch is the most calls that a session sends at once.
	fullBatch = 1024
	// fullQueue is the most calls that wait in a session.
	fullQueue = 16 * fullBatch
)

// A load is callers that each write so many commands, wait, and do it again.
type load struct{ callers, commands int }

// A contest is one measure, with the load that each system gets for it.
// Bare Raft has a caller for each batch that a session has on its way, with entries as full.
type contest struct {
	title             string
	allot, etcd, bare load
	unit              unit
	// These are the targets against etcd, against etcd with several transactions at once, and against bare Raft.
	ofEtcd, ofEtcdAtOnce, ofBare target
}

var contests = map[string]contest{
	"latency": {title: "One caller's latency", allot: load{1, 1}, etcd: load{1, 1}, bare: load{1, 1}, unit: seconds, ofEtcd: target{ceiling, 1.2, 1}},
	"callers": {title: "64 callers", allot: load{64, 1}, etcd: load{64, 1}, bare: load{1, 64}, unit: perSecond, ofEtcd: target{floor, 3, 4}},
	"queued": {
		title: "Queued calls", allot: load{1, fullQueue}, etcd: load{1, transactionPuts}, bare: load{api.Window, fullBatch}, unit: perSecond,
		ofEtcdAtOnce: atLeast(2), ofBare: target{sense: floor, aim: 0.5},
	},
}

type writer func(ctx context.Context, commands int) error

// errSpent is from a writer that has too few commands left, and has sent none. It ends the turn.
var errSpent = errors.New("the commands for this turn have been sent")

// An entrant is one system in a contest, with a figure for each of its turns.
type entrant struct {
	name    string
	prepare func(context.Context) error // if set, it runs before each turn and is not timed
	write   writer
	load    load
	target  target
	figures []float64
}

// writeKinds names what [startWriters] returns.
var writeKinds = [...]string{"unchanged totals", "accepts and releases"}

const commitAgents = 1000

// startWriters gives each kind of write a cluster of its own.
func startWriters(ctx context.Context, l *lab, binary string) (writers [len(writeKinds)]entrant, err error) {
	c, _, err := startAllot(ctx, l, binary, commitAgents, commitAgents/10)
	if err != nil {
		return writers, err
	}
	m, err := startMix(ctx, l, binary)
	return [...]entrant{{write: c.write}, {prepare: m.prepare, write: m.write}}, err
}

func measureCommits(ctx context.Context, l *lab, measures []string) (rows []row, err error) {
	present, err := startWriters(ctx, l, l.allot)
	if err != nil {
		return nil, err
	}
	var earlier [len(writeKinds)]entrant
	if l.earlier != "" {
		if earlier, err = startWriters(ctx, l, l.earlier); err != nil {
			return nil, err
		}
	}
	etcd, err := startEtcd(ctx, l, commitAgents)
	if err != nil {
		return nil, err
	}
	bare, err := startBare(ctx, l)
	if err != nil {
		return nil, err
	}
	for _, name := range measures {
		c := contests[name]
		others := c.others(etcd, bare)
		entrants := slices.Clone(others)
		for i := range writeKinds {
			present[i].load, present[i].figures = c.allot, nil
			entrants = append(entrants, &present[i])
			if l.earlier != "" {
				earlier[i].name, earlier[i].load, earlier[i].figures = earlierCommit, c.allot, nil
				entrants = append(entrants, &earlier[i])
			}
		}
		if err := l.takeTurns(ctx, entrants, c.unit); err != nil {
			return nil, err
		}
		for i, kind := range writeKinds {
			for _, e := range append(others, &earlier[i]) {
				if e.figures != nil {
					rows = append(rows, present[i].against(e, c.title+", "+kind, c.unit))
				}
			}
		}
	}
	return rows, nil
}

// others are the entrants that are not Allot. etcd may be nil.
func (c contest) others(etcd *etcdCluster, bare bareLeader) (entrants []*entrant) {
	if etcd != nil {
		entrants = append(entrants, &entrant{name: "etcd", write: etcd.write, load: c.etcd, target: c.ofEtcd})
	}
	if etcd != nil && c.etcd.commands > 1 {
		// A session keeps its calls in order, and these do not.
		many := load{fullBatch / c.etcd.commands, c.etcd.commands}
		entrants = append(entrants, &entrant{name: fmt.Sprintf("etcd, %d transactions at once", many.callers), write: etcd.write, load: many, target: c.ofEtcdAtOnce})
	}
	return append(entrants, &entrant{name: "bare Raft", write: bare.write, load: c.bare, target: c.ofBare})
}

func (e *entrant) against(other *entrant, title string, u unit) row {
	return row{title, u, median(e.figures), other.name, median(other.figures), other.target}
}

// takeTurns draws the order anew in each round, since a turn can leave work behind
// that slows the next. In a rotation, that would mostly fall on the same system.
func (o options) takeTurns(ctx context.Context, entrants []*entrant, u unit) error {
	for range o.rounds {
		for _, i := range rand.Perm(len(entrants)) {
			e := entrants[i]
			if e.prepare != nil {
				if err := e.prepare(ctx); err != nil {
					return err
				}
			}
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
				if err := write(ctx, l.commands); errors.Is(err, errSpent) {
					return nil
				} else if err != nil {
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
