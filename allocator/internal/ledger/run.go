package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/model"
)

// A Run makes an allocation a member of a request, from its placement to its release. It is immutable.
type Run struct {
	// Request is empty for a member that was given up as lost, and has come back with its agent.
	Request       string
	RequestNumber uint64
	Number        uint64 // in order of placement; the executor's name has it
	Group         int
	Devices       []Booking
	Started       time.Duration
	Ends          time.Duration // by its request's duration, or [Never]
	Preemptible   bool
	// Backfills is the number of the request on whose held room, or room under a limit, it was placed, or zero.
	Backfills uint64
	// Index is that of the entry that placed it, until its agent has listed it.
	Index uint64

	Evicted      model.EvictionCause
	EvictedIndex uint64 // of the entry that last announced that
	EvictedAt    time.Duration
	EvictedFor   *model.Requester // nil unless a plan chose it
}

// A failed launch is tried again after pauses that double.
const (
	shortestLaunchPause = time.Second
	longestLaunchPause  = 5 * time.Minute
)

// An ending is how a run ended.
type ending int

const (
	runLost   ending = iota // its agent no longer has it, or it was released after an eviction
	runDone                 // its work is complete
	runFailed               // it could not be launched
)

func (v *View) executorPrefix() string { return v.Incarnation + "-E" }

// Member describes a holding that has a run.
func (r *Run) Member(h *Holding) model.Member {
	m := model.Member{Executor: h.Executor, Group: r.Group, Agent: h.Agent, Resources: h.Resources}
	for _, b := range r.Devices {
		if m.Devices == nil {
			m.Devices = map[string][]int{}
		}
		m.Devices[b.Name] = b.Indexes
	}
	return m
}

// editRun gives the holding at a position a copy of its run, which may be changed.
func (d *Draft) editRun(i int) *Run {
	h := *d.Holdings[i]
	h.Run, d.Holdings[i] = new(*h.Run), &h
	return h.Run
}

// Release drops the allocation at a position. Without a word on requeue, a member waits again only if it was evicted.
func (d *Draft) Release(i int, requeue *bool) {
	switch evicted := d.Holdings[i].Evicting(); {
	case !*cmp.Or(requeue, &evicted):
		d.ending = runDone
	case !evicted:
		d.ending = runFailed
	}
	d.Holdings = slices.Delete(d.Holdings, i, i+1)
}

// giveUpRuns turns members into plain allocations. Their requests count them as lost.
func (d *Draft) giveUpRuns() {
	for i, h := range d.Holdings {
		if h.Run != nil {
			d.Holdings[i] = new(*h)
			d.Holdings[i].Run = nil
		}
	}
}

// KeepRuns follows the replacement of an agent's allocations by what it says that it runs. A member that is
// listed keeps its run. One that was given up as lost may be running elsewhere by now, so it is evicted.
func (s *State) KeepRuns(d *Draft) {
	if !s.Current.Uses(HasRequests) || s.Current.Requests.lastRun == 0 || s.Current.Mirroring {
		return
	}
	for i, h := range d.Holdings {
		var run Run
		if j, found := slices.BinarySearchFunc(d.Was.Holdings, h, (*Holding).Compare); found && d.Was.Holdings[j].Run != nil {
			run = *d.Was.Holdings[j].Run
		} else if strings.HasPrefix(h.Executor, s.Current.executorPrefix()) {
			run = Run{Ends: Never, Evicted: model.EvictedRemoved, EvictedAt: s.Current.Now}
		} else {
			continue
		}
		listed := *h
		run.Index, listed.Run, d.Holdings[i] = 0, &run, &listed
		if listed.Evicting() {
			run.EvictedIndex = s.Current.Index
			d.announced = append(d.announced, EvictionEvent(s.Current.EvictionOf(&listed)))
		}
	}
}

// reindexRuns follows a change of an agent's holdings.
func (v *View) reindexRuns(d *Draft, lost, gained []*Holding) {
	for change, holdings := range [...][]*Holding{lost, gained} {
		for _, h := range holdings {
			if h.Run == nil {
				continue
			}
			v.Requests.indexRun(h, change > 0)
			sign := 2*change - 1
			d.runs += sign
			if h.Evicting() {
				v.Evictions += sign
			}
		}
	}
}

// concludeRuns tells the requests of the members that a settled agent no longer has.
func (s *State) concludeRuns(d *Draft, lost, gained []*Holding) {
	for _, h := range lost {
		if h.Run == nil {
			continue
		}
		if i, remains := slices.BinarySearchFunc(gained, h, (*Holding).Compare); !remains || gained[i].Run == nil {
			s.concludeRun(h, d.ending)
		}
	}
}

func (v *View) requestOf(h *Holding) *Request {
	if r := v.Request(Pair{h.Framework, h.Run.Request}); r != nil && r.Number == h.Run.RequestNumber {
		return r
	}
	return nil
}

func (s *State) concludeRun(h *Holding, how ending) {
	if h.Evicting() {
		s.Current.Requests.rememberEviction(h)
	} else {
		s.noteInput()
	}
	was := s.requestToEdit(Pair{h.Framework, h.Run.Request})
	if was == nil || was.Number != h.Run.RequestNumber {
		return
	}
	r := was.edit()
	p := &r.Groups[h.Run.Group]
	p.Running--
	p.countEviction(h.Run.Evicted, -1)
	switch {
	case h.Run.Evicted == model.EvictedRemoved || r.Removed:
	case how == runDone:
		p.Done, r.Failures = p.Done+1, 0
	default:
		r.Stopping, r.Restart = r.Spec.Gang, r.Spec.Gang
		if how == runLost && !r.requeues() {
			s.endRequest(r, model.RequestFailed)
		}
		// Launches that fail together count once.
		if how == runFailed && r.NotBefore <= s.Current.Now {
			const enoughDoublings = 16
			r.NotBefore = s.Current.Now + min(shortestLaunchPause<<min(r.Failures, enoughDoublings), longestLaunchPause)
			r.Failures++
		}
	}
	s.settleRequest(r)
}

func (p *Progress) countEviction(cause model.EvictionCause, change int) {
	if cause != "" {
		p.Evicted += change
	}
	if cause == model.EvictedRemoved {
		p.Dismissed += change
	}
}
