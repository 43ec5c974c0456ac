package chaos

import (
	"io"

	"github.com/allot/allot/jepsen/internal/history"
)

// A Witness is told what happens inside a server. Only a simulated one has it.
type Witness interface {
	// Opened comes before Raft starts.
	Opened(history.Store)
	// Stored comes once an entry is said to be on the disk, and Deleting before some may no longer be.
	Stored(index, term uint64)
	Deleting(first, last uint64)
	// Stood comes before the node asks for a vote.
	Stood(term uint64, candidate string)
	// Voted comes once a vote is stored, with the end of the log.
	Voted(term uint64, candidate string, last uint64)
	Applied(history.Applied)
	// Restored comes when the state machine has taken a snapshot.
	Restored()
}

// Tell calls a function if the server has a witness.
func Tell(tell func(Witness)) {
	if s := Current(); s != nil && s.Witness != nil {
		tell(s.Witness)
	}
}

// The edits that call a witness import only this package.
type (
	// Store is a [history.Store].
	Store = history.Store
	// Applied is a [history.Applied].
	Applied = history.Applied
	// Digest is a [history.Digest].
	Digest = history.Digest
)

// Record is [history.Record].
func Record[T any](w io.Writer, record T, write func() error) error {
	return history.Record(w, record, write)
}
