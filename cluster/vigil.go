package cluster

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"
)

// keepVigil has a follower give up a silent leader soon after the timeout. Raft
// looks only every one to two timeouts, and so takes up to three; and nobody can
// win until a majority has looked. This makes no election that would not have
// come: a leader that a majority has not answered for a timeout steps down by itself.
func (n *Node) keepVigil(r *raft.Raft) {
	timeout := r.ReloadableConfig().HeartbeatTimeout
	// The pauses are random, or followers would stand at once and split the vote.
	for sleep(n.ctx, timeout/20+rand.N(timeout/2)) {
		if _, leader := r.LeaderWithID(); leader != "" && r.State() == raft.Follower && time.Since(r.LastContact()) > timeout {
			if err := n.recheckLeader(r); err != nil {
				n.log.Warn("could not have Raft check on its leader", "error", err)
			}
		}
	}
}

// recheckLeader makes Raft judge its last contact now, as it does whenever its timeout is shortened.
func (n *Node) recheckLeader(r *raft.Raft) error {
	lengthen := func(by time.Duration) error {
		return n.reload(r, func(c *raft.ReloadableConfig) { c.HeartbeatTimeout += by; c.ElectionTimeout += by })
	}
	return errors.Join(lengthen(1), lengthen(-1))
}

// reload changes some of Raft's settings, and loses no change that is made to others meanwhile.
func (n *Node) reload(r *raft.Raft, change func(*raft.ReloadableConfig)) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	config := r.ReloadableConfig()
	change(&config)
	return r.ReloadConfig(config)
}
