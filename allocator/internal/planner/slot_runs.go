package planner

import (
	"math"
	"math/bits"
	"sort"
)

// BlockSize is the number of slots in a SlotSet.
const BlockSize = 64

// A SlotSet has a bit for each slot of a block.
type SlotSet uint64

// firstSlots is the set of a block's first n slots.
func firstSlots(n int) SlotSet { return 1<<n - 1 }

// slotRuns is a set of slots, kept as runs of blocks that are alike. So it is small if it has few slots, or lacks few.
// Slots are added in order. A copy is a snapshot, because runs is only ever appended to.
type slotRuns struct {
	runs []blockRun // of the blocks before open; those before the first run are empty
	open int        // the last block that may have a slot
	last SlotSet    // of that block
}

// A blockRun lasts until the next begins.
type blockRun struct {
	from  int
	slots SlotSet // of each of its blocks
}

// add gives the same slots to the blocks from one up to another. Only if that is one block may it have some already.
func (s *slotRuns) add(from, until int, slots SlotSet) {
	if from > s.open {
		s.beginRun(s.open, s.last)
		if from > s.open+1 {
			s.beginRun(s.open+1, 0)
		}
		s.last = 0
	}
	if until > from+1 {
		s.beginRun(from, slots)
	}
	s.open, s.last = until-1, s.last|slots
}

func (s *slotRuns) addSlot(slot int) { s.add(slot/BlockSize, slot/BlockSize+1, 1<<(slot%BlockSize)) }

func (s *slotRuns) beginRun(from int, slots SlotSet) {
	var before SlotSet
	if n := len(s.runs); n > 0 {
		before = s.runs[n-1].slots
	}
	if slots != before {
		s.runs = append(s.runs, blockRun{from, slots})
	}
}

// at returns the slots of a block. The blocks after it have the same, at least up to until.
func (s *slotRuns) at(block int) (slots SlotSet, until int) {
	switch {
	case block > s.open:
		return 0, math.MaxInt
	case block == s.open:
		return s.last, block + 1
	}
	// A run has at least one block, which leaves little to search if there are nearly as many runs as blocks.
	least, most := max(0, len(s.runs)-(s.open-block)), min(len(s.runs), block+1)
	next := least + sort.Search(most-least, func(i int) bool { return s.runs[least+i].from > block })
	if next > 0 {
		slots = s.runs[next-1].slots
	}
	if next < len(s.runs) {
		return slots, s.runs[next].from
	}
	return slots, s.open
}

func (s *slotRuns) has(slot int) bool {
	slots, _ := s.at(slot / BlockSize)
	return slots>>(uint(slot)%BlockSize)&1 != 0
}

// all yields the slots in order.
func (s *slotRuns) all(yield func(int) bool) {
	for block := 0; block <= s.open; block++ {
		slots, until := s.at(block)
		if slots == 0 {
			block = until - 1
		}
		for rest := uint64(slots); rest != 0; rest &= rest - 1 {
			if !yield(block*BlockSize + bits.TrailingZeros64(rest)) {
				return
			}
		}
	}
}
