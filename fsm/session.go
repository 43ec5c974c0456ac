package fsm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// A session other than the master's ends when it has been idle this long, or is the idlest of too many.
const (
	sessionIdleTime = time.Hour
	maxSessions     = 10_000
	// maxKeptBytes bounds the replies of those sessions together.
	maxKeptBytes = 256 << 20
)

const never time.Duration = math.MaxInt64

// session is an immutable record.
type session struct {
	Token  string // empty for what a restore has left of the master's
	Key    string
	Epoch  uint64 // 0 unless it is the master's
	Mode   string
	Cursor string

	// Sequence is that of the last batch applied, and Earlier has those just before it whose replies the client may lack, oldest first.
	Sequence uint64
	keptBatch
	Earlier []keptBatch

	Used   time.Duration
	Serial uint64 // orders sessions by their last use

	// Unfinished says that Reply has results for only the first steps of the batch. A repeat goes on from there.
	Unfinished bool

	Lease lease // zero unless it is the session of an elected master
}

// A keptBatch is what answers the repeat of a batch.
type keptBatch struct {
	Digest     []byte
	Reply      api.Reply
	ReplyBytes int
}

func (s *session) keptBytes() int {
	n := s.ReplyBytes
	for _, b := range s.Earlier {
		n += b.ReplyBytes
	}
	return n
}

// withoutWording returns a copy whose replies have codes and states, and no messages.
func (s session) withoutWording() *session {
	s.keptBatch, s.Earlier = s.keptBatch.withoutWording(), slices.Clone(s.Earlier)
	for i, b := range s.Earlier {
		s.Earlier[i] = b.withoutWording()
	}
	return &s
}

func (b keptBatch) withoutWording() keptBatch {
	b.Reply.Results = slices.Clone(b.Reply.Results)
	for i := range b.Reply.Results {
		r := &b.Reply.Results[i]
		if r.Error != nil {
			r.Error = &allocator.Error{Code: r.Error.Code}
		}
		r.Result.Operations = slices.Clone(r.Result.Operations)
		for j := range r.Result.Operations {
			r.Result.Operations[j].Message = ""
		}
	}
	return b
}

type sessions struct {
	serial uint64
	master *session // nil until there has been one

	// The other sessions.
	idlest         *btree.Map[uint64, *session]
	byToken, byKey map[string]*session
	keptBytes      int
}

func newSessions() sessions {
	return sessions{idlest: new(btree.Map[uint64, *session]), byToken: map[string]*session{}, byKey: map[string]*session{}}
}

func (ss *sessions) put(s *session) {
	if s.Epoch > 0 {
		ss.master = s
		return
	}
	ss.close(s.Token)
	ss.idlest.Set(s.Serial, s)
	ss.keptBytes += s.keptBytes()
	ss.byToken[s.Token], ss.byKey[s.Key] = s, s
}

func (ss *sessions) touch(s session, now time.Duration) {
	ss.serial++
	s.Used, s.Serial = now, ss.serial
	if s.elected() {
		s.Lease.Expires = now + s.Lease.Length
	}
	ss.put(&s)
}

func (ss *sessions) close(token string) {
	if s := ss.master; s.elected() && s.Token == token {
		resigned := *s
		resigned.Lease.Resigned, resigned.keptBatch, resigned.Earlier, resigned.Unfinished = true, keptBatch{}, nil, false
		ss.master = &resigned
	}
	if s := ss.byToken[token]; s != nil {
		ss.idlest.Delete(s.Serial)
		ss.keptBytes -= s.keptBytes()
		delete(ss.byToken, s.Token)
		delete(ss.byKey, s.Key)
	}
}

// deadline is when a session or the master's lease next runs out, or never.
func (ss *sessions) deadline(now time.Duration) time.Duration {
	deadline := never
	if _, s, found := ss.idlest.Min(); found {
		deadline = s.Used + sessionIdleTime
	}
	if ss.master.hasLiveLease(now) {
		deadline = min(deadline, ss.master.Lease.Expires)
	}
	return deadline
}

func (ss *sessions) expire(now time.Duration) {
	for {
		_, s, found := ss.idlest.Min()
		if !found || s.Used+sessionIdleTime > now && ss.idlest.Len() <= maxSessions && ss.keptBytes <= maxKeptBytes {
			return
		}
		ss.close(s.Token)
	}
}

func (m *machine) open(request api.OpenSession) api.Result {
	s := m.sessions.byKey[request.Key]
	var refusal *allocator.Error
	switch {
	case request.Candidate != nil:
		s, refusal = m.elect(request)
	case request.Epoch != nil:
		s, refusal = m.takeEpoch(request)
	case s == nil:
		s = &session{Token: fmt.Sprint(m.Incarnation, "-S", m.sessions.serial+1), Key: request.Key, Cursor: m.cursor()}
	}
	if refusal != nil {
		return api.Result{Error: refusal}
	}
	m.sessions.touch(*s, m.Now)
	m.sessions.expire(m.Now)
	result := api.Result{Session: s.Token, Cursor: s.Cursor}
	if m.Format > firstFormat {
		result.Window = api.Window
	}
	if request.Candidate != nil {
		result.Epoch = s.Epoch
	}
	return result
}

// find returns a live session, or says why there is none.
func (m *machine) find(token string) (*session, *allocator.Error) {
	master := m.sessions.master
	switch {
	case master != nil && master.Token == token && master.Lease.Resigned:
		return nil, allocator.CodeSessionExpired.Errorf("session: the master of epoch %d has closed it", master.Epoch)
	case master != nil && master.Token == token:
		return master, nil
	case master != nil && strings.HasPrefix(token, m.masterPrefix()):
		return nil, allocator.CodeFenced.Errorf("session: the master of epoch %d has taken over", master.Epoch)
	case m.sessions.byToken[token] == nil:
		return nil, allocator.CodeSessionExpired.Errorf("session: %.64q has ended, or was never opened", token)
	}
	return m.sessions.byToken[token], nil
}

// Reached reports whether a session's batch of some number has begun to be applied, or never can be.
func (f *FSM) Reached(token string, sequence uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, refusal := f.state.find(token)
	return refusal != nil || s.Sequence >= sequence
}
