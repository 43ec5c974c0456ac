// Package fsm is the state machine that Raft replicates: the allocator, the
// sessions that make each batch count once, and the events of recent entries.
//
// Applying an entry depends on nothing but the state and the entry.
//
// This package is for Allot's own use. Its Go names may change in any release.
package fsm

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/stats"
)

// An FSM implements [raft.FSM]. Its methods are safe for concurrent use.
type FSM struct {
	halt   func(error)
	hasher hasher
	format atomic.Uint32 // of the state
	index  atomic.Uint64 // of the state

	placements stats.PlacementMeter

	mu      sync.Mutex
	state   machine
	broken  error     // set once an entry could not be applied; nothing is applied after it
	view    *View     // of the present index, if anyone has asked
	applied time.Time // when the state last changed; it is only for display
	history history
	changed chan struct{} // closed by the next entry; nil if nobody waits

	// The cycles that entries have asked for, until the leader takes them.
	cycleAll    bool
	cyclePlace  bool
	cycleAgents map[string]struct{}
}

// machine is the replicated state.
type machine struct {
	progress
	allocator *allocator.State
	sessions  sessions
	staged    staged
	audit     audit
	term      uint64 // of the entry that is being applied
	wall      int64  // likewise
}

type progress struct {
	Incarnation string
	Index       uint64 // of the last entry applied; Raft's own entries leave gaps
	Now         time.Duration
	LastMessage uint64 // the index of the last entry that had one
	Format      uint32 // that the cluster writes
	Divergence  string // the alarm that replicas differ, if it is raised
}

// New returns an empty state machine. It calls halt, and applies nothing more,
// when it meets an entry that it cannot read: skipping one would split the replicas.
func New(halt func(error)) *FSM {
	return &FSM{
		halt:        halt,
		state:       machine{progress: progress{Format: firstFormat}, allocator: allocator.NewInFormat("", firstFormat), sessions: newSessions(), audit: newAudit()},
		cycleAgents: map[string]struct{}{},
	}
}

// An Outcome is a batch's reply so far, or its refusal as a whole.
type Outcome struct {
	Reply   api.Reply
	Refusal *allocator.Error
	// Deferred says that the entry's budget was spent before the batch, which must go in another.
	Deferred bool
	// Changes are those that this entry has added to the record.
	Changes []api.Change

	replyBytes int
}

// Apply implements [raft.FSM]. It returns an []Outcome, one for each batch, or nil once it has halted.
func (f *FSM) Apply(log *raft.Log) any {
	entry, err := decode(log.Data)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && log.Index <= f.state.Index {
		err = fmt.Errorf("the state already reaches index %d", f.state.Index)
	}
	if err == nil && entry.Version > f.state.Format {
		err = fmt.Errorf("it is in format %d, and the state is in format %d", entry.Version, f.state.Format)
	}
	if err != nil && f.broken == nil {
		f.broken = fmt.Errorf("cannot apply log entry %d: %w", log.Index, err)
		f.halt(f.broken)
	}
	if f.broken != nil {
		return nil
	}
	incarnation := f.state.Incarnation
	outcomes, effects := f.state.apply(log.Index, log.Term, entry)
	if f.state.Incarnation != incarnation {
		f.history, f.state.LastMessage = history{}, 0
	}
	if entry.Verify {
		f.hasher.ask(f.state.freeze())
	}
	if len(effects.Events)+len(effects.Ended) > 0 {
		f.state.LastMessage = f.state.Index
		f.history.add(&api.Message{Index: f.state.Index, Cursor: f.state.cursor(), Events: effects.Events, Ended: effects.Ended})
	}
	f.countPlacements(effects)
	f.askForCycle(effects)
	f.announce()
	return outcomes
}

