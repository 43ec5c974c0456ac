package ledger

import (
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/stored"
	"github.com/allot/allot/internal/codec"
)

// Load reads what [View.Save] wrote. It must not be given untrusted or damaged input.
func Load(r io.Reader) (*State, error) {
	l := loader{dec: codec.NewDecoder(r)}
	var h stored.Header
	l.err = l.dec.Decode(&h)
	s := loadHeader(h)
	loadSection(&l, s.loadFramework)
	loadSection(&l, s.loadAgent)
	loadSection(&l, s.loadRole)
	loadSection(&l, s.loadMember)
	loadSection(&l, s.loadFilter)
	loadSection(&l, func(d stored.Departure) error { s.Current.Departed.Set(d.Serial, Departure(d)); return nil })
	loadSection(&l, func(op stored.OperationRecord) error { s.putOperation(loadOperation(op)); return nil })
	if s.Current.Uses(HasRequests) {
		loadSection(&l, func(r stored.Request) error { s.putRequest(loadRequest(r)); return nil })
		loadSection(&l, func(e stored.PastEviction) error {
			s.Current.Requests.PastEvictions.Load(e.Number, loadPastEviction(e))
			return nil
		})
	}
	s.loadAccounts(&l)
	if l.err != nil {
		return nil, fmt.Errorf("loading the allocator's state: %w", l.err)
	}
	s.reindexBudgets()
	return s, nil
}

// A loader does nothing more after an error.
type loader struct {
	dec *msgpack.Decoder
	err error
}

func loadSection[S any](l *loader, put func(S) error) {
	var count int
	if l.err == nil {
		count, l.err = l.dec.DecodeArrayLen()
	}
	for shape := new(S); count > 0 && l.err == nil; count-- {
		*shape = *new(S)
		if l.err = l.dec.Decode(shape); l.err == nil {
			l.err = put(*shape)
		}
	}
}

func loadHeader(h stored.Header) *State {
	s := NewInFormat(h.Incarnation, max(h.Format, FirstFormat))
	v, r, p := &s.Current, h.Recovery, h.Policy
	v.Index, v.Now, v.Serial, v.lastOffer, v.LastOperation = h.Index, h.Now, h.Serial, h.LastOffer, h.LastOperation
	v.lastPlan, v.Mirroring, v.relending = PlanID(h.LastPlan), h.Mirroring, (*relending)(h.Relending)
	v.Requests.lastRun, v.Requests.lastInput = h.LastRun, h.LastInput
	v.Recovery = recovery{model.RecoveryState(r.State), r.Agents, r.Since, r.Index, r.Returned, r.Overdue}
	v.Policy = policy{
		p.Minimum.Value, p.Excludes, p.FilterGPUs, p.Region, p.Interval, p.NestedQuota, p.OfferTimeout, p.ReregisterTimeout,
		p.RemovalLimit, p.RemovalsPerSecond, model.Oversubscription(p.Oversubscription), p.Allowlist, p.Paused, stored.OrNil(p.Devices),
		p.PreemptForFairShare, p.MinRun, p.EvictionAlarm, p.ShareHalfLife, p.Changed,
	}
	return s
}

func (s *State) loadFramework(saved stored.Framework) error {
	spec := LoadSpec(saved.Spec.Value)
	f := &Framework{Spec: spec, State: model.Status(saved.State), Active: saved.Active, Changed: saved.Changed, prefs: spec.prefs(saved.Changed)}
	if len(spec.Suppressed) > 0 {
		f.setSuppressed(spec.Suppressed, 1)
	}
	s.putFramework(f)
	return nil
}

