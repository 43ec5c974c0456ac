package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/allot/allot/allocator/internal/model"
)

// A RequestSpec is a request as it was added. It has the fields of the command add_request.
type RequestSpec struct {
	Framework       string
	Request         string
	Role            string
	Groups          []model.Group
	Gang            bool
	Within          string
	PreferWithin    string
	Spread          string
	Priority        int
	DurationSeconds *float64
	WaitSeconds     *float64
	Preemptible     bool
	Requeue         *bool
}

// Request is an immutable record. Its members that run are holdings on their agents.
type Request struct {
	Spec     *RequestSpec
	Number   uint64 // the serial of its addition, so the lower is the older
	Added    time.Duration
	Priority int
	Groups   []Progress
	Started  bool // some member has been placed, so it can no longer expire
	Removed  bool // the record goes with the last release

	// Stopping says that all of a gang's members are to be evicted, and
	// Restart that it waits again whole once they have been released.
	Stopping, Restart bool

	// Failures counts failed launches in a row. Nothing is placed before NotBefore.
	Failures  int
	NotBefore time.Duration

	Hold *Hold
	// Nominated is the room that evictions are freeing for members that wait. Nobody else may have it.
	Nominated []Slot
	Preempted *Preemption // the latest, or nil

	// Outcome is the final state, or empty. Ended is the serial of the end, and Index that of its entry.
	Outcome      model.RequestState
	Ended, Index uint64
}

// Progress counts the members of one group.
type Progress struct {
	Count     int // that are wanted
	Running   int // placed and not released
	Evicted   int // of those that run
	Dismissed int // of those that are evicted: they are surplus, and will not wait again
	Done      int
}

// Waiting counts the members that have yet to be placed.
func (p Progress) Waiting() int { return max(0, p.Count-p.Done-(p.Running-p.Dismissed)) }

// surplus counts the members that run, are no longer wanted, and have not been dismissed yet.
func (p Progress) surplus() int { return max(0, p.Running-p.Dismissed-max(0, p.Count-p.Done)) }

// Key is the framework and the ID.
func (r *Request) Key() Pair { return Pair{r.Spec.Framework, r.Spec.Request} }

// Member returns the framework and the role.
func (r *Request) Member() Pair { return Pair{r.Spec.Framework, r.Spec.Role} }

// Total adds up the groups.
func (r *Request) Total() (sum Progress) {
	for _, p := range r.Groups {
		sum = Progress{sum.Count + p.Count, sum.Running + p.Running, sum.Evicted + p.Evicted, sum.Dismissed + p.Dismissed, sum.Done + p.Done}
	}
	return sum
}

// Waiting counts the members that have yet to be placed.
func (r *Request) Waiting() (n int) {
	if r.Outcome != "" {
		return 0
	}
	for _, p := range r.Groups {
		n += p.Waiting()
	}
	return n
}

// State is as users see it.
func (r *Request) State() model.RequestState {
	switch {
	case r.Outcome != "":
		return r.Outcome
	case r.Total().Running > 0:
		return model.RequestRunning
	}
	return model.RequestWaiting
}

// Placeable reports whether members wait, and none of a gang's last run is left.
func (r *Request) Placeable() bool { return r.Waiting() > 0 && !r.Stopping }

// EndIfStarted is when a member that starts at some time has used its duration, or [Never].
func (r *Request) EndIfStarted(now time.Duration) time.Duration {
	if r.Spec.DurationSeconds == nil {
		return Never
	}
	return now + Duration(*r.Spec.DurationSeconds)
}

// GetsOneCycle reports that it expires if the next cycle places nothing of it.
func (r *Request) GetsOneCycle() bool { return r.canExpire() && *r.Spec.WaitSeconds == 0 }

func (r *Request) canExpire() bool { return r.Spec.WaitSeconds != nil && !r.Started && r.Outcome == "" }

// expiry is when the clock expires it, or [Never].
func (r *Request) expiry() time.Duration {
	if !r.canExpire() || r.GetsOneCycle() {
		return Never
	}
	return r.Added + Duration(*r.Spec.WaitSeconds)
}

func (r *Request) requeues() bool { return r.Spec.Requeue == nil || *r.Spec.Requeue }

// edit returns a copy that may be changed, and then put.
func (r *Request) edit() *Request {
	next := *r
	next.Groups = slices.Clone(r.Groups)
	return &next
}

// EndedEvent announces the request's final state.
func (r *Request) EndedEvent() model.Event {
	return model.Event{Type: model.EventRequestEnded, Framework: r.Spec.Framework, Request: r.Spec.Request, State: model.OperationState(r.Outcome)}
}

// Request returns a record, or nil.
func (v *View) Request(key Pair) *Request {
	entry, _ := v.Requests.All.Get(Keyed[*Request]{Pair: key})
	return entry.Value
}

// FindRequest is [View.Request] for a command or a query.
func (v *View) FindRequest(framework, id string) (*Request, error) {
	if r := v.Request(Pair{framework, id}); r != nil {
		return r, nil
	}
	return nil, model.CodeNotFound.Errorf("request: framework %.255q has no request %.255q", framework, id)
}

// Placing reports whether any request waits for a cycle to place it.
func (v *View) Placing() bool { return v.Requests.Queued.Len() > 0 && !v.Mirroring }

