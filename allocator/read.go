package allocator

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/allot/allot/allocator/internal/inspect"
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
)

// An Offer is resources that a framework has been offered and has not answered.
type Offer struct {
	ID        string        `json:"id"`
	Framework string        `json:"framework"`
	Agent     string        `json:"agent"`
	Role      string        `json:"role"`
	Resources resources.Bag `json:"resources"`
	// Index is that of the log entry that made it.
	Index uint64 `json:"index"`
	// Sequence is as in [Event].
	Sequence uint64 `json:"sequence"`
	// AgeSeconds is how long it has been outstanding. Only the list of offers has it.
	AgeSeconds float64 `json:"age_seconds,omitzero"`
}

func describeOffer(v *ledger.View, h *ledger.Holding) Offer {
	return Offer{ID: v.OfferID(h.Offer), Framework: h.Framework, Agent: h.Agent, Role: h.Role, Resources: h.Resources, Index: h.Index, Sequence: h.Sequence}
}

func describeHolding(h *ledger.Holding) Holding {
	return Holding{Framework: h.Framework, Agent: h.Agent, Role: h.Role, Executor: h.Executor, Resources: h.Resources}
}

func describeHoldings(v *ledger.View, holdings []*ledger.Holding) (offered []Offer, allocated, converting []Holding) {
	for _, h := range holdings {
		switch described := describeHolding(h); {
		case h.Offered():
			offered = append(offered, describeOffer(v, h))
		case h.Allocated():
			allocated = append(allocated, described)
		default:
			converting = append(converting, described)
		}
	}
	return offered, allocated, converting
}

// Offers yields positions and outstanding offers, oldest first. It heeds Agent, Framework, Role, ID and Now.
func (v *View) Offers(q Query) iter.Seq2[string, Offer] {
	return func(yield func(string, Offer) bool) {
		for h := range ledger.From(v.ledger.Offers, max(v.ledger.OfferNumber(q.After)+1, v.ledger.OfferNumber(q.ID))) {
			if q.ID != "" && q.ID != v.ledger.OfferID(h.Offer) {
				return
			}
			if ledger.Matches(q.Agent, h.Agent) && ledger.Matches(q.Framework, h.Framework) && ledger.MatchesRole(q, h.Role) {
				offer := describeOffer(v.ledger, h)
				offer.AgeSeconds = max(0, q.Now-h.Made).Round(time.Millisecond).Seconds()
				if !yield(offer.ID, offer) {
					return
				}
			}
		}
	}
}

// An Agent is an agent as the ledger has it.
type Agent struct {
	Agent          string               `json:"agent"`
	State          Status               `json:"state"`
	Active         bool                 `json:"active"`
	Hostname       string               `json:"hostname"`
	Region         string               `json:"region,omitzero"`
	Zone           string               `json:"zone,omitzero"`
	Attributes     resources.Attributes `json:"attributes"`
	Unavailability *Window              `json:"unavailability,omitzero"`
	// These say that the deactivation or the window is an operator's, and stands until an operator clears it.
	DeactivatedByOperator    bool `json:"deactivated_by_operator,omitzero"`
	UnavailabilityByOperator bool `json:"unavailability_by_operator,omitzero"`
	// Drain is nil unless it is draining.
	Drain *Drain `json:"drain,omitzero"`
	// Overdrawn says that it is not offered, because an operation failed and its total is not yet in line.
	Overdrawn bool `json:"overdrawn,omitzero"`
	// ResourceVersion is that of its latest operation, and ConfirmedVersion the one up to which all have ended.
	ResourceVersion  uint64        `json:"resource_version"`
	ConfirmedVersion uint64        `json:"confirmed_version"`
	Total            resources.Bag `json:"total"`
	Available        resources.Bag `json:"available"`
	Offered          []Offer       `json:"offered"`
	Allocated        []Holding     `json:"allocated"`
	// Converting is what pending disk operations consume.
	Converting []Holding `json:"converting,omitzero"`
	// Estimate is the revocable part of Total that Allot has added to what the agent reported.
	Estimate  resources.Bag `json:"estimate,omitzero"`
	Evictions []Eviction    `json:"evictions,omitzero"`
}

