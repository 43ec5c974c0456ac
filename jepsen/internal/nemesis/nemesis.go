// Package nemesis injects faults into a testbed, by a schedule that a seed fixes.
package nemesis

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
	"github.com/allot/allot/jepsen/internal/testbed"
)

// A fault is injected, lasts for a while, and is undone. Its function describes what took effect, or
// returns "" if nothing did.
type fault struct {
	name string
	do   func(*turn) string
	// costsACopy marks those that lose one node's data. Two of them at once may lose what was acknowledged.
	costsACopy bool
}

var faults = slices.Concat(processFaults, networkFaults, storageFaults, lossFaults, memberFaults)

// Names lists the faults.
func Names() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

// A Nemesis injects the faults. It also acts as the operator who repairs the cluster afterwards.
type Nemesis struct {
	Bed      *testbed.Testbed
	Client   *client.Client
	Recorder *history.Recorder
	// Patience is how long a cluster without faults may take to be whole again.
	Patience time.Duration
	// Dense halves the lengths of faults and of the pauses between them, and lets more of them overlap.
	Dense bool

	// damaged runs on damaged files, and may stop at any time, until forgive is called. No other node's data may be lost meanwhile.
	// Only a fault that costs a copy and the repair use these, and no two of those overlap.
	damaged *testbed.Node
	forgive func()
}

// A turn is one run of one fault. It has its own source of randomness, so that timing cannot change
// the schedule.
type turn struct {
	*Nemesis
	*rand.Rand
	ctx context.Context
}

// Run injects the faults of some names in a shuffled order, in rounds. A round has up to four
// series of faults side by side, and ends with a repair. It goes on for as long as more returns true and the repair succeeds.
func (n *Nemesis) Run(ctx context.Context, seed uint64, names []string, more func() bool) {
	d := newDealer(seed, names)
	for ctx.Err() == nil && more() {
		width, size := 1+d.IntN(3), 1+d.IntN(4)
		if n.Dense {
			width, size = 2+d.IntN(3), 6+d.IntN(12)
		}
		n.runRound(ctx, d, d.deal(size), width)
		if n.Repair(ctx) != nil {
			return
		}
	}
	if n.damaged != nil && ctx.Err() == nil {
		n.wipe(n.damaged)
		_ = n.Repair(ctx) // It records a failure.
	}
}

// runRound runs some faults, so many at a time.
func (n *Nemesis) runRound(ctx context.Context, d *dealer, hand []fault, width int) {
	var round errgroup.Group
	round.SetLimit(width)
	for _, f := range hand {
		t := &turn{n, rand.New(rand.NewPCG(d.Uint64(), 0)), ctx}
		round.Go(func() error { t.runFault(f); return nil })
	}
	_ = round.Wait() // None fails.
}

// A dealer goes through all the faults before it gives out any again.
type dealer struct {
	*rand.Rand
	all, deck []fault
}

func newDealer(seed uint64, names []string) *dealer {
	return &dealer{Rand: rand.New(rand.NewPCG(seed, 0)), all: slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !slices.Contains(names, f.name) })}
}

// deal returns some faults, of which at most one costs a copy. That comes early, so that the others overlap with its aftermath.
func (d *dealer) deal(size int) (hand []fault) {
	copyLost := false
	for range size {
		if len(d.deck) == 0 {
			d.deck = slices.Clone(d.all)
			d.Shuffle(len(d.deck), func(i, j int) { d.deck[i], d.deck[j] = d.deck[j], d.deck[i] })
		}
		switch f := d.deck[0]; {
		case !f.costsACopy:
			hand = append(hand, f)
		case !copyLost:
			hand, copyLost = slices.Insert(hand, d.IntN(len(hand)/2+1), f), true
		}
		d.deck = d.deck[1:]
	}
	return hand
}

func (t *turn) runFault(f fault) {
	t.wait(0, 600)
	start := t.Recorder.Now()
	if detail := f.do(t); detail != "" {
		t.Recorder.With(func(h *history.History) {
			h.Faults = append(h.Faults, history.Fault{Kind: f.name, Detail: detail, Start: start, End: t.Recorder.Now()})
		})
	}
}

func (t *turn) fixed(millis int) time.Duration {
	if t.Dense {
		return time.Duration(millis) * time.Millisecond / 2
	}
	return time.Duration(millis) * time.Millisecond
}

func (t *turn) between(leastMillis, mostMillis int) time.Duration {
	return t.fixed(leastMillis + t.IntN(mostMillis-leastMillis+1))
}

func (t *turn) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

func (t *turn) wait(leastMillis, mostMillis int) { t.sleep(t.between(leastMillis, mostMillis)) }

// waitAWhile waits for as long as a fault should last, which is from less than one election timeout to
// several.
func (t *turn) waitAWhile() { t.wait(200, 1500) }

// until reports whether a condition came to hold in time.
func until(ctx context.Context, patience time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (t *turn) anyNode() *testbed.Node { return t.Bed.Nodes[t.IntN(len(t.Bed.Nodes))] }

func (t *turn) shuffledNodes() []*testbed.Node {
	nodes := slices.Clone(t.Bed.Nodes)
	t.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

// someNodes returns at least one, and not all.
func (t *turn) someNodes() []*testbed.Node { return t.shuffledNodes()[:1+t.IntN(len(t.Bed.Nodes)-1)] }

// roles returns the nodes with the leader first, if one answers, and the rest shuffled.
func (t *turn) roles() (nodes []*testbed.Node, led bool) {
	nodes = t.shuffledNodes()
	return nodes, t.leaderFirst(nodes)
}

func (t *turn) leaderFirst(nodes []*testbed.Node) (led bool) {
	ctx, cancel := context.WithTimeout(t.ctx, t.fixed(200))
	defer cancel()
	var term uint64
	for _, s := range t.Client.Status(ctx) {
		if s.Role == "leader" && s.Term > term {
			i := slices.IndexFunc(nodes, func(n *testbed.Node) bool { return n.Name == s.ID })
			nodes[0], nodes[i], term = nodes[i], nodes[0], s.Term
		}
	}
	return term > 0
}

// rolesWithLeader is like roles, but waits a little for a leader, since an overlapping fault may have stopped
// the last one.
func (t *turn) rolesWithLeader() (nodes []*testbed.Node, led bool) {
	// It shuffles once, however long it waits, so that the turn's later draws stay the seed's.
	nodes, led = t.roles()
	return nodes, led || until(t.ctx, t.fixed(2000), func() bool { t.sleep(t.fixed(100)); return t.leaderFirst(nodes) })
}

// describeIf returns the description of a fault if it took effect, and "" otherwise.
func describeIf(tookEffect bool, detail string) string {
	if !tookEffect {
		return ""
	}
	return detail
}
