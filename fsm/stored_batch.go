package fsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/internal/compact"
)

// In the first format a batch is a msgpack map. From format 2 it is msgpack bytes, which hold a compactBatch.
// An entry of format 2 may have either, since a batch can be encoded just before the upgrade.

type storedBatch[Step storedStep | msgpack.RawMessage] struct {
	Session  string `msgpack:"session"`
	Sequence uint64 `msgpack:"sequence"`
	Digest   []byte `msgpack:"digest"`
	Steps    []Step `msgpack:"steps"`

	// These are for the rest of a batch that the upgrade has overtaken.
	Before int `msgpack:"before,omitempty"`
	After  int `msgpack:"after,omitempty"`
}

type storedStep struct {
	Command *allocator.Envelope `msgpack:"command,omitempty"` // which has a binary form of its own
	storedSessionStep
}

type compactBatch struct {
	Session  string
	Sequence uint64
	Digest   []byte
	// A step is a command's compact form, or else 0 and a storedSessionStep.
	Steps         [][]byte
	Before, After int
	By            *storedActor
	Unanswered    int
}

// storedSessionStep is a step that does not reach the allocator.
type storedSessionStep struct {
	Open      *storedOpen  `msgpack:"open,omitempty"`
	Close     *storedClose `msgpack:"close,omitempty"`
	Malformed *storedError `msgpack:"malformed,omitempty"`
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

var (
	compactBatches      = compact.For[compactBatch]()
	compactSessionSteps = compact.For[storedSessionStep]()
)

func storeSessionStep(step api.Step) storedSessionStep {
	s := storedSessionStep{Malformed: (*storedError)(step.Malformed)}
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

func (s storedSessionStep) value() api.Step {
	step := api.Step{Malformed: (*allocator.Error)(s.Malformed)}
	if s.Open != nil {
		step.Open = &api.OpenSession{Key: s.Open.Key, Epoch: s.Open.Epoch, Mode: s.Open.Mode}
		if c := s.Open.Candidate; c != nil {
			step.Open.Candidate = &api.Candidate{Name: c.Name, Address: c.Address, LeaseSeconds: new(c.Lease.Seconds())}
		}
	}
	if s.Close != nil {
		step.Close = &api.CloseSession{Session: s.Close.Session}
	}
	return step
}

func appendStep(out []byte, step api.Step, format uint32) ([]byte, error) {
	switch {
	case format == firstFormat:
		data, err := codec.Marshal(storedStep{step.Command, storeSessionStep(step)})
		return append(out, data...), err
	case step.Command != nil:
		return step.Command.AppendCompact(out)
	}
	return compactSessionSteps.Append(append(out, 0), new(storeSessionStep(step))), nil
}

// encode takes steps from [appendStep], in the same format.
func (b compactBatch) encode(format uint32) (msgpack.RawMessage, error) {
	if format == firstFormat {
		steps := make([]msgpack.RawMessage, len(b.Steps))
		for i, step := range b.Steps {
			steps[i] = step
		}
		return codec.Marshal(storedBatch[msgpack.RawMessage]{b.Session, b.Sequence, b.Digest, steps, b.Before, b.After})
	}
	size := 256
	for _, step := range b.Steps {
		size += 2 + len(step)
	}
	out := compactBatches.Append(append(make([]byte, 0, size), msgpcode.Bin32, 0, 0, 0, 0), &b)
	binary.BigEndian.PutUint32(out[1:], uint32(len(out)-bin32Header))
	return out, nil
}

// bin32Header is the code and the length before msgpack's bytes.
const bin32Header = 5

// A part is some steps of a batch, with how many come before and after them.
type part struct {
	api.Batch
	before, after int
}

func decodeBatch(encoded msgpack.RawMessage, version uint32) (p part, err error) {
	if len(encoded) >= bin32Header && encoded[0] == msgpcode.Bin32 {
		p, err = decodeCompactBatch(encoded[bin32Header:])
	} else {
		p, err = decodeFirstBatch(encoded)
	}
	for i := 0; i < len(p.Steps) && err == nil && version < Format; i++ {
		if p.Steps[i].Admit(version) != nil {
			err = fmt.Errorf("format %d has no command %q", version, p.Steps[i].Op())
		}
	}
	return p, err
}

func decodeFirstBatch(encoded []byte) (part, error) {
	b, err := codec.Unmarshal[storedBatch[storedStep]](encoded)
	p := part{api.Batch{Session: b.Session, Sequence: b.Sequence, Digest: b.Digest, Steps: make([]api.Step, len(b.Steps))}, b.Before, b.After}
	for i, step := range b.Steps {
		p.Steps[i] = step.value()
		p.Steps[i].Command = step.Command
	}
	return p, err
}

func decodeCompactBatch(encoded []byte) (part, error) {
	var b compactBatch
	err := compactBatches.ReadAll(encoded, &b)
	p := part{api.Batch{
		Session: b.Session, Sequence: b.Sequence, Unanswered: b.Unanswered, Digest: bytes.Clone(b.Digest),
		By: api.Actor(*cmp.Or(b.By, &storedActor{})), Steps: make([]api.Step, len(b.Steps)),
	}, b.Before, b.After}
	commands := make([]allocator.Envelope, len(b.Steps))
	for i := 0; i < len(b.Steps) && err == nil; i++ {
		if rest, forSession := bytes.CutPrefix(b.Steps[i], []byte{0}); forSession {
			var step storedSessionStep
			err = compactSessionSteps.ReadAll(rest, &step)
			p.Steps[i] = step.value()
		} else {
			p.Steps[i].Command, err = &commands[i], commands[i].ReadCompact(b.Steps[i])
		}
	}
	return p, err
}
