package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// A Claim is one agent's part of an unreserve.
type Claim struct {
	ID      string
	Request UnreserveRequest
	// Remaining is what no operation has taken yet, with volumes as the disk that they are made of.
	Remaining resources.Bag
	Volumes   []string // the sorted IDs of those that it had
	// Awaits is the number of the last operation that must end before the claim does.
	Awaits   uint64
	Failures int
	Message  string // of the last failure
	// Counted is the number of the last operation that there was at the last failure. Those up to it fail as one.
	Counted uint64
	// Paused is what has failed, and is not tried again before RetryAt. That is zero without a pause.
	Paused  resources.Bag
	RetryAt time.Duration
}

// covers reports that a claim waits for all that another of the same request would.
func (c *Claim) covers(other *Claim) bool {
	return c.Awaits >= other.Awaits && c.Remaining.Contains(other.Remaining) &&
		!slices.ContainsFunc(other.Volumes, func(id string) bool { return !Has(c.Volumes, id) })
}

// Flatten replaces each volume with the disk space that it is made of.
func Flatten(bag resources.Bag) resources.Bag {
	volumes := bag.Filter((*resources.Kind).Persistent)
	return bag.Sub(volumes).Add(MapBag(volumes.Once(), resources.Resource.Plain))
}

// VolumesIn returns the claimed volumes that a total still has.
func (c *Claim) VolumesIn(total resources.Bag) resources.Bag {
	if len(c.Volumes) == 0 {
		return resources.Bag{}
	}
	return total.Filter(func(k *resources.Kind) bool {
		return k.Persistent() && c.Request.Matches(k) && Has(c.Volumes, k.Disk.Persistence.ID)
	})
}

// Unconfirmed reports whether the agent has yet to confirm an operation that the claim waits for.
func (c *Claim) Unconfirmed(a *Agent) bool {
	return slices.ContainsFunc(a.Backlog, func(op *Operation) bool { return op.Pending() && !op.OnDisk() && op.Number <= c.Awaits })
}

// claim returns the agent's claims and, last, its part of a request without an ID; or nil if it has nothing that matches.
func (a *Agent) claim(request UnreserveRequest) (_ []Claim, matched resources.Bag) {
	matched = a.Total.Add(a.Away).Filter(request.Matches)
	awaits, volumes := uint64(0), []resources.Bag{matched}
	for _, op := range a.Backlog {
		if undone := request.undoes(op); op.Pending() && !undone.Empty() {
			awaits, volumes = max(awaits, op.Number), append(volumes, undone)
		}
	}
	if matched.Empty() && awaits == 0 {
		return nil, matched
	}
	var ids []string
	for v := range SumBags(volumes).Filter((*resources.Kind).Persistent).All() {
		ids = append(ids, v.Disk.Persistence.ID)
	}
	return append(slices.Clip(a.Claims), Claim{Request: request, Remaining: Flatten(matched), Volumes: SortedSet(ids), Awaits: awaits}), matched
}

// RescindAny rescinds the offers that have any of a bag.
func (d *Draft) RescindAny(bag resources.Bag) {
	d.Drop(func(h *Holding) bool { return h.Offered() && !h.Resources.Intersect(bag).Empty() })
}

// reviseClaims takes in the operations that have just ended.
func (s *State) reviseClaims(d *Draft) {
	d.Claims = slices.Clone(d.Claims)
	for i := range d.Claims {
		c := &d.Claims[i]
		remaining := c.Remaining.Edit()
		for _, op := range d.ended {
			switch {
			case op.OnDisk() && op.State == model.OperationFinished && !remaining.Among(op.Steps[0].Consumed).Empty():
				// The reservation is now on whatever the provider has made of the disk.
				remaining.Replace(op.Steps[0].Consumed, Flatten(d.madeBy(op).Filter(c.Request.Matches)))
			case op.State != model.OperationFinished && op.Number <= c.Awaits:
				if undone := c.Request.undoes(op); !undone.Empty() {
					s.noteFailure(d, c, op, undone)
					remaining.Add(undone.Filter(func(k *resources.Kind) bool { return !k.Persistent() }))
					d.RescindAny(undone)
				}
			}
		}
		c.Remaining = remaining.Bag()
	}
	d.ended = nil
}