// Agents yields positions and agents, removed ones too, by ID. It heeds Agent
// or ID, State, and the Framework and Role of what is held there.
func (v *View) Agents(q Query) iter.Seq2[string, Agent] {
	wanted := func(h *ledger.Holding) bool {
		return ledger.Matches(q.Framework, h.Framework) && ledger.MatchesRole(q, h.Role)
	}
	return func(yield func(string, Agent) bool) {
		for a := range v.ledger.AgentsAfter(cmp.Or(q.Agent, q.ID), q.After) {
			if !ledger.Matches(q.ID, a.ID) || !ledger.Matches(q.State, string(a.State)) || q.Framework+q.Role != "" && !slices.ContainsFunc(a.Holdings, wanted) {
				continue
			}
			described := Agent{
				Agent: a.ID, State: a.State, Active: a.Activated(), Hostname: a.Hostname, Region: a.Region, Zone: a.Zone,
				Attributes: a.Attributes, Unavailability: a.Maintenance(), Total: a.Total.Add(a.Estimate), Available: a.Available,
				DeactivatedByOperator: a.Operator.Inactive, UnavailabilityByOperator: a.Operator.Window != nil, Drain: v.ledger.DescribeDrain(a),
				Estimate: a.Estimate, Evictions: v.ledger.EvictionsOn(a),
				Overdrawn: a.Overdrawn, ResourceVersion: a.Version, ConfirmedVersion: a.ConfirmedVersion,
			}
			described.Offered, described.Allocated, described.Converting = describeHoldings(v.ledger, a.Holdings)
			if !yield(a.ID, described) {
				return
			}
		}
	}
}

// A Framework is a framework as the ledger has it.
type Framework struct {
	Framework           string                          `json:"framework"`
	State               Status                          `json:"state"`
	Active              bool                            `json:"active"`
	Roles               []string                        `json:"roles"`
	Suppressed          []string                        `json:"suppressed"`
	Capabilities        []Capability                    `json:"capabilities"`
	MinAllocatable      map[string][]map[string]float64 `json:"min_allocatable,omitzero"`
	Constraints         Constraints                     `json:"constraints,omitzero"`
	RefinedReservations *bool                           `json:"refined_reservations,omitzero"`
	Offered             []Offer                         `json:"offered"`
	Allocated           []Holding                       `json:"allocated"`
	// Converting is what pending disk operations consume.
	Converting []Holding `json:"converting,omitzero"`
}

// Frameworks yields positions and frameworks, by ID. It heeds Framework or ID,
// State, a Role that it is a member of, an Agent that it is on, and WithoutHoldings.
func (v *View) Frameworks(q Query) iter.Seq2[string, Framework] {
	scan := func(start string) iter.Seq[*ledger.Framework] { return ledger.From(v.ledger.Frameworks, start) }
	return func(yield func(string, Framework) bool) {
		host, _ := v.ledger.Agents.Get(q.Agent)
		for f := range ledger.Lookup(scan, (*ledger.Framework).ID, cmp.Or(q.Framework, q.ID), q.After) {
			if ledger.Matches(q.ID, f.ID()) && ledger.Matches(q.State, string(f.State)) && (q.Agent == "" || host != nil && host.Hosts(f.ID())) &&
				v.ledger.HasMember(f.ID(), q) && !yield(f.ID(), describeFramework(v.ledger, f, !q.WithoutHoldings)) {
				return
			}
		}
	}
}

func describeFramework(v *ledger.View, f *ledger.Framework, withHoldings bool) Framework {
	spec := f.FullSpec()
	described := Framework{
		Framework: f.ID(), State: f.State, Active: f.Active, Roles: spec.Roles, Suppressed: spec.Suppressed,
		Capabilities: spec.Capabilities, MinAllocatable: spec.MinAllocatable, Constraints: spec.Constraints, RefinedReservations: spec.RefinedReservations,
	}
	if withHoldings {
		offered, allocated, converting := describeHeldBy(v, f.ID())
		described.Offered, described.Allocated, described.Converting = slices.Collect(offered), slices.Collect(allocated), slices.Collect(converting)
	}
	return described
}