func (s *State) loadAgent(a stored.Agent) error {
	details := &AgentDetails{
		State: model.Status(a.State), Active: a.Active, Hostname: a.Hostname, Region: a.Region, Zone: a.Zone,
		Attributes: stored.List(a.Attributes, stored.Attribute.Value), Window: (*model.Window)(a.Window), Total: a.Total,
		Inverse: stored.List(a.Inverse, func(i stored.InverseOffer) InverseOffer { return InverseOffer(i) }),
		Changed: a.Changed, Removal: (*removal)(a.Removal),
		Version: a.Version, ConfirmedVersion: a.ConfirmedVersion, Confirmed: a.Confirmed,
		Backlog: stored.List(a.Backlog, loadOperation), Claims: stored.List(a.Claims, loadClaim), RestoredAt: a.RestoredAt,
		Estimate: a.Estimate, Sampled: a.Sampled,
		Evictions: stored.List(a.Evictions, loadEviction),
		GivenUp:   a.GivenUp, Resurrected: a.Resurrected, Away: stored.OrEmpty(a.Away),
		Operator: OperatorSettings{a.OperatorInactive, (*model.Window)(a.OperatorWindow), stored.Optional(a.Drain, loadDrain)},
	}
	s.store(&Draft{Was: BlankAgent(""), totalChanged: true, Agent: &Agent{
		ID: a.ID, AgentDetails: details, Holdings: stored.List(a.Holdings, loadHolding), Overdrawn: a.Overdrawn, Overlent: a.Overlent, Postponed: a.Postponed,
	}})
	return nil
}

func loadDrain(d stored.Drain) AgentDrain {
	return AgentDrain{d.Reason, d.Since, model.Window{StartSeconds: d.Start}, d.Deadline, d.Evicted, d.ByOperator}
}

func loadHolding(h *stored.Holding) *Holding {
	return &Holding{h.Agent, h.Framework, h.Role, h.Executor, h.Resources, h.Operation, h.Offer, h.Made, h.Index, h.Sequence, stored.Optional(h.Run, loadRun)}
}

func loadEviction(e stored.Eviction) model.Eviction {
	return model.Eviction{Framework: e.Framework, Agent: e.Agent, Role: e.Role, Executor: e.Executor, Resources: e.Resources, Index: e.Index}
}

func loadClaim(c stored.Claim) Claim {
	return Claim{c.ID, LoadUnreserve(c.Request), c.Remaining, c.Volumes, c.Awaits, c.Failures, c.Message, c.Counted, stored.OrEmpty(c.Paused), c.RetryAt}
}

func loadOperation(op stored.OperationRecord) *Operation {
	return &Operation{
		op.ID, op.Framework, op.Role, op.Agent, op.Version, stored.Optional(op.Request, stored.Operation.Value), stored.List(op.Steps, stored.Conversion.Value),
		model.OperationState(op.State), op.Message, op.Taken, op.Number, op.Index, op.Ended, op.Repeats,
	}
}

func (s *State) loadRole(saved stored.Role) error {
	r := s.EditRole(saved.Name)
	r.Weight, r.Grants, r.SelfGrants = saved.Weight, saved.Grants, saved.SelfGrants
	if saved.Quota == nil {
		return nil
	}
	return r.SetQuota(QuotaSetting(saved.Quota.Value))
}

func (s *State) loadMember(saved stored.Member) error {
	key := Pair{saved.Framework, saved.Role}
	if s.Current.Member(key) == nil {
		return errors.New("a member neither subscribes nor holds anything")
	}
	s.editMember(key).Grants = saved.Grants
	return nil
}

func (s *State) loadFilter(f stored.Filter) error {
	// It may share the bag of an equal filter only if it is then saved as it was.
	if onAgent := s.Current.Filters.OnAgent(f.Agent); onAgent != nil && !onAgent.latest.Identical(f.Resources) {
		onAgent.latest = f.Resources
	}
	s.Current.Filters.add(&Filter{Framework: f.Framework, Role: f.Role, Agent: f.Agent, Resources: f.Resources, Expiry: f.Expiry, Serial: f.Serial, Excludes: f.Excludes})
	return nil
}