// madeBy returns the result of a disk operation that has just finished. If the
// agent did not say, it is what the provider has gained.
func (d *Draft) madeBy(op *Operation) resources.Bag {
	if made := op.Converted(); !made.Empty() {
		return made
	}
	return d.Total.Sub(d.Was.Total).Filter(func(k *resources.Kind) bool { return k.Provider == op.provider() })
}

// free is what nothing holds or consumes. A removed agent has no holdings, but its disk operations may still run.
func (d *Draft) free() resources.Bag {
	free := d.Total.Sub(Sum(d.Holdings))
	var consumed []resources.Bag
	for _, op := range d.Backlog {
		if d.Removal != nil && op.Pending() && op.OnDisk() {
			consumed = append(consumed, op.Steps[0].Consumed)
		}
	}
	return free.Sub(SumBags(consumed))
}

// advanceClaims unreserves all that is claimed and free, and ends the claims that are done.
func (s *State) advanceClaims(d *Draft) {
	if s.postpone(d) {
		return
	}
	retries := s.Current.Uses(RetryUnreserves)
	exhausted := func(c Claim) bool { return !retries && c.Failing() }
	d.Claims = slices.Clone(d.Claims)
	var free, inUse *resources.Bag // until an operation or a rescind changes them
	for i := 0; i < len(d.Claims) && !d.Postponed; i++ {
		c := &d.Claims[i]
		if exhausted(*c) {
			c.Remaining = resources.Bag{}
			continue
		}
		if c.RetryAt <= s.Current.Now {
			c.Paused, c.RetryAt = resources.Bag{}, 0
		}
		// A task may still be writing on an unreachable agent, and data cannot be put back.
		if c.Request.DestroyVolumes && d.Removal == nil && len(c.Volumes) > 0 {
			if inUse == nil {
				inUse = new(Sum(slices.DeleteFunc(slices.Clone(d.Holdings), (*Holding).Offered)))
			}
			if idle := c.VolumesIn(d.Total).Sub(*inUse).Sub(c.Paused); !idle.Empty() {
				d.RescindAny(idle)
				s.undo(d, c, resources.OpDestroy, idle)
				free, inUse = nil, nil
			}
		}
		if free == nil {
			free = new(d.free())
		}
		if ready := c.Remaining.Sub(Flatten(c.VolumesIn(d.Total))).Intersect(free.Edit().Among(c.Remaining).Sub(c.Paused)); !ready.Empty() {
			s.undo(d, c, resources.OpUnreserve, ready)
			free, inUse = nil, nil
		}
	}
	for i := 0; retries && i < len(d.Claims); i++ {
		d.Claims[i].trimPause(d.Agent)
	}
	settled := !slices.ContainsFunc(d.Backlog, func(op *Operation) bool { return op.Pending() && !op.OnDisk() })
	total := d.Total // A function that held the draft would move every draft to the heap.
	flat := sync.OnceValue(func() resources.Bag { return Flatten(total) })
	// The agent lacks a bag if it has none of it, and will not have when its providers are back.
	lacks := func(bag resources.Bag) bool {
		return bag.Intersect(d.Total).Empty() && bag.Intersect(flat()).Empty() && d.AwayOf(bag).Empty()
	}
	d.Claims = slices.DeleteFunc(d.Claims, func(c Claim) bool {
		done := c.Remaining.Empty() && !c.Unconfirmed(d.Agent)
		if done && exhausted(c) {
			c.Message = clip(fmt.Sprintf("agent %q failed %d times, last with %q", d.ID, AlarmingFailures, c.Message))
			d.abandoned = append(d.abandoned, c)
		}
		return done || settled && lacks(c.Remaining)
	})
	d.Postponed = d.Postponed && len(d.Claims) > 0
}