// Serves reports whether a request's framework can be given a placement now.
func (v *View) Serves(key Pair) bool {
	f, known := v.Frameworks.Get(key.Major)
	return known && f.Reachable() && f.Subscribes(key.Minor)
}

// AddRequest queues a request whose fields have been checked.
func (s *State) AddRequest(spec RequestSpec) error {
	v := &s.Current
	f, err := v.knownFramework(spec.Framework)
	if err != nil {
		return err
	}
	if s.requestToEdit(Pair{spec.Framework, spec.Request}) != nil {
		return model.CodeExists.Errorf("request: framework %q already has a request %q; remove it to use the ID again", spec.Framework, spec.Request)
	}
	if err := cmp.Or(CheckSubscribed("role", f.Roles(), []string{spec.Role}), v.checkDeviceAmounts(spec.Groups), v.checkRoomForRequest(&spec)); err != nil {
		return err
	}
	spec.Framework = f.Spec.Framework // Keys that share one string compare without reading it.
	r := &Request{Spec: &spec, Number: s.NextSerial(), Added: v.Now, Priority: spec.Priority, Groups: make([]Progress, len(spec.Groups))}
	for i, g := range spec.Groups {
		r.Groups[i].Count = *cmp.Or(g.Count, new(1))
	}
	s.settleRequest(r)
	s.noteInput()
	s.Effects.Place = true
	return nil
}

// UpdateRequest changes the priority and the counts that are not nil.
func (s *State) UpdateRequest(was *Request, priority *int, counts []int) error {
	switch {
	case was.Outcome != "":
		return model.CodeInvalid.Errorf("request: %q has ended as %s", was.Spec.Request, was.Outcome)
	case was.Removed:
		return model.CodeInvalid.Errorf("request: %q has been removed", was.Spec.Request)
	case counts != nil && was.Spec.Gang:
		return model.CodeInvalid.Errorf("counts: a gang cannot be scaled; add a new request")
	case counts != nil && len(counts) != len(was.Groups):
		return model.CodeInvalid.Errorf("counts: want one for each of the %d groups, and there are %d", len(was.Groups), len(counts))
	}
	r := was.edit()
	r.Priority = *cmp.Or(priority, &was.Priority)
	for i, count := range counts {
		r.Groups[i].Count = count
	}
	s.settleRequest(r)
	s.noteInput()
	s.Effects.Place = true
	return nil
}

// RemoveRequest drops what waits, and has [State.EvictSurplus] evict what runs.
func (s *State) RemoveRequest(was *Request) {
	r := was.edit()
	r.Removed = true
	for i := range r.Groups {
		r.Groups[i].Count = 0
	}
	s.settleRequest(r)
	s.noteInput()
	s.promptPlacement()
}

// settleRequest stores a changed copy, after deriving what follows from its counts.
func (s *State) settleRequest(r *Request) {
	s.Current.Changes++
	s.Spend(requestWork + len(r.Groups) + len(r.Nominated))
	running := r.Total().Running
	if running == 0 && r.Removed {
		s.deleteRequest(r.Key())
		return
	}
	if running == 0 {
		for i := 0; r.Restart && i < len(r.Groups); i++ {
			r.Groups[i].Done = 0
		}
		r.Stopping, r.Restart = false, false
	}
	if running == 0 && r.Waiting() == 0 {
		s.endRequest(r, model.RequestFinished)
	}
	if r.Hold != nil && (!r.Placeable() || r.Groups[r.Hold.Slots[0].Group].Waiting() == 0) {
		r.Hold = nil
		s.promptPlacement()
	}
	if r.trimNominated() {
		s.promptPlacement()
	}
	s.putRequest(r)
	s.forgetRequests()
}

// endRequest gives a copy its final state, unless it has one.
func (s *State) endRequest(r *Request, outcome model.RequestState) {
	if r.Outcome == "" {
		r.Outcome, r.Ended, r.Index = outcome, s.NextSerial(), s.Current.Index
		s.emit(r.EndedEvent())
	}
}

func (s *State) expireRequest(was *Request) {
	r := was.edit()
	s.endRequest(r, model.RequestExpired)
	s.settleRequest(r)
}

func (s *State) expireRequests() {
	for v := &s.Current; v.Requests.nextExpiry().At <= v.Now && !s.Spent(); {
		s.expireRequest(v.Request(v.Requests.nextExpiry().Request))
	}
}

func (s *State) promptPlacement() { s.Effects.Place = s.Effects.Place || s.Current.Placing() }

// dropRequests deletes all of a framework's requests. If they are too many for one entry, it deletes
// some that have no member running and refuses the command, as [State.DropFilters] does.
func (s *State) dropRequests(framework string) error {
	var idle, running []Pair
	var err error
	for r := range s.Current.RequestsFrom(Pair{Major: framework}) {
		if r.Spec.Framework != framework {
			break
		}
		if s.Work.budget > 0 && len(idle) > s.Work.budget/requestWork {
			running, err = nil, model.CodeOverloaded.Errorf("the framework has more requests than one entry may drop")
			break
		}
		if r.Total().Running == 0 {
			idle = append(idle, r.Key())
		} else {
			running = append(running, r.Key())
		}
	}
	for _, key := range append(idle, running...) {
		s.Spend(requestWork)
		s.deleteRequest(key)
		s.promptPlacement()
	}
	return err
}
