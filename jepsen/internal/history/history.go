// Package history is the record of one run. It and the checkers that read it
// import nothing of Allot, so a bug there cannot excuse itself here.
package history

import (
	"sync"
	"time"
)

// A History is all that clients saw, and all that was done to the cluster. Times count from the start.
type History struct {
	Ops      []Op
	Faults   []Fault
	Ledgers  []Ledger
	Streams  []Stream
	Readers  []Reader
	Hashes   []Hashes
	Launches []Launch
	// Performed has an entry for each time that an agent carried out an operation.
	Performed []string
	Fleet     Fleet
	// Installs counts the snapshots that followers took from a leader.
	Installs int
	// Mishaps are nodes that stopped without a cause, and recoveries that did not come.
	Mishaps []string
	// Limits are the quota limits that were set, by role.
	Limits map[string]Amounts
	// Pace is how many times slower than usual the clerks and the auditor went, to bound a long run's history.
	Pace int
	// Requests is nil if the masters took offers.
	Requests *Requests `json:",omitzero"`
	// End is nil if the cluster did not answer after the faults.
	End *End
}

// A Kind says what an operation asked for.
type Kind string

// The kinds that checkers look into. Others are only counted.
const (
	// These are on a cell: an agent that operators contend for. They are in the model of linearizability.
	CellAdd       Kind = "cell add"
	CellReserve   Kind = "cell reserve" // one more unit
	CellUnreserve Kind = "cell unreserve"
	CellRemove    Kind = "cell remove"
	CellRead      Kind = "cell read"
	// CellDeferred repeats an unreserve whose reply said that it is pending, as it is when its entry has run out of work.
	CellDeferred Kind = "cell deferred"

	Remove    Kind = "remove"    // Key is an agent that is never added again.
	Unreserve Kind = "unreserve" // Key is a label that is never used again.
	Count     Kind = "count"     // It reserves one more unit on the agent Key, which nothing else changes.
	// Queued is like Count, and is the Value-th that one session has queued. It waits for its outcome for as long as that takes.
	Queued Kind = "queued"

	Open Kind = "open master"
	Mark Kind = "mark" // A master sets the weight of the role Key, its own, to Value, which only grows.

	Accept  Kind = "accept"  // Key is an offer.
	Decline Kind = "decline" // Key is an offer.
	Usage   Kind = "usage"

	RemoveRequest Kind = "remove request"
)

// An Outcome is what the client library said.
type Outcome string

// Any other outcome is the code of a refusal.
const (
	OK      Outcome = "ok"
	Unknown Outcome = "unknown"
	Fenced  Outcome = "fenced"
)

// An Op is one call of the client library.
type Op struct {
	Client string
	Kind   Kind
	Key    string `json:",omitzero"`
	Value  int    `json:",omitzero"`
	Epoch  uint64 `json:",omitzero"` // a master's
	// Unreserves is the label that an accept gives up, if any.
	Unreserves string `json:",omitzero"`
	// Destroys is the volume that an accept destroys, if any.
	Destroys string `json:",omitzero"`

	Call, Return time.Duration
	Outcome      Outcome
	Error        string `json:",omitzero"`
	Index        uint64 `json:",omitzero"` // of a write's log entry
	Cell         Cell   `json:",omitzero"` // all of it for a read, and the version for a reserve
}

// A Cell is what the model knows of an agent.
type Cell struct {
	Known, Present    bool
	Reserved, Version int
}

// A Fault is one that really took effect.
type Fault struct {
	Kind, Detail string
	Start, End   time.Duration
}

// Amounts are in thousandths, and never zero.
type Amounts map[Resource]int64

// A Resource is a name, with "!" if it is revocable, or with "@role#label" if it is reserved. A disk may have more parts.
type Resource string

// A Ledger is the state as one read gave it.
type Ledger struct {
	Node   string
	Index  uint64
	Digest string // of the whole reply
	Agents map[string]Agent
	// Frameworks and Roles are what each says that it holds. A role's is by bare name.
	Frameworks, Roles map[string]Amounts
	Weights           map[string]float64
	Offers            []string
	Pending           []string  // operations and evictions
	Requests          []Request `json:",omitzero"`
	Evicted           []string  `json:",omitzero"` // executors
}

// An Agent is one in a ledger.
type Agent struct {
	State            string
	Version          uint64
	Total, Available Amounts
	Holdings         []Holding
	Overdrawn        bool `json:",omitzero"`
	// Window is the start of its maintenance, and Asked are the frameworks with an inverse offer that they have not answered.
	Window float64  `json:",omitzero"`
	Asked  []string `json:",omitzero"`
}

// Removed reports whether the agent is unreachable or gone.
func (a Agent) Removed() bool { return a.State == "unreachable" || a.State == "gone" }

// A Holding is an offer, or else a task's allocation.
type Holding struct {
	Framework, Role string
	Task            string `json:",omitzero"`
	Amounts         Amounts
	Offered         uint64 `json:",omitzero"` // the index at which an offer was made
	Converting      bool   `json:",omitzero"` // It is neither, but what a disk operation consumes.
}

// A Stream is what one connection for events gave, after a cursor's index.
type Stream struct {
	Node     string
	After    uint64
	Messages []Message
}

// A Message is the events of one log entry.
type Message struct {
	Index  uint64
	Digest string
	Offers []uint64 `json:",omitzero"` // their numbers
	Fence  uint64   `json:",omitzero"` // the epoch of a master that opened in it
}

// A Reader is what one observer heard through the client library, in order.
type Reader struct {
	Name   string
	Events []Event
}

// An Event is an offer or its rescind.
type Event struct {
	Rescind bool `json:",omitzero"`
	Offer   string
}

// Hashes are the replicas' own hashes of their states at one index.
type Hashes struct {
	Index  uint64
	ByNode map[string]string
}

// A Launch is all that ran on an agent once a task had started there, by bare name and less what is revocable.
type Launch struct {
	Agent, Task       string
	Running, Capacity Amounts
}

// An End is the world after the faults have healed.
type End struct {
	Ledger Ledger
	// Agents are as they see themselves.
	Agents map[string]Agent
	// Probe is an agent that was added after the faults. It is empty if no framework takes offers.
	Probe string
}

// A Recorder gathers a history from many goroutines.
type Recorder struct {
	start   time.Time
	mu      sync.Mutex
	history History
}

// NewRecorder starts the clock.
func NewRecorder() *Recorder { return &Recorder{start: time.Now()} }

// Now is the time since the start.
func (r *Recorder) Now() time.Duration { return time.Since(r.start) }

// With gives a function the history to itself.
func (r *Recorder) With(use func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}

// Mishap notes something that no fault excuses.
func (r *Recorder) Mishap(what string) {
	r.With(func(h *History) { h.Mishaps = append(h.Mishaps, what) })
}
