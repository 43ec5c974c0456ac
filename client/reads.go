package client

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/url"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
)

// A ReadOption adjusts a read. Without one, a read sees every write that was
// acknowledged before it began. A list refuses a filter that does not apply to it.
type ReadOption func(url.Values)

func parameter(name, value string) ReadOption {
	return func(values url.Values) {
		if value != "" {
			values.Set(name, value)
		}
	}
}

// Stale lets a node answer from its own replica, which may be behind, and needs no quorum.
func Stale() ReadOption { return parameter("stale", "true") }

// ByAgent keeps what concerns one agent. Like the other filters, it keeps all if given "".
func ByAgent(id string) ReadOption { return parameter("agent", id) }

// ByFramework keeps what concerns one framework.
func ByFramework(id string) ReadOption { return parameter("framework", id) }

// ByRole keeps what concerns exactly one role.
func ByRole(role string) ReadOption { return parameter("role", role) }

// UnderRole keeps what concerns a role or any of its descendants.
func UnderRole(role string) ReadOption {
	return func(values url.Values) {
		if role != "" {
			values.Set("role", role)
			values.Set("subtree", "true")
		}
	}
}

// ByRequest keeps what concerns the requests with one ID, which several frameworks may use.
func ByRequest(id string) ReadOption { return parameter("request", id) }

// ByID keeps the item with one ID.
func ByID(id string) ReadOption { return parameter("id", id) }

// ByState keeps the items in one state.
func ByState[S ~string](state S) ReadOption { return parameter("state", string(state)) }

// Orphaned keeps the reservations whose role has no framework.
func Orphaned() ReadOption { return parameter("orphaned", "true") }

// Resurrected keeps what a Mesos master had unreserved, and an agent has brought back.
func Resurrected() ReadOption { return parameter("resurrected", "true") }

func (c *Client) fetch(ctx context.Context, path string, options []ReadOption, read func(io.Reader) error) error {
	values := url.Values{}
	for _, option := range options {
		option(values)
	}
	_, err := c.do(ctx, request{path: path + "?" + values.Encode(), read: read})
	if answer, refused := asRefusal(err); refused {
		return classify(answer)
	}
	return err
}

func get[T any](ctx context.Context, c *Client, path string, options ...ReadOption) (value T, err error) {
	err = c.fetch(ctx, path, options, decodeInto(&value))
	return value, err
}

func getOne[T any](ctx context.Context, c *Client, path, id string, options []ReadOption) (value T, err error) {
	if err := resources.CheckID(id); err != nil {
		return value, classify(allocator.CodeInvalid.Errorf("%v", err))
	}
	return get[T](ctx, c, fmt.Sprintf(path, url.PathEscape(id)), options...)
}

// list yields the items of every page, or ends with an error.
func list[T any](ctx context.Context, c *Client, path string, options []ReadOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after, more := "", true; more; {
			page, err := get[api.Page[T]](ctx, c, path, append([]ReadOption{parameter("after", after)}, options...)...)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			after, more = page.Next, page.Next != ""
		}
	}
}

// Collect gathers a list into a slice.
func Collect[T any](list iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Agent reads one agent. If it is not known, the error wraps [allocator.CodeNotFound].
func (c *Client) Agent(ctx context.Context, id string, options ...ReadOption) (allocator.Agent, error) {
	return getOne[allocator.Agent](ctx, c, "/v1/agents/%s", id, options)
}

// Framework reads one framework. If it is not known, the error wraps [allocator.CodeNotFound].
func (c *Client) Framework(ctx context.Context, id string, options ...ReadOption) (allocator.Framework, error) {
	return getOne[allocator.Framework](ctx, c, "/v1/frameworks/%s", id, options)
}

// Why explains what the next cycle would offer a framework, and why not more. It
// accepts [ByAgent] and [ByRole]. It costs the cluster as much as planning a cycle.
func (c *Client) Why(ctx context.Context, framework string, options ...ReadOption) (allocator.Explanation, error) {
	return getOne[allocator.Explanation](ctx, c, "/v1/frameworks/%s/why", framework, options)
}

// Agents lists agents by ID, removed ones too. Like every list it is fetched
// page by page, each at its own index; [Client.State] is all at one.
func (c *Client) Agents(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.Agent, error] {
	return list[allocator.Agent](ctx, c, "/v1/agents", options)
}

// Frameworks lists frameworks by ID.
func (c *Client) Frameworks(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.Framework, error] {
	return list[allocator.Framework](ctx, c, "/v1/frameworks", options)
}

// Roles lists roles by name.
func (c *Client) Roles(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.Role, error] {
	return list[allocator.Role](ctx, c, "/v1/roles", options)
}

// Offers lists the outstanding offers, oldest first.
func (c *Client) Offers(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.Offer, error] {
	return list[allocator.Offer](ctx, c, "/v1/offers", options)
}

// InverseOffers lists the outstanding inverse offers, or with ByState("answered") the answered ones.
func (c *Client) InverseOffers(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.InverseOffer, error] {
	return list[allocator.InverseOffer](ctx, c, "/v1/inverse_offers", options)
}

// Reservations lists what is reserved, by agent and role.
func (c *Client) Reservations(ctx context.Context, options ...ReadOption) iter.Seq2[allocator.Reservation, error] {
	return list[allocator.Reservation](ctx, c, "/v1/reservations", options)
}

// Master describes the master session.
type Master = api.Master

// cursor marks the present in the stream of events.
func (c *Client) cursor(ctx context.Context) (string, error) {
	now, err := get[struct {
		Cursor string `json:"cursor"`
	}](ctx, c, "/v1/master")
	return now.Cursor, err
}

// Master reads the state of the master session.
func (c *Client) Master(ctx context.Context, options ...ReadOption) (Master, error) {
	return get[Master](ctx, c, "/v1/master", options...)
}

// State is the whole cluster at one index.
type State struct {
	Index    uint64              `json:"index"`
	Master   Master              `json:"master"`
	Settings allocator.Configure `json:"settings"`
	// Allowlist is nil if every agent is allowed.
	Allowlist     []string                 `json:"allowlist,omitzero"`
	Paused        bool                     `json:"paused"`
	Roles         []allocator.Role         `json:"roles"`
	Frameworks    []allocator.Framework    `json:"frameworks"`
	Agents        []allocator.Agent        `json:"agents"`
	Offers        []allocator.Offer        `json:"offers"`
	InverseOffers []allocator.InverseOffer `json:"inverse_offers"`
	Reservations  []allocator.Reservation  `json:"reservations"`
	Operations    []allocator.Operation    `json:"operations"`
	Evictions     []allocator.Eviction     `json:"evictions"`
	Requests      []allocator.Request      `json:"requests"`
}

// State reads everything at one index.
func (c *Client) State(ctx context.Context, options ...ReadOption) (State, error) {
	return get[State](ctx, c, "/v1/state", options...)
}
