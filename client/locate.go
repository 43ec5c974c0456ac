package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/allot/allot/api"
)

// A NodeStatus is what one node says of itself.
//
// It repeats the fields of [api.Status], because embedding that would break programs that name a field in a literal.
type NodeStatus struct {
	Endpoint string `json:"endpoint"`
	// Err is why the node did not answer. Then no field but Endpoint is set.
	Err error `json:"-"`

	// ID is the node's name, and Leader that of its leader, if it knows one.
	ID     string `json:"id"`
	Leader string `json:"leader"`
	// Cluster is empty until the node has one, and Waiting then says why.
	Cluster string `json:"cluster"`
	Waiting string `json:"waiting,omitzero"`
	// Role is "leader", "follower" or "candidate".
	Role         string `json:"role"`
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
	// Applying is zero unless the node is in the middle of an entry or a snapshot.
	Applying Applying `json:"applying,omitzero"`
	// Format is that of the stored data, as far as this node has applied the log. It is 0 from a node too old to say.
	Format  uint32   `json:"format"`
	Members []Member `json:"members"`
	Alarms  []Alarm  `json:"alarms"`
}

// Applying is the log entry that a node is applying, and how long that has taken so far.
type Applying = api.Applying

// An Alarm is something that needs an operator.
type Alarm = api.Alarm

// A Member is a node of the cluster, with its Raft address.
type Member = api.Member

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
	if err := c.attempt(ctx, target{endpoint: endpoint}, request{path: "/v1/status", read: decodeInto(&status)}, minIdleTimeout); err != nil {
		status = NodeStatus{Err: err}
	}
	status.Endpoint = endpoint
	return status
}

// A target is an endpoint, and the cluster that it was found in. A node of another
// cluster refuses the request. So a node that was wiped, and has formed a cluster
// of its own, cannot acknowledge writes that were meant for the real cluster.
type target struct {
	endpoint, cluster string
	led               bool // it was the leader then
}

// try makes one attempt at the leader, if it can be found quickly.
func (c *Client) try(ctx context.Context, r request, idleTimeout time.Duration) error {
	c.mu.Lock()
	to, search := c.target, c.located.IsZero() && len(c.endpoints) > 1
	c.mu.Unlock()
	if search {
		select {
		case found := <-c.searches.DoChan("", func() (any, error) { return c.locate(context.WithoutCancel(ctx), to) }):
			if found.Err != nil {
				return found.Err
			}
			to = found.Val.(target)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.attempt(ctx, to, r, idleTimeout)
}

var errTwoClusters = errors.New("the endpoints belong to different clusters, and none has most of them")

// locate takes the cluster that most endpoints are in. Of those it prefers the
// leader, then a node that knows one.
func (c *Client) locate(ctx context.Context, last target) (target, error) {
	ctx, cancel := context.WithTimeout(ctx, c.searchTimeout())
	defer cancel()
	answers := make(chan NodeStatus, len(c.endpoints))
	for _, endpoint := range c.endpoints {
		go func() { answers <- c.status(ctx, endpoint) }()
	}
	endpointsIn, best := map[string]int{}, map[string]NodeStatus{}
	var lastErr, authErr error
	for range c.endpoints {
		s := <-answers
		if isAuthError(s.Err) {
			authErr = s.Err
		}
		if s.Cluster == "" {
			lastErr = s.Err
			if s.Err == nil {
				lastErr = fmt.Errorf("%s: %s", s.Endpoint, s.Waiting)
			}
			continue
		}
		endpointsIn[s.Cluster]++
		if was, seen := best[s.Cluster]; !seen || s.Role == "leader" || was.Leader == "" {
			best[s.Cluster] = s
		}
		if best[s.Cluster].Role == "leader" && 2*endpointsIn[s.Cluster] > len(c.endpoints) {
			break
		}
	}
	// An authentication error ends the call only if no node answers, because nodes load new tokens one by one.
	return c.chooseTarget(endpointsIn, best, last, cmp.Or(authErr, lastErr))
}

// searchTimeout is short, because a stopped node never answers. It is longer after
// a search in which no node answered, in case they are all slow.
func (c *Client) searchTimeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.noneAnswered {
		return minIdleTimeout
	}
	return 500 * time.Millisecond
}

func (c *Client) chooseTarget(endpointsIn map[string]int, best map[string]NodeStatus, last target, lastErr error) (target, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noneAnswered = len(endpointsIn) == 0
	if c.noneAnswered {
		return last, lastErr
	}
	// The client stays with the cluster that it was using unless another has most of the endpoints.
	chosen := last.cluster
	for cluster, n := range endpointsIn {
		if 2*n > len(c.endpoints) || last.cluster == "" && len(endpointsIn) == 1 {
			chosen = cluster
		}
	}
	if endpointsIn[chosen] == 0 {
		return last, errTwoClusters
	}
	c.target, c.located = target{best[chosen].Endpoint, chosen, best[chosen].Role == "leader"}, time.Now()
	return c.target, nil
}

// recordAttempt stores the outcome of an attempt. After a failure, the next attempt searches for the leader again.
func (c *Client) recordAttempt(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastErr = err
	if err != nil {
		c.located = time.Time{}
	}
}

// recordForwarded starts a new search for the leader after a request went through a follower.
// It does so at most every two seconds, because the leader may not be among the endpoints.
func (c *Client) recordForwarded() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.located) > 2*time.Second {
		c.located = time.Time{}
	}
}

// contextError returns the error of a context that has ended, with that of the last failed attempt.
func (c *Client) contextError(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastErr == nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w (last attempt: %s)", ctx.Err(), c.lastErr.Error())
}
