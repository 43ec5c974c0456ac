package fsm

import (
	"fmt"
	"math"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// A lease keeps candidates from replacing an elected master. One that has run out ends nothing:
// the master may still renew it, until a candidate comes.
type lease struct {
	Name, Address string
	Length        time.Duration
	Expires       time.Duration
	Resigned      bool
	// Term is the last in which an entry was applied while the master had the lease.
	Term uint64
}

func (s *session) elected() bool { return s != nil && s.Lease.Length > 0 }

func (s *session) hasLiveLease(now time.Duration) bool {
	return s.elected() && !s.Lease.Resigned && now < s.Lease.Expires
}

// extendLease starts a live lease over at a new leader's first entry. Cluster time stands still
// during a failover, but the master needs some more to find the new leader.
func (m *machine) extendLease(lastEntry time.Duration) {
	s := m.sessions.master
	if !s.elected() || s.Lease.Term == m.term {
		return
	}
	next := *s
	if s.hasLiveLease(lastEntry) {
		next.Lease.Expires = m.Now + s.Lease.Length + api.FailoverGrace
	}
	next.Lease.Term = m.term
	m.sessions.master = &next
}

// masterPrefix begins the token of every master's session. So the token of an earlier master is
// recognized, and fenced, without a record of it.
func (m *machine) masterPrefix() string { return m.Incarnation + "-M" }

// elect returns the master session for a candidate, which has it already if the request is a repeat.
func (m *machine) elect(request api.OpenSession) (*session, *allocator.Error) {
	present, candidate := m.sessions.master, request.Candidate
	switch {
	case present.elected() && !present.Lease.Resigned && present.Key == request.Key &&
		present.Lease.Name == candidate.Name && present.Lease.Address == candidate.Address && present.Lease.Length == candidate.Lease():
		return present, nil
	case present.hasLiveLease(m.Now):
		return nil, allocator.CodeMasterExists.Errorf("candidate: %q leads with epoch %d, and its lease has %v left",
			present.Lease.Name, present.Epoch, (present.Lease.Expires - m.Now).Round(time.Millisecond))
	case m.sessions.epoch() == math.MaxUint64:
		return nil, allocator.CodeInvalid.Errorf("candidate: the present master has the highest epoch that there is")
	}
	s := m.newMaster(request, m.sessions.epoch()+1)
	s.Lease = lease{Name: candidate.Name, Address: candidate.Address, Length: candidate.Lease(), Term: m.term}
	return s, nil
}

// takeEpoch returns the master session for the winner of an election that was held elsewhere. No lease stops it.
func (m *machine) takeEpoch(request api.OpenSession) (*session, *allocator.Error) {
	switch s, epoch := m.sessions.master, *request.Epoch; {
	case epoch > m.sessions.epoch(), s != nil && s.Token == "" && epoch == s.Epoch:
		return m.newMaster(request, epoch), nil
	case s == nil || s.Epoch != epoch || s.Key != request.Key || s.Mode != request.Mode || s.elected():
		return nil, allocator.CodeFenced.Errorf("epoch: %d is not above the present master's, %d", epoch, m.sessions.epoch())
	default:
		return s, nil
	}
}

func (m *machine) newMaster(request api.OpenSession, epoch uint64) *session {
	m.allocator.Recover()
	if request.Mode == api.ModeMesos {
		m.allocator.Mirror()
	}
	return &session{Token: fmt.Sprint(m.masterPrefix(), m.sessions.serial+1), Key: request.Key, Epoch: epoch, Mode: request.Mode, Cursor: m.cursor()}
}

func (ss *sessions) epoch() uint64 {
	if ss.master == nil {
		return 0
	}
	return ss.master.Epoch
}

// masterSequence is the number of the master's last batch that was applied whole.
// An offer that is made in the middle of a batch crosses the rest of it.
func (ss *sessions) masterSequence() uint64 {
	switch {
	case ss.master == nil:
		return 0
	case ss.master.Unfinished:
		return ss.master.Sequence - 1
	}
	return ss.master.Sequence
}

// withholdsOffers reports whether a Mesos master's batch is half applied. Its module tells by an offer's
// sequence alone whether add_agent has ended the offer, so none may fall between the commands of a batch.
func (ss *sessions) withholdsOffers() bool {
	return ss.master != nil && ss.master.Unfinished && ss.master.Mode == api.ModeMesos
}

func (m *machine) describeMaster() api.Master {
	s := m.sessions.master
	if s == nil {
		return api.Master{}
	}
	return api.Master{
		Epoch: s.Epoch, Sequence: m.sessions.masterSequence(), Mode: s.Mode, Live: s.hasLiveLease(m.Now) || !s.elected() && s.Token != "",
		Name: s.Lease.Name, Address: s.Lease.Address, LeaseSeconds: s.Lease.Length.Seconds(),
	}
}

// MasterNow is Master, with the time since it was heard. That goes on growing while no entry moves cluster time.
func (v *View) MasterNow() api.Master {
	master := v.Master
	if !v.masterHeard.IsZero() {
		master.LastHeardSeconds = new(time.Since(v.masterHeard).Round(time.Millisecond).Seconds())
	}
	return master
}
