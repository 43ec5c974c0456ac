package transport

import (
	"context"
	"net/url"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
)

func (x *exchange) why() error {
	return x.read([]string{"agent", "role", "subtree"}, func(view *fsm.View, values url.Values) error {
		subtree, err := flag(values, "subtree")
		if err != nil {
			return err
		}
		query := allocator.Query{Framework: x.r.PathValue("id"), Agent: values.Get("agent"), Role: values.Get("role"), Subtree: subtree}
		const slowBecause = "the framework's constraints may be slow to match, or it may have very many roles"
		explanation, err := explain(x, slowBecause, func(ctx context.Context) (allocator.Explanation, error) {
			return view.Allocator.WhyContext(ctx, query, x.node.Now())
		})
		if err != nil {
			return err
		}
		return x.ok(api.Indexed[allocator.Explanation]{Index: view.Index, Value: explanation})
	})
}

func (x *exchange) whyRequest() error {
	return x.read(nil, func(view *fsm.View, _ url.Values) error {
		id := allocator.RequestID{Framework: x.r.PathValue("id"), Request: x.r.PathValue("request")}
		// A mistyped ID must not cost a cycle.
		if !hasRequest(view.Allocator, id) {
			return allocator.CodeNotFound.Errorf("request: framework %.255q has no request %.255q", id.Framework, id.Request)
		}
		explanations, err := explain(x, "the queue may be very long", func(ctx context.Context) ([]allocator.RequestExplanation, error) {
			return view.Allocator.WhyRequests(ctx, []allocator.RequestID{id}, time.Now())
		})
		if err != nil {
			return err
		}
		return x.ok(api.Indexed[allocator.RequestExplanation]{Index: view.Index, Value: explanations[0]})
	})
}

func hasRequest(view *allocator.View, id allocator.RequestID) bool {
	for range view.Requests(allocator.Query{Framework: id.Framework, Request: id.Request, WithoutHoldings: true}) {
		return true
	}
	return false
}

// explain bounds how long an explanation takes and how many run at once, since each costs a cycle.
func explain[T any](x *exchange, slowBecause string, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(x.r.Context(), x.timeout, allocator.CodeTooLarge.Errorf("the explanation takes longer than %v; %s", x.timeout, slowBecause))
	defer cancel()
	queued, stopWaiting := context.WithTimeout(ctx, x.timeout/2)
	defer stopWaiting()
	if x.whySlots.Acquire(queued, 1) != nil {
		return *new(T), allocator.CodeOverloaded.Errorf("too many explanations are waiting")
	}
	defer x.whySlots.Release(1)
	return run(ctx)
}
