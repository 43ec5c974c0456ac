package client

import (
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// A keepAlive says when an idle session must send an empty batch, and ends an elected master's session that is cut off.
type keepAlive struct {
	due      *time.Ticker
	interval time.Duration

	cutOff   *time.Timer // nil without a lease
	patience time.Duration
}

func (s *Session) newKeepAlive() keepAlive {
	k := keepAlive{interval: 10 * time.Minute} // well within the time for which a cluster keeps an idle session
	if s.lease > 0 {
		// From here a failover looks like being cut off, so the master waits as much longer as a new leader does.
		k.interval, k.patience = s.lease/4, s.lease+api.FailoverGrace
		lost := classify(allocator.CodeSessionExpired.Errorf("the lease could not be renewed for %v", k.patience))
		k.cutOff = time.AfterFunc(k.patience, func() { s.end(lost) })
	}
	k.due = time.NewTicker(k.interval)
	return k
}

func (k keepAlive) renewed() {
	k.due.Reset(k.interval)
	if k.cutOff != nil {
		k.cutOff.Reset(k.patience)
	}
}

func (k keepAlive) stop() {
	k.due.Stop()
	if k.cutOff != nil {
		k.cutOff.Stop()
	}
}