// HeldBy yields the three lists of a [Framework] that can be as long as the cluster is large.
func (v *View) HeldBy(framework string) (offered iter.Seq[Offer], allocated, converting iter.Seq[Holding]) {
	return describeHeldBy(v.ledger, framework)
}

func describeHeldBy(v *ledger.View, framework string) (offered iter.Seq[Offer], allocated, converting iter.Seq[Holding]) {
	var hosts []*ledger.Agent
	for _, id := range v.Hosts(framework) {
		a, _ := v.Agents.Get(id)
		hosts = append(hosts, a)
	}
	return describeHeld(hosts, framework, (*ledger.Holding).Offered, func(h *ledger.Holding) Offer { return describeOffer(v, h) }),
		describeHeld(hosts, framework, (*ledger.Holding).Allocated, describeHolding),
		describeHeld(hosts, framework, (*ledger.Holding).Converting, describeHolding)
}

func describeHeld[T Offer | Holding](hosts []*ledger.Agent, framework string, wanted func(*ledger.Holding) bool, describe func(*ledger.Holding) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, a := range hosts {
			for _, h := range a.HeldBy(framework) {
				if wanted(h) && !yield(describe(h)) {
					return
				}
			}
		}
	}
}

// A Role is a role that has a framework, a reservation, a weight or a quota,
// or is above one that has either of the first two. Amounts cover its subtree.
type Role struct {
	Role   string  `json:"role"`
	Weight float64 `json:"weight"`
	// Share is the largest fraction that it holds of any resource, before its weight.
	Share float64 `json:"share"`
	// Frameworks counts those that subscribe to exactly this role or hold something under it.
	Frameworks int                `json:"frameworks"`
	Guarantees map[string]float64 `json:"guarantees"`
	Limits     map[string]float64 `json:"limits"`
	// UnknownResources are the names in the quota that no agent has as a scalar.
	UnknownResources []string `json:"unknown_resources,omitzero"`
	// Held is what is offered or allocated.
	Held map[string]float64 `json:"held"`
	// Allocated and Offered are the two parts of Held. A shared volume counts as allocated.
	Allocated map[string]float64 `json:"allocated,omitempty"`
	Offered   map[string]float64 `json:"offered,omitempty"`
	Reserved  map[string]float64 `json:"reserved"`
	// Consumed counts against the quota: all that is reserved, and what is held
	// that is neither reserved nor revocable.
	Consumed map[string]float64 `json:"consumed"`
	// Borrowed is what its preemptible members hold that no guarantee in the subtree covers,
	// of the resources that some role is guaranteed.
	Borrowed map[string]float64 `json:"borrowed,omitzero"`
	// Lent is the part of its unmet guarantees that is not free because borrowers have it.
	Lent map[string]float64 `json:"lent,omitzero"`
	// Waiting is what its requests' members that wait ask for.
	Waiting map[string]float64 `json:"waiting,omitzero"`
}

