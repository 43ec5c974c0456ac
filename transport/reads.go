package transport

import (
	"cmp"
	"context"
	"encoding/base64"
	"iter"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
	"github.com/allot/allot/internal/days"
)

// The number of items on a page.
const (
	defaultLimit = 1000
	maxLimit     = 10_000
)

// parameters parses the query. It refuses a parameter that the route does not take, so that a mistyped filter cannot pass for a match.
func (x *exchange) parameters(allowed ...string) (url.Values, error) {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	if err != nil {
		return nil, allocator.CodeInvalid.Errorf("the query is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(allowed, name) {
			return nil, allocator.CodeInvalid.Errorf("%.64q is not a parameter of this route, which takes %v", name, allowed)
		}
		if len(values[name]) > 1 {
			return nil, allocator.CodeInvalid.Errorf("%s: it is given twice", name)
		}
	}
	return values, nil
}

func flag(values url.Values, name string) (bool, error) {
	if !values.Has(name) {
		return false, nil
	}
	set, err := strconv.ParseBool(values.Get(name))
	if err != nil {
		return false, allocator.CodeInvalid.Errorf("%s: want true or false", name)
	}
	return set, nil
}

// read answers from a linearizable view, or from this node's own if it may be stale.
func (x *exchange) read(parameters []string, answer func(*fsm.View, url.Values) error) error {
	values, err := x.parameters(append(parameters, "stale")...)
	if err != nil {
		return err
	}
	if stale, err := flag(values, "stale"); err != nil {
		return err
	} else if stale {
		if cluster, waiting := x.node.Cluster(); cluster == "" {
			return allocator.CodeUnavailable.Errorf("this node has no replica: %s", waiting)
		}
		return answer(x.node.FSM().View(), values)
	}
	return x.serveAtLeader(nil, func(ctx context.Context) error {
		view, err := x.node.Read(ctx)
		if err != nil {
			return err
		}
		return answer(view, values)
	})
}

// A lister yields items, each with the position after which a page goes on.
type lister[T any] func(*allocator.View, allocator.Query) iter.Seq2[string, T]

// The states by which lists can be filtered.
var (
	agentStates     = []string{"registered", "recovering", "unreachable", "gone"}
	inverseStates   = []string{"outstanding", "answered"}
	evictionStates  = []string{"standing", "released"}
	operationStates = []string{"PENDING", "FINISHED", "FAILED", "ERROR", "DROPPED", "GONE_BY_OPERATOR"}
	requestStates   = []string{"waiting", "running", "finished", "expired", "failed"}
)

func list[T any](items lister[T], states []string, filters ...string) func(*exchange) error {
	if slices.Contains(filters, "role") {
		filters = append(slices.Clip(filters), "subtree")
	}
	return func(x *exchange) error {
		return x.read(slices.Concat(filters, []string{"limit", "after"}), func(view *fsm.View, values url.Values) error {
			query, limit, err := parseQuery(values, states)
			if err != nil {
				return err
			}
			query.Now = max(x.node.Now(), view.Allocator.Survey().Now())
			return writePage(x, view.Index, limit, items(view.Allocator, query))
		})
	}
}

func writePage[T any](x *exchange, index uint64, limit int, items iter.Seq2[string, T]) error {
	// This is an [api.Page]. Writing its items sets Next, which is written after them.
	page := &struct {
		Index uint64      `json:"index"`
		Items streamed[T] `json:"items"`
		Next  string      `json:"next,omitzero"`
	}{Index: index}
	page.Items = func(yield func(T) bool) {
		remaining, last := limit, ""
		for position, item := range items {
			if remaining == 0 {
				page.Next = base64.RawURLEncoding.EncodeToString([]byte(pagePrefix + last))
			}
			if remaining == 0 || !yield(item) {
				return
			}
			remaining, last = remaining-1, position
		}
	}
	return x.ok(page)
}

// evictions brings ages up to the leader's clock. A replica's stands still while nothing is written, as it may once the victims have gone.
func (x *exchange) evictions() error {
	return list(func(view *allocator.View, query allocator.Query) iter.Seq2[string, allocator.Eviction] {
		return func(yield func(string, allocator.Eviction) bool) {
			idle := max(0, x.node.Now()-view.Survey().Now())
			for position, e := range view.Evictions(query) {
				if e.Cause != "" {
					e.AgeSeconds = math.Round(1000*(e.AgeSeconds+idle.Seconds())) / 1000
				}
				if !yield(position, e) {
					return
				}
			}
		}
	}, evictionStates, "agent", "framework", "role", "request", "state")(x)
}

