package planner

import (
	"cmp"
	"math/bits"
	"sort"

	"github.com/allot/allot/allocator/internal/model"
)

// results say which of the first slots of an index pass some constraints. A copy is a snapshot.
type results struct {
	passing slotRuns
	known   int
	passed  int
}

// passes is false for a slot that is not known yet.
func (v *results) passes(slot int) bool { return v.passing.has(slot) }

// record adds the next slots: some of one block, or all of several that are alike.
func (v *results) record(blocks int, slots, passed SlotSet) {
	v.passing.add(v.known/BlockSize, v.known/BlockSize+blocks, passed)
	v.known += blocks * bits.OnesCount64(uint64(slots))
	v.passed += blocks * bits.OnesCount64(uint64(passed))
}

// A Match tests one role's constraints on the slots of an index, in order. One test covers a block, and also the blocks
// after it in which it would find the same. It can stop after any test, since one agent alone can take seconds.
type Match struct {
	constraints model.RoleConstraints
	results

	// These record how far it has come in the current block, so that it can resume.
	group, constraint int
	batch             SlotSet // the slots that it is working on; empty between blocks
	alikeUntil        int     // The tests so far would find the same in the blocks up to this one.
	unsatisfied       SlotSet // those that no earlier group has passed
	surviving         SlotSet // those that have failed no constraint of this group
	Tested            SlotSet // those, surviving or not, that this constraint's regex has been run on
}

// A matchRun is one call of [Match.advance]. What it looks up and compiles lasts only for the call.
type matchRun struct {
	*Match
	index     *attributeIndex
	allowance *Allowance
	operands  map[*model.Constraint]*operand
}

// An operand is what a constraint needs for a test.
type operand struct {
	selection
	program *Program // nil until a regex is first run
	// verdicts are those of the regex on the texts that later blocks have too.
	verdicts map[string]verdictOnText
}

type verdictOnText struct {
	slots  slotRuns // that have the text
	passes bool
}

// advance matches the first slots of an index, which must be sealed, until it has caught up or the allowance ends, and reports which.
func (m *Match) advance(x *attributeIndex, slots int, allowance *Allowance) (caughtUp bool) {
	run := matchRun{m, x, allowance, map[*model.Constraint]*operand{}}
	for m.known < slots {
		block := m.known / BlockSize
		if m.batch == 0 {
			m.batch = firstSlots(min(BlockSize, slots-block*BlockSize)) &^ firstSlots(m.known%BlockSize)
			m.group, m.unsatisfied, m.surviving, m.alikeUntil = 0, m.batch, m.batch, block+1
			if m.batch == firstSlots(BlockSize) {
				m.alikeUntil = slots / BlockSize
			}
		}
		for groups := m.constraints.Groups; m.group < len(groups) && m.unsatisfied != 0; m.group++ {
			for all := groups[m.group].Constraints; m.constraint < len(all) && m.surviving != 0; m.constraint++ {
				if !run.test(&all[m.constraint]) {
					return false
				}
				m.Tested, allowance.mayExceed = 0, false
			}
			m.unsatisfied &^= m.surviving
			m.constraint, m.surviving = 0, m.unsatisfied
		}
		m.record(m.alikeUntil-block, m.batch, m.batch&^m.unsatisfied)
		m.batch = 0
	}
	return true
}

// read returns a set's slots in the current block, and notes how long they stay the same.
func (m *Match) read(set *slotRuns) SlotSet {
	slots, until := set.at(m.known / BlockSize)
	m.alikeUntil = min(m.alikeUntil, until)
	return slots
}

const (
	lookupCost     = 30 // of finding a column, and a short text in it
	loneLookupCost = 6  // the same in an index of one agent, which waits for no memory
	readCost       = 4  // of finding a block in what has been looked up
)

// lookUp returns nil if the allowance has ended.
func (r *matchRun) lookUp(c *model.Constraint) *operand {
	if o := r.operands[c]; o != nil {
		if !r.allowance.spend(readCost) {
			return nil
		}
		return o
	}
	value := cmp.Or(c.Predicate.TextEquals, c.Predicate.TextNotEquals, &model.TextValue{}).Value
	cost := Cost(lookupCost)
	if len(r.index.Slots) == 1 {
		cost = loneLookupCost
	}
	if !r.allowance.spend(cost + Cost(len(c.Selector.Attribute)+len(value))/32) {
		return nil
	}
	o := &operand{selection: r.index.find(c.Selector, value)}
	r.operands[c] = o
	return o
}

// test takes the slots that fail a constraint out of surviving, and reports whether it came to the end.
func (r *matchRun) test(c *model.Constraint) bool {
	switch o, p := r.lookUp(c), &c.Predicate; {
	case o == nil:
		return false
	case p.Exists != nil:
		r.surviving &= r.read(&o.present)
	case p.NotExists != nil:
		r.surviving &^= r.read(&o.present)
	case p.TextEquals != nil:
		r.surviving &= r.read(&o.notText) | r.read(&o.equal)
	case p.TextNotEquals != nil:
		r.surviving &^= r.read(&o.equal)
	case p.TextMatches != nil:
		r.surviving &= r.read(&o.present)
		return r.testRegex(c.Selector, o, p.TextMatches, true)
	default:
		return r.testRegex(c.Selector, o, p.TextNotMatches, false)
	}
	return true
}

// testRegex runs a regex once for each text among the surviving slots, unless it has done so in an earlier block.
func (r *matchRun) testRegex(selector model.Selector, o *operand, regex *model.TextRegex, want bool) bool {
	block := r.known / BlockSize
	untested := r.surviving & r.read(&o.present) &^ r.read(&o.notText) &^ r.Tested
	if untested == 0 {
		return true
	}
	texts := o.texts[sort.Search(len(o.texts), func(i int) bool { return o.texts[i].slot >= block*BlockSize }):]
	for ; untested != 0; texts = texts[1:] {
		if untested>>(texts[0].slot%BlockSize)&1 == 0 {
			continue
		}
		verdict, reached := r.judge(selector, o, regex, texts[0].text, want)
		if !reached {
			return false
		}
		slots := r.read(&verdict.slots)
		if !verdict.passes {
			r.surviving &^= slots
		}
		untested &^= slots
		r.Tested, r.allowance.mayExceed = r.Tested|slots, false
	}
	return true
}

// judge reports whether the allowance was enough.
func (r *matchRun) judge(selector model.Selector, o *operand, regex *model.TextRegex, text string, want bool) (verdictOnText, bool) {
	if verdict, known := o.verdicts[text]; known {
		return verdict, r.allowance.spend(readCost + Cost(len(text))/32)
	}
	if o.program == nil {
		compiled, ready := CompileRegex(regex, r.allowance)
		if !ready {
			return verdictOnText{}, false
		}
		o.program, o.verdicts = &compiled, map[string]verdictOnText{}
	}
	if !r.allowance.spend(o.program.cost(text)) {
		return verdictOnText{}, false
	}
	verdict := verdictOnText{r.index.find(selector, text).equal, o.program.Gives(text, want)}
	if verdict.slots.open > r.known/BlockSize {
		o.verdicts[text] = verdict
	}
	return verdict, true
}
