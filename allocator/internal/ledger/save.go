package ledger

import (
	"cmp"
	"io"
	"iter"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/internal/stored"
	"github.com/allot/allot/internal/codec"
)

// Save writes the whole state, for [Load]. Equal states give equal bytes.
func (v *View) Save(w io.Writer) error { return saver{view: v}.write(w) }

// SaveForHash is [View.Save] for comparing replicas, which may word messages differently.
func (v *View) SaveForHash(w io.Writer) error { return saver{v, !v.HashesWording()}.write(w) }

// HashesWording reports whether the format in force counts the wording of messages in a replica's hash.
func (v *View) HashesWording() bool { return !v.Uses(hashWithoutWording) }

// A saver writes the records of a view. Indexes and sums are left out, since loading derives them again.
type saver struct {
	view           *View
	withoutWording bool
}

// message keeps of wording only whether there is any, which is all that the ledger ever asks.
func (s saver) message(text string) string {
	if s.withoutWording && text != "" {
		return "?"
	}
	return text
}

func (s saver) write(w io.Writer) error {
	v, enc := s.view, codec.NewEncoder(w)
	err := cmp.Or(
		enc.Encode(new(s.header())),
		saveSection(enc, v.Frameworks.Len(), From(v.Frameworks, ""), s.framework),
		saveSection(enc, v.Agents.Len(), From(v.Agents, ""), s.agent),
		saveSection(enc, v.Roles.Len(), From(v.Roles, ""), s.role),
		saveSection(enc, v.Members.Len(), Values(v.Members), s.member),
		saveSection(enc, v.Filters.ByExpiry.Len(), v.Filters.All, s.filter),
		saveSection(enc, v.Departed.Len(), From(v.Departed, 0), func(d Departure) stored.Departure { return stored.Departure(d) }),
		saveSection(enc, v.Operations.Len(), Values(v.Operations), s.operation),
	)
	if err != nil || !v.Uses(HasRequests) {
		return err
	}
	return cmp.Or(
		saveSection(enc, v.Requests.All.Len(), Values(v.Requests.All), storeRequest),
		saveSection(enc, v.Requests.PastEvictions.Len(), From(v.Requests.PastEvictions, 0), storePastEviction),
		v.saveAccounts(enc),
	)
}

func saveSection[T, S any](enc *msgpack.Encoder, count int, records iter.Seq[T], store func(T) S) error {
	if err := enc.EncodeArrayLen(count); err != nil {
		return err
	}
	var shape S
	for record := range records {
		shape = store(record)
		if err := enc.Encode(&shape); err != nil {
			return err
		}
	}
	return nil
}

func (s saver) header() stored.Header {
	v, r, p := s.view, s.view.Recovery, s.view.Policy
	h := stored.Header{
		Incarnation: v.Incarnation, Index: v.Index, Now: v.Now, Serial: v.Serial, LastOffer: v.lastOffer, LastOperation: v.LastOperation,
		LastPlan: stored.PlanID(v.lastPlan), Mirroring: v.Mirroring, Relending: (*stored.Relending)(v.relending),
		LastRun: v.Requests.lastRun, LastInput: v.Requests.lastInput,
		Recovery: stored.Recovery{State: string(r.State), Agents: r.Agents, Since: r.Since, Index: r.Index, Returned: r.Returned, Overdue: r.Overdue},
		Policy: stored.Policy{
			Minimum: stored.Sorted[[]map[string]float64]{Value: p.Minimum}, Excludes: p.Excludes, FilterGPUs: p.FilterGPUs, Region: p.Region,
			Interval: p.Interval, NestedQuota: p.NestedQuota, OfferTimeout: p.OfferTimeout,
			ReregisterTimeout: p.ReregisterTimeout, RemovalLimit: p.RemovalLimit, RemovalsPerSecond: p.RemovalsPerSecond,
			Oversubscription: stored.Oversubscription(p.Oversubscription), Allowlist: p.Allowlist, Paused: p.Paused, Changed: p.Changed,
			Devices: stored.UnlessNil(p.Devices), PreemptForFairShare: p.PreemptForFairShare, MinRun: p.MinRun, EvictionAlarm: p.EvictionAlarm, ShareHalfLife: p.ShareHalfLife,
		},
	}
	if v.Format > FirstFormat {
		h.Format = v.Format
	}
	return h
}

