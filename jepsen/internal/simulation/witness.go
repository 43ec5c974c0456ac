package simulation

import (
	"github.com/allot/allot/jepsen/internal/check"
	"github.com/allot/allot/jepsen/internal/history"
)

// A witness passes what one process does on to the checker of replicas, until the process dies.
type witness struct {
	*process
	store    history.Store
	restored bool // and it has applied nothing since
}

// check calls a function with the checker, while there is something to check. A violation ends the run, so that the last faults are its cause.
func (w *witness) check(use func(*check.Replicas)) {
	if w.dead() || w.world.rewound {
		return
	}
	if use(w.world.replicas); len(w.world.replicas.Violations) > 0 {
		w.world.stop()
	}
}

func (w *witness) Opened(store history.Store) {
	w.store = store
	w.check(func(r *check.Replicas) {
		if w.rolledBack {
			r.RolledBack(store.Self, store.Last)
		}
		w.rolledBack = false
		r.Opened(store.Self, store)
	})
}

func (w *witness) Stored(index, term uint64) {
	if w.store.Self != "" {
		w.check(func(r *check.Replicas) { r.Stored(w.store.Self, index, term) })
	}
}

func (w *witness) Deleting(first, last uint64) {
	w.check(func(r *check.Replicas) { r.Deleting(w.store.Self, first, last) })
}

func (w *witness) Stood(term uint64, candidate string) {
	w.check(func(r *check.Replicas) { r.Stood(term, candidate) })
}

func (w *witness) Voted(term uint64, candidate string, last uint64) {
	w.check(func(r *check.Replicas) { r.Voted(w.store.Self, term, candidate, last) })
}

func (w *witness) Restored() {
	w.restored = true
}

// Applied looks at the log after a snapshot was installed, since by now the node has had time to drop a stale one.
func (w *witness) Applied(a history.Applied) {
	w.check(func(r *check.Replicas) {
		if w.restored {
			r.Snapshotted(w.store.Self, w.store)
		}
		r.Applied(w.node.Name, a, w.node.Recorder.Now())
	})
	w.restored = false
}
