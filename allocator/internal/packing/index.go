package packing

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

// An Index has the agents that can take members. Within a cycle it also has what the cycle has planned so far.
type Index struct {
	view        *ledger.View
	deviceNames []string
	nodes       map[string]*node
	planned     []*node // those that differ from the view, or may
	undo        []change

	profiles map[string]*profile
	watched  map[string]bool // the attributes that some request tests
	regroup  bool            // one has been added since the last update

	buckets    map[string]*bucket // none is empty
	bucketList []*bucket          // by serial, with some that are empty
	lastBucket int
	key        []byte // scratch

	shapes   map[shapeID]*Shape
	rankings []*ranking
	ranked   int // entries in all of them
	mix      mix

	ending  *btree.BTreeG[*ledger.Holding] // the members whose end is known, soonest first
	offers  map[*ledger.Holding]bool
	hold    heldRoom
	freed   bool   // a holding has ended since the last search for better room
	lastRun uint64 // counting those that are planned

	// Layout rises whenever an agent is added, removed or changed, beyond what is held on it.
	Layout int
	// Work counts steps of about ten nanoseconds.
	Work int
	// Windows counts the agents that have a maintenance window.
	Windows int
}

// A node is one agent.
type node struct {
	*ledger.Agent
	profile *profile
	bucket  *bucket
	planned bool
	nodeState
	claim *claim // its part of the hold, or nil
}

// A nodeState is what planning changes of a node. Its parts are immutable.
type nodeState struct {
	holdings []*ledger.Holding
	// nominated stands for the members that will be placed here once evictions have been honoured. No room has theirs.
	nominated []*ledger.Holding
	free      room
	open      room // free, and what is only offered or has been evicted
	pending   bool // there is some of the latter
}

// A profile is what agents have in common whatever is held on them: their total, and the attributes that are watched.
type profile struct {
	id     int
	sample *ledger.Agent
	remote bool
	total  summary

	suited     []typical // the part of the mix that can run on it
	mixVersion int
}

// NewIndex returns an empty index for some settings. Another is needed once it no longer [Index.Follows] them.
func NewIndex(v *ledger.View) *Index {
	byEnd := func(a, b *ledger.Holding) bool {
		return cmp.Or(cmp.Compare(expectedEnd(a), expectedEnd(b)), cmp.Compare(a.Run.Number, b.Run.Number), strings.Compare(a.Executor, b.Executor)) < 0
	}
	return &Index{
		view: v, deviceNames: v.Policy.DeviceNames(), nodes: map[string]*node{}, profiles: map[string]*profile{}, watched: map[string]bool{},
		buckets: map[string]*bucket{}, shapes: map[shapeID]*Shape{}, mix: newMix(), offers: map[*ledger.Holding]bool{},
		ending: btree.NewBTreeGOptions(byEnd, btree.Options{NoLocks: true}),
	}
}

// Follows reports whether the index was made for the settings of a view.
func (x *Index) Follows(v *ledger.View) bool {
	was, is := &x.view.Policy, &v.Policy
	sameAllowlist := len(was.Allowlist) == len(is.Allowlist) && (was.Allowlist == nil) == (is.Allowlist == nil) &&
		(len(is.Allowlist) == 0 || &was.Allowlist[0] == &is.Allowlist[0])
	return x.view.Incarnation == v.Incarnation && was.Region == is.Region && sameAllowlist && slices.Equal(x.deviceNames, is.DeviceNames())
}

// Learn notes a request that the cluster has been asked for. It must come before the update that precedes its placement.
func (x *Index) Learn(r *ledger.Request, keys []string) {
	for i := range r.Spec.Groups {
		g := &r.Spec.Groups[i]
		x.mix.count(keys[i], g, r.Groups[i].Count)
		for _, w := range g.Where {
			x.regroup = x.regroup || !x.watched[w.Attribute]
			x.watched[w.Attribute] = true
		}
	}
	x.mix.countTopology(cmp.Or(r.Spec.Within, r.Spec.PreferWithin))
}

