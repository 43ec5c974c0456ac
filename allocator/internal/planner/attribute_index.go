package planner

import (
	"context"
	"slices"
	"sync"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// An attributeIndex gives each agent a slot, and lists the slots that have each attribute and each
// text. A slot never changes: an agent that has changed gets a new one, so results on the old slots stay true.
type attributeIndex struct {
	slotOf []int32 // by the agent's number; one more than the slot, or zero for none
	Slots  []traits
	sealed int // how many of the slots are in the columns

	mu      sync.Mutex // A match reads the columns while a cycle adds to them.
	columns map[model.Selector]*column
}

// traits are all that constraints read of an agent.
type traits struct {
	hostname, region, zone string
	attributes             resources.Attributes
}

func traitsOf(a *ledger.Agent) traits { return traits{a.Hostname, a.Region, a.Zone, a.Attributes} }

func (t traits) equal(u traits) bool {
	return t.hostname == u.hostname && t.region == u.region && t.zone == u.zone &&
		slices.EqualFunc(t.attributes, u.attributes, func(a, b resources.Attribute) bool {
			return a.Name == b.Name && a.Type == b.Type && a.Text == b.Text
		})
}

// A column is what one selector finds.
type column struct {
	present slotRuns
	notText slotRuns // the part of present that is a scalar or ranges
	byText  map[string]*slotRuns
	texts   []slotText // of the rest of present, in order
}

// A slotText is the text of one slot.
type slotText struct {
	slot int
	text string
}

// add gives an agent a slot, unless the one that it has is still true. The slot is in no column until seal.
func (x *attributeIndex) add(a *ledger.Agent) int32 {
	if lacking := int(a.Number) + 1 - len(x.slotOf); lacking > 0 {
		x.slotOf = append(x.slotOf, make([]int32, lacking)...)
	}
	next := &x.slotOf[a.Number]
	if now := traitsOf(a); *next == 0 || !x.Slots[*next-1].equal(now) {
		x.Slots = append(x.Slots, now)
		*next = int32(len(x.Slots))
	}
	return *next - 1
}

// seal puts the new slots in the columns.
func (x *attributeIndex) seal(ctx context.Context) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.sealed < len(x.Slots) {
		t := &x.Slots[x.sealed]
		x.put(model.Selector{Pseudoattribute: "HOSTNAME"}, resources.TypeText, t.hostname)
		if t.region != "" {
			x.put(model.Selector{Pseudoattribute: "REGION"}, resources.TypeText, t.region)
			x.put(model.Selector{Pseudoattribute: "ZONE"}, resources.TypeText, t.zone)
		}
		for _, a := range t.attributes {
			x.put(model.Selector{Attribute: a.Name}, a.Type, a.Text)
		}
		x.sealed++
		if x.sealed%BlockSize == 0 && ctx.Err() != nil {
			return
		}
	}
}

// put is for the slot that is being sealed. It keeps only the first value that the slot has for a selector.
func (x *attributeIndex) put(selector model.Selector, typ resources.Type, text string) {
	c, slot := x.columns[selector], x.sealed
	if c == nil {
		c = &column{byText: map[string]*slotRuns{}}
		x.columns[selector] = c
	}
	if c.present.has(slot) {
		return
	}
	c.present.addSlot(slot)
	if typ != resources.TypeText {
		c.notText.addSlot(slot)
		return
	}
	same := c.byText[text]
	if same == nil {
		same = new(slotRuns)
		c.byText[text] = same
	}
	same.addSlot(slot)
	c.texts = append(c.texts, slotText{slot, text})
}

func newAttributeIndex() *attributeIndex {
	return &attributeIndex{columns: map[model.Selector]*column{}}
}

// A selection is a snapshot of a column, with the slots that have one text.
type selection struct {
	present, notText, equal slotRuns
	texts                   []slotText
}

func (x *attributeIndex) find(selector model.Selector, text string) (s selection) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if c := x.columns[selector]; c != nil {
		s = selection{present: c.present, notText: c.notText, texts: c.texts}
		if same := c.byText[text]; same != nil {
			s.equal = *same
		}
	}
	return s
}
