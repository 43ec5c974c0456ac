package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// Events yields what has happened since the session was opened, in order and
// without repeats, through any failover. It ends with an error when the context
// or the session does; for a master that is [ErrFenced] as soon as a newer one
// takes over. Ranging over it again goes on where the last loop stopped. A second
// loop at the same time waits for the first.
//
// A reader who falls further behind than the cluster remembers is brought up to
// date from the state. It never sees what came and went meanwhile, and may see
// a rescind for an offer that it has answered.
func (s *Session) Events(ctx context.Context) iter.Seq2[allocator.Event, error] {
	return func(yield func(allocator.Event, error) bool) {
		loopCtx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		for event, err := range s.events.all(loopCtx) {
			if s.epoch != nil && event.Type == allocator.EventFenced && event.Epoch > *s.epoch {
				s.end(classify(allocator.CodeFenced.Errorf("the master of epoch %d has taken over", event.Epoch)))
			}
			if ended := s.Err(); ended != nil {
				event, err = allocator.Event{}, ended
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// Events is [Session.Events] for an observer. It begins with the offers,
// inverse offers, evictions, operations and alarms that are outstanding, and the
// placements of the members that run and that no [allocator.AddAgent] has listed.
func (c *Client) Events(ctx context.Context) iter.Seq2[allocator.Event, error] {
	return newStream(c, "").all(ctx)
}

// A stream is one reader's position in the cluster's events.
type stream struct {
	client *Client
	types  []allocator.EventType // none means all

	// restored, if set, is called when a cursor shows that the cluster was restored from a backup.
	restored func()

	lock    chan struct{} // held by the loop that is reading; it guards the fields below
	index   uint64        // the log index of the pending events
	cursor  string        // of the last message received; empty before a first resync
	pending []allocator.Event
	// offers has a rescind event for each offer that the reader was given and that is outstanding at the cursor.
	// A resync sends it if the offer ended during the gap.
	offers map[string]allocator.Event
}

func newStream(c *Client, cursor string, types ...allocator.EventType) *stream {
	return &stream{client: c, types: types, lock: make(chan struct{}, 1), cursor: cursor, offers: map[string]allocator.Event{}}
}

var (
	errStopped = errors.New("the loop has stopped")
	errMoved   = errors.New("the client has moved to another node")
)

func (s *stream) all(ctx context.Context) iter.Seq2[allocator.Event, error] {
	return func(yield func(allocator.Event, error) bool) {
		select {
		case s.lock <- struct{}{}:
			defer func() { <-s.lock }()
		case <-ctx.Done():
			yield(allocator.Event{}, ctx.Err())
			return
		}
		deliver := func() error {
			for len(s.pending) > 0 && ctx.Err() == nil {
				event := s.pending[0]
				s.pending = s.pending[1:]
				if !yield(event, nil) {
					return errStopped
				}
			}
			return ctx.Err()
		}
		if err := s.follow(ctx, deliver); !errors.Is(err, errStopped) {
			yield(allocator.Event{}, err)
		}
	}
}

// follow receives messages from one node after another, and calls deliver after each.
func (s *stream) follow(ctx context.Context, deliver func() error) error {
	pause := newBackoff()
	for behind := s.cursor == ""; ; {
		if behind {
			if err := s.resync(ctx); err != nil {
				return err
			}
		}
		if err := deliver(); err != nil {
			return err
		}
		err := s.client.try(ctx, request{
			path: s.path(),
			read: func(body io.Reader) error {
				pause.Reset()
				return s.receive(body, deliver)
			},
		}, minIdleTimeout)
		behind = errors.Is(err, allocator.CodeResync)
		switch answer, refused := asRefusal(err); {
		case errors.Is(err, errStopped):
			return errStopped
		case behind, errors.Is(err, errMoved), ctx.Err() != nil:
		case refused:
			return classify(answer)
		default:
			s.client.recordAttempt(err)
			sleep(ctx, pause.NextBackOff())
		}
	}
}

func (s *stream) path() string {
	query := url.Values{"after": {s.cursor}, "ended": {strconv.FormatBool(s.types == nil)}}
	for _, typ := range s.types {
		query.Set("types", query.Get("types")+string(typ)+",")
	}
	return "/v1/events?" + query.Encode()
}

func (c *Client) currentTarget() target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.target
}

// receive leaves a node once the client has found the leader elsewhere. A follower
// learns of a commit only from the leader's next append, which can be 100 ms away.
func (s *stream) receive(body io.Reader, deliver func() error) error {
	// The cursor of a stream of some types is recent only just after a message. The leader may no longer keep an older one.
	from, recent := s.client.currentTarget(), s.types == nil
	var message api.Message
	for lines := bufio.NewReaderSize(body, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		if !isData {
			if len(line) == len("\n") {
				if to := s.client.currentTarget(); recent && lines.Buffered() == 0 && to.led && to.endpoint != from.endpoint {
					return errMoved
				}
				recent = s.types == nil
			}
			continue
		}
		message = api.Message{Events: message.Events[:0]} // All of the last one's have been delivered.
		if err := json.Unmarshal(data, &message); err != nil {
			return err
		}
		s.advance(message.Index, message.Cursor, message.Events)
		recent = true
		for _, id := range message.Ended {
			delete(s.offers, id)
		}
		if err := deliver(); err != nil {
			return err
		}
	}
}

// advance takes over the list of events.
func (s *stream) advance(index uint64, cursor string, events []allocator.Event) {
	s.index, s.cursor = index, cursor
	if s.types != nil {
		events = slices.DeleteFunc(events, func(e allocator.Event) bool { return !slices.Contains(s.types, e.Type) })
	}
	if len(s.pending) == 0 {
		s.pending = events
	} else {
		s.pending = append(s.pending, events...)
	}
	for i := range events {
		if e := &events[i]; e.Type == allocator.EventOffer {
			s.offers[e.ID] = allocator.Event{Type: allocator.EventRescind, ID: e.ID, Framework: e.Framework, Agent: e.Agent, Role: e.Role}
		}
	}
}

// resync closes a gap: it rescinds the offers that have gone, and adds what is new.
func (s *stream) resync(ctx context.Context) error {
	missed, err := get[api.Resync](ctx, s.client, "/v1/events/resync", parameter("after", s.cursor))
	if err != nil {
		return err
	}
	if incarnation, _, _ := strings.Cut(s.cursor, "-"); s.restored != nil && !strings.HasPrefix(missed.Cursor, incarnation+"-") {
		s.restored()
	}
	slices.Sort(missed.Outstanding)
	for _, id := range slices.Sorted(maps.Keys(s.offers)) {
		if _, outstanding := slices.BinarySearch(missed.Outstanding, id); !outstanding {
			s.pending = append(s.pending, s.offers[id])
			delete(s.offers, id)
		}
	}
	s.advance(missed.Index, missed.Cursor, missed.Events)
	return nil
}
