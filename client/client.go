package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Client talks to one Allot cluster. It is safe for concurrent use.
type Client struct {
	endpoints []string // base URLs
	http      *http.Client

	mu      sync.Mutex
	current int       // the endpoint to use
	located time.Time // when it was chosen; zero if it should be chosen again
	trouble error     // why the last attempt failed, if it did
}

// An Option adjusts a [Client].
type Option func(*Client)

// WithHTTPClient replaces the HTTP client. It must have no Timeout, which would cut event streams.
func WithHTTPClient(client *http.Client) Option { return func(c *Client) { c.http = client } }

// New returns a client for a cluster's HTTP addresses, each host:port or a URL.
// Any one of them will do while it is up. It does not connect yet.
func New(endpoints []string, options ...Option) (*Client, error) {
	// Unlike the default transport, this one heeds no proxy of the environment.
	c := &Client{http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute}}}
	for _, endpoint := range endpoints {
		if endpoint = strings.TrimSpace(endpoint); endpoint == "" {
			continue
		}
		base, err := baseURL(endpoint)
		if err != nil {
			return nil, fmt.Errorf("endpoint %q: %w", endpoint, err)
		}
		c.endpoints = append(c.endpoints, base)
	}
	if len(c.endpoints) == 0 {
		return nil, errors.New("no endpoints are given")
	}
	for _, option := range options {
		option(c)
	}
	return c, nil
}

func baseURL(endpoint string) (string, error) {
	malformed := errors.New("want host:port, or an http or https URL")
	if !strings.Contains(endpoint, "://") {
		if _, _, err := net.SplitHostPort(endpoint); err != nil {
			return "", malformed
		}
		endpoint = "http://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return "", malformed
	}
	return strings.TrimRight(endpoint, "/"), nil
}

// A NodeStatus is what one node says of itself.
type NodeStatus struct {
	Endpoint string `json:"endpoint"`
	// Err is why the node did not answer. Then no field but Endpoint is set.
	Err error `json:"-"`

	// ID is the node's name, and Leader that of its leader, if it knows one.
	ID     string `json:"id"`
	Leader string `json:"leader"`
	// Role is "leader", "follower" or "candidate".
	Role         string   `json:"role"`
	Term         uint64   `json:"term"`
	AppliedIndex uint64   `json:"applied_index"`
	Members      []Member `json:"members"`
}

// A Member is a node of the cluster, with its Raft address.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// Status asks every endpoint once, at the same time, and needs no quorum.
func (c *Client) Status(ctx context.Context) []NodeStatus {
	statuses := make([]NodeStatus, len(c.endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range c.endpoints {
		asking.Go(func() { statuses[i] = c.status(ctx, endpoint) })
	}
	asking.Wait()
	return statuses
}

func (c *Client) status(ctx context.Context, endpoint string) (status NodeStatus) {
	if err := c.attempt(ctx, endpoint, request{path: "/v1/status", read: into(&status)}, firstPatience); err != nil {
		status = NodeStatus{Err: err}
	}
	status.Endpoint = endpoint
	return status
}

// choose returns the endpoint to use: the leader's, if it can be found quickly.
func (c *Client) choose(ctx context.Context) string {
	c.mu.Lock()
	current, search := c.current, c.located.IsZero() && len(c.endpoints) > 1
	if search {
		c.located = time.Now() // Other calls need not search too.
	}
	c.mu.Unlock()
	if search {
		current = c.locate(ctx, current)
		c.mu.Lock()
		c.current = current
		c.mu.Unlock()
	}
	return c.endpoints[current]
}

// locate prefers the leader, then a node that knows one, then any that answers.
func (c *Client) locate(ctx context.Context, last int) (best int) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	type answer struct {
		NodeStatus
		index int
	}
	answers := make(chan answer, len(c.endpoints))
	for i, endpoint := range c.endpoints {
		go func() { answers <- answer{c.status(ctx, endpoint), i} }()
	}
	best, following := (last+1)%len(c.endpoints), false
	for range c.endpoints {
		switch a := <-answers; {
		case a.Role == "leader":
			return a.index
		case a.Err == nil && !following:
			best, following = a.index, a.Leader != ""
		}
	}
	return best
}

// note learns from an attempt that failed, or did not.
func (c *Client) note(trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trouble = trouble; trouble != nil {
		c.located = time.Time{}
	}
}

// noteDetour learns that a request went through a follower. The leader may not
// be among the endpoints, so it does not set off a search every time.
func (c *Client) noteDetour() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.located) > 2*time.Second {
		c.located = time.Time{}
	}
}

// ended explains why a context ran out, with what was holding things up.
func (c *Client) ended(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trouble == nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w (last attempt: %s)", ctx.Err(), c.trouble.Error())
}
