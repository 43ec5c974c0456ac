package planner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/packing"
	"github.com/allot/allot/allocator/resources"
)

// A queue has the requests that wait, in classes of alike ones. If the first of a class does not fit, none
// does, so a cycle's cost follows the number of classes and not that of requests. It follows the ledger from view to view.
type queue struct {
	index    *packing.Index
	bookmark ledger.Bookmark
	learnt   uint64 // the number of the newest request that the index has been told of

	requests map[ledger.Pair]*queued
	classes  map[requestClassKey]*requestClass
	paused   *btree.BTreeG[*queued] // after a failed launch, by the end of the pause
	oneCycle map[ledger.Pair]*ledger.Request

	preemptible preemptibleRequests
}

// A queued request has members that can be placed.
type queued struct {
	*ledger.Request
	keys     []string // of its groups' shapes
	units    []*unit
	duration time.Duration // of a member, or [ledger.Never]
}

// A unit takes turns: a gang, or one group of another request, a member at a time.
type unit struct {
	*queued
	group int // zero for a gang
	class *requestClass
	// These are the request's. Ordering reads them far more often than anything else of it.
	priority int
	number   uint64
}

// A requestClass is the units of one framework and role that differ only in priority, age and duration.
type requestClass struct {
	requestClassKey
	byTurn, byDuration *btree.BTreeG[*unit]
	shapes             []*packing.Shape
	// These are the index's layout at which they were found to fit on empty agents, or not to.
	possibleAt, impossibleAt int
	// nextSearch is when it may look for victims again, after a costly search has found none.
	nextSearch time.Duration
}

type requestClassKey struct {
	member                       ledger.Pair
	shapes                       string
	within, preferWithin, spread string
	gang, preemptible, timed     bool
	preempted, oneCycle          bool // These limit whom it may evict.
	// request is set where placing depends on the request's own earlier members.
	request uint64
}

func (u *unit) before(w *unit) bool {
	return cmp.Or(cmp.Compare(w.priority, u.priority), cmp.Compare(u.number, w.number), cmp.Compare(u.group, w.group)) < 0
}

func (u *unit) shorter(w *unit) bool {
	if u.duration != w.duration {
		return u.duration < w.duration
	}
	return u.before(w)
}

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 8})
}

// update brings the queue and its index to a view.
func (q *queue) update(v *ledger.View) {
	if q.index == nil || !q.index.Follows(v) {
		byPause := func(a, b *queued) bool {
			return cmp.Or(cmp.Compare(a.NotBefore, b.NotBefore), cmp.Compare(a.Number, b.Number)) < 0
		}
		*q = queue{
			index: packing.NewIndex(v), requests: map[ledger.Pair]*queued{}, classes: map[requestClassKey]*requestClass{},
			paused: newTree(byPause), oneCycle: map[ledger.Pair]*ledger.Request{}, preemptible: newPreemptibleRequests(),
		}
	}
	changed, complete := v.ChangedSince(&q.bookmark)
	learnt := q.learnt
	var agents []string
	for c := range changed {
		if c.Key.Major == "" {
			agents = append(agents, c.Key.Minor)
		} else {
			q.read(v, c.Key, c.Request, learnt)
		}
	}
	if !complete {
		q.preemptible = newPreemptibleRequests()
		for key := range q.requests {
			if v.Request(key) == nil {
				q.read(v, key, nil, learnt)
			}
		}
		for r := range ledger.Values(v.Requests.All) {
			q.read(v, r.Key(), r, learnt)
		}
	}
	for first, found := q.paused.Min(); found && first.NotBefore <= v.Now; first, found = q.paused.Min() {
		q.paused.Delete(first)
		q.enter(first)
	}
	q.index.Update(v, agents, complete)
}

