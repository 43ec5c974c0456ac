package ledger

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// Agent is an immutable record. Its own fields are those that an offer or a release changes,
// so that the next record is small, and can share the details with this one.
type Agent struct {
	ID string
	*AgentDetails
	Holdings  []*Holding // sorted; none is empty
	Available resources.Bag
	Footprint Footprint
	runs      int         // the holdings that have one
	Number    AgentNumber // zero until it is first stored

	// holdingsFit says that the agent has all that is held, and that no range or set item is held twice.
	holdingsFit bool
	// Overdrawn stops offers: an operation has failed, and the total lacks what is
	// allocated, or still has what a pending UNRESERVE gives up.
	Overdrawn bool
	// Overlent says that more is lent than evictions take back, so that a plan must choose more.
	Overlent bool
	// Postponed says that an entry's budget ran out before its claims had all been pursued.
	Postponed bool
}

// BlankAgent returns the record of an agent of which nothing is known.
func BlankAgent(id string) *Agent { return &Agent{ID: id, AgentDetails: &AgentDetails{}} }

// AgentDetails are the rest of an agent's record. A copy of an [Agent] shares them, and must copy them too before it changes them.
type AgentDetails struct {
	// Every offer reads these, so they share a few cache lines.
	State    model.Status
	Active   bool          // as its master has it; see [Agent.Activated]
	hasGPUs  bool          // in its total; settling derives it
	Window   *model.Window // as its master has it; see [Agent.Maintenance]
	Operator OperatorSettings
	// Changed is the serial of its latest addition, update or removal. Older plans do not apply.
	Changed   uint64
	Region    string
	Claims    []Claim
	Evictions []model.Eviction // in the order of their holdings; nil if there is none
	// Estimate is the revocable resources on top of Total, and Sampled the part of it that [State.Lend] gave.
	Estimate resources.Bag
	Sampled  resources.Bag

	Hostname   string
	Zone       string
	Attributes resources.Attributes
	Total      resources.Bag  // one copy of each shared volume
	Inverse    []InverseOffer // sorted by framework
	Removal    *removal       // nil unless unreachable or gone

	// Version is that of its latest operation. Confirmed is empty while the backlog is.
	Version          uint64
	ConfirmedVersion uint64
	Confirmed        resources.Bag
	Backlog          []*Operation
	// RestoredAt is the version that a backup had, until the agent has reported since.
	RestoredAt *uint64

	// GivenUp is the latest unreserves of a Mesos master, oldest first, and Resurrected what has come back of them.
	GivenUp     []resources.Bag
	Resurrected resources.Bag

	// Away is the dynamic reservations of providers that have left Total, and may bring them back.
	Away resources.Bag
}

// Holding is an immutable record of one offer, of one executor's allocation, or
// of what one disk operation consumes. Only the last can be without a framework and a role.
type Holding struct {
	Agent     string
	Framework string
	Role      string
	Executor  string
	Resources resources.Bag

	Operation uint64 // its number

	// These are for an offer. A member has a sequence too.
	Offer    uint64
	Made     time.Duration
	Index    uint64
	Sequence uint64

	Run *Run // nil unless it is a member of a request
}

// Compare puts a member's holdings in the order in which commands draw on
// them: what names no executor before what does, and old offers before new.
func (h *Holding) Compare(g *Holding) int {
	if order := h.Member().Compare(g.Member()); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(h.Offer, g.Offer), cmp.Compare(h.Operation, g.Operation), strings.Compare(h.Executor, g.Executor))
}

// Member returns the framework and the role.
func (h *Holding) Member() Pair { return Pair{h.Framework, h.Role} }

// Offered reports whether it is an offer that has not been answered.
func (h *Holding) Offered() bool { return h.Offer != 0 }

// Allocated reports whether it is in use.
func (h *Holding) Allocated() bool { return h.Offer == 0 && h.Operation == 0 }

// Converting reports whether a disk operation is consuming it.
func (h *Holding) Converting() bool { return h.Operation != 0 }

// Sum adds by halves, because adding one by one would copy a growing bag each time.
func Sum(holdings []*Holding) resources.Bag {
	switch n := len(holdings); n {
	case 0:
		return resources.Bag{}
	case 1:
		return holdings[0].Resources
	default:
		return Sum(holdings[:n/2]).Add(Sum(holdings[n/2:]))
	}
}

// IsShared picks the volumes that several executors can hold at once.
func IsShared(k *resources.Kind) bool { return k.Shared }

// IsExclusive picks the resources that have one holder at a time.
func IsExclusive(k *resources.Kind) bool { return !k.Shared }

// IsPlain picks the resources that quota limits and holds back.
func IsPlain(k *resources.Kind) bool {
	return k.Type == resources.TypeScalar && !k.Reserved() && !k.Revocable
}

// HeldBy returns one framework's part of the holdings.
func (a *Agent) HeldBy(framework string) []*Holding {
	start := sort.Search(len(a.Holdings), func(i int) bool { return a.Holdings[i].Framework >= framework })
	end := sort.Search(len(a.Holdings), func(i int) bool { return a.Holdings[i].Framework > framework })
	return a.Holdings[start:end]
}

// Find returns a copy of the list of a member's holdings that match.
func (a *Agent) Find(framework, role string, match func(*Holding) bool) (found []*Holding) {
	for _, h := range a.HeldBy(framework) {
		if match(h) && h.Role == role {
			found = append(found, h)
		}
	}
	return found
}

// OffersByAge returns a list of the offers, oldest first.
func (a *Agent) OffersByAge() []*Holding {
	offers := slices.DeleteFunc(slices.Clone(a.Holdings), func(h *Holding) bool { return !h.Offered() })
	slices.SortFunc(offers, func(h, g *Holding) int { return cmp.Compare(h.Offer, g.Offer) })
	return offers
}

func (a *Agent) holds(key Pair) bool {
	_, found := slices.BinarySearchFunc(a.Holdings, key, func(h *Holding, key Pair) int { return h.Member().Compare(key) })
	return found
}

// AllocatesTo relies on a member's allocations coming before its other holdings.
func (a *Agent) AllocatesTo(key Pair) bool {
	i, found := slices.BinarySearchFunc(a.Holdings, key, func(h *Holding, key Pair) int { return h.Member().Compare(key) })
	return found && a.Holdings[i].Allocated()
}

// Hosts reports whether a framework has a holding or an inverse offer on the agent.
func (a *Agent) Hosts(framework string) bool {
	_, asked := a.findInverse(framework)
	return asked || len(a.HeldBy(framework)) > 0
}

// Counted is what the agent adds to the cluster's total.
func (a *Agent) Counted() resources.Bag {
	if a.Removal != nil {
		return resources.Bag{}
	}
	return a.Total.Add(a.Estimate)
}

// givesNoHeadroom reports that guarantees cannot count on what is free on the agent.
func (a *Agent) givesNoHeadroom() bool { return a.State == model.Recovering || a.Draining() }

func (a *Agent) hasUnusable() bool {
	return a.givesNoHeadroom() || a.Available.Any(IsRevocable)
}

// unusable is what is available on the agent, and cannot serve a guarantee.
func (a *Agent) unusable() resources.Quantities {
	return a.Available.Filter(func(k *resources.Kind) bool {
		return k.Revocable || a.givesNoHeadroom() && !k.Reserved()
	}).Quantities()
}
