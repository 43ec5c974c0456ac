package testbed

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Clients is the party at the far end of each node's HTTP port.
const Clients = "clients"

// A Rule disturbs the bytes that go one way between two parties, whichever of them dialled.
type Rule struct {
	Covers func(from, to string) bool
	// Hold keeps bytes back until the rule is lifted, as TCP does through a partition.
	Hold  bool
	Delay time.Duration
	// Cut is the chance that a connection is closed in place of delivering them.
	Cut float64
	// Only, if set, picks the bytes that the rule is for.
	Only func([]byte) bool

	hits   atomic.Int64
	lifted chan struct{}
}

// A Network is the rules that are in force.
type Network struct {
	ctx context.Context // ends its proxies, if it has any

	mu    sync.Mutex
	rules []*Rule // never changed in place
}

// Impose puts a rule in force. Lifting it says how many times it disturbed something.
func (n *Network) Impose(rule *Rule) (lift func() (hits int64)) {
	rule.lifted = make(chan struct{})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rules = append(slices.Clip(n.rules), rule)
	return func() int64 {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.rules = slices.DeleteFunc(slices.Clone(n.rules), func(r *Rule) bool { return r == rule })
		close(rule.lifted)
		return rule.hits.Load()
	}
}

// A Fate is what the rules do to some bytes. Unless they are cut, they arrive after the delay, once all the holds are closed.
type Fate struct {
	Cut   bool
	Delay time.Duration
	Holds []<-chan struct{}
}

// Fate applies the rules to bytes, or to the end of a connection. A rule counts as having disturbed only the former.
func (n *Network) Fate(from, to string, data []byte, ended bool) (fate Fate) {
	n.mu.Lock()
	rules := n.rules
	n.mu.Unlock()
	for _, rule := range rules {
		if !rule.Covers(from, to) || rule.Only != nil && !rule.Only(data) || rule.Cut > 0 && rand.Float64() >= rule.Cut {
			continue
		}
		if !ended {
			rule.hits.Add(1)
		}
		if rule.Cut > 0 {
			return Fate{Cut: true}
		}
		fate.Delay += rule.Delay
		if rule.Hold {
			fate.Holds = append(fate.Holds, rule.lifted)
		}
	}
	return fate
}
