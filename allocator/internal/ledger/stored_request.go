package ledger

import (
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/stored"
	"github.com/allot/allot/allocator/resources"
)

// StoreRequestSpec converts to the stored shape.
func StoreRequestSpec(c RequestSpec) stored.AddRequest {
	group := func(g model.Group) stored.Group {
		shape := stored.Group{Count: g.Count, Resources: g.Resources, Where: stored.List(g.Where, func(w model.Where) stored.Where { return stored.Where(w) })}
		for name, count := range g.Pick {
			shape.Pick = append(shape.Pick, stored.Pick{Name: name, Count: count})
		}
		slices.SortFunc(shape.Pick, func(a, b stored.Pick) int { return strings.Compare(a.Name, b.Name) })
		return shape
	}
	return stored.AddRequest{
		Framework: c.Framework, Request: c.Request, Role: c.Role, Groups: stored.List(c.Groups, group), Gang: c.Gang,
		Within: c.Within, PreferWithin: c.PreferWithin, Spread: c.Spread, Priority: c.Priority,
		DurationSeconds: c.DurationSeconds, WaitSeconds: c.WaitSeconds, Preemptible: c.Preemptible, Requeue: c.Requeue,
	}
}

// LoadRequestSpec converts from the stored shape.
func LoadRequestSpec(c stored.AddRequest) RequestSpec {
	group := func(shape stored.Group) model.Group {
		g := model.Group{Count: shape.Count, Resources: shape.Resources, Where: stored.List(shape.Where, func(w stored.Where) model.Where { return model.Where(w) })}
		for _, pick := range shape.Pick {
			if g.Pick == nil {
				g.Pick = map[string]int{}
			}
			g.Pick[pick.Name] = pick.Count
		}
		return g
	}
	return RequestSpec{
		c.Framework, c.Request, c.Role, stored.List(c.Groups, group), c.Gang, c.Within, c.PreferWithin, c.Spread, c.Priority,
		c.DurationSeconds, c.WaitSeconds, c.Preemptible, c.Requeue,
	}
}

func storeRequest(r *Request) stored.Request {
	return stored.Request{
		Spec: StoreRequestSpec(*r.Spec), Number: r.Number, Added: r.Added, Priority: r.Priority,
		Groups:  stored.List(r.Groups, func(p Progress) stored.Progress { return stored.Progress(p) }),
		Started: r.Started, Removed: r.Removed, Stopping: r.Stopping, Restart: r.Restart, Failures: r.Failures, NotBefore: r.NotBefore,
		Hold: stored.Optional(r.Hold, storeHold), Nominated: stored.List(r.Nominated, storeSlot), Preempted: stored.Optional(r.Preempted, storePreemption),
		Outcome: string(r.Outcome), Ended: r.Ended, Index: r.Index,
	}
}

func loadRequest(r stored.Request) *Request {
	return &Request{
		new(LoadRequestSpec(r.Spec)), r.Number, r.Added, r.Priority, stored.List(r.Groups, func(p stored.Progress) Progress { return Progress(p) }),
		r.Started, r.Removed, r.Stopping, r.Restart, r.Failures, r.NotBefore, stored.Optional(r.Hold, loadHold),
		stored.List(r.Nominated, loadSlot), stored.Optional(r.Preempted, loadPreemption), model.RequestState(r.Outcome), r.Ended, r.Index,
	}
}

func storePreemption(p Preemption) stored.Preemption {
	return stored.Preemption{Cause: string(p.Cause), For: stored.Requester(p.For), At: p.At, Serial: p.Serial, LastRun: p.LastRun}
}

func loadPreemption(p stored.Preemption) Preemption {
	return Preemption{model.EvictionCause(p.Cause), model.Requester(p.For), p.At, p.Serial, p.LastRun}
}

func storePastEviction(e PastEviction) stored.PastEviction {
	return stored.PastEviction{Number: e.Number, Member: storeHolding(e.Holding)}
}

func loadPastEviction(e stored.PastEviction) PastEviction {
	return PastEviction{e.Number, loadHolding(e.Member)}
}

func storeHold(h Hold) stored.Hold {
	return stored.Hold{Since: h.Since, Slots: stored.List(h.Slots, storeSlot)}
}
func loadHold(h stored.Hold) Hold { return Hold{h.Since, stored.List(h.Slots, loadSlot)} }

func storeSlot(s Slot) stored.Slot {
	return stored.Slot{Agent: s.Agent, Group: s.Group, Resources: s.Resources, Devices: stored.List(s.Devices, storeBooking), Backfills: s.Backfills}
}

func loadSlot(s stored.Slot) Slot {
	return Slot{s.Agent, s.Group, s.Resources, stored.List(s.Devices, loadBooking), s.Backfills}
}

func storeBooking(b Booking) stored.Booking {
	return stored.Booking{Name: b.Name, Indexes: b.Indexes, Each: int64(b.Each)}
}

func loadBooking(b stored.Booking) Booking {
	return Booking{b.Name, b.Indexes, resources.Scalar(b.Each)}
}

func storeRun(r Run) stored.Run {
	return stored.Run{
		Request: r.Request, RequestNumber: r.RequestNumber, Number: r.Number, Group: r.Group, Devices: stored.List(r.Devices, storeBooking),
		Started: r.Started, Ends: r.Ends, Preemptible: r.Preemptible, Backfills: r.Backfills, Index: r.Index,
		Evicted: string(r.Evicted), EvictedIndex: r.EvictedIndex, EvictedAt: r.EvictedAt, EvictedFor: (*stored.Requester)(r.EvictedFor),
	}
}

func loadRun(r stored.Run) Run {
	return Run{
		r.Request, r.RequestNumber, r.Number, r.Group, stored.List(r.Devices, loadBooking),
		r.Started, r.Ends, r.Preemptible, r.Backfills, r.Index, model.EvictionCause(r.Evicted), r.EvictedIndex, r.EvictedAt, (*model.Requester)(r.EvictedFor),
	}
}

func storeDecision(c Decision) stored.Decision {
	return stored.Decision{
		Framework: c.Request.Major, Request: c.Request.Minor, Number: c.Number, Rescinds: c.Rescinds, Members: stored.List(c.Members, storeSlot), UnixNow: c.UnixNow,
		Hold: stored.Optional(c.Hold, storeHold), DropHold: c.DropHold, Nominated: stored.List(c.Nominated, storeSlot), DropNominated: c.DropNominated,
		Victims: stored.List(c.Victims, storeMemberVictim), ForRole: c.ForRole, Expire: c.Expire,
	}
}

func loadDecision(c stored.Decision) Decision {
	return Decision{
		Pair{c.Framework, c.Request}, c.Number, c.Rescinds, stored.List(c.Members, loadSlot), c.UnixNow,
		stored.Optional(c.Hold, loadHold), c.DropHold, stored.List(c.Nominated, loadSlot), c.DropNominated,
		stored.List(c.Victims, loadMemberVictim), c.ForRole, c.Expire,
	}
}

func storeVictim(h *Holding) stored.Victim {
	return stored.Victim{Agent: h.Agent, Framework: h.Framework, Role: h.Role, Executor: h.Executor}
}

func loadVictim(v stored.Victim) *Holding {
	return &Holding{Agent: v.Agent, Framework: v.Framework, Role: v.Role, Executor: v.Executor}
}

func storeMemberVictim(v Victim) stored.Victim {
	shape := storeVictim(v.Holding)
	shape.Cause = string(v.Cause)
	return shape
}

func loadMemberVictim(v stored.Victim) Victim {
	return Victim{loadVictim(v), model.EvictionCause(v.Cause)}
}
