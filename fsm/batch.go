package fsm

import (
	"bytes"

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
	var sofar Outcome
	switch {
	case refusal != nil:
		return Outcome{Refusal: refusal}
	case s.Unfinished && batch.Sequence != s.Sequence:
		return Outcome{Refusal: allocator.CodeBadSequence.Errorf("sequence: got %d, and batch %d is not finished; send that again", batch.Sequence, s.Sequence)}
	case batch.Sequence == s.Sequence+1:
	case batch.Sequence != s.Sequence || s.Sequence == 0:
		return Outcome{Refusal: allocator.CodeBadSequence.Errorf("sequence: got %d, and the next is %d", batch.Sequence, s.Sequence+1)}
	case !bytes.Equal(batch.Digest, s.Digest):
		return Outcome{Refusal: allocator.CodeBadSequence.Errorf("sequence: %d was used for other commands", batch.Sequence)}
	default:
		sofar = Outcome{Reply: s.Reply, replyBytes: s.ReplyBytes}
		if !s.Unfinished {
			if s.elected() {
				m.sessions.touch(*s, m.Now)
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
	next := *s
	next.Sequence, next.Digest, next.Reply, next.ReplyBytes = batch.Sequence, batch.Digest, sofar.Reply, sofar.replyBytes
	next.Unfinished = len(sofar.Reply.Results) < batch.before+len(batch.Steps)+batch.after
	m.sessions.touch(next, m.Now)
	return sofar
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