func (m *machine) apply(index, term uint64, entry decoded) ([]Outcome, allocator.Effects) {
	if m.Incarnation == "" {
		m.Incarnation, m.allocator = entry.Incarnation, allocator.NewInFormat(entry.Incarnation, m.Format)
	}
	before := m.Now
	// An entry that was made before an upgrade has no wall clock, so the accounts would have no day for its time.
	if m.Index = index; entry.Version >= m.Format {
		m.Now = max(m.Now, entry.Time)
	}
	if entry.Wall != 0 {
		m.allocator.SetWallClock(entry.Time, time.UnixMilli(entry.Wall))
	}
	m.allocator.Budget((entry.Work + 1) / 2)
	m.allocator.Advance(m.Index, m.Now)
	m.allocator.Budget(entry.Work)
	m.sessions.expire(m.Now)
	m.term, m.wall = term, entry.Wall
	m.extendLease(before)
	withheld := m.sessions.withholdsOffers()
	if entry.Term == term && !withheld {
		m.allocator.Lend(entry.Estimates)
		m.allocator.Commit(entry.plan, m.sessions.masterSequence())
	}
	epoch := m.sessions.epoch()
	outcomes := make([]Outcome, len(entry.batches))
	for i, batch := range entry.batches {
		outcomes[i].Deferred = m.allocator.Spent()
		if !outcomes[i].Deferred {
			outcomes[i] = m.applyOnce(batch)
		}
	}
	m.Format = max(m.Format, entry.Format)
	m.allocator.Upgrade(m.Format)
	effects := m.allocator.Drain()
	effects.Cycle = effects.Cycle || withheld && !m.sessions.withholdsOffers()
	if newer := m.sessions.epoch(); newer != epoch {
		effects.Events = append(effects.Events, allocator.Event{Type: allocator.EventFenced, Epoch: newer})
	}
	if m.staged.Term != term {
		m.staged = staged{}
	}
	switch {
	case entry.Restore != nil:
		outcomes = []Outcome{{Refusal: m.stage(*entry.Restore, term)}}
		if entry.Restore.Last && outcomes[0].Refusal == nil && entry.Change != nil {
			outcomes[0].Changes = []api.Change{m.audit.add(*m.dated(*entry.Change))}
		}
	case entry.Change != nil:
		m.audit.intent = m.dated(*entry.Change)
	case entry.ChangeMade != nil:
		outcomes = []Outcome{{Changes: m.audit.settleIntent(*entry.ChangeMade)}}
	case entry.Reincarnation != "":
		m.reincarnate(entry.Reincarnation, 0)
	case entry.Verify:
		outcomes = []Outcome{{Reply: api.Reply{Index: m.Index}}}
	case entry.Divergence != nil:
		m.Divergence = *entry.Divergence
		if m.Divergence != "" {
			effects.Events = append(effects.Events, allocator.Event{Type: allocator.EventAlarm, Alarm: "divergence", Message: m.Divergence})
		}
	}
	return outcomes, effects
}

