package ledger

import "iter"

// A changeLog lists the agents and requests whose records have changed, so that a planner can keep
// its own indexes at a cost that follows the changes. It is not replicated.
//
// The list only grows, so views can share it. Its pages are linked forwards and the
// log has only the last, so a replica on which nobody reads it keeps no more than that.
type changeLog struct {
	start  *int // is new whenever the list begins again
	last   *changePage
	length int
}

type changePage struct {
	changes [changesPerPage]Change
	next    *changePage
}

const changesPerPage = 64

// A Change names a request and has its record, which is nil if that has gone. Or it names an agent, as the minor alone.
type Change struct {
	Key     Pair
	Request *Request
}

// A Bookmark is how far a reader has followed the changes. The zero value has read nothing.
type Bookmark struct{ read changeLog }

// noteChange is for an agent.
func (s *State) noteChange(key Pair) {
	if v := &s.Current; v.Requests.All.Len() == 0 {
		v.changeLog = changeLog{} // Nobody reads it.
	} else {
		v.logChange(Change{Key: key})
	}
}

// logChange begins the list again once reading all records costs no more than reading the list.
func (v *View) logChange(c Change) {
	const shortest = 4096
	log := &v.changeLog
	if log.start == nil || log.length > shortest+4*(v.Agents.Len()+v.Requests.All.Len()) {
		*log = changeLog{start: new(0), last: new(changePage)}
	}
	log.last.changes[log.length%changesPerPage] = c
	if log.length++; log.length%changesPerPage == 0 {
		log.last.next = new(changePage)
		log.last = log.last.next
	}
}

// since yields the changes that follow an earlier state of the same list.
func (log changeLog) since(earlier changeLog) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for n, page := earlier.length, earlier.last; n < log.length && yield(page.changes[n%changesPerPage]); {
			if n++; n%changesPerPage == 0 {
				page = page.next
			}
		}
	}
}

// ChangedSince yields what has changed since a bookmark of an earlier view, with repeats, and moves the bookmark.
// Each request has its present record. If the list is not complete, it is empty, and any record may have changed.
func (v *View) ChangedSince(b *Bookmark) (changes iter.Seq[Change], complete bool) {
	log, was := v.changeLog, b.read
	b.read = log
	if complete = log.start != nil && log.start == was.start && was.length <= log.length; !complete {
		was = log
	}
	return func(yield func(Change) bool) {
		latest := make(map[Pair]*Request, (log.length-was.length)/2)
		for c := range log.since(was) {
			if c.Key.Major != "" {
				latest[c.Key] = c.Request
			}
		}
		for c := range log.since(was) {
			if !yield(Change{c.Key, latest[c.Key]}) {
				return
			}
		}
	}, complete
}
