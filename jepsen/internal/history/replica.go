package history

import (
	"io"
	"time"
)

// A Store is a node's data directory, as it was opened.
type Store struct {
	// Last is the end of the log or of the newest snapshot.
	Last uint64
	// VoteTerm and Candidate are the stored vote, and Self is the node's own ID.
	VoteTerm        uint64
	Candidate, Self string
	// Covered yields the index and the term of each entry that is now in the log and that a snapshot covers.
	Covered func(yield func(index, term uint64) bool)
}

// Applied is an entry that a replica has just applied.
type Applied struct {
	Index, Term uint64
	Data        []byte
	// Now is cluster time.
	Now time.Duration
	// WriteEffects writes the entry's results and events, and WriteState all that the replica then holds.
	WriteEffects, WriteState func(io.Writer) error
}
