package allocator

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/internal/codec"
)

// A saved state is the header and then one counted section for each tree of
// records. A record's exported fields are saved. The others, and every index
// and sum, are derived again by the code that keeps them current.

type header struct {
	Incarnation   string        `msgpack:"incarnation"`
	Index         uint64        `msgpack:"index"`
	Now           time.Duration `msgpack:"now"`
	Serial        uint64        `msgpack:"serial"`
	LastOffer     uint64        `msgpack:"last_offer"`
	LastOperation uint64        `msgpack:"last_operation"`
	Recovery      recovery      `msgpack:"recovery"`
	LastPlan      planID        `msgpack:"last_plan"`
	Policy        policy        `msgpack:"policy"`
	Mirroring     bool          `msgpack:"mirroring,omitempty"`
}

// canonical is a value that has maps in it. It is saved as JSON with sorted
// keys, so that equal states are saved as equal bytes.
type canonical[T any] struct{ Value T }

func (c canonical[T]) MarshalBinary() ([]byte, error) {
	return json.Marshal(c.Value, json.Deterministic(true))
}

func (c *canonical[T]) UnmarshalBinary(data []byte) error {
	return json.Unmarshal(data, &c.Value, json.RejectUnknownMembers(true))
}

// Save writes the whole state, for [Load]. Equal states give equal bytes.
func (v *View) Save(w io.Writer) error {
	enc := codec.NewEncoder(w)
	return first(
		enc.Encode(&header{v.incarnation, v.index, v.now, v.serial, v.lastOffer, v.lastOperation, v.recovery, v.lastPlan, v.policy, v.mirroring}),
		save(enc, v.frameworks.Len(), from(v.frameworks, "")),
		save(enc, v.agents.Len(), from(v.agents, "")),
		save(enc, v.roles.Len(), from(v.roles, "")),
		save(enc, v.members.Len(), values(v.members)),
		save(enc, v.filters.byExpiry.Len(), v.filters.all),
		save(enc, v.departed.Len(), from(v.departed, 0)),
		save(enc, v.operations.Len(), values(v.operations)),
	)
}

func save[T any](enc *msgpack.Encoder, count int, records iter.Seq[T]) error {
	if err := enc.EncodeArrayLen(count); err != nil {
		return err
	}
	for record := range records {
		if err := enc.Encode(record); err != nil {
			return err
		}
	}
	return nil
}

// Load reads what [View.Save] wrote. It must not be given untrusted or damaged input.
func Load(r io.Reader) (*State, error) {
	l := loader{dec: codec.NewDecoder(r)}
	var h header
	l.err = l.dec.Decode(&h)
	s := New(h.Incarnation)
	v := &s.view
	v.index, v.now, v.serial, v.lastOffer, v.lastPlan, v.policy = h.Index, h.Now, h.Serial, h.LastOffer, h.LastPlan, h.Policy
	v.lastOperation, v.recovery, v.mirroring = h.LastOperation, h.Recovery, h.Mirroring
	load(&l, s.loadFramework)
	load(&l, s.loadAgent)
	load(&l, s.loadRole)
	load(&l, s.loadMember)
	load(&l, func(f *filter) error { s.view.filters.add(f); return nil })
	load(&l, func(d *departure) error { s.view.departed.Set(d.Serial, *d); return nil })
	load(&l, func(op *operation) error { s.putOperation(op); return nil })
	if l.err != nil {
		return nil, fmt.Errorf("loading the allocator's state: %w", l.err)
	}
	return s, nil
}

// A loader does nothing more after an error.
type loader struct {
	dec *msgpack.Decoder
	err error
}

func load[T any](l *loader, put func(*T) error) {
	var count int
	if l.err == nil {
		count, l.err = l.dec.DecodeArrayLen()
	}
	for ; count > 0 && l.err == nil; count-- {
		record := new(T)
		if l.err = l.dec.Decode(record); l.err == nil {
			l.err = put(record)
		}
	}
}

func (s *State) loadFramework(f *framework) (err error) {
	if f.terms, err = f.Spec.Value.terms(f.Changed); err == nil {
		s.putFramework(f)
	}
	return err
}

func (s *State) loadAgent(a *agent) error {
	s.store(&draft{agent: a, was: &agent{}, retotaled: true})
	return nil
}

func (s *State) loadRole(saved *role) error {
	r := s.editRole(saved.Name)
	r.Weight, r.Grants, r.SelfGrants = saved.Weight, saved.Grants, saved.SelfGrants
	if saved.Quota == nil {
		return nil
	}
	return r.setQuota(saved.Quota.Value)
}

func (s *State) loadMember(saved *member) error {
	key := pair{saved.Framework, saved.Role}
	if s.view.member(key) == nil {
		return errors.New("a member neither subscribes nor holds anything")
	}
	s.editMember(key).Grants = saved.Grants
	return nil
}
