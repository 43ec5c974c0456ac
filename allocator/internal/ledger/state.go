package ledger

import (
	"math"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// Year bounds every duration that a command can give.
const Year = 365 * 24 * time.Hour

// Duration converts seconds that are not negative, up to a year.
func Duration(seconds float64) time.Duration {
	return time.Duration(math.Round(min(seconds, Year.Seconds()) * float64(time.Second)))
}

// A State is an allocator. It is not safe for concurrent use, but its views are.
type State struct {
	Current View // the present, which only this State may see

	// generation counts the views taken. A role or member made in the present
	// generation is in no view, so it can be changed in place. All other
	// records are immutable.
	generation uint64
	hashed     hashedRecords
	draft      Draft // of [State.EditHoldings]
	Effects    model.Effects
	Budgets    *BudgetIndex
	Work       work
	Result     model.Result // of the command being applied
}

// A View is the state at one moment. Any number of goroutines may read it,
// whatever happens to the State that it came from.
type View struct {
	Format        uint32
	Incarnation   string
	Index         uint64
	Now           time.Duration
	Serial        uint64 // orders the changes that can overtake a plan; each takes the next number
	lastOffer     uint64
	LastOperation uint64
	Recovery      recovery
	lastPlan      PlanID
	Policy        policy
	Mirroring     bool       // a stock Mesos master
	relending     *relending // nil once every agent follows the setting

	// Changes rises with all that can alter a plan, and not with a bare tick. It is not
	// replicated, and starts again in a state that is loaded.
	Changes   uint64
	changeLog changeLog

	Agents     *AgentTable // removed ones too
	Frameworks Map[string, *Framework]
	Roles      Map[string, *Role]
	Members    Tree[Keyed[*Member]] // by framework and role
	Filters    filters
	Requests   Requests
	Departed   Map[uint64, Departure] // removed frameworks, by serial

	accounts  accounts
	histories shareHistories

	Operations        Tree[Keyed[*Operation]] // by framework and ID
	Ended             Map[uint64, *Operation] // the terminal ones, oldest first
	Repeats           Tree[Pair]              // a pending unreserve, and one that shares its claims
	MissingFrameworks *btree.Set[string]      // the recovering ones
	IdleFrameworks    *btree.Set[string]      // the recovering ones that hold nothing and have no request

	// The rest follows from the agents, and State.Settle keeps it so.
	MissingAgents     *btree.Set[string]    // the recovering ones
	Busy              *btree.Set[string]    // those with a backlog or a claim
	Overlent          *btree.Set[string]    // those that wait for a plan to evict
	Claims            Tree[Pair]            // an unreserve and an agent that it waits for
	Retries           Tree[Retry]           // those that have a paused claim
	Failing           int                   // how many have a claim that keeps failing
	Away              Tree[Pair]            // role and agent, where a provider that is away has a reservation
	Forgettable       Map[uint64, *Agent]   // the removed ones that are not busy, and on which no operator has set anything
	drainDeadlines    Tree[Retry]           // those whose drain has a deadline, until their members have been evicted
	DrainingAgents    int                   // how many have a drain
	Offers            Map[uint64, *Holding] // by number, so oldest first
	Removed           Map[uint64, *Agent]   // by serial, so oldest first
	Gone              int                   // how many of those are gone; only for monitoring
	asked             Tree[Pair]            // framework and agent, where it has an inverse offer
	Reserves          Tree[Pair]            // role and agent, where one that is not gone has a reservation
	Total             resources.Quantities  // of the agents that are not removed
	Reserved          resources.Quantities  // the reserved part of total
	Estimated         resources.Quantities  // the part of total that is estimates; only for monitoring
	Evictions         int                   // only for monitoring
	resurrectedAgents int                   // the agents that have a resurrected reservation
	Held              Tally                 // all holdings
	Unusable          resources.Quantities  // what is available and yet no headroom for guarantees
	SharedRest        resources.Quantities  // nor is this: the plain rest of the devices that members share
	Preemptible       resources.Quantities  // the plain resources of the members that are
	FirmRest          resources.Quantities  // what SharedRest would be without those members
}

// New returns an allocator with nothing in it. The incarnation is part of
// every ID that it makes.
func New(incarnation string) *State {
	return &State{generation: 1, hashed: newHashedRecords(), Budgets: NewBudgetIndex(), Current: View{
		Format:            NewestFormat,
		Incarnation:       incarnation,
		Policy:            defaultPolicy(),
		Agents:            newAgentTable(),
		Frameworks:        new(btree.Map[string, *Framework]),
		Roles:             new(btree.Map[string, *Role]),
		Members:           newTree(func(a, b Keyed[*Member]) int { return a.Compare(b.Pair) }),
		Recovery:          recovery{State: model.RecoveryComplete},
		Operations:        newTree(func(a, b Keyed[*Operation]) int { return a.Compare(b.Pair) }),
		Ended:             new(btree.Map[uint64, *Operation]),
		MissingFrameworks: new(btree.Set[string]),
		MissingAgents:     new(btree.Set[string]),
		IdleFrameworks:    new(btree.Set[string]),
		Retries:           newTree(Retry.compare),
		drainDeadlines:    newTree(Retry.compare),
		Away:              newTree(Pair.Compare),
		Busy:              new(btree.Set[string]),
		Overlent:          new(btree.Set[string]),
		Repeats:           newTree(Pair.Compare),
		Claims:            newTree(Pair.Compare),
		Forgettable:       new(btree.Map[uint64, *Agent]),
		Filters:           newFilters(),
		Requests:          newRequests(),
		Departed:          new(btree.Map[uint64, Departure]),
		accounts:          newAccounts(),
		histories:         newShareHistories(0),
		Offers:            new(btree.Map[uint64, *Holding]),
		Removed:           new(btree.Map[uint64, *Agent]),
		asked:             newTree(Pair.Compare),
		Reserves:          newTree(Pair.Compare),
	}}
}

// View returns the present state, in constant time.
func (s *State) View() *View {
	s.generation++
	v := s.Current
	v.Agents, v.Frameworks, v.Roles, v.Members = v.Agents.copy(), copyMap(v.Frameworks), copyMap(v.Roles), copyTree(v.Members)
	v.Filters, v.Departed = s.Current.Filters.copy(), copyMap(v.Departed)
	v.Offers, v.Removed, v.asked, v.Reserves = copyMap(v.Offers), copyMap(v.Removed), copyTree(v.asked), copyTree(v.Reserves)
	v.Operations, v.Ended, v.Claims, v.Forgettable = copyTree(v.Operations), copyMap(v.Ended), copyTree(v.Claims), copyMap(v.Forgettable)
	v.MissingFrameworks, v.MissingAgents, v.Busy = v.MissingFrameworks.Copy(), v.MissingAgents.Copy(), v.Busy.Copy()
	v.IdleFrameworks, v.Retries, v.Away = v.IdleFrameworks.Copy(), copyTree(v.Retries), copyTree(v.Away)
	v.Overlent, v.Repeats, v.Requests = v.Overlent.Copy(), copyTree(v.Repeats), v.Requests.copy()
	v.accounts, v.histories, v.drainDeadlines = v.accounts.copy(), v.histories.copy(), copyTree(v.drainDeadlines)
	return &v
}

// endOfTime leaves room to add any duration to the clock.
const endOfTime = 200 * Year

// Advance sets the clock, which never runs backwards, and does what is then
// due. The index marks what happens from here on, for readers who have missed events.
func (s *State) Advance(index uint64, now time.Duration) {
	wakeUp, alarm := s.Current.nextWakeUp(), s.Current.evictionAlarmDeadline()
	s.Current.Index = index
	s.Current.Now = min(max(s.Current.Now, now), endOfTime)
	s.passMidnights()
	if alarm <= s.Current.Now {
		s.announceEvictionAlarm()
	}
	s.Budgets.Refresh(&s.Current) // Otherwise one entry would pay for all since the last that needed it.
	s.expireFilters()
	s.expireOffers()
	s.retryClaims()
	s.AdvanceRecovery()
	s.forgetAgents()
	s.relend()
	s.expireRequests()
	s.evictDrained()
	s.EvictSurplus()
	s.closePeriods()
	s.forgetFadedHistories()
	s.Effects.Place = s.Effects.Place || wakeUp <= s.Current.Now
}

// Deadline returns the earliest time at which [State.Advance] has something to do, if there is one.
func (s *State) Deadline() (deadline time.Duration, pending bool) {
	v := &s.Current
	deadline = min(v.Filters.deadline(), v.offerDeadline(), v.forgetDeadline(), v.RecoveryDeadline(), v.RetryDeadline(), v.relendDeadline(), v.RequestDeadline())
	if v.Requests.live.Len() > 0 && v.Now < endOfTime {
		// A pending deadline keeps the leader committing the time, which ages and durations are counted in.
		deadline = min(deadline, endOfTime)
	}
	deadline = min(deadline, v.accountsDeadline())
	return deadline, deadline != Never
}

// PresentAgents counts those that are registered or recovering.
func (v *View) PresentAgents() int { return v.Agents.Len() - v.Removed.Len() }

// Never is later than any deadline.
const Never time.Duration = 1<<63 - 1

// NextSerial numbers a change that can overtake a plan.
func (s *State) NextSerial() uint64 {
	s.Current.Serial++
	return s.Current.Serial
}
