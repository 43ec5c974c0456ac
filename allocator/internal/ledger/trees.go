package ledger

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// A Map is a [btree.Map], and a [Tree] a [btree.BTreeG]. They are interfaces because the compiler builds every
// method of a generic type again in each package that can reach it. That took five seconds a package, users' too.
type Map[K string | uint64, V any] interface {
	Len() int
	Get(key K) (V, bool)
	Set(key K, value V) (was V, replaced bool)
	// Load is Set, and faster for a key that comes last.
	Load(key K, value V) (was V, replaced bool)
	Delete(key K) (V, bool)
	Min() (K, V, bool)
	Max() (K, V, bool)
	PopMin() (K, V, bool)
	Keys() []K
	Scan(yield func(K, V) bool)
	Reverse(yield func(K, V) bool)
	Ascend(start K, yield func(K, V) bool)
}

// A Tree is an ordered set.
type Tree[T any] interface {
	Len() int
	Get(key T) (T, bool)
	Set(item T) (was T, replaced bool)
	// These are faster for a key near the last one that had the same hint.
	GetHint(key T, hint *btree.PathHint) (T, bool)
	SetHint(item T, hint *btree.PathHint) (was T, replaced bool)
	Delete(key T) (T, bool)
	Min() (T, bool)
	Scan(yield func(T) bool)
	Ascend(start T, yield func(T) bool)
	Descend(start T, yield func(T) bool)
}

// These copy in constant time. The two trees share their nodes until one of them changes.
func copyMap[K string | uint64, V any](m Map[K, V]) Map[K, V] { return m.(*btree.Map[K, V]).Copy() }
func copyTree[T any](t Tree[T]) Tree[T]                       { return t.(*btree.BTreeG[T]).Copy() }

// Pair is a key of two names, ordered by the first.
type Pair struct{ Major, Minor string }

// Compare orders pairs by the first name, and then by the second.
func (p Pair) Compare(q Pair) int {
	if order := strings.Compare(p.Major, q.Major); order != 0 {
		return order
	}
	return strings.Compare(p.Minor, q.Minor)
}

// Keyed keeps a key in the tree's node, where a search need not follow a pointer to it.
type Keyed[T any] struct {
	Pair
	Value T
}

// Values yields a tree's values in the order of their keys.
func Values[T any](tree Tree[Keyed[T]]) iter.Seq[T] {
	return func(yield func(T) bool) {
		tree.Scan(func(entry Keyed[T]) bool { return yield(entry.Value) })
	}
}

func newTree[T any](compare func(a, b T) int) Tree[T] {
	return btree.NewBTreeGOptions(func(a, b T) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

// Minors returns the second names of the pairs that have one first name.
func Minors(tree Tree[Pair], major string) (names []string) {
	tree.Ascend(Pair{Major: major}, func(p Pair) bool {
		if p.Major == major {
			names = append(names, p.Minor)
		}
		return p.Major == major
	})
	return names
}

func mark[T any](tree Tree[T], p T, present bool) {
	if present {
		tree.Set(p)
	} else {
		tree.Delete(p)
	}
}

func setOrDelete[K string | uint64, V any](m Map[K, V], key K, value V, present bool) {
	if present {
		m.Set(key, value)
	} else {
		m.Delete(key)
	}
}

func include(set *btree.Set[string], id string, present bool) {
	if present {
		set.Insert(id)
	} else {
		set.Delete(id)
	}
}

// Ordered is a [Map] or an [AgentTable].
type Ordered[K string | uint64, V any] interface {
	Ascend(start K, yield func(K, V) bool)
}

// From yields a map's values, starting at a key.
func From[K string | uint64, V any](m Ordered[K, V], start K) iter.Seq[V] {
	return func(yield func(V) bool) {
		m.Ascend(start, func(_ K, value V) bool { return yield(value) })
	}
}