// Update forgets what was planned, and reads some agents from a later view: all of them, unless the list is complete.
func (x *Index) Update(v *ledger.View, agents []string, complete bool) {
	x.view, x.lastRun, x.Work = v, v.Requests.LastRun(), 0
	x.mix.refresh(x)
	x.trimRankings()
	if x.regroup || len(x.profiles) > 2*len(x.nodes)+64 {
		x.regroup, complete = false, false
		clear(x.profiles)
		for _, n := range x.nodes {
			n.profile = nil
		}
	}
	for _, n := range x.planned {
		agents = append(agents, n.ID)
	}
	x.planned, x.undo = x.planned[:0], x.undo[:0]
	if !complete {
		agents = slices.AppendSeq(v.Agents.Keys(), maps.Keys(x.nodes))
	}
	// The order decides the serials of buckets, which break ties.
	slices.Sort(agents)
	for _, id := range slices.Compact(agents) {
		x.read(id)
	}
}

// read brings one node in line with the view.
func (x *Index) read(id string) {
	n := x.nodes[id]
	a, known := x.view.Agents.Get(id)
	if usable := known && x.view.Policy.Offerable(a); !usable {
		if n != nil {
			x.Windows -= countWindow(n.Agent)
			x.setHoldings(n, nil)
			x.leaveBucket(n)
			delete(x.nodes, id)
			x.Layout++
		}
		return
	}
	switch {
	case n == nil:
		n = &node{Agent: ledger.BlankAgent("")}
		x.nodes[id] = n
	case n.Agent == a && !n.planned && n.profile != nil:
		return
	}
	was := n.Agent
	reshaped := n.profile == nil || a.Changed != was.Changed || a.Maintenance() != was.Maintenance() || !a.Total.Equal(was.Total)
	if reshaped {
		x.leaveBucket(n) // The bucket has it under its old attributes.
	}
	x.freed = x.freed || !was.Available.Contains(a.Available)
	x.Windows += countWindow(a) - countWindow(was)
	n.Agent, n.planned, n.nominated = a, false, nil
	if reshaped {
		n.profile = x.profileOf(n)
		x.Layout++
	}
	x.setHoldings(n, a.Holdings)
	n.free = room{a.Unclaimed().Filter(forMembers), x.freeDevices(n, a.Holdings)}
	x.deriveOpen(n)
	x.enterBucket(n)
}

func countWindow(a *ledger.Agent) int {
	if a.Maintenance() == nil {
		return 0
	}
	return 1
}

func (x *Index) profileOf(n *node) *profile {
	p := profile{sample: n.Agent, remote: x.view.Policy.Remote(n.Agent), total: summarize(room{n.Total.Filter(forMembers), x.freeDevices(n, nil)})}
	key := strconv.AppendBool(p.total.appendKey(x.key[:0]), p.remote)
	for _, own := range [...][2]string{{"hostname", n.Hostname}, {"region", n.Region}, {"zone", n.Zone}} {
		if x.watched[own[0]] {
			key = appendText(key, own[1])
		}
	}
	for _, a := range n.Attributes {
		if x.watched[a.Name] {
			key = appendText(appendText(appendText(key, a.Name), string(a.Type)), a.ValueText())
		}
	}
	if x.key = key; x.profiles[string(key)] == nil {
		x.lastBucket++
		p.id = x.lastBucket
		x.profiles[string(key)] = new(p)
	}
	return x.profiles[string(key)]
}

func (x *Index) freeDevices(n *node, holdings []*ledger.Holding) (all [][]resources.Scalar) {
	for i, name := range x.deviceNames {
		if free := ledger.FreeDevices(n.Total, holdings, name); free != nil {
			if all == nil {
				all = make([][]resources.Scalar, len(x.deviceNames))
			}
			all[i] = free
		}
	}
	return all
}

