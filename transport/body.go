package transport

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/allot/allot/allocator"
)

// maxBytesInFlight bounds the bodies that a node holds at once. Backups have room of their own, so that a restore starves no master.
const maxBytesInFlight = 256 << 20

// A bodyKind is the bounds on some requests' bodies: on each, and on all that are in flight.
type bodyKind struct {
	maxBytes int64
	inFlight *semaphore.Weighted
}

// A bodyReader takes room for bytes as they arrive, so that a length that is only announced holds none.
type bodyReader struct {
	w     http.ResponseWriter
	body  io.Reader
	room  *semaphore.Weighted
	taken int64
}

// Read gives the client a fresh deadline for each piece of a body. The server lifts it at the end.
func (b *bodyReader) Read(p []byte) (int, error) {
	if err := http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(clientTimeout)); err != nil {
		return 0, err
	}
	n, err := b.body.Read(p)
	if !b.room.TryAcquire(int64(n)) {
		return 0, allocator.CodeOverloaded.Errorf("this node holds as many bytes of requests as it may")
	}
	b.taken += int64(n)
	return n, err
}

// readBody is called at most once. The room that it takes is held until the exchange ends.
func (x *exchange) readBody(kind bodyKind) ([]byte, error) {
	tooLarge := allocator.CodeTooLarge.Errorf("the body is larger than %d MiB", kind.maxBytes>>20)
	switch {
	case x.r.ContentLength > kind.maxBytes:
		return nil, tooLarge
	case x.r.ContentLength == 0:
		return nil, nil
	}
	x.body = &bodyReader{w: x.w, body: http.MaxBytesReader(x.w, x.r.Body, kind.maxBytes), room: kind.inFlight}
	body, err := io.ReadAll(x.body)
	switch _, exceeded := errors.AsType[*http.MaxBytesError](err); {
	case exceeded:
		return nil, tooLarge
	case errors.Is(err, allocator.CodeOverloaded):
		return nil, err
	case err != nil:
		// The fault is the connection's, and a repeat may be whole.
		return nil, allocator.CodeUnavailable.Errorf("cannot read the body: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

func (x *exchange) releaseBody() {
	if x.body != nil {
		x.body.room.Release(x.body.taken)
	}
}
