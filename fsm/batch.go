package fsm

import (
	"bytes"
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// No command runs once its batch's reply has this many bytes. The leader's next part refuses the rest.
const fullReplyBytes = 16 << 20

// refusalBytes stands for the length of any refusal's message, since wording must not bear on the state.
const refusalBytes = 512

// applyOnce runs the steps of a part that its session has not run yet, until the budget is spent.
func (m *machine) applyOnce(batch part) Outcome {
	if batch.Session == "" {
		return m.run(Outcome{}, batch.Steps, batch.By, false)
	}
	s, refusal := m.find(batch.Session)
	if refusal != nil {
		return Outcome{Refusal: refusal}
	}
	next := *s
	var sofar Outcome
	if batch.Sequence > s.Sequence {
		if refusal := next.advance(batch.Batch); refusal != nil {
			return Outcome{Refusal: refusal}
		}
	} else {
		kept, refusal := s.repeated(batch.Batch)
		if refusal != nil {
			return Outcome{Refusal: refusal}
		}
		sofar = Outcome{Reply: kept.Reply, replyBytes: kept.ReplyBytes}
		if !s.Unfinished || batch.Sequence < s.Sequence {
			if s.elected() {
				m.sessions.touch(next, m.Now)
			}
			return sofar
		}
	}
	// Two requests may be taking the same batch through the log, so a part can be behind the session.
	done := len(sofar.Reply.Results) - batch.before
	if done < 0 {
		return Outcome{Refusal: allocator.CodeBadSequence.Errorf("sequence: the start of batch %d is missing", batch.Sequence)}
	}
	sofar = m.run(sofar, batch.Steps[min(done, len(batch.Steps)):], batch.By, s.Epoch > 0)
	next.keptBatch = keptBatch{batch.Digest, sofar.Reply, sofar.replyBytes}
	next.Unfinished = len(sofar.Reply.Results) < batch.before+len(batch.Steps)+batch.after
	m.sessions.touch(next, m.Now)
	return sofar
}

// advance makes a batch the session's last, if it may follow, and drops the replies that the client has.
//
// A client sends what a full reply has refused before anything else, under the next number. So a batch that was sent
// without knowledge of that reply must never apply: not now, and not once that reply has been dropped.
func (s *session) advance(batch api.Batch) *allocator.Error {
	switch {
	case s.Unfinished:
		return allocator.CodeBadSequence.Errorf("sequence: got %d, and batch %d is not finished; send that again", batch.Sequence, s.Sequence)
	case batch.Sequence != s.Sequence+1:
		return allocator.CodeBadSequence.Errorf("sequence: got %d, and the next is %d", batch.Sequence, s.Sequence+1)
	case batch.Unanswered > len(s.Earlier)+1 || batch.Unanswered > 0 && (s.Sequence == 0 || s.ReplyBytes >= fullReplyBytes):
		return allocator.CodeBadSequence.Errorf("unanswered: batch %d must wait for the replies before it", batch.Sequence)
	case batch.Unanswered == 0:
		s.Earlier = nil
	default:
		s.Earlier = append(slices.Clone(s.Earlier[len(s.Earlier)+1-batch.Unanswered:]), s.keptBatch)
	}
	s.Sequence++
	return nil
}

// repeated finds what is kept of a batch whose number has been used.
func (s *session) repeated(batch api.Batch) (kept keptBatch, refusal *allocator.Error) {
	switch back := s.Sequence - batch.Sequence; {
	case batch.Sequence == 0 || back > uint64(len(s.Earlier)):
		return kept, allocator.CodeBadSequence.Errorf("sequence: got %d, and the next is %d", batch.Sequence, s.Sequence+1)
	case back == 0:
		kept = s.keptBatch
	default:
		kept = s.Earlier[len(s.Earlier)-int(back)]
	}
	if !bytes.Equal(batch.Digest, kept.Digest) {
		return kept, allocator.CodeBadSequence.Errorf("sequence: %d was used for other commands", batch.Sequence)
	}
	return kept, nil
}

// run adds the results of steps to an outcome, until the budget is spent or the reply is full. It may
// append in place: only the newest record of a session is ever extended, and older ones keep their length.
func (m *machine) run(o Outcome, steps []api.Step, by api.Actor, byMaster bool) Outcome {
	o.Reply.Index = m.Index
	if o.Reply.Results == nil {
		o.Reply.Results = make([]api.Result, 0, len(steps))
	}
	for _, step := range steps {
		// Refusals cost next to nothing, and those of a full reply must not be parted from one another.
		if step.Malformed == nil && (m.allocator.Spent() || o.replyBytes >= fullReplyBytes) {
			break
		}
		var result api.Result
		switch {
		case step.Command != nil && !byMaster && m.allocator.MasterOnly(step.Command.Command) != nil:
			result.Error = m.allocator.MasterOnly(step.Command.Command)
		case step.Command != nil:
			result.Result, result.Error = m.applyCommand(&o, step.Command.Command, by, byMaster)
			if result.Error != nil && result.Error.Code == allocator.CodeOverloaded {
				return o
			}
		case step.Open != nil:
			result = m.open(*step.Open)
		case step.Close != nil:
			m.sessions.close(step.Close.Session)
		default:
			result.Error = step.Malformed
		}
		o.Reply.Results = append(o.Reply.Results, result)
		if m.Format > firstFormat {
			o.replyBytes += m.allocator.Size(result.Result)
			if result.Error != nil {
				o.replyBytes += refusalBytes
			}
		}
	}
	return o
}