// roomWithout is what a node would have free if some of its holdings ended.
func (x *Index) roomWithout(n *node, ends func(*ledger.Holding) bool) room {
	kept := slices.DeleteFunc(slices.Clone(n.holdings), ends)
	r := x.roomBeside(n, kept)
	if nominated := slices.DeleteFunc(slices.Clone(n.nominated), ends); len(nominated) > 0 {
		r = r.intersect(x.roomBeside(n, append(slices.DeleteFunc(kept, (*ledger.Holding).Evicting), nominated...)))
	}
	return r
}

func (x *Index) roomBeside(n *node, kept []*ledger.Holding) room {
	x.Work += 20 + 10*len(kept)
	bag := n.Total.Filter(forMembers).Sub(ledger.Sum(kept))
	if len(n.Claims) > 0 {
		bag = bag.Sub(n.Available.Sub(n.Unclaimed()))
	}
	return room{bag, x.freeDevices(n, kept)}
}

func isPending(h *ledger.Holding) bool { return h.Offered() || h.Evicting() }

func (x *Index) deriveOpen(n *node) {
	n.open, n.pending = n.free, slices.ContainsFunc(n.holdings, isPending)
	if n.pending {
		n.open = x.roomWithout(n, isPending)
	}
}

// refresh follows a change to a node's holdings or nominations.
func (x *Index) refresh(n *node) {
	x.markPlanned(n)
	n.free = x.roomWithout(n, noHolding)
	x.deriveOpen(n)
	x.enterBucket(n)
}

// setHoldings keeps the indexes of holdings in step. Those that stay are, as a rule, at the two ends of the list.
func (x *Index) setHoldings(n *node, holdings []*ledger.Holding) {
	lost, gained := n.holdings, holdings
	for len(lost) > 0 && len(gained) > 0 && lost[0] == gained[0] {
		lost, gained = lost[1:], gained[1:]
	}
	for len(lost) > 0 && len(gained) > 0 && lost[len(lost)-1] == gained[len(gained)-1] {
		lost, gained = lost[:len(lost)-1], gained[:len(gained)-1]
	}
	for _, h := range lost {
		if h.Offered() {
			delete(x.offers, h)
		} else if expectedEnd(h) != ledger.Never {
			x.ending.Delete(h)
		}
	}
	for _, h := range gained {
		if h.Offered() {
			x.offers[h] = true
		} else if expectedEnd(h) != ledger.Never {
			x.ending.Set(h)
		}
	}
	n.holdings = holdings
}

// expectedEnd is zero for a member that has been evicted.
func expectedEnd(h *ledger.Holding) time.Duration {
	switch {
	case h.Run == nil:
		return ledger.Never
	case h.Evicting():
		return 0
	}
	return h.Run.Ends
}

// Ending yields the members whose end is known, with that time, soonest first. One that has overrun its duration may run for ever.
func (x *Index) Ending(yield func(*ledger.Holding, time.Duration) bool) {
	more, now := true, x.view.Now
	x.ending.Scan(func(h *ledger.Holding) bool {
		more = !h.Evicting() || yield(h, now)
		return more && h.Evicting()
	})
	if more {
		x.ending.Ascend(&ledger.Holding{Run: &ledger.Run{Ends: now + 1}}, func(h *ledger.Holding) bool { return yield(h, h.Run.Ends) })
	}
}

// Offers yields the offers that are outstanding or planned, in no order.
func (x *Index) Offers() iter.Seq[*ledger.Holding] { return maps.Keys(x.offers) }

// Overrun yields the members that were backfilled and are past their duration.
func (x *Index) Overrun(yield func(*ledger.Holding) bool) {
	x.ending.Scan(func(h *ledger.Holding) bool {
		x.Work++
		return expectedEnd(h) <= x.view.Now && (h.Evicting() || h.Run.Backfills == 0 || yield(h))
	})
}
