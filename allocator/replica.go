package allocator

import (
	"context"
	"io"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/allot/allot/allocator/internal/inspect"
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/planner"
	"github.com/allot/allot/internal/stats"
	"github.com/allot/allot/internal/survey"
)

// This file has what Allot's own server needs in order to replicate an allocator.
// It is exported only because the server is in other packages, and may change in any release.

// NewInFormat is [New] for a replica, which must behave as the oldest member of its cluster does.
func NewInFormat(incarnation string, format uint32) *State {
	return &State{ledger.NewInFormat(incarnation, format)}
}

// Load reads what [View.Save] wrote.
func Load(r io.Reader) (*State, error) {
	loaded, err := ledger.Load(r)
	if err != nil {
		return nil, err
	}
	return &State{loaded}, nil
}

// Save writes the whole state. Equal states give equal bytes.
func (v *View) Save(w io.Writer) error { return v.ledger.Save(w) }

// SaveForHash is [View.Save] without what replicas may word differently.
func (v *View) SaveForHash(w io.Writer) error { return v.ledger.SaveForHash(w) }

// HashesWording reports whether the format in force has messages in the hash of a replica.
func (v *View) HashesWording() bool { return v.ledger.HashesWording() }

// Upgrade puts a newer format in force, and brings the records in line with its rules.
func (s *State) Upgrade(format uint32) { s.ledger.Upgrade(format) }

// Reincarnate begins a new history with the state as it is, after a restore.
func (s *State) Reincarnate(incarnation string, index uint64, now time.Duration) {
	s.ledger.Reincarnate(incarnation, index, now)
}

// ApplyLogged is [State.Apply] for a command that [Envelope.UnmarshalBinary] has read.
// The leader checked it, and a replica of another version must not overrule that.
func (s *State) ApplyLogged(command Command) (Result, *Error) { return s.run(command.apply) }

func (s *State) run(apply func(*ledger.State) error) (Result, *Error) {
	s.ledger.BeginCommand()
	if err := apply(s.ledger); err != nil {
		return Result{}, asRefusal(err)
	}
	s.ledger.AdvanceRecovery()
	s.ledger.EvictSurplus()
	return s.ledger.Result, nil
}

// Budget starts a count of work, with a bound unless that is zero. Once it is
// [State.Spent], what falls due waits for a later [State.Advance], and a command
// that has more to prepare is refused as overloaded and must be applied again.
func (s *State) Budget(units int) { s.ledger.Budget(units) }

// Spent reports whether the budget is used up.
func (s *State) Spent() bool { return s.ledger.Spent() }

// Size estimates the bytes of a result, and counts them as work.
func (s *State) Size(r Result) int { return s.ledger.Size(r) }

// Recover is for a new master. It rescinds every offer, and waits for the agents and frameworks to be added again.
func (s *State) Recover() { s.ledger.Recover() }

// Mirror follows [State.Recover] if the new master is a stock Mesos master. It lasts until the next Recover.
func (s *State) Mirror() { s.ledger.Mirror() }

// RequestDeadline is the part of [State.Deadline] that bears on requests, or the latest time that there is.
func (s *State) RequestDeadline() time.Duration { return s.ledger.Current.RequestDeadline() }

// Interval is the time between cycles.
func (s *State) Interval() time.Duration { return s.ledger.Interval() }

// Lend puts estimates in force, if the estimator is "slack" or "external".
func (s *State) Lend(estimates []Estimate) { s.ledger.Lend(estimates) }

// Lender finds an agent that is registered or recovering.
func (v *View) Lender(id string) (Lender, error) { return v.ledger.Lender(id) }

// Lenders yields the agents for which an estimate of [State.Lend] is in force, by ID.
func (v *View) Lenders() iter.Seq2[string, Lender] { return v.ledger.Lenders() }

// Resurrected counts the agents on which a reservation that was unreserved is back.
func (v *View) Resurrected() int { return v.ledger.Resurrected() }

// FailingAgents counts the agents on which an unreserve keeps failing.
func (v *View) FailingAgents() int { return v.ledger.FailingAgents() }

// EvictionAlarm describes the oldest eviction if that has not been honoured in time, and is otherwise empty.
func (v *View) EvictionAlarm() string { return v.ledger.EvictionAlarm() }

// Stats returns the figures for metrics.
func (v *View) Stats(caps stats.Caps) stats.Allocator { return inspect.Stats(v.ledger, caps) }

// Survey returns the summaries for the dashboard.
func (v *View) Survey() survey.Reader { return inspect.Survey(v.ledger) }

// WhyContext is [View.Why] that ends with a context.
func (v *View) WhyContext(ctx context.Context, q Query, now time.Duration) (Explanation, error) {
	return planner.WhyContext(ctx, v.ledger, q, now)
}

// WhyRequests explains what some requests wait for, at the cost of one cycle. It leaves out those that are not known.
// The wall clock is compared with maintenance windows.
func (v *View) WhyRequests(ctx context.Context, ids []RequestID, wall time.Time) ([]RequestExplanation, error) {
	return planner.WhyRequests(ctx, v.ledger, ids, unixSeconds(wall))
}

// Empty reports that the plan does nothing.
func (p Plan) Empty() bool { return p.ledger.Empty() }

// Unfinished reports that the planner stopped at a bound, so that another cycle should follow at once.
func (p Plan) Unfinished() bool { return p.ledger.Unfinished }

// Split encodes the plan as parts of about size bytes, for [Plan.UnmarshalBinary], to be committed in order.
func (p Plan) Split(size int) (parts [][]byte, err error) { return p.ledger.Split(size) }

// UnmarshalBinary reads a part that [Plan.Split] made. It must not be given untrusted input.
func (p *Plan) UnmarshalBinary(part []byte) error { return p.ledger.UnmarshalBinary(part) }

// A Planner plans one cycle after another, and bounds what any one framework adds to each.
// Its views must be of one state, in order. One call of Plan and one of Match may run at a time.
type Planner struct{ planner *planner.Planner }

// NewPlanner returns a planner that knows nothing yet.
func NewPlanner() *Planner { return &Planner{planner.NewPlanner()} }

// Plan is [View.Plan] within the planner's bounds. It fails only if the context ends.
func (p *Planner) Plan(ctx context.Context, v *View, agents []string, random *rand.Rand) (Plan, error) {
	plan, err := p.planner.Plan(ctx, v.ledger, agents, random)
	return Plan{plan}, err
}

// SetClock tells the planner the wall clock at some cluster time. It only compares it with maintenance windows.
// Until then, cluster time counts as Unix time.
func (p *Planner) SetClock(now time.Duration, wall time.Time) {
	p.planner.UnixAtZero = unixSeconds(wall) - now.Seconds()
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Stranded returns, by name, how much of the free devices the requests that the cluster has had could not use.
// It must not run beside Plan.
func (p *Planner) Stranded(v *View) map[string]float64 { return p.planner.Stranded(v.ledger) }

// Match goes on for some milliseconds with the matching of constraints that cycles have left, and reports whether more is left.
func (p *Planner) Match(ctx context.Context, v *View) (more bool) {
	return p.planner.Match(ctx, v.ledger)
}
