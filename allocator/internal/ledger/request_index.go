package ledger

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/model"
)

// These bound the records of requests. Past a bound on those that have ended, the oldest go.
const (
	MaxRequests          = 2_000_000 // that have not ended
	MaxEndedRequests     = 100_000
	maxRequestBytes      = 1 << 30
	maxEndedRequestBytes = 128 << 20
)

// Requests are the records of requests, and what follows from them and from their members.
type Requests struct {
	All   Tree[Keyed[*Request]]
	Ended Map[uint64, *Request] // those that have ended and have no member running, oldest first
	// Queued has the roles in which some member waits.
	Queued Map[string, QueueDepth]
	// Asked adds up, by role and name, the scalars of the members that wait. It is only for monitoring, and wraps round.
	Asked     Tree[Keyed[uint64]]
	Holds     Tree[Pair]
	Nominated Tree[Pair]
	Runs      Tree[runEntry]
	// Evicting has the members that have been evicted and not released, and PastEvictions the latest that have been. Both are oldest first.
	Evicting      Tree[*Holding]
	PastEvictions Map[uint64, PastEviction]

	live     Map[string, int] // by framework, the count of those that are not in Ended
	surplus  Tree[Pair]       // those that have members to evict
	expiries Tree[timer]
	// wakeUps are when a pause after a failed launch ends, or a backfilled member's duration. Each calls for a cycle.
	wakeUps Tree[timer]
	starts  Tree[timer] // of the members that are preemptible

	lastEdited, lastAsked btree.PathHint // where the last searches for a change ended, in All and in Asked

	liveBytes, endedBytes int
	lastRun               uint64
	lastInput             uint64 // the serial when a request last changed, other than by a plan or an eviction
}

// QueueDepth is what waits in one role.
type QueueDepth struct{ Requests, Members int }

// A timer is a time that bears on a request or, if it has a run's number, on one member.
type timer struct {
	At      time.Duration
	Request Pair
	run     uint64
}

func (t timer) compare(u timer) int {
	return cmp.Or(cmp.Compare(t.At, u.At), cmp.Compare(t.run, u.run), t.Request.Compare(u.Request))
}

// A runEntry orders members by their request, and then by age.
type runEntry struct {
	request, run uint64
	*Holding
}

func (e runEntry) before(f runEntry) bool {
	return e.request < f.request || e.request == f.request && e.run < f.run
}

// newNarrowTree is for a large tree whose changes are scattered. After each view, every change copies a node of its own.
func newNarrowTree[T any](less func(a, b T) bool) Tree[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 12})
}

func newRequests() Requests {
	return Requests{
		All: newNarrowTree(func(a, b Keyed[*Request]) bool { return a.Compare(b.Pair) < 0 }), Ended: new(btree.Map[uint64, *Request]),
		Queued: new(btree.Map[string, QueueDepth]), Holds: newTree(Pair.Compare), Runs: newNarrowTree(runEntry.before),
		live: new(btree.Map[string, int]), surplus: newTree(Pair.Compare), expiries: newTree(timer.compare), wakeUps: newTree(timer.compare),
		Asked: newTree(func(a, b Keyed[uint64]) int { return a.Compare(b.Pair) }), Nominated: newTree(Pair.Compare),
		Evicting: newTree(compareEvicted), PastEvictions: new(btree.Map[uint64, PastEviction]), starts: newTree(timer.compare),
	}
}

func (x Requests) copy() Requests {
	x.All, x.Ended, x.Queued, x.Holds, x.Runs = copyTree(x.All), copyMap(x.Ended), copyMap(x.Queued), copyTree(x.Holds), copyTree(x.Runs)
	x.live, x.surplus, x.expiries, x.wakeUps = copyMap(x.live), copyTree(x.surplus), copyTree(x.expiries), copyTree(x.wakeUps)
	x.Asked, x.Nominated, x.Evicting, x.PastEvictions, x.starts = copyTree(x.Asked), copyTree(x.Nominated), copyTree(x.Evicting), copyMap(x.PastEvictions), copyTree(x.starts)
	return x
}