// undo issues the operations that destroy or unreserve a bag. One operation
// cannot span providers, and neither part of a GPU nor a volume that cannot be
// destroyed may hold up anything else.
func (s *State) undo(d *Draft, c *Claim, typ resources.OperationType, bag resources.Bag) {
	if s.postpone(d) {
		return
	}
	groups := map[Pair][]resources.Resource{}
	for r := range bag.All() {
		key := Pair{Major: r.Provider}
		if r.Name == "gpus" && r.Scalar%resources.Unit != 0 || r.Revocable || r.Name == "disk" && c.Request.DestroyVolumes && len(c.Volumes) > 0 {
			key.Minor = r.Name
		}
		if len(groups) == 0 {
			groups[key] = make([]resources.Resource, 0, bag.Len()) // As a rule there is one group.
		}
		groups[key] = append(groups[key], r)
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), Pair.Compare) {
		most := len(groups[key])
		if s.Current.Uses(BoundedEntries) {
			most = maxUndoneAtOnce
		}
		for group := range slices.Chunk(groups[key], most) {
			if s.postpone(d) {
				return
			}
			op, err := s.speculate(d, Operation{Role: c.Request.Role, Request: &resources.Operation{Type: typ, Resources: group}}, c.Request.Confirmed)
			if err != nil {
				continue // It stays among what the claim waits for.
			}
			d.retried = false
			s.Spend(4*kindWork*len(group) + d.Footprint.size())
			// Claims that overlap are all served by it.
			taken := op.consumed()
			for i := range d.Claims {
				if other := &d.Claims[i]; other.ID == c.ID && (other == c || s.Current.Uses(BoundedEntries)) || !other.Remaining.Intersect(taken).Empty() {
					other.Remaining, other.Awaits = other.Remaining.Sub(taken), op.Number
				}
			}
			s.Fold(d)
		}
	}
}

// maxUndoneAtOnce bounds the resources in one operation of an unreserve.
const maxUndoneAtOnce = 2048

// postpone leaves a draft's claims to a later entry if the budget is spent, and reports whether it has.
func (s *State) postpone(d *Draft) bool {
	d.Postponed = d.Postponed || s.Spent() && !d.retried
	return d.Postponed
}

// Abandon drops the claims that match, and so has their unreserves end as FAILED.
func (d *Draft) Abandon(match func(Claim) bool, cause string) {
	d.Claims = slices.DeleteFunc(slices.Clone(d.Claims), func(c Claim) bool {
		dropped := match(c)
		if dropped {
			c.Message = cause
			d.abandoned = append(d.abandoned, c)
		}
		return dropped
	})
}

// concludeClaims tells each Unreserve that a settled agent no longer has a claim of.
func (s *State) concludeClaims(d *Draft) {
	standing := d.Claims // They keep their order, and new ones come last.
	for _, c := range d.Was.Claims {
		same := func(other Claim) bool { return other.ID == c.ID }
		if len(standing) > 0 && same(standing[0]) {
			standing = standing[1:]
			continue
		}
		failure := ""
		if i := slices.IndexFunc(d.abandoned, same); i >= 0 {
			failure = d.abandoned[i].Message
		}
		s.ConcludeUnreserve(c.ID, failure)
	}
}

// ConcludeUnreserve notes that an agent's claim has ended, with a failure or without. The last claim ends the unreserve.
func (s *State) ConcludeUnreserve(id, failure string) {
	record := *s.Current.Operation(Pair{Minor: id})
	record.Message = cmp.Or(record.Message, failure)
	waiting := false
	s.Current.Claims.Ascend(Pair{Major: id}, func(p Pair) bool {
		waiting = p.Major == id
		return false
	})
	switch {
	case waiting && failure == "":
		return
	case waiting:
	case record.Message != "":
		record.State = model.OperationFailed
	default:
		record.State = model.OperationFinished
	}
	s.Record(record)
	if waiting {
		return
	}
	for _, id := range Minors(s.Current.Repeats, id) {
		repeat := *s.Current.Operation(Pair{Minor: id})
		repeat.State, repeat.Message = record.State, record.Message
		s.Record(repeat)
	}
}