// pagePrefix marks the page tokens that this server made. Any other token is refused, since it could silently restart the list.
const pagePrefix = "after:"

func parseQuery(values url.Values, states []string) (query allocator.Query, limit int, err error) {
	token, err := base64.RawURLEncoding.DecodeString(values.Get("after"))
	after, ours := strings.CutPrefix(string(token), pagePrefix)
	if err != nil || len(token) > 0 && !ours {
		return query, 0, allocator.CodeInvalid.Errorf(`after: want the "next" of the page before`)
	}
	if state := values.Get("state"); state != "" && !slices.Contains(states, state) {
		return query, 0, allocator.CodeInvalid.Errorf("state: %.64q is not one of %v", state, states)
	}
	orphaned, orphanedErr := flag(values, "orphaned")
	subtree, subtreeErr := flag(values, "subtree")
	resurrected, err := flag(values, "resurrected")
	if err = cmp.Or(orphanedErr, subtreeErr, err); err != nil {
		return query, 0, err
	}
	from, to, err := days.ParseRange(values.Get("from"), values.Get("to"))
	if err != nil {
		return query, 0, allocator.CodeInvalid.Errorf("%v", err)
	}
	if limit = defaultLimit; values.Has("limit") {
		if limit, err = strconv.Atoi(values.Get("limit")); err != nil || limit < 1 {
			return query, 0, allocator.CodeInvalid.Errorf("limit: want a whole number above 0")
		}
	}
	return allocator.Query{
		Agent: values.Get("agent"), Framework: values.Get("framework"), Role: values.Get("role"), Request: values.Get("request"),
		ID: values.Get("id"), State: values.Get("state"), Subtree: subtree, Orphaned: orphaned, Resurrected: resurrected, From: from, To: to, After: after,
	}, min(limit, maxLimit), nil
}

func getOne[T any](items lister[T], noun string) func(*exchange) error {
	return func(x *exchange) error {
		id := x.r.PathValue("id")
		return x.read(nil, func(view *fsm.View, _ url.Values) error {
			for _, item := range items(view.Allocator, allocator.Query{ID: id}) {
				return x.ok(api.Indexed[T]{Index: view.Index, Value: item})
			}
			return allocator.CodeNotFound.Errorf("%s: %.255q is not known", noun, id)
		})
	}
}

func (x *exchange) master() error {
	return x.read(nil, func(view *fsm.View, _ url.Values) error {
		return x.ok(struct {
			Index  uint64 `json:"index"`
			Cursor string `json:"cursor"`
			api.Master
		}{view.Index, view.Cursor, view.MasterNow()})
	})
}

func all[T any](view *fsm.View, items lister[T]) streamed[T] {
	return func(yield func(T) bool) {
		items(view.Allocator, allocator.Query{})(func(_ string, item T) bool { return yield(item) })
	}
}

func (x *exchange) state() error {
	return x.read(nil, func(view *fsm.View, _ url.Values) error {
		return x.ok(struct {
			Index         uint64                           `json:"index"`
			Cursor        string                           `json:"cursor"`
			Master        api.Master                       `json:"master"`
			Settings      allocator.Configure              `json:"settings"`
			Allowlist     []string                         `json:"allowlist,omitzero"`
			Paused        bool                             `json:"paused"`
			Roles         streamed[allocator.Role]         `json:"roles"`
			Frameworks    streamed[streamedFramework]      `json:"frameworks"`
			Agents        streamed[allocator.Agent]        `json:"agents"`
			Offers        streamed[allocator.Offer]        `json:"offers"`
			InverseOffers streamed[allocator.InverseOffer] `json:"inverse_offers"`
			Reservations  streamed[allocator.Reservation]  `json:"reservations"`
			Operations    streamed[allocator.Operation]    `json:"operations"`
			Evictions     streamed[allocator.Eviction]     `json:"evictions"`
			Requests      streamed[streamedRequest]        `json:"requests"`
		}{
			view.Index, view.Cursor, view.Master, view.Allocator.Settings(), view.Allocator.Allowlist(), view.Allocator.Paused(),
			all(view, (*allocator.View).Roles), all(view, streamFrameworks), all(view, (*allocator.View).Agents),
			all(view, (*allocator.View).Offers), all(view, (*allocator.View).InverseOffers), all(view, (*allocator.View).Reservations),
			all(view, (*allocator.View).Operations), all(view, (*allocator.View).Evictions), all(view, streamRequests),
		})
	})
}
