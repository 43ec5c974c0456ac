package cluster

import (
	"cmp"
	crand "crypto/rand"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/fsm"
)

// A plan is committed in parts, with writes in between. A write waits for those that are in flight, which share their writes to the disks.
const (
	planPartBytes    = 16 << 10
	maxPartsInFlight = 4
)

// runCycles runs a cycle over all agents at the start of the term and then
// after every interval, and one in between whenever a command asks for it.
func (lt *leaderTerm) runCycles() {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // It never fails.
	random := rand.New(rand.NewChaCha8(seed))

	planner, planned := allocator.NewPlanner(), make(chan struct{}, 1)
	var matching sync.WaitGroup
	defer matching.Wait()
	matching.Go(func() { lt.runMatching(planner, planned) })

	var lastFull time.Time
	wantedSince := time.Now() // the earliest that the next cycle can have been wanted
	for lt.ctx.Err() == nil {
		summary := lt.node.fsm.Summary()
		wait := time.Until(lastFull.Add(summary.Interval))
		if wait > 0 && !summary.CycleWanted {
			select {
			case <-time.After(wait):
			case <-summary.Changed:
			case <-lt.ctx.Done():
			}
			wantedSince = time.Now()
			continue
		}
		lt.node.meters().CycleWait.Since(wantedSince)
		wantedSince = time.Now()
		// A request for a cycle that comes after this point may be missing from the view, so it gets the next cycle.
		agents := lt.node.fsm.TakeCycle()
		if wait <= 0 {
			agents = nil
		}
		if !lt.attempt("cycle", func() error { return lt.cycle(planner, agents, random) }) {
			lastFull = time.Time{} // The requests were taken, so only a full cycle is sure to cover them.
		} else if wait <= 0 {
			lt.stranded.Store(new(planner.Stranded(lt.node.fsm.View().Allocator)))
			lastFull = time.Now()
		}
		wake(planned)
	}
}

func (lt *leaderTerm) cycle(planner *allocator.Planner, agents []string, random *rand.Rand) error {
	defer lt.node.meters().Cycle.Since(time.Now())
	// The planner has no clock, so a tick must first expire the filters that are due.
	if summary := lt.node.fsm.Summary(); summary.Pending && summary.Deadline <= lt.now() {
		if err := lt.tick(); err != nil {
			return err
		}
	}
	planner.SetClock(lt.now(), time.Now())
	plan, err := planner.Plan(lt.ctx, lt.node.fsm.View().Allocator, agents, random)
	if err != nil {
		return err
	}
	if plan.Unfinished() {
		lt.node.fsm.AskForPlacement()
	}
	parts, err := plan.Split(planPartBytes)
	if err != nil {
		return err
	}
	return lt.commitPlan(parts)
}

// commitPlan waits for every part that it has proposed, even after one has failed, so that the next view has all that landed.
func (lt *leaderTerm) commitPlan(parts [][]byte) error {
	for group := range slices.Chunk(parts, maxPartsInFlight) {
		var proposals []proposal
		for _, part := range group {
			proposals = append(proposals, lt.propose(fsm.Entry{Plan: part, Term: lt.term}))
		}
		var failure error
		for _, proposed := range proposals {
			_, err := proposed()
			failure = cmp.Or(failure, err)
		}
		if failure != nil {
			return failure
		}
	}
	if lt.raft.CurrentTerm() != lt.term {
		return errDeposed // A part may have landed in a later term, where it does nothing.
	}
	return nil
}
