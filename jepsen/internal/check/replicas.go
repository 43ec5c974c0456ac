package check

import (
	"hash/crc32"
	"io"
	"math"
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

// digestLife is how many indexes pass before every record is written out again, which finds one that was changed in place.
const digestLife = 64

// Replicas checks what happens inside the nodes, as it happens. So it finds a broken
// rule of Raft at once, where clients would see it only after several more faults.
type Replicas struct {
	Verdict
	// StateEvery is the distance between the indexes at which whole states are compared.
	StateEvery uint64

	digests     map[string]*history.Digest // by node
	committed   map[uint64]outcome
	stored      map[string]map[uint64]uint64 // by node and index, the term
	candidacies map[candidacy]bool
	votes       map[string]candidacy // by node, the last that it stored
	owed        map[string]uint64    // by node, the last committed entry that it had before a rollback
}

type outcome struct {
	node                 string // the first that applied it
	term                 uint64
	data, effects, state uint32
}

type candidacy struct {
	term      uint64
	candidate string
}

// NewReplicas returns a checker that has seen nothing.
func NewReplicas(stateEvery uint64) *Replicas {
	return &Replicas{
		Verdict: Verdict{Checker: "replicas"}, StateEvery: stateEvery, digests: map[string]*history.Digest{},
		committed: map[uint64]outcome{}, stored: map[string]map[uint64]uint64{}, candidacies: map[candidacy]bool{}, owed: map[string]uint64{}, votes: map[string]candidacy{},
	}
}

// Applied checks that all replicas apply one entry at an index, and do the same with it.
// Cluster time may not pass the time that has really elapsed.
func (r *Replicas) Applied(node string, a history.Applied, elapsed time.Duration) {
	if r.digests[node] == nil || a.Index%digestLife == 0 {
		r.digests[node] = history.NewDigest()
	}
	own := outcome{node: node, term: a.Term, data: crc32.ChecksumIEEE(a.Data), effects: r.sum(node, a.WriteEffects)}
	if a.Index%r.StateEvery == 0 {
		own.state = r.sum(node, a.WriteState)
	}
	first, seen := r.committed[a.Index]
	switch {
	case !seen:
		r.committed[a.Index] = own
		r.expect(a.Now <= elapsed, "at index %d cluster time is %v, after %v", a.Index, a.Now, elapsed)
	case own.term != first.term || own.data != first.data:
		r.expect(false, "at index %d, %s applied an entry of term %d, and %s another of term %d", a.Index, first.node, first.term, node, own.term)
	default:
		r.expect(own.effects == first.effects, "at index %d, %s and %s had different results or events", a.Index, first.node, node)
		r.expect(own.state == first.state, "at index %d, %s and %s had different states", a.Index, first.node, node)
	}
}

func (r *Replicas) sum(node string, write func(io.Writer) error) uint32 {
	sum, err := r.digests[node].Sum(write)
	if err != nil {
		r.expect(false, "a replica cannot be written out: %v", err)
	}
	return sum
}

// Stored notes that a node has an entry on its disk.
func (r *Replicas) Stored(node string, index, term uint64) {
	if r.stored[node] == nil {
		r.stored[node] = map[uint64]uint64{}
	}
	r.stored[node][index] = term
}

// Deleting notes that a node may have lost some entries for good cause.
func (r *Replicas) Deleting(node string, first, last uint64) {
	for index := range r.stored[node] {
		if first <= index && index <= last {
			delete(r.stored[node], index)
		}
	}
}

// Stood notes that a candidate has asked for a vote.
func (r *Replicas) Stood(term uint64, candidate string) {
	r.candidacies[candidacy{term, candidate}] = true
}

func (r *Replicas) lastCommitted(node string) (last uint64) {
	for index, term := range r.stored[node] {
		if r.committed[index].term == term {
			last = max(last, index)
		}
	}
	return last
}

// RolledBack notes that a node starts from an old copy, whose log ends at an index.
func (r *Replicas) RolledBack(node string, last uint64) {
	r.owed[node] = max(r.owed[node], r.lastCommitted(node))
	r.Deleting(node, last+1, math.MaxUint64)
	delete(r.votes, node)
}

// Voted checks that a node votes for one candidate in a term, and that its log, which ends at an index, has got back what a rollback took.
func (r *Replicas) Voted(node string, term uint64, candidate string, last uint64) {
	before, vote := r.votes[node], candidacy{term, candidate}
	r.votes[node] = vote
	r.expect(term > before.term || vote == before, "%s voted for %v, and then for %v", node, before, vote)
	r.expect(last >= r.owed[node], "%s once had the committed entry %d, and votes with a log that ends at %d", node, r.owed[node], last)
}

// Opened checks that a node still reaches the last committed entry that it had stored, and that it has its last vote, whole.
func (r *Replicas) Opened(node string, s history.Store) {
	had := r.lastCommitted(node)
	r.expect(s.Last >= had, "%s had stored the committed entry %d, and starts with a log that ends at %d", node, had, s.Last)
	r.expect(s.VoteTerm == 0 || s.Candidate == s.Self || r.candidacies[candidacy{s.VoteTerm, s.Candidate}],
		"%s starts with a vote in term %d for %q, which did not stand in it", node, s.VoteTerm, s.Candidate)
	r.expect(s.VoteTerm >= r.votes[node].term, "%s voted in term %d, and starts with a vote of term %d", node, r.votes[node].term, s.VoteTerm)
	r.Snapshotted(node, s)
}

// Snapshotted checks that a node keeps nothing behind its snapshot but what was committed, since as leader it would send that.
func (r *Replicas) Snapshotted(node string, s history.Store) {
	for index, term := range s.Covered {
		if first, known := r.committed[index]; known {
			r.expect(term == first.term, "behind its snapshot, %s keeps entry %d of term %d, where one of term %d was committed", node, index, term, first.term)
		}
	}
}
