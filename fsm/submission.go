package fsm

import (
	"github.com/vmihailenco/msgpack/v5"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// The leader chooses these values, so changing them needs no new format.
const (
	// EntryWork is the budget of an entry's batches. Work that falls due has its own budget, of half this.
	EntryWork = 400_000
	// A part of a batch has at most this many bytes, or one command.
	maxPartBytes = 512 << 10
)

// A Submission takes one batch through the log. Nearly every batch fits in one
// entry. One that is too large or too costly goes in parts, with other entries in between.
type Submission struct {
	batch  api.Batch
	format uint32
	steps  [][]byte
	by     *storedActor // nil unless the record of changes may need it
	reach  int          // the most steps for the next part

	reply      api.Reply
	replyBytes int
}

// NewSubmission encodes a batch, so that each request does that work before the leader gathers batches
// into an entry. A command that the format in force lacks is replaced by its refusal.
func NewSubmission(batch api.Batch, format uint32) (*Submission, error) {
	s := &Submission{batch: batch, format: format, steps: make([][]byte, len(batch.Steps)), reach: len(batch.Steps)}
	if batch.Unanswered > 0 && format == firstFormat {
		return nil, allocator.CodeInvalid.Errorf("unanswered: this session has no window")
	}
	out := make([]byte, 0, 64*len(batch.Steps))
	ends := make([]int, 1, 1+len(batch.Steps))
	for _, step := range batch.Steps {
		if refusal := step.Admit(format); refusal != nil {
			step = api.Step{Malformed: refusal}
		}
		if s.by == nil && batch.By != (api.Actor{}) && format > firstFormat && step.Command != nil && allocator.Audited(step.Command.Command) {
			s.by = new(storedActor(batch.By))
		}
		var err error
		if out, err = appendStep(out, step, format); err != nil {
			return nil, allocator.CodeInvalid.Errorf("the batch cannot be stored: %v", err)
		}
		ends = append(ends, len(out))
	}
	for i := range s.steps {
		s.steps[i] = out[ends[i]:ends[i+1]]
	}
	return s, nil
}

// Next returns the part to put among an entry's batches.
func (s *Submission) Next() (msgpack.RawMessage, error) {
	first := len(s.reply.Results)
	steps := s.steps[first:min(first+s.reach, len(s.steps))]
	if s.replyBytes >= fullReplyBytes {
		refusal, err := appendStep(nil, api.Step{Malformed: allocator.CodeOverloaded.Errorf("the reply is full; send this command again")}, s.format)
		if err != nil {
			return nil, err
		}
		steps = s.steps[first:]
		for i := range steps {
			steps[i] = refusal
		}
	}
	for i, size := 0, 0; i < len(steps) && s.format > firstFormat && s.replyBytes < fullReplyBytes; i++ {
		size += len(steps[i])
		if size > maxPartBytes {
			steps = steps[:max(i, 1)]
		}
	}
	return compactBatch{
		Session: s.batch.Session, Sequence: s.batch.Sequence, Unanswered: s.batch.Unanswered, Digest: s.batch.Digest, By: s.by,
		Steps: steps, Before: first, After: len(s.steps) - first - len(steps),
	}.encode(s.format)
}

// Take records the outcome of a part that was not refused, and reports whether the batch is finished.
func (s *Submission) Take(outcome Outcome) (finished bool) {
	had := len(s.reply.Results)
	if s.batch.Session != "" || had == 0 {
		s.reply, s.replyBytes = outcome.Reply, outcome.replyBytes
	} else {
		s.reply = api.Reply{Index: outcome.Reply.Index, Results: append(s.reply.Results, outcome.Reply.Results...)}
		s.replyBytes += outcome.replyBytes
	}
	// Steps that are not reached are sent again, so a part should not be far longer than what gets done.
	s.reach = 2 * max(len(s.reply.Results)-had, 1)
	return len(s.reply.Results) == len(s.steps)
}

// Begun reports whether some of the batch is known to have been applied.
func (s *Submission) Begun() bool { return len(s.reply.Results) > 0 }

// Reply returns the reply to a finished batch. Its index is that of the last part.
func (s *Submission) Reply() api.Reply { return s.reply }
