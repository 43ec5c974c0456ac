package allocator

import (
	"cmp"
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// pair is a key of two names, ordered by the first.
type pair struct{ major, minor string }

func (p pair) compare(q pair) int {
	if order := strings.Compare(p.major, q.major); order != 0 {
		return order
	}
	return cmp.Compare(p.minor, q.minor)
}

// keyed keeps a key in the tree's node, where a search need not follow a pointer to it.
type keyed[T any] struct {
	pair
	value T
}

func values[T any](tree *btree.BTreeG[keyed[T]]) iter.Seq[T] {
	return func(yield func(T) bool) {
		tree.Scan(func(entry keyed[T]) bool { return yield(entry.value) })
	}
}

func newTree[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(func(a, b T) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

// minors returns the second names of the pairs that have one first name.
func minors(tree *btree.BTreeG[pair], major string) (names []string) {
	tree.Ascend(pair{major: major}, func(p pair) bool {
		if p.major == major {
			names = append(names, p.minor)
		}
		return p.major == major
	})
	return names
}

func mark(tree *btree.BTreeG[pair], p pair, present bool) {
	if present {
		tree.Set(p)
	} else {
		tree.Delete(p)
	}
}

func include(set *btree.Set[string], id string, present bool) {
	if present {
		set.Insert(id)
	} else {
		set.Delete(id)
	}
}

// from yields a map's values, starting at a key.
func from[K string | uint64, V any](m *btree.Map[K, V], start K) iter.Seq[V] {
	return func(yield func(V) bool) {
		m.Ascend(start, func(_ K, value V) bool { return yield(value) })
	}
}
