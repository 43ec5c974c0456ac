package raftdb

import (
	"cmp"
	"slices"
)

// An index is what a DB keeps in memory, and does not change once a reader can see it.
//
// Bolt checks no page that it reads, and passes over a damaged meta page for the one
// before. So once the file has been checked, it is asked only for entries, which
// have checksums. If it then differs from the index, it has been damaged since.
type index struct {
	transaction uint64 // bolt's last
	sum         uint64 // as in a [manifest]
	values      map[string][]byte
	stored      runs // the entries in bolt
	// recent is what the journal has: entries that follow the last one in bolt, without a gap.
	recent []record
}

// findRecent returns an entry of the journal as stored, or nil.
func (x *index) findRecent(entry uint64) []byte {
	if len(x.recent) == 0 || entry-x.recent[0].index >= uint64(len(x.recent)) {
		return nil
	}
	return x.recent[entry-x.recent[0].index].value
}

// runs is a set of numbers, as ranges in order. A log has one, unless it has a gap.
type runs []run

type run struct{ first, last uint64 }

func (r runs) search(n uint64) (position int, found bool) {
	return slices.BinarySearchFunc(r, n, func(r run, n uint64) int { return cmp.Compare(min(max(n, r.first), r.last), n) })
}

func (r *runs) add(n uint64) {
	switch i, found := r.search(n); {
	case found:
	case i > 0 && (*r)[i-1].last == n-1:
		(*r)[i-1].last = n
	default:
		*r = slices.Insert(*r, i, run{n, n})
	}
}

func (r runs) without(first, last uint64) (rest runs) {
	for _, each := range r {
		if each.first < first {
			rest = append(rest, run{each.first, min(each.last, first-1)})
		}
		if each.last > last {
			rest = append(rest, run{max(each.first, last+1), each.last})
		}
	}
	return rest
}
