package history

import (
	"math"
	"time"
)

// Forever is the end of something that had not ended when the history did.
const Forever time.Duration = math.MaxInt64

// Requests is the part of a history that elected masters and their requests make.
type Requests struct {
	// Machines are by agent, and Guarantees by role.
	Machines   map[string]Machine
	Guarantees map[string]Amounts
	// AgentTimeout is for how long an agent may be silent before its master removes it.
	AgentTimeout time.Duration

	Terms []Term
	// Jobs are by the ID of their request, which is never used again.
	Jobs     map[string]*Job
	Reports  []Report
	Restarts []Restart
	Runs     []Run
	Drains   []Drain
	// Placements are those that some stream of events gave.
	Placements []Placement
	// Evictions are those too and, at the end, all that the cluster remembers. One can be here several times.
	Evictions []Eviction
	Readings  []Reading
}

// A Machine is what an agent has.
type Machine struct {
	Rack string
	GPUs int
}

// A Term is the time for which one candidate took itself to be the master.
type Term struct {
	Epoch uint64
	Name  string
	Lease time.Duration
	// It was elected between Stood and Won.
	Stood, Won, End time.Duration
	// Resigned says that it may have given up its lease from the End on.
	Resigned bool
}

// A Job is a request of Count alike members, each with some thousandths of GPUs.
type Job struct {
	Role                      string
	Count, Priority           int
	GPUs                      int64
	Gang, InRack, Preemptible bool
	// Duration is zero if the request gives none.
	Duration time.Duration

	// Asked is before the call that adds it, and Index is zero unless that was acknowledged.
	Asked time.Duration
	Index uint64
	// Cancelled says that a master began to remove it before it had ended.
	Cancelled bool
	// Final is how a master found it once it had ended.
	Final *Request
}

// A Request is one as a read gave it.
type Request struct {
	ID, State     string
	Waiting, Done int
	Members       []Member
}

// Open reports whether some member waits or is placed.
func (r Request) Open() bool { return r.Waiting+len(r.Members) > 0 }

// A Member is one that has been placed.
type Member struct {
	Executor, Agent string
	Amounts         Amounts
	// Devices are the indexes of its GPUs.
	Devices []int
}

// A Placement is one event's members.
type Placement struct {
	Index   uint64
	Request string
	Members []Member
}

// An Eviction is a member's.
type Eviction struct {
	// Index is that of an entry that announced it, which was before the time Seen.
	Index                  uint64
	Seen                   time.Duration
	Executor, Agent, Cause string
	// Request is empty for a member that was lost and has come back. For is the request that gets the room, if any.
	Request, For string
}

// A Report is an agent's that reached the master of an epoch.
type Report struct {
	Agent          string
	Epoch          uint64
	Call, Return   time.Duration
	Restart, Taken bool
}

// A Restart is an agent's. It stops what ran there, and forgets the ends that no master had taken.
type Restart struct {
	Agent string
	At    time.Duration
}

// A Run is what an agent did about a member.
type Run struct {
	Member
	Request, Role string
	Ending        Ending
	// Forgotten is when the agent learnt that a master had its report of the end, or else restarted.
	Start, End, Forgotten time.Duration
}

// An Ending is how a run ended. It is empty while it has not.
type Ending string

// The last two take no time.
const (
	Completed    Ending = "completed"
	Stopped      Ending = "stopped" // for an eviction or a restart
	FailedLaunch Ending = "failed launch"
	NeverStarted Ending = "never started" // The agent was told to evict what it did not have.
)

// A Drain stood from one index until another. Either is zero if the outcome of its call is unknown.
type Drain struct {
	Agent       string
	From, Until uint64
	// Due is a time before which its deadline cannot have come, or Forever. It had been undone by the End.
	Due, End time.Duration
}

// A Reading is the accounts, and then what was allocated.
type Reading struct {
	Call, Return time.Duration
	// The accounts are as of a cluster time between Before and After. Held is as of After.
	Before, After time.Duration
	// Accounts are resource-seconds of all days, by role.
	Accounts map[string]map[Resource]float64
	// Held is by executor.
	Held map[string]Held
}

// Held is what a member has. Returned says that it was lost and has come back.
type Held struct {
	Role     string
	Amounts  Amounts
	Returned bool `json:",omitzero"`
}
