package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
)

// An attempt fails if the node sends nothing for its idle timeout. The timeout
// doubles after each such failure, in case the node is only slow.
const (
	minIdleTimeout = 3 * time.Second
	maxIdleTimeout = 24 * time.Second
)

var errIdleTimeout = errors.New("the node fell silent")

// A request must be safe to repeat.
type request struct {
	method      string // GET, or POST if there is a body, unless it is set
	path        string
	body        []byte
	stream      *io.SectionReader // in place of a body that is large
	idleTimeout time.Duration     // if set, the least timeout that an attempt gets
	read        func(io.Reader) error
}

func decodeInto[T any](value *T) func(io.Reader) error {
	return func(body io.Reader) error {
		*value = *new(T) // An earlier attempt may have filled in some of it.
		return json.UnmarshalRead(body, value)
	}
}

// do repeats a request until there is a definite answer or the context ends. A
// refusal is a bare [*allocator.Error]. It reports whether an attempt before the
// last may have taken effect.
func (c *Client) do(ctx context.Context, r request) (repeated bool, err error) {
	pause := newBackoff()
	for idleTimeout := minIdleTimeout; ctx.Err() == nil; sleep(ctx, pause.NextBackOff()) {
		err := c.try(ctx, r, idleTimeout)
		if _, refused := asRefusal(err); err == nil || refused {
			c.recordAttempt(nil)
			return repeated, err
		}
		if ctx.Err() == nil {
			c.recordAttempt(err)
		}
		if errors.Is(err, errIdleTimeout) {
			idleTimeout = min(2*idleTimeout, maxIdleTimeout)
		}
		repeated = repeated || mayHaveActed(err)
	}
	return true, c.contextError(ctx)
}

// mayHaveActed reports whether an attempt that failed may have taken effect, or may yet.
func mayHaveActed(err error) bool {
	answer, answered := errors.AsType[*allocator.Error](err)
	return !answered || answer.Code == allocator.CodeOutcomeUnknown
}

// asRefusal reports whether an error is a definite refusal, which repeating the request would not change.
func asRefusal(err error) (*allocator.Error, bool) {
	answer, ok := errors.AsType[*allocator.Error](err)
	return answer, ok && answer.Code != allocator.CodeUnavailable && answer.Code != allocator.CodeOverloaded && answer.Code != allocator.CodeOutcomeUnknown
}

func newBackoff() *backoff.ExponentialBackOff {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 10*time.Millisecond, 500*time.Millisecond
	return pause
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// attempt sends a request to one node, once.
func (c *Client) attempt(ctx context.Context, to target, r request, idleTimeout time.Duration) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer func() {
		if _, refused := asRefusal(err); err != nil && !refused {
			if urlErr, ok := errors.AsType[*url.Error](err); ok {
				err = urlErr.Err
			}
			err = fmt.Errorf("%s: %w", to.endpoint, err)
		}
	}()
	method, idleTimeout := cmp.Or(r.method, http.MethodGet), max(idleTimeout, r.idleTimeout)
	if r.body != nil {
		method = http.MethodPost
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, to.endpoint+r.path, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	if r.stream != nil {
		outgoing.Body, outgoing.GetBody = io.NopCloser(io.NewSectionReader(r.stream, 0, r.stream.Size())), nil
		outgoing.ContentLength = r.stream.Size()
	}
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	if to.cluster != "" {
		outgoing.Header.Set(api.ClusterHeader, to.cluster)
	}
	watchdog := time.AfterFunc(idleTimeout, func() { cancel(errIdleTimeout) })
	defer watchdog.Stop()
	response, err := c.http.Do(outgoing)
	if err != nil {
		return classifyTLSError(to.endpoint, err)
	}
	defer response.Body.Close()
	if response.Header.Get(api.ForwardedHeader) != "" {
		c.recordForwarded()
	}
	body := idleTimeoutReader{response.Body, watchdog, idleTimeout}
	if response.StatusCode == http.StatusOK {
		return r.read(body)
	}
	var failure api.Result
	text, err := io.ReadAll(io.LimitReader(body, 1<<20))
	if bytes.HasPrefix(text, []byte("Client sent an HTTP request to an HTTPS server")) { // as net/http words it
		return allocator.CodeUnauthenticated.Errorf("%s: the node needs TLS; give the client its CA, and no http:// URL", to.endpoint)
	}
	if err != nil || json.Unmarshal(text, &failure) != nil || failure.Error == nil || failure.Error.Code == "" {
		return fmt.Errorf("the reply is not Allot's: %q", response.Status)
	}
	return failure.Error
}

// classifyTLSError turns a handshake that can never succeed into a refusal. The request was not sent.
func classifyTLSError(endpoint string, err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return allocator.CodeUnauthenticated.Errorf("%s: the node's certificate is not trusted: %v", endpoint, untrusted.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return allocator.CodeUnauthenticated.Errorf("%s: the node does not speak TLS", endpoint)
	}
	return err
}

func isAuthError(err error) bool {
	return errors.Is(err, allocator.CodeUnauthenticated) || errors.Is(err, allocator.CodeForbidden)
}

// An idleTimeoutReader runs the timeout only while it waits for bytes, so that a slow caller does not count as a silent node.
type idleTimeoutReader struct {
	body        io.Reader
	watchdog    *time.Timer
	idleTimeout time.Duration
}

func (w idleTimeoutReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.idleTimeout)
	defer w.watchdog.Stop()
	return w.body.Read(p)
}

// decodeReply reads the reply to a batch, and checks that it has a result for each command.
func decodeReply(commands int, reply *api.Reply) func(io.Reader) error {
	return func(body io.Reader) error {
		*reply = api.Reply{Results: make([]api.Result, 0, commands)}
		err := json.UnmarshalRead(body, reply)
		if err == nil && len(reply.Results) != commands {
			err = fmt.Errorf("the reply has %d results for %d commands", len(reply.Results), commands)
		}
		return err
	}
}
