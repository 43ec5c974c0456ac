package raftdb

import (
	"cmp"
	"slices"
)

// An index is what a DB keeps in memory, and does not change once a reader can see it.
//
// Bolt checks no page that it reads, and passes over a damaged meta page for the one before.
// So once the file has been checked, it is asked only for entries. Each must pass its
// checksum and have the term that is noted here, since damage can also hide a deletion.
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

// runs says which entries there are, in order. Raft gives no two entries the same index and term.
type runs []run

// A run is consecutive entries of one term.
type run struct{ first, last, term uint64 }

func (r runs) search(entry uint64) (position int, found bool) {
	return slices.BinarySearchFunc(r, entry, func(r run, entry uint64) int { return cmp.Compare(min(max(entry, r.first), r.last), entry) })
}

func (r runs) has(entry uint64) bool {
	_, found := r.search(entry)
	return found
}

// add takes an entry that is not among them.
func (r *runs) add(entry, term uint64) {
	if i, _ := r.search(entry); i > 0 && (*r)[i-1].last == entry-1 && (*r)[i-1].term == term {
		(*r)[i-1].last = entry
	} else {
		*r = slices.Insert(*r, i, run{entry, entry, term})
	}
}

// cut returns the entries from first to last, both included, and all the others.
func (r runs) cut(first, last uint64) (within, rest runs) {
	for _, each := range r {
		from, to := max(each.first, first), min(each.last, last)
		if from > to {
			rest = append(rest, each)
			continue
		}
		within = append(within, run{from, to, each.term})
		if each.first < from {
			rest = append(rest, run{each.first, from - 1, each.term})
		}
		if to < each.last {
			rest = append(rest, run{to + 1, each.last, each.term})
		}
	}
	return within, rest
}