func (saver) framework(f *Framework) stored.Framework {
	return stored.Framework{Spec: stored.Sorted[stored.UpdateFramework]{Value: StoreSpec(f.FullSpec())}, State: string(f.State), Active: f.Active, Changed: f.Changed}
}

func (s saver) agent(a *Agent) stored.Agent {
	return stored.Agent{
		ID: a.ID, State: string(a.State), Active: a.Active, Hostname: a.Hostname, Region: a.Region, Zone: a.Zone,
		Attributes: stored.List(a.Attributes, stored.AttributeOf), Window: (*stored.Window)(a.Window), Total: a.Total,
		Holdings: stored.List(a.Holdings, storeHolding),
		Inverse:  stored.List(a.Inverse, func(i InverseOffer) stored.InverseOffer { return stored.InverseOffer(i) }),
		Changed:  a.Changed, Removal: (*stored.Removal)(a.Removal),
		Version: a.Version, ConfirmedVersion: a.ConfirmedVersion, Confirmed: a.Confirmed,
		Backlog: stored.List(a.Backlog, s.operation), Claims: stored.List(a.Claims, s.claim), RestoredAt: a.RestoredAt, Overdrawn: a.Overdrawn,
		Estimate: a.Estimate, Sampled: a.Sampled,
		Evictions: stored.List(a.Evictions, storeEviction),
		GivenUp:   a.GivenUp, Resurrected: a.Resurrected, Away: stored.UnlessEmpty(a.Away), Overlent: a.Overlent, Postponed: a.Postponed,
		OperatorInactive: a.Operator.Inactive, OperatorWindow: (*stored.Window)(a.Operator.Window), Drain: stored.Optional(a.Operator.Drain, storeDrain),
	}
}

func storeDrain(d AgentDrain) stored.Drain {
	return stored.Drain{Reason: d.Reason, Since: d.Since, Start: d.Window.StartSeconds, Deadline: d.Deadline, Evicted: d.Evicted, ByOperator: d.ByOperator}
}

func storeHolding(h *Holding) *stored.Holding {
	return &stored.Holding{
		Agent: h.Agent, Framework: h.Framework, Role: h.Role, Executor: h.Executor, Resources: h.Resources, Operation: h.Operation,
		Offer: h.Offer, Made: h.Made, Index: h.Index, Sequence: h.Sequence, Run: stored.Optional(h.Run, storeRun),
	}
}

func storeEviction(e model.Eviction) stored.Eviction {
	return stored.Eviction{Framework: e.Framework, Agent: e.Agent, Role: e.Role, Executor: e.Executor, Resources: e.Resources, Index: e.Index}
}

func (s saver) claim(c Claim) stored.Claim {
	return stored.Claim{
		ID: c.ID, Request: StoreUnreserve(c.Request), Remaining: c.Remaining, Volumes: c.Volumes, Awaits: c.Awaits,
		Failures: c.Failures, Message: s.message(c.Message), Counted: c.Counted, Paused: stored.UnlessEmpty(c.Paused), RetryAt: c.RetryAt,
	}
}

func (s saver) operation(op *Operation) stored.OperationRecord {
	return stored.OperationRecord{
		ID: op.ID, Framework: op.Framework, Role: op.Role, Agent: op.Agent, Version: op.Version,
		Request: stored.Optional(op.Request, stored.OperationOf), Steps: stored.List(op.Steps, stored.ConversionOf),
		State: string(op.State), Message: s.message(op.Message), Taken: op.Taken, Number: op.Number, Index: op.Index, Ended: op.Ended, Repeats: op.Repeats,
	}
}

func (saver) role(r *Role) stored.Role {
	quota := stored.Optional(r.Quota, func(q QuotaSetting) stored.Sorted[stored.SetQuota] {
		return stored.Sorted[stored.SetQuota]{Value: stored.SetQuota(q)}
	})
	return stored.Role{Name: r.Name, Weight: r.Weight, Quota: quota, Grants: r.Grants, SelfGrants: r.SelfGrants}
}

func (saver) member(m *Member) stored.Member {
	return stored.Member{Framework: m.Framework, Role: m.Role, Grants: m.Grants}
}

func (s saver) filter(f *Filter) stored.Filter {
	refused := f.Resources
	if s.view.Uses(canonicalFilters) {
		refused = refused.Canonical()
	}
	return stored.Filter{Framework: f.Framework, Role: f.Role, Agent: f.Agent, Resources: refused, Expiry: f.Expiry, Serial: f.Serial, Excludes: f.Excludes}
}