// LastRun is the number of the member that was placed last.
func (x *Requests) LastRun() uint64 { return x.lastRun }

// RequestsFrom yields the records in the order of their keys, starting at one.
func (v *View) RequestsFrom(start Pair) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		v.Requests.All.Ascend(Keyed[*Request]{Pair: start}, func(entry Keyed[*Request]) bool { return yield(entry.Value) })
	}
}

// RunsOf yields a request's members that run, oldest first.
func (v *View) RunsOf(r *Request) iter.Seq[*Holding] {
	return func(yield func(*Holding) bool) {
		v.Requests.Runs.Ascend(runEntry{request: r.Number}, func(e runEntry) bool { return e.request == r.Number && yield(e.Holding) })
	}
}

// NewestRunsOf is [View.RunsOf] in reverse.
func (v *View) NewestRunsOf(r *Request) iter.Seq[*Holding] {
	return func(yield func(*Holding) bool) {
		v.Requests.Runs.Descend(runEntry{request: r.Number, run: math.MaxUint64}, func(e runEntry) bool { return e.request == r.Number && yield(e.Holding) })
	}
}

// requestToEdit is [View.Request] for a record that is about to be put, which then needs no second search.
func (s *State) requestToEdit(key Pair) *Request {
	x := &s.Current.Requests
	entry, _ := x.All.GetHint(Keyed[*Request]{Pair: key}, &x.lastEdited)
	return entry.Value
}

func (s *State) putRequest(r *Request) {
	x := &s.Current.Requests
	was, _ := x.All.SetHint(Keyed[*Request]{r.Key(), r}, &x.lastEdited)
	s.reindexRequest(was.Value, r)
}

func (s *State) deleteRequest(key Pair) {
	was, _ := s.Current.Requests.All.Delete(Keyed[*Request]{Pair: key})
	s.reindexRequest(was.Value, nil)
}

// reindexRequest follows a change from one record to another, either of which may be nil.
func (s *State) reindexRequest(was, is *Request) {
	x, key := &s.Current.Requests, cmp.Or(was, is).Key()
	s.Current.logChange(Change{key, is})
	if was != nil {
		x.index(was, -1)
	}
	if is != nil {
		x.index(is, +1)
	}
	if s.Current.MissingFrameworks.Contains(key.Major) {
		s.reindexIdle(key.Major)
	}
}

// index enters a record in every index, or with a change of -1 takes it out.
func (x *Requests) index(r *Request, change int) {
	key, present := r.Key(), change > 0
	if r.Outcome != "" && r.Total().Running == 0 {
		x.endedBytes += change * r.Spec.size()
		setOrDelete(x.Ended, r.Ended, r, present)
		return
	}
	x.liveBytes += change * r.Spec.size()
	live, _ := x.live.Get(key.Major)
	setOrDelete(x.live, key.Major, live+change, live+change > 0)
	if waiting := r.Waiting(); waiting > 0 {
		depth, _ := x.Queued.Get(r.Spec.Role)
		depth = QueueDepth{depth.Requests + change, depth.Members + change*waiting}
		setOrDelete(x.Queued, r.Spec.Role, depth, depth.Requests > 0)
		x.indexAsked(r, change)
	}
	if len(r.Nominated) > 0 {
		mark(x.Nominated, key, present)
	}
	if r.Hold != nil {
		mark(x.Holds, key, present)
	}
	if r.hasSurplus() {
		mark(x.surplus, key, present)
	}
	if at := r.expiry(); at != Never {
		mark(x.expiries, timer{At: at, Request: key}, present)
	}
	if r.NotBefore > 0 {
		mark(x.wakeUps, timer{At: r.NotBefore, Request: key}, present)
	}
}

