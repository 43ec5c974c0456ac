package client

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// A batch is calls that are sent together.
type batch struct {
	commands, flushes []*Call

	// These are of its first attempt, which has ended once done is closed.
	sequence uint64
	ahead    bool // it was sent before the reply to the one before it had come
	done     chan struct{}
	reply    api.Reply
	err      error
}

// send is the session's one goroutine. It makes a first attempt at each batch beside those before it.
// If any goes wrong, it waits for the rest, and then sends them again one at a time.
func (s *Session) send() {
	defer close(s.stopped)
	s.keepAlive = s.newKeepAlive()
	defer s.keepAlive.stop()
	var sent []*batch // oldest first
	for len(sent) > 0 || s.ctx.Err() == nil {
		switch {
		case len(sent) == 0:
			select {
			case call := <-s.queue:
				sent = s.start(sent, call)
			case <-s.keepAlive.due.C:
				_, _ = s.commit(nil, false, nil) // If the session has ended, the next call gets the error.
			case <-s.ctx.Done():
			}
		case len(sent) < s.window && len(s.queue) >= aheadCalls && s.ctx.Err() == nil:
			sent = s.start(sent, <-s.queue)
		default:
			select {
			case <-s.backlog:
			case <-sent[0].done:
				sent = s.conclude(sent)
			}
		}
	}
}

// start makes the first attempt at a batch that begins with a call.
func (s *Session) start(sent []*batch, first *Call) []*batch {
	b := s.gather(first)
	switch {
	case len(b.commands) > 0:
		b.sequence, b.ahead = s.sequence+1+uint64(len(sent)), len(sent) > 0
		r := s.request(b.commands, len(sent), &b.reply)
		go func() {
			defer close(b.done)
			b.err = s.client.try(s.ctx, r, minIdleTimeout)
		}()
		return append(sent, b)
	case len(sent) > 0:
		last := sent[len(sent)-1]
		last.flushes = append(last.flushes, b.flushes...)
	default:
		s.finishFlushes(b)
	}
	return sent
}

// conclude answers the calls of the oldest batch, or of all if that has failed. It returns the batches that are left.
func (s *Session) conclude(sent []*batch) []*batch {
	head := sent[0]
	if head.err == nil && !slices.ContainsFunc(head.reply.Results, notRun) {
		s.client.recordAttempt(nil)
		s.committed()
		finishCalls(head.commands, head.reply, head.sequence, nil)
		s.finishFlushes(head)
		if len(sent) == 1 && len(head.commands) > 1 {
			s.yieldToCallers()
		}
		return sent[1:]
	}
	if _, refused := asRefusal(head.err); head.err != nil && !refused && s.ctx.Err() == nil {
		s.client.recordAttempt(head.err)
	}
	// A batch that may have reached the log must keep its number, and so must those before it.
	uncertain := 0
	for i, b := range sent {
		if <-b.done; b.err == nil || mayHaveActed(b.err) {
			uncertain = i + 1
		}
	}
	token := s.token
	for i, b := range sent {
		switch {
		case b.err == nil:
			if s.token == token {
				s.committed()
			}
			s.resend(finishCalls(b.commands, b.reply, b.sequence, nil), false, nil)
		case i < uncertain && s.token != token:
			finishCalls(b.commands, b.reply, 0, outcomeUnknown(errors.New("the cluster has forgotten the session")))
		case b.ahead:
			s.resend(b.commands, i < uncertain, nil) // It may have been refused only for coming early.
		default:
			s.resend(b.commands, i < uncertain, b.err)
		}
		s.finishFlushes(b)
	}
	return nil
}

// resend sends commands until each has an outcome.
func (s *Session) resend(commands []*Call, repeated bool, failure error) {
	for ; len(commands) > 0; repeated, failure = false, nil {
		reply, err := s.commit(commands, repeated, failure)
		commands = finishCalls(commands, reply, s.sequence, err)
	}
}

// notRun reports that the reply was full before the command's turn. It then is for all that follow, too.
func notRun(result api.Result) bool {
	return result.Error != nil && result.Error.Code == allocator.CodeOverloaded
}

