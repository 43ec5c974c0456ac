package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

//go:generate go run ./internal/gencommands commands.go

const (
	maxQueuedCalls = 16_384
	// A batch takes no further call once it has this many, or this many bytes.
	fullBatchCalls = 1024
	fullBatchBytes = 256 << 10
	// Fewer calls than this wait for the batch on its way, since each batch costs a write to every disk.
	aheadCalls = 256
	// maxCommandBytes is what always fits in a request, behind a batch that is nearly full.
	maxCommandBytes = api.MaxBodyBytes - 2*fullBatchBytes
)

// A Session sends commands in the order in which it is given them, each
// exactly once. While a batch is on its way, it gathers the calls made meanwhile
// into the next, and sends that ahead only if they are many. It is safe for concurrent use.
type Session struct {
	client  *Client
	epoch   *uint64       // nil unless it is the master's
	lease   time.Duration // zero unless the master was elected
	opened  string        // the event cursor at which the session was opened
	events  *stream
	queue   chan *Call
	backlog chan struct{} // has a value once enough calls wait to be sent ahead
	// observe, if set, sees each well-formed command before it is sent.
	observe func(allocator.Command, *Call)

	ctx     context.Context // its cause is what calls get once the session has ended
	end     context.CancelCauseFunc
	stopped chan struct{} // closed when the sender has answered every call that it took

	// Only the goroutine that runs send may use these, until it has stopped.
	token     string
	sequence  uint64 // of the last batch applied
	window    int    // the most batches to have on their way
	keepAlive keepAlive
}

// OpenSession opens a session for an operator or a tool. Close it when done.
func (c *Client) OpenSession(ctx context.Context) (*Session, error) {
	return c.open(ctx, api.OpenSession{Key: rand.Text()})
}

// OpenMaster opens the one master session, and fences the master before. It is for masters
// that hold their own elections; others use [Client.Lead]. The epoch is the number of the
// election that this master won; unless it is above all earlier ones, the error is [ErrFenced].
//
// All offers are rescinded, and every agent and framework is recovering until
// this master adds it. Adding an agent announces its standing evictions again.
func (c *Client) OpenMaster(ctx context.Context, epoch uint64) (*Session, error) {
	return c.open(ctx, api.OpenSession{Key: rand.Text(), Epoch: &epoch})
}

// open starts a session. The key makes a repeat of the request get the same one.
func (c *Client) open(ctx context.Context, request api.OpenSession) (*Session, error) {
	request.Op = api.OpOpenSession
	opened, err := post(ctx, c, request)
	if err != nil {
		return nil, err
	}
	s := &Session{
		client: c, epoch: request.Epoch, opened: opened.Cursor, events: newStream(c, opened.Cursor),
		queue: make(chan *Call, maxQueuedCalls), stopped: make(chan struct{}), token: opened.Session,
		backlog: make(chan struct{}, 1), window: opened.Window,
	}
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if request.Candidate != nil {
		s.epoch, s.lease = &opened.Epoch, request.Candidate.Lease()
	}
	if s.epoch != nil {
		// A master that only listens would otherwise wait for offers that never come.
		s.events.restored = func() { s.end(classify(allocator.CodeSessionExpired.Errorf("the cluster was restored from a backup"))) }
	}
	go s.send()
	return s, nil
}

// reopen gets a new token for a session that is not the master's.
func (s *Session) reopen() error {
	opened, err := post(s.ctx, s.client, api.OpenSession{Op: api.OpOpenSession, Key: rand.Text()})
	s.token, s.sequence, s.window = opened.Session, 0, opened.Window
	return err
}

// Epoch returns the epoch of a master's session, and 0 for any other.
func (s *Session) Epoch() uint64 {
	if s.epoch == nil {
		return 0
	}
	return *s.epoch
}

func post[C api.OpenSession | api.CloseSession](ctx context.Context, c *Client, command C) (result api.Result, err error) {
	body, err := json.Marshal(command)
	if err == nil {
		_, err = c.do(ctx, request{path: "/v1/commands", body: body, read: decodeInto(&result)})
	}
	if answer, refused := asRefusal(err); refused {
		return result, classify(answer)
	} else if err != nil {
		return result, outcomeUnknown(err)
	}
	return result, nil
}