// read replaces what the queue has of a request with its record, which is nil if that has gone.
func (q *queue) read(v *ledger.View, key ledger.Pair, r *ledger.Request, learnt uint64) {
	q.preemptible.read(v, key, r)
	was := q.requests[key]
	if was != nil && was.Request == r {
		return
	}
	if was != nil {
		q.remove(was)
	}
	if r == nil || !r.Placeable() && r.Number <= learnt {
		return
	}
	is := &queued{Request: r, duration: r.EndIfStarted(0)}
	if was != nil && was.Spec == r.Spec {
		is.keys = was.keys
	}
	for i := len(is.keys); i < len(r.Groups); i++ {
		is.keys = append(is.keys, packing.ShapeKey(&r.Spec.Groups[i]))
	}
	if r.Number > learnt {
		q.index.Learn(r, is.keys)
		q.learnt = max(q.learnt, r.Number)
	}
	if !r.Placeable() {
		return
	}
	q.requests[key] = is
	if r.GetsOneCycle() {
		q.oneCycle[key] = r
	}
	if r.NotBefore > v.Now {
		q.paused.Set(is)
	} else {
		q.enter(is)
	}
}

func (q *queue) enter(r *queued) {
	spec := r.Spec
	key := requestClassKey{
		member: r.Member(), within: spec.Within, preferWithin: spec.PreferWithin, spread: spec.Spread,
		gang: spec.Gang, preemptible: spec.Preemptible, timed: spec.DurationSeconds != nil, preempted: r.Preempted != nil, oneCycle: r.GetsOneCycle(),
	}
	if spec.Gang {
		var shapes []byte
		for i, p := range r.Groups {
			shapes = append(fmt.Appendf(shapes, "%d*%d:", p.Count, len(r.keys[i])), r.keys[i]...)
		}
		key.shapes = string(shapes)
		q.enterUnit(r, 0, key)
		return
	}
	if spec.Within != "" && (r.Total().Running > 0 || r.Waiting() > 1) {
		key.request = r.Number
	}
	for group, p := range r.Groups {
		if p.Waiting() > 0 {
			key.shapes = r.keys[group]
			q.enterUnit(r, group, key)
		}
	}
}

func (q *queue) enterUnit(r *queued, group int, key requestClassKey) {
	c := q.classes[key]
	if c == nil {
		c = &requestClass{requestClassKey: key, byTurn: newTree((*unit).before), byDuration: newTree((*unit).shorter), possibleAt: -1, impossibleAt: -1}
		q.classes[key] = c
	}
	u := &unit{r, group, c, r.Priority, r.Number}
	r.units = append(r.units, u)
	c.byTurn.Set(u)
	if key.mayBackfill() {
		c.byDuration.Set(u)
	}
}

func (k *requestClassKey) mayBackfill() bool { return k.timed || k.preemptible }

func (q *queue) remove(r *queued) {
	delete(q.requests, r.Key())
	delete(q.oneCycle, r.Key())
	q.paused.Delete(r)
	for _, u := range r.units {
		u.class.byDuration.Delete(u)
		if u.class.byTurn.Delete(u); u.class.byTurn.Len() == 0 {
			delete(q.classes, u.class.requestClassKey)
		}
	}
}

// demand is what a unit needs for one turn, while other roles' guarantees lack some amounts.
func (q *queue) demand(u *unit, unmet resources.Quantities) packing.Demand {
	c, n := u.class, len(u.Groups)
	d := packing.Demand{Shapes: make([]*packing.Shape, n), Counts: make([]int, n)}
	first, last := u.group, u.group
	if c.gang {
		last = n - 1
	}
	if c.shapes == nil {
		c.shapes = make([]*packing.Shape, last-first+1)
	}
	for group := first; group <= last; group++ {
		c.shapes[group-first] = q.index.Shape(u.Request, group, u.keys[group], unmet, c.shapes[group-first])
		if d.Shapes[group], d.Counts[group] = c.shapes[group-first], 1; c.gang {
			d.Counts[group] = u.Groups[group].Count
		}
	}
	return d
}
