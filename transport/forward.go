package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// atLeader calls local if this node leads, and remote with the leader's address if another
// does. It retries for up to leaderTimeout while they fail with unavailable, which
// means that nothing was done. So a request can outlast an election.
func (x *exchange) atLeader(ctx context.Context, local func(context.Context) error, remote func(leader string) error) error {
	giveUp := time.After(leaderTimeout)
	for {
		var err error = allocator.CodeUnavailable.Errorf("no leader is known: an election is under way, or this node cannot reach a majority")
		switch leader, self := x.node.Leader(); {
		case self:
			err = x.withTimeout(api.WithActor(ctx, x.actor()), local)
		case x.forwarded:
			return err
		case leader != "":
			err = remote(leader)
		}
		if !errors.Is(err, allocator.CodeUnavailable) {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-giveUp:
			return err
		case <-ctx.Done():
			return err
		case <-x.closing.Done():
			return err
		}
	}
}

func (x *exchange) withTimeout(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, x.timeout, errors.New("it was not committed in time"))
	defer cancel()
	return do(ctx)
}

// serveAtLeader calls local if this node leads. Otherwise it forwards the request, and copies the leader's reply.
func (x *exchange) serveAtLeader(body []byte, local func(context.Context) error) error {
	return x.atLeader(x.r.Context(), local, func(leader string) error {
		return x.forward(x.r.Context(), leader, x.r.Method, x.r.URL.RequestURI(), body, func(response *http.Response) error {
			x.w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
			x.w.Header().Set(api.ForwardedHeader, "true")
			x.writeHeader(response.StatusCode)
			_, err := io.Copy(x, response.Body)
			abortOn(err)
			return nil
		})
	})
}

// forward sends a request to the leader, and passes the response to handle.
func (x *exchange) forward(ctx context.Context, leader, method, uri string, body []byte, handle func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, "http://"+leader+uri, bytes.NewReader(body))
	if err != nil {
		return allocator.CodeInvalid.Errorf("the request cannot be passed on: %v", err)
	}
	// The leader checks the client's token again. A request gets no rights by coming from another node.
	request.Header["Authorization"] = x.r.Header["Authorization"]
	answered := make(chan struct{})
	go x.watchLeader(leader, answered, cancel)
	response, err := x.toLeader.RoundTrip(request)
	close(answered)
	switch {
	case err != nil && method != http.MethodGet && connected.Load():
		return allocator.CodeOutcomeUnknown.Errorf("the leader did not answer, and the write may or may not take effect: %v", err)
	case err != nil:
		return allocator.CodeUnavailable.Errorf("cannot reach the leader: %v", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusMisdirectedRequest {
		return allocator.CodeUnavailable.Errorf("the node at %s no longer leads", leader)
	}
	return handle(response)
}

// watchLeader cancels a forwarded request if the leader changes, or does not answer in time.
func (x *exchange) watchLeader(leader string, answered <-chan struct{}, giveUp context.CancelCauseFunc) {
	expired, check := time.After(leaderTimeout+x.timeout), time.Tick(250*time.Millisecond)
	for {
		select {
		case <-answered:
			return
		case <-expired:
			giveUp(context.DeadlineExceeded)
		case <-check:
			if current, _ := x.node.Leader(); current != leader {
				giveUp(errors.New("the leader changed"))
			}
		}
	}
}