// Result is the outcome of a command that took effect.
type Result struct {
	allocator.Result
	// Index is that of the log entry that holds the command.
	Index uint64
	// Sequence is the number of its batch. An offer with a lower one was made
	// before the command took effect.
	Sequence uint64
}

// A Call is a command on its way.
type Call struct {
	session      *Session
	command      []byte          // nil for a Flush, which only waits for the calls before it
	dropWhenDone context.Context // if it has ended before the call is sent, the call is dropped

	done   chan struct{}
	result Result
	err    error
}

func (call *Call) finish(result Result, err error) {
	call.result, call.err = result, err
	close(call.done)
}

// Queue puts a command behind those before it, without waiting for its outcome.
// It blocks only while 16,384 calls are waiting, and the context bounds only that.
func (s *Session) Queue(ctx context.Context, command allocator.Command) *Call {
	return s.queueCommand(ctx, context.WithoutCancel(ctx), command)
}

// Do sends a command and waits for its outcome.
func (s *Session) Do(ctx context.Context, command allocator.Command) (Result, error) {
	return s.queueCommand(ctx, ctx, command).Wait(ctx)
}

// Flush waits until every call that was queued before it has its outcome.
func (s *Session) Flush(ctx context.Context) error {
	_, err := s.enqueue(ctx, &Call{session: s, dropWhenDone: ctx, done: make(chan struct{})}).Wait(ctx)
	return err
}

func (s *Session) queueCommand(ctx, dropWhenDone context.Context, command allocator.Command) *Call {
	call := &Call{session: s, dropWhenDone: dropWhenDone, done: make(chan struct{})}
	var err error
	call.command, err = allocator.Envelope{Command: command}.MarshalJSON()
	if len(call.command) > maxCommandBytes {
		err = allocator.CodeTooLarge.Errorf("the command is larger than %d bytes", maxCommandBytes)
	}
	if err != nil {
		call.finish(Result{}, fmt.Errorf("%w: %w", ErrRefused, err))
		return call
	}
	if s.observe != nil {
		s.observe(command, call)
	}
	return s.enqueue(ctx, call)
}

func (s *Session) enqueue(ctx context.Context, call *Call) *Call {
	select {
	case s.queue <- call: // While there is room, a context that has ended does not matter.
		if len(s.queue) >= aheadCalls {
			select {
			case s.backlog <- struct{}{}:
			default:
			}
		}
		return call
	default:
	}
	select {
	case s.queue <- call:
	case <-s.stopped:
	case <-ctx.Done():
		call.finish(Result{}, outcomeUnknown(s.client.contextError(ctx)))
	}
	return call
}

// Wait returns the call's outcome. If the context ends first, the call goes on, and Wait can be called again.
func (call *Call) Wait(ctx context.Context) (Result, error) {
	var err error
	select {
	case <-call.done:
	case <-call.session.stopped:
		err = call.session.Err()
	case <-ctx.Done():
		err = outcomeUnknown(call.session.client.contextError(ctx))
	}
	select {
	case <-call.done:
		return call.result, call.err
	default:
		return Result{}, err
	}
}

// Done is closed when the session has been fenced or closed, or has otherwise ended.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns nil while the session lives, and after that what every call returns.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Close waits for the calls that are queued, until the context ends, and ends
// the session. An elected master thus gives up its lease. The cluster keeps the
// session of one with an explicit epoch until the next master comes.
func (s *Session) Close(ctx context.Context) error {
	select {
	case <-s.Done():
		return nil
	default:
	}
	err := s.Flush(ctx)
	s.end(classify(allocator.CodeSessionExpired.Errorf("the session was closed")))
	<-s.stopped
	if err == nil && (s.epoch == nil || s.lease > 0) {
		_, err = post(ctx, s.client, api.CloseSession{Op: api.OpCloseSession, Session: s.token})
	}
	return err
}
