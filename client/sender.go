package client

import (
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// send is the session's one goroutine.
func (s *Session) send() {
	defer close(s.stopped)
	s.keepAlive = s.newKeepAlive()
	defer s.keepAlive.stop()
	for s.ctx.Err() == nil {
		select {
		case call := <-s.queue:
			commands, flushes := s.gather(call)
			s.sendBatch(commands, flushes)
			if len(commands) > 1 {
				s.yieldToCallers()
			}
		case <-s.keepAlive.due.C:
			_, _ = s.commit(nil) // If the session has ended, the next call gets the error.
		case <-s.ctx.Done():
		}
	}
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
func (s *Session) gather(call *Call) (commands, flushes []*Call) {
	for size := 0; ; call = <-s.queue {
		switch {
		case call.dropWhenDone.Err() != nil:
			call.finish(Result{}, outcomeUnknown(s.client.contextError(call.dropWhenDone)))
		case call.command == nil:
			flushes = append(flushes, call)
		default:
			commands, size = append(commands, call), size+len(call.command)
		}
		if len(s.queue) == 0 || len(commands) >= fullBatchCalls || size >= fullBatchBytes {
			return commands, flushes
		}
	}
}

func (s *Session) sendBatch(commands, flushes []*Call) {
	for len(commands) > 0 {
		reply, err := s.commit(commands)
		sent := commands
		commands = nil
		for i, call := range sent {
			switch {
			case err != nil:
				call.finish(Result{}, err)
			case reply.Results[i].Error != nil && reply.Results[i].Error.Code == allocator.CodeOverloaded:
				commands = append(commands, call) // The reply was full, so this and all after it were not run.
			case reply.Results[i].Error != nil:
				call.finish(Result{}, classify(reply.Results[i].Error))
			default:
				call.finish(Result{reply.Results[i].Result, reply.Index, s.sequence}, nil)
			}
		}
	}
	for _, flush := range flushes {
		flush.finish(Result{}, s.Err())
	}
}

// commit sends one batch until its outcome is known, or the session has ended.
func (s *Session) commit(calls []*Call) (reply api.Reply, err error) {
	for repeated := false; ; {
		again, err := s.client.do(s.ctx, request{path: "/v1/commands", body: s.encode(calls), read: decodeReply(len(calls), &reply)})
		answer, refused := asRefusal(err)
		repeated = repeated || again
		switch {
		case err == nil:
			s.sequence++
			s.keepAlive.renewed()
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

func (s *Session) encode(calls []*Call) []byte {
	size := 128 + len(s.token)
	for _, call := range calls {
		size += len(call.command) + len(",")
	}
	body := strconv.AppendQuote(append(make([]byte, 0, size), `{"session":`...), s.token)
	body = append(strconv.AppendUint(append(body, `,"sequence":`...), s.sequence+1, 10), `,"commands":[`...)
	for i, call := range calls {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, call.command...)
	}
	return append(body, "]}"...)
}