func (f *FSM) announce() {
	f.view, f.applied = nil, time.Now()
	f.format.Store(f.state.Format)
	f.index.Store(f.state.Index)
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

func (f *FSM) nextChange() <-chan struct{} {
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

// A View is the state at one index.
type View struct {
	Allocator *allocator.View
	Index     uint64
	Cursor    string // for the events after Index
	Master    api.Master

	Incarnation string
	Format      uint32
	Alarms      []api.Alarm

	changes      *btree.Map[uint64, *api.Change]
	masterCursor string    // where the master session was opened
	masterHeard  time.Time // by this node's clock; zero if there is no such session
}

// View returns the state that this replica has reached. Reading it holds up nothing.
func (f *FSM) View() *View {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.view == nil {
		f.view = f.state.view()
		if s := f.state.sessions.master; s != nil && s.Token != "" {
			f.view.masterHeard = f.applied.Add(s.Used - f.state.Now)
		}
	}
	return f.view
}

func (m *machine) view() *View {
	v := &View{Allocator: m.allocator.View(), Index: m.Index, Cursor: m.cursor(), Master: m.describeMaster(), Incarnation: m.Incarnation, Format: m.Format}
	v.changes = m.audit.changes.Copy()
	if master := m.sessions.master; master != nil {
		v.masterCursor = master.Cursor
	}
	v.Master.Recovery = v.Allocator.Recovery()
	if v.Master.Recovery.State == allocator.RecoveryAlarm {
		r := v.Master.Recovery
		v.Alarms = append(v.Alarms, api.Alarm{Alarm: "recovery", Message: fmt.Sprintf("%d of %d agents have not returned to the new master", r.MissingAgents, r.Agents)})
	}
	if n := v.Allocator.Resurrected(); n > 0 {
		v.Alarms = append(v.Alarms, api.Alarm{Alarm: "resurrected", Message: fmt.Sprintf("reservations that were unreserved are back, on %d of the agents", n)})
	}
	if n := v.Allocator.FailingAgents(); n > 0 {
		v.Alarms = append(v.Alarms, api.Alarm{Alarm: "unreserve", Message: fmt.Sprintf("an unreserve keeps failing, on %d of the agents", n)})
	}
	if message := v.Allocator.EvictionAlarm(); message != "" {
		v.Alarms = append(v.Alarms, api.Alarm{Alarm: "eviction", Message: message})
	}
	if m.Divergence != "" {
		v.Alarms = append(v.Alarms, api.Alarm{Alarm: "divergence", Message: m.Divergence})
	}
	return v
}

// Format returns the format in force. It waits for no entry, and never falls.
func (f *FSM) Format() uint32 { return max(f.format.Load(), firstFormat) }

// A Summary is the few facts about the state that the leader needs to schedule its duties.
type Summary struct {
	Begun      bool // there is an incarnation
	Index      uint64
	Now        time.Duration
	Interval   time.Duration // between cycles
	Format     uint32
	Divergence string
	// Deadline, if Pending, is the next cluster time at which a tick has something to do.
	Deadline time.Duration
	Pending  bool
	// CycleWanted says that [FSM.TakeCycle] has something to give.
	CycleWanted bool
	// Changed is closed when all this is out of date.
	Changed <-chan struct{}
}

// Summary is cheaper than [FSM.View], because after a view writes must copy what they change.
func (f *FSM) Summary() Summary {
	f.mu.Lock()
	defer f.mu.Unlock()
	deadline, pending := f.state.allocator.Deadline()
	if expiry := f.state.sessions.deadline(f.state.Now); expiry != never {
		deadline, pending = min(deadline, expiry), true
	}
	return Summary{
		Begun: f.state.Incarnation != "", Index: f.state.Index, Now: f.state.Now, Interval: f.state.allocator.Interval(),
		Format: f.state.Format, Divergence: f.state.Divergence,
		Deadline: deadline, Pending: pending, CycleWanted: f.cycleAll || f.cyclePlace || len(f.cycleAgents) > 0, Changed: f.nextChange(),
	}
}

// maxCycleAgents bounds the requests that pile up where nobody takes them, as on a follower.
const maxCycleAgents = 10_000

func (f *FSM) askForCycle(effects allocator.Effects) {
	for _, agent := range effects.Agents {
		f.cycleAgents[agent] = struct{}{}
	}
	f.cyclePlace = f.cyclePlace || effects.Place
	f.cycleAll = f.cycleAll || effects.Cycle || len(f.cycleAgents) > maxCycleAgents
	if f.cycleAll {
		clear(f.cycleAgents)
	}
}

// AskForPlacement has [Summary.CycleWanted] call for a cycle for requests.
func (f *FSM) AskForPlacement() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cyclePlace = true
}

// TakeCycle forgets what entries have asked of a prompt cycle. It returns the agents
// whose resources are to be offered, which may be none, or nil for all.
func (f *FSM) TakeCycle() (agents []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.cycleAll {
		agents = slices.AppendSeq([]string{}, maps.Keys(f.cycleAgents))
	}
	clear(f.cycleAgents)
	f.cycleAll, f.cyclePlace = false, false
	return agents
}

// Index returns the index of the last entry applied. It waits for no entry.
func (f *FSM) Index() uint64 { return f.index.Load() }
