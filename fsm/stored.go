package fsm

import (
	"errors"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
)

// These are the shapes in which logs and snapshots hold entries and sessions. A
// released field keeps its name, its type and its place. A later format may add
// one, which must be left out until that format is in force.

type storedEntry struct {
	Time          time.Duration        `msgpack:"time"`
	Incarnation   string               `msgpack:"incarnation,omitempty"`
	Batches       []msgpack.RawMessage `msgpack:"batches,omitempty"` // each a storedBatch
	Estimates     []storedEstimate     `msgpack:"estimates,omitempty"`
	Plan          []byte               `msgpack:"plan,omitempty"`
	Term          uint64               `msgpack:"term,omitempty"`
	Restore       *storedRestorePart   `msgpack:"restore,omitempty"`
	Reincarnation string               `msgpack:"reincarnation,omitempty"`
	Verify        bool                 `msgpack:"verify,omitempty"`
	Divergence    *string              `msgpack:"divergence,omitempty"`
	Format        uint32               `msgpack:"format,omitempty"`

	// From format 2.
	Work       int           `msgpack:"work,omitempty"`
	Wall       int64         `msgpack:"wall,omitempty"`
	Change     *storedChange `msgpack:"change,omitempty"`
	ChangeMade *bool         `msgpack:"change_made,omitempty"`
}

type storedEstimate struct {
	Agent     string        `msgpack:"agent"`
	Resources resources.Bag `msgpack:"resources"`
}

type storedRestorePart struct {
	Incarnation string `msgpack:"incarnation"`
	Number      int    `msgpack:"number"`
	Data        []byte `msgpack:"data"`
	Last        bool   `msgpack:"last"`
}

func storeEntry(e Entry) storedEntry {
	s := storedEntry{
		e.Time, e.Incarnation, e.Batches, nil, e.Plan, e.Term, (*storedRestorePart)(e.Restore), e.Reincarnation, e.Verify, e.Divergence, e.Format,
		e.Work, e.Wall, storeChange(e.Change), e.ChangeMade,
	}
	for _, estimate := range e.Estimates {
		s.Estimates = append(s.Estimates, storedEstimate(estimate))
	}
	return s
}

func (s storedEntry) value() Entry {
	e := Entry{
		Time: s.Time, Incarnation: s.Incarnation, Batches: s.Batches, Plan: s.Plan, Term: s.Term, Restore: (*RestorePart)(s.Restore),
		Reincarnation: s.Reincarnation, Verify: s.Verify, Divergence: s.Divergence, Format: s.Format, Work: s.Work, Wall: s.Wall,
		Change: s.Change.value(), ChangeMade: s.ChangeMade,
	}
	for _, estimate := range s.Estimates {
		e.Estimates = append(e.Estimates, allocator.Estimate(estimate))
	}
	return e
}

// storedState begins a snapshot's body. The allocator's state follows it.
type storedState struct {
	Progress      storedProgress  `msgpack:"progress"`
	SessionSerial uint64          `msgpack:"session_serial"`
	Master        *storedSession  `msgpack:"master"`
	Sessions      []storedSession `msgpack:"sessions"`
	Staged        storedStaged    `msgpack:"staged"`

	// From format 2.
	Changes []*storedChange `msgpack:"changes,omitempty"`
	Intent  *storedChange   `msgpack:"intent,omitempty"`
}

type storedProgress struct {
	Incarnation string        `msgpack:"incarnation"`
	Index       uint64        `msgpack:"index"`
	Now         time.Duration `msgpack:"now"`
	LastMessage uint64        `msgpack:"last_message"`
	Format      uint32        `msgpack:"format"`
	Divergence  string        `msgpack:"divergence"`
}

type storedStaged struct {
	Incarnation string   `msgpack:"incarnation"`
	Term        uint64   `msgpack:"term"`
	Parts       [][]byte `msgpack:"parts"`
}