// finishCalls answers the calls of a batch, and returns those that were not run.
func finishCalls(calls []*Call, reply api.Reply, sequence uint64, err error) (left []*Call) {
	for i, call := range calls {
		switch {
		case err != nil:
			call.finish(Result{}, err)
		case notRun(reply.Results[i]):
			left = append(left, call)
		case reply.Results[i].Error != nil:
			call.finish(Result{}, classify(reply.Results[i].Error))
		default:
			call.finish(Result{reply.Results[i].Result, reply.Index, sequence}, nil)
		}
	}
	return left
}

func (s *Session) finishFlushes(b *batch) {
	for _, flush := range b.flushes {
		flush.finish(Result{}, s.Err())
	}
}

func (s *Session) committed() {
	s.sequence++
	s.keepAlive.renewed()
}

// yieldToCallers lets those who have just been answered call again before the
// next batch leaves. They would otherwise split into two groups that take turns,
// and each call would wait for two commits. It waits for no caller that is not ready to run.
func (s *Session) yieldToCallers() {
	for seen := -1; seen < len(s.queue) && len(s.queue) < fullBatchCalls; runtime.Gosched() {
		seen = len(s.queue)
	}
}

// gather takes the calls that wait behind the first, up to a full batch.
func (s *Session) gather(call *Call) *batch {
	b := &batch{commands: make([]*Call, 0, min(1+len(s.queue), fullBatchCalls)), done: make(chan struct{})}
	for size := 0; ; call = <-s.queue {
		switch {
		case call.dropWhenDone.Err() != nil:
			call.finish(Result{}, outcomeUnknown(s.client.contextError(call.dropWhenDone)))
		case call.command == nil:
			b.flushes = append(b.flushes, call)
		default:
			b.commands, size = append(b.commands, call), size+len(call.command)
		}
		if len(s.queue) == 0 || len(b.commands) >= fullBatchCalls || size >= fullBatchBytes {
			return b
		}
	}
}

// commit sends the next batch until its outcome is known, or the session has ended. If it is
// repeated, then an earlier attempt at it, or at one that follows it, may have reached the log.
// A failure is that of an attempt which has been made.
func (s *Session) commit(calls []*Call, repeated bool, failure error) (reply api.Reply, err error) {
	if s.Err() != nil && !repeated {
		return reply, s.Err()
	}
	for ; ; failure = nil {
		again, err := false, failure
		if _, refused := asRefusal(failure); !refused {
			again, err = s.client.do(s.ctx, s.request(calls, 0, &reply))
		}
		answer, refused := asRefusal(err)
		repeated = repeated || again
		switch {
		case err == nil:
			s.committed()
			return reply, nil
		case !refused && errors.Is(s.Err(), ErrFenced):
			return reply, s.Err()
		case !refused:
			return reply, outcomeUnknown(err)
		case answer.Code == allocator.CodeFenced:
			s.end(classify(answer))
			return reply, s.Err()
		case answer.Code == allocator.CodeSessionExpired || answer.Code == allocator.CodeBadSequence:
		case repeated:
			// This refusal did not come from the log, so an earlier attempt may still have been applied.
			s.client.recordAttempt(answer)
			sleep(s.ctx, time.Second)
			continue
		default:
			return reply, classify(answer) // The batch has not used up its number.
		}
		// The cluster has lost the session or its sequence number. That ends a master's session, and any other registers again.
		if s.epoch != nil {
			s.end(classify(answer))
		} else if err := s.reopen(); err != nil {
			s.end(err)
		}
		if repeated {
			return reply, outcomeUnknown(errors.New(answer.Message))
		}
		if s.Err() != nil {
			return reply, s.Err()
		}
	}
}

// request is for the batch that follows those which are answered, and some that are not.
func (s *Session) request(calls []*Call, unanswered int, reply *api.Reply) request {
	size := 128 + len(s.token)
	for _, call := range calls {
		size += len(call.command) + len(",")
	}
	body := strconv.AppendQuote(append(make([]byte, 0, size), `{"session":`...), s.token)
	body = strconv.AppendUint(append(body, `,"sequence":`...), s.sequence+1+uint64(unanswered), 10)
	if unanswered > 0 {
		body = strconv.AppendInt(append(body, `,"unanswered":`...), int64(unanswered), 10)
	}
	body = append(body, `,"commands":[`...)
	for i, call := range calls {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, call.command...)
	}
	return request{path: "/v1/commands", body: append(body, "]}"...), read: decodeReply(len(calls), reply)}
}
