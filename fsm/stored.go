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

type storedBatch[Step storedStep | msgpack.RawMessage] struct {
	Session  string `msgpack:"session"`
	Sequence uint64 `msgpack:"sequence"`
	Digest   []byte `msgpack:"digest"`
	Steps    []Step `msgpack:"steps"`

	// From format 2.
	Before int          `msgpack:"before,omitempty"`
	After  int          `msgpack:"after,omitempty"`
	By     *storedActor `msgpack:"by,omitempty"`
}

type storedStep struct {
	Command   *allocator.Envelope `msgpack:"command,omitempty"` // which has a binary form of its own
	Open      *storedOpen         `msgpack:"open,omitempty"`
	Close     *storedClose        `msgpack:"close,omitempty"`
	Malformed *storedError        `msgpack:"malformed,omitempty"`
}

type storedOpen struct {
	Key   string  `msgpack:"key"`
	Epoch *uint64 `msgpack:"epoch"`
	Mode  string  `msgpack:"mode,omitempty"`

	// From format 2.
	Candidate *storedCandidate `msgpack:"candidate,omitempty"`
}

type storedCandidate struct {
	Name    string        `msgpack:"name"`
	Address string        `msgpack:"address"`
	Lease   time.Duration `msgpack:"lease"`
}

type storedClose struct {
	Session string `msgpack:"session"`
}

type storedError struct {
	Code    allocator.Code `msgpack:"code"`
	Message string         `msgpack:"message"`
}

func storeStep(step api.Step) storedStep {
	s := storedStep{Command: step.Command, Malformed: (*storedError)(step.Malformed)}
	if step.Open != nil {
		s.Open = &storedOpen{step.Open.Key, step.Open.Epoch, step.Open.Mode, nil}
		if c := step.Open.Candidate; c != nil {
			s.Open.Candidate = &storedCandidate{c.Name, c.Address, c.Lease()}
		}
	}
	if step.Close != nil {
		s.Close = &storedClose{step.Close.Session}
	}
	return s
}

func loadPart(s storedBatch[storedStep]) part {
	batch := api.Batch{Session: s.Session, Sequence: s.Sequence, Digest: s.Digest, Steps: make([]api.Step, len(s.Steps))}
	for i, step := range s.Steps {
		batch.Steps[i] = api.Step{Command: step.Command, Malformed: (*allocator.Error)(step.Malformed)}
		if step.Open != nil {
			batch.Steps[i].Open = &api.OpenSession{Key: step.Open.Key, Epoch: step.Open.Epoch, Mode: step.Open.Mode}
			if c := step.Open.Candidate; c != nil {
				batch.Steps[i].Open.Candidate = &api.Candidate{Name: c.Name, Address: c.Address, LeaseSeconds: new(c.Lease.Seconds())}
			}
		}
		if step.Close != nil {
			batch.Steps[i].Close = &api.CloseSession{Session: step.Close.Session}
		}
	}
	if s.By != nil {
		batch.By = api.Actor(*s.By)
	}
	return part{batch, s.Before, s.After}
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
	Unfinished bool         `msgpack:"unfinished,omitempty"`
	ReplyBytes int          `msgpack:"reply_bytes,omitempty"`
	Lease      *storedLease `msgpack:"lease,omitempty"`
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

func storeSession(s *session) (storedSession, error) {
	reply := storedReply{Index: s.Reply.Index}
	if s.Reply.Results != nil {
		reply.Results = make([]storedResult, len(s.Reply.Results))
	}
	for i, r := range s.Reply.Results {
		result, err := r.Result.MarshalBinary()
		if err != nil {
			return storedSession{}, err
		}
		reply.Results[i] = storedResult{result, r.Session, r.Cursor, (*storedError)(r.Error)}
	}
	stored := storedSession{s.Token, s.Key, s.Epoch, s.Mode, s.Cursor, s.Sequence, s.Digest, reply, s.Used, s.Serial, s.Unfinished, s.ReplyBytes, nil}
	if s.elected() {
		stored.Lease = new(storedLease(s.Lease))
	}
	return stored, nil
}

func (s storedSession) value() (_ *session, err error) {
	reply := api.Reply{Index: s.Reply.Index}
	if s.Reply.Results != nil {
		reply.Results = make([]api.Result, len(s.Reply.Results))
	}
	for i, r := range s.Reply.Results {
		reply.Results[i] = api.Result{Session: r.Session, Cursor: r.Cursor, Error: (*allocator.Error)(r.Error)}
		err = errors.Join(err, reply.Results[i].Result.UnmarshalBinary(r.Result))
	}
	loaded := &session{s.Token, s.Key, s.Epoch, s.Mode, s.Cursor, s.Sequence, s.Digest, reply, s.Used, s.Serial, s.Unfinished, s.ReplyBytes, lease{}}
	if s.Lease != nil {
		loaded.Lease = lease(*s.Lease)
	}
	return loaded, err
}
