package resources

import (
	"hash/maphash"
	"sync/atomic"
)

// recent remembers what short inputs were read as. A cluster has few shapes of machine and task, so the same
// bags and kinds come again and again. They are immutable, and sharing them also saves memory.
// An input replaces the one in its slot, so no lock is needed. No result depends on what is remembered.
type recent[V Bag | *kind] [1024]atomic.Pointer[reading[V]]

type reading[V Bag | *kind] struct {
	input string
	value V
}

const maxRecentBytes = 512

var recentSeed = maphash.MakeSeed()

// read returns what parse does, which must not keep the input.
func (r *recent[V]) read(input []byte, parse func([]byte) (V, error)) (V, error) {
	if len(input) > maxRecentBytes {
		return parse(input)
	}
	slot := &r[maphash.Bytes(recentSeed, input)%uint64(len(r))]
	if last := slot.Load(); last != nil && last.input == string(input) {
		return last.value, nil
	}
	value, err := parse(input)
	if err == nil {
		slot.Store(&reading[V]{string(input), value})
	}
	return value, err
}