func (x *Requests) indexAsked(r *Request, change int) {
	for i, p := range r.Groups {
		for name, amount := range r.Spec.Groups[i].Resources.Quantities().All() {
			key := Pair{r.Spec.Role, name}
			sum, _ := x.Asked.GetHint(Keyed[uint64]{Pair: key}, &x.lastAsked)
			sum = Keyed[uint64]{key, sum.Value + uint64(change*p.Waiting())*uint64(amount)}
			if sum.Value == 0 {
				x.Asked.Delete(sum)
			} else {
				x.Asked.SetHint(sum, &x.lastAsked)
			}
		}
	}
}

// indexRun enters a member in the indexes, or takes it out.
func (x *Requests) indexRun(h *Holding, present bool) {
	if h.Run.Request != "" {
		mark(x.Runs, runEntry{h.Run.RequestNumber, h.Run.Number, h}, present)
	}
	if h.Run.Backfills != 0 && h.Run.Ends != Never {
		mark(x.wakeUps, timer{At: h.Run.Ends, run: h.Run.Number}, present)
	}
	if h.Evicting() {
		mark(x.Evicting, h, present)
	} else if h.Run.Preemptible {
		mark(x.starts, timer{At: h.Run.Started, run: h.Run.Number}, present)
	}
}

func (x *Requests) nextExpiry() timer {
	if first, found := x.expiries.Min(); found {
		return first
	}
	return timer{At: Never}
}

// nextWakeUp is the next time at which a cycle could do more for requests, although no command has come.
func (v *View) nextWakeUp() time.Duration {
	next := Never
	if v.Policy.MinRun > 0 {
		if started := firstAfter(v.Requests.starts, v.Now-v.Policy.MinRun); started != Never {
			next = started + v.Policy.MinRun
		}
	}
	if !v.Placing() {
		return next
	}
	next = min(next, firstAfter(v.Requests.wakeUps, v.Now))
	if _, newest, found := v.Offers.Max(); found && !newest.Stale(v.Now) {
		next = min(next, newest.Made+StaleOfferAge)
	}
	return next
}

func firstAfter(timers Tree[timer], after time.Duration) time.Duration {
	first := Never
	timers.Ascend(timer{At: after + 1}, func(t timer) bool {
		first = t.At
		return false
	})
	return first
}

// RequestDeadline is the part of [State.Deadline] that bears on requests, or [Never].
func (v *View) RequestDeadline() time.Duration {
	if v.Requests.surplus.Len() > 0 {
		return v.Now
	}
	return min(v.Requests.nextExpiry().At, v.nextWakeUp(), v.evictionAlarmDeadline(), v.drainDeadline())
}

// size estimates the bytes that a request takes.
func (c *RequestSpec) size() int {
	const perRequest, perPart = 256, 48
	n := perRequest + len(c.Framework) + len(c.Request) + len(c.Role) + len(c.Within) + len(c.PreferWithin) + len(c.Spread)
	for _, g := range c.Groups {
		n += perPart * (1 + Size(g.Resources))
		for name := range g.Pick {
			n += perPart + len(name)
		}
		for _, w := range g.Where {
			n += perPart + len(w.Attribute)
			for _, value := range slices.Concat(w.In, w.NotIn) {
				n += perPart/3 + len(value)
			}
		}
	}
	return n
}

func (v *View) checkRoomForRequest(c *RequestSpec) error {
	switch x := &v.Requests; {
	case x.All.Len()-x.Ended.Len() >= MaxRequests:
		return model.CodeTooLarge.Errorf("request: the cluster already has %d requests that have not ended, which is the most", MaxRequests)
	case x.liveBytes+c.size() > maxRequestBytes:
		return model.CodeTooLarge.Errorf("request: those that have not ended would take more than %d MiB; use count for alike members", maxRequestBytes>>20)
	}
	return nil
}

func (s *State) forgetRequests() {
	for x := &s.Current.Requests; x.Ended.Len() > MaxEndedRequests || x.endedBytes > maxEndedRequestBytes; {
		_, oldest, _ := x.Ended.Min()
		s.deleteRequest(oldest.Key())
	}
}