// Roles yields positions and roles, by name. It heeds Role or ID, and a Framework that is a member.
func (v *View) Roles(q Query) iter.Seq2[string, Role] {
	scan := func(start string) iter.Seq[*ledger.Role] { return ledger.From(v.ledger.Roles, start) }
	return func(yield func(string, Role) bool) {
		if v.borrowing.Load() == nil {
			v.borrowing.Store(inspect.NewBorrowing(v.ledger))
		}
		base, borrowing := v.ledger.NewShareBase(), v.borrowing.Load()
		only := cmp.Or(q.Role, q.ID)
		if q.Subtree {
			only = q.ID
		}
		for r := range ledger.Lookup(scan, func(r *ledger.Role) string { return r.Name }, only, q.After) {
			if !ledger.Matches(q.ID, r.Name) || !ledger.MatchesRole(q, r.Name) || q.Framework != "" && v.ledger.Member(ledger.Pair{Major: q.Framework, Minor: r.Name}) == nil {
				continue
			}
			offered := r.Offered.Add(r.OfferedRest)
			if !yield(r.Name, Role{
				Role: r.Name, Weight: r.Weight, Share: base.Share(r.Held(), 1), Frameworks: r.Members,
				Guarantees: inspect.Numbers(r.Guarantees.All()), Limits: inspect.Numbers(r.Limits.All()), UnknownResources: inspect.UnknownResources(v.ledger, r),
				Held: inspect.Numbers(r.Held().All()), Reserved: inspect.Numbers(r.Reserved.All()), Consumed: inspect.Numbers(r.Consumed().All()),
				Allocated: inspect.Numbers(r.Held().Sub(offered).All()), Offered: inspect.Numbers(offered.All()),
				Borrowed: borrowing.Borrowed(r), Lent: borrowing.Lent(r), Waiting: inspect.Waiting(v.ledger, r.Name),
			}) {
				return
			}
		}
	}
}

// agentsWithin yields the agents from a position of the form agent/name on, each with
// the name to go on behind. IDs have no slash.
func agentsWithin(v *ledger.View, q Query) iter.Seq2[*ledger.Agent, string] {
	return func(yield func(*ledger.Agent, string) bool) {
		id, name, _ := strings.Cut(q.After, "/")
		for a := range ledger.From(v.Agents, max(q.Agent, id)) {
			if a.ID != id {
				name = ""
			}
			if !ledger.Matches(q.Agent, a.ID) || !yield(a, name) {
				return
			}
		}
	}
}

// An InverseOffer asks a framework to leave an agent before its window.
type InverseOffer struct {
	Framework      string `json:"framework"`
	Agent          string `json:"agent"`
	Unavailability Window `json:"unavailability"`
	// State is "outstanding" or "answered".
	State string `json:"state"`
	// Status is the framework's last answer for this window: "ACCEPT", "DECLINE" or empty.
	Status string `json:"status,omitzero"`
	// Index is that of the log entry that last asked.
	Index uint64 `json:"index"`
}

// InverseOffers yields positions and inverse offers, by agent. It heeds Agent,
// Framework and State, which is "outstanding" if it is empty.
func (v *View) InverseOffers(q Query) iter.Seq2[string, InverseOffer] {
	return func(yield func(string, InverseOffer) bool) {
		for a, after := range agentsWithin(v.ledger, q) {
			for _, inverse := range a.Inverse {
				state := "answered"
				if inverse.Outstanding {
					state = "outstanding"
				}
				if inverse.Framework > after && ledger.Matches(q.Framework, inverse.Framework) && state == cmp.Or(q.State, "outstanding") &&
					!yield(a.ID+"/"+inverse.Framework, InverseOffer{inverse.Framework, a.ID, *a.Announced(), state, inverse.Answer, inverse.Index}) {
					return
				}
			}
		}
	}
}

// Reservations yields positions and reservations, by agent, for agents that are
// not removed. It heeds Agent, Role, Orphaned and Resurrected.
func (v *View) Reservations(q Query) iter.Seq2[string, Reservation] {
	return func(yield func(string, Reservation) bool) {
		for a, after := range agentsWithin(v.ledger, q) {
			reserved, resurrected := a.Counted().Reserved(), a.Resurrected.Reserved()
			if q.Resurrected && a.Removal == nil {
				reserved = resurrected
			}
			for _, role := range slices.Sorted(maps.Keys(reserved)) {
				r := Reservation{Agent: a.ID, Role: role, Resources: reserved[role], Orphaned: v.ledger.Orphaned(role), Resurrected: !resurrected[role].Empty()}
				if role > after && ledger.MatchesRole(q, role) && (r.Orphaned || !q.Orphaned) && !yield(a.ID+"/"+role, r) {
					return
				}
			}
		}
	}
}
