package ledger

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/allot/allot/allocator/internal/stored"
	"github.com/allot/allot/internal/codec"
	"github.com/allot/allot/internal/compact"
)

// A part is a head and its grants. In the first format they are msgpack, which never uses this byte. Later they follow it, and are compact.
const compactPart = 0xc1

var (
	planHeads  = compact.For[stored.PlanHead]()
	planGrants = compact.For[stored.Grant]()
)

// Split encodes the plan as parts for [Plan.UnmarshalBinary], to be committed
// in order. A part ends with the first grant that takes it past size bytes, or past
// an entry's work. A plan that does nothing has no parts.
func (p Plan) Split(size int) (parts [][]byte, err error) {
	const victimBytes, slotBytes = 64, 64
	begin := func(head stored.PlanHead) {
		head.Serial, head.Part = p.ID.Serial, p.ID.Part+uint64(len(parts))
		var part []byte
		if p.View.Uses(CompactLog) {
			part = append(part, compactPart)
		}
		parts = append(parts, appendStored(p.View, part, planHeads, &head, &err))
	}
	for victims := range slices.Chunk(p.Victims, 1+size/victimBytes) {
		begin(stored.PlanHead{Victims: stored.List(victims, storeVictim)})
	}
	for rest := p.Decisions; len(rest) > 0; {
		n := 0
		for work, slots := 0, 0; n < len(rest) && work < partWork && slots <= size/slotBytes; n++ {
			c := &rest[n]
			work, slots = work+c.work(p.View), slots+1+len(c.Members)+len(c.Nominated)+len(c.Victims)
		}
		begin(stored.PlanHead{Decisions: stored.List(rest[:n], storeDecision)})
		rest = rest[n:]
	}
	var shape stored.Grant
	for rest := p.Grants; len(rest) > 0; {
		begin(stored.PlanHead{})
		part := &parts[len(parts)-1]
		for work := 0; len(rest) > 0 && (work == 0 || work < partWork && len(*part) < size); rest = rest[1:] {
			g := &rest[0]
			a, _ := p.View.Agents.Get(g.Agent)
			work += a.Footprint.Work() + p.View.workOnRole(g.Role)
			shape = stored.Grant{Framework: g.Framework, Agent: g.Agent, Role: g.Role, Resources: g.Resources, Count: g.Count}
			*part = appendStored(p.View, *part, planGrants, &shape, &err)
		}
	}
	return parts, err
}

// appendStored encodes a value in the view's format. It sets failure if it fails.
func appendStored[S stored.PlanHead | stored.Grant](v *View, out []byte, form compact.Codec[S], shape *S, failure *error) []byte {
	if v.Uses(CompactLog) {
		return form.Append(out, shape)
	}
	data, err := codec.Marshal(shape)
	*failure = cmp.Or(*failure, err)
	return append(out, data...)
}

// UnmarshalBinary reads a part that [Plan.Split] made. It must not be given untrusted input.
func (p *Plan) UnmarshalBinary(part []byte) (err error) {
	*p = Plan{}
	var head stored.PlanHead
	var g stored.Grant
	keep := func() {
		p.Grants, g = append(p.Grants, Grant{g.Framework, g.Agent, g.Role, g.Resources, g.Count}), stored.Grant{}
	}
	if rest, isCompact := bytes.CutPrefix(part, []byte{compactPart}); isCompact {
		for rest, err = planHeads.Read(rest, &head); err == nil && len(rest) > 0; keep() {
			rest, err = planGrants.Read(rest, &g)
		}
	} else {
		in := bytes.NewReader(part)
		dec := codec.NewDecoder(in)
		for err = dec.Decode(&head); err == nil && in.Len() > 0; keep() {
			err = dec.Decode(&g)
		}
	}
	p.ID, p.Victims, p.Decisions = PlanID{head.Serial, head.Part}, stored.List(head.Victims, loadVictim), stored.List(head.Decisions, loadDecision)
	return err
}