type storedSession struct {
	Token    string        `msgpack:"token"`
	Key      string        `msgpack:"key"`
	Epoch    uint64        `msgpack:"epoch"`
	Mode     string        `msgpack:"mode,omitempty"`
	Cursor   string        `msgpack:"cursor"`
	Sequence uint64        `msgpack:"sequence"`
	Digest   []byte        `msgpack:"digest"`
	Reply    storedReply   `msgpack:"reply"`
	Used     time.Duration `msgpack:"used"`
	Serial   uint64        `msgpack:"serial"`

	// From format 2.
	Unfinished bool              `msgpack:"unfinished,omitempty"`
	ReplyBytes int               `msgpack:"reply_bytes,omitempty"`
	Lease      *storedLease      `msgpack:"lease,omitempty"`
	Earlier    []storedKeptBatch `msgpack:"earlier,omitempty"`
}

type storedKeptBatch struct {
	Digest     []byte      `msgpack:"digest"`
	Reply      storedReply `msgpack:"reply"`
	ReplyBytes int         `msgpack:"reply_bytes"`
}

type storedLease struct {
	Name     string        `msgpack:"name"`
	Address  string        `msgpack:"address"`
	Length   time.Duration `msgpack:"length"`
	Expires  time.Duration `msgpack:"expires"`
	Resigned bool          `msgpack:"resigned"`
	Term     uint64        `msgpack:"term"`
}

type storedReply struct {
	Index   uint64         `msgpack:"index"`
	Results []storedResult `msgpack:"results"`
}

type storedResult struct {
	Result  msgpack.RawMessage `msgpack:"result"`
	Session string             `msgpack:"session"`
	Cursor  string             `msgpack:"cursor"`
	Error   *storedError       `msgpack:"error"`
}

func storeReply(r api.Reply) (storedReply, error) {
	reply := storedReply{Index: r.Index}
	if r.Results != nil {
		reply.Results = make([]storedResult, len(r.Results))
	}
	for i, r := range r.Results {
		result, err := r.Result.MarshalBinary()
		if err != nil {
			return reply, err
		}
		reply.Results[i] = storedResult{result, r.Session, r.Cursor, (*storedError)(r.Error)}
	}
	return reply, nil
}

func (s storedReply) value() (reply api.Reply, err error) {
	reply.Index = s.Index
	if s.Results != nil {
		reply.Results = make([]api.Result, len(s.Results))
	}
	for i, r := range s.Results {
		reply.Results[i] = api.Result{Session: r.Session, Cursor: r.Cursor, Error: (*allocator.Error)(r.Error)}
		err = errors.Join(err, reply.Results[i].Result.UnmarshalBinary(r.Result))
	}
	return reply, err
}

func storeSession(s *session) (storedSession, error) {
	reply, err := storeReply(s.Reply)
	stored := storedSession{s.Token, s.Key, s.Epoch, s.Mode, s.Cursor, s.Sequence, s.Digest, reply, s.Used, s.Serial, s.Unfinished, s.ReplyBytes, nil, nil}
	if s.elected() {
		stored.Lease = new(storedLease(s.Lease))
	}
	for _, b := range s.Earlier {
		reply, replyErr := storeReply(b.Reply)
		stored.Earlier, err = append(stored.Earlier, storedKeptBatch{b.Digest, reply, b.ReplyBytes}), errors.Join(err, replyErr)
	}
	return stored, err
}

func (s storedSession) value() (*session, error) {
	reply, err := s.Reply.value()
	loaded := &session{s.Token, s.Key, s.Epoch, s.Mode, s.Cursor, s.Sequence, keptBatch{s.Digest, reply, s.ReplyBytes}, nil, s.Used, s.Serial, s.Unfinished, lease{}}
	if s.Lease != nil {
		loaded.Lease = lease(*s.Lease)
	}
	for _, b := range s.Earlier {
		reply, replyErr := b.Reply.value()
		loaded.Earlier, err = append(loaded.Earlier, keptBatch{b.Digest, reply, b.ReplyBytes}), errors.Join(err, replyErr)
	}
	return loaded, err
}
