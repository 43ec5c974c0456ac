package planner

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSlotRunsAndTheirCopiesAgreeWithLists(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var set slotRuns
		var copies []slotRuns
		var wanted [][]SlotSet
		want := []SlotSet{0}
		for range 12 {
			slots := []SlotSet{0, 1, firstSlots(BlockSize), SlotSet(random.Uint64())}[random.IntN(4)]
			if last := len(want) - 1; random.IntN(4) == 0 {
				set.add(last, last+1, slots)
				want[last] |= slots
			} else {
				want = append(want, make([]SlotSet, random.IntN(3))...)
				from := len(want)
				want = append(want, slices.Repeat([]SlotSet{slots}, 1+random.IntN(3))...)
				set.add(from, len(want), slots)
			}
			copies, wanted = append(copies, set), append(wanted, slices.Clone(want))
		}
		for i, set := range copies {
			requireBlocks(t, append(wanted[i], 0), &set)
		}
	}
}

func requireBlocks(t *testing.T, want []SlotSet, set *slotRuns) {
	var members []int
	for block := range want {
		slots, until := set.at(block)
		require.Equal(t, []SlotSet{slots}, slices.Compact(slices.Clone(want[block:min(until, len(want))])))
		for bit := range BlockSize {
			if slots>>bit&1 != 0 {
				members = append(members, block*BlockSize+bit)
			}
		}
	}
	require.True(t, slices.Equal(members, slices.Collect(set.all)))
}
