package allocator

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/ledger"
)

// A Request is a request as the ledger has it. Its priority and its counts are the present ones.
type Request struct {
	AddRequest
	State RequestState `json:"state"`
	// Members are those that run, oldest first. Evicted ones stay until they are released.
	Members []Member `json:"members"`
	// These count members.
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Done    int `json:"done"`
	// WaitingByGroup splits Waiting by group.
	WaitingByGroup []int `json:"waiting_by_group"`
	// Started says that some member has been placed, so the request can no longer expire.
	Started bool `json:"started,omitzero"`
	// WithinValue is the value of the attribute Within that the members who run share.
	WithinValue string `json:"within_value,omitzero"`
	// Number orders requests by age. The lower is the older.
	Number uint64 `json:"number"`
	// AgeSeconds is the time from its addition to the last log entry.
	AgeSeconds float64 `json:"age_seconds"`
	// Hold says that room is being held for it.
	Hold bool `json:"hold,omitzero"`
	// Removed says that the record only waits for its members to be released.
	Removed bool `json:"removed,omitzero"`
}

// Requests yields positions and requests, by framework and ID. It heeds Framework, Request or ID, Role and
// State. WithoutHoldings leaves out the members.
func (v *View) Requests(q Query) iter.Seq2[string, Request] {
	return func(yield func(string, Request) bool) {
		var after ledger.Pair
		after.Major, after.Minor, _ = strings.Cut(q.After, "/")
		id, first := cmp.Or(q.Request, q.ID), ledger.Pair{Major: q.Framework}
		if q.Framework != "" {
			first.Minor = id
		}
		for r := range v.ledger.RequestsFrom(slices.MaxFunc([]ledger.Pair{after, first}, ledger.Pair.Compare)) {
			key := r.Key()
			if !ledger.Matches(first.Major, key.Major) || !ledger.Matches(first.Minor, key.Minor) {
				return
			}
			if key != after && ledger.Matches(id, key.Minor) && ledger.MatchesRole(q, r.Spec.Role) && ledger.Matches(q.State, string(r.State())) &&
				!yield(key.Major+"/"+key.Minor, describeRequest(v.ledger, r, !q.WithoutHoldings)) {
				return
			}
		}
	}
}

func describeRequest(v *ledger.View, r *ledger.Request, withMembers bool) Request {
	total := r.Total()
	described := Request{
		AddRequest: AddRequest(*r.Spec), State: r.State(), Waiting: r.Waiting(), Running: total.Running, Done: total.Done,
		AgeSeconds: v.SecondsSince(r.Added), Hold: r.Hold != nil || len(r.Nominated) > 0, Removed: r.Removed,
		WaitingByGroup: make([]int, len(r.Groups)), Started: r.Started, WithinValue: v.SharedDomain(r), Number: r.Number,
	}
	described.Priority, described.Groups = r.Priority, slices.Clone(r.Spec.Groups)
	for i, p := range r.Groups {
		described.Groups[i].Count = &p.Count
		if r.Outcome == "" {
			described.WaitingByGroup[i] = p.Waiting()
		}
	}
	if withMembers {
		described.Members = slices.Collect(membersOf(v, r))
	}
	return described
}

// MembersOf yields the Members of a [Request] one by one, to save memory.
func (v *View) MembersOf(framework, request string) iter.Seq[Member] {
	if r := v.ledger.Request(ledger.Pair{Major: framework, Minor: request}); r != nil {
		return membersOf(v.ledger, r)
	}
	return func(func(Member) bool) {}
}

func membersOf(v *ledger.View, r *ledger.Request) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		v.RunsOf(r)(func(h *ledger.Holding) bool { return yield(h.Run.Member(h)) })
	}
}
