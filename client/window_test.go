package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/server/clustertest"
)

func TestAWindowKeepsOrderThoughBatchesAreLostAndRepeatedLate(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var mu sync.Mutex
	var late []*http.Request
	var sentAhead atomic.Int64
	random := rand.New(rand.NewPCG(1, 2))
	session := open(t, c, through(t, c, func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodPost {
			return direct.RoundTrip(r)
		}
		body, _ := io.ReadAll(r.Body)
		request := func() *http.Request {
			again := r.Clone(c.Ctx)
			again.Body = io.NopCloser(bytes.NewReader(body))
			return again
		}
		if bytes.Contains(body, []byte(`"unanswered"`)) {
			sentAhead.Add(1)
		}
		mu.Lock()
		fault, overdue := random.IntN(12), late
		if late = nil; fault == 0 {
			late = append(late, request())
		}
		mu.Unlock()
		for _, old := range overdue {
			if response, err := direct.RoundTrip(old); err == nil {
				_ = response.Body.Close()
			}
		}
		if fault == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		response, err := direct.RoundTrip(request())
		if err == nil && fault == 1 {
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}))
	do(t, c, session, addAgent)
	for range 5000 {
		session.Queue(c.Ctx, allocator.Unreserve{Role: "nobody"})
	}

	const rounds = 8000
	var calls []*client.Call
	for i := range rounds {
		// The first two succeed only in turn, and the third shows how often it ran.
		calls = append(calls, session.Queue(c.Ctx, allocator.AddFramework{Framework: "f"}), session.Queue(c.Ctx, allocator.RemoveFramework{Framework: "f"}), session.Queue(c.Ctx, oneMore))
		switch {
		case i > 100 && i < 140: // These overfill a reply.
			calls = append(calls, session.Queue(c.Ctx, allocator.ReconcileOperations{}))
		case i == rounds-1000:
			c.FailOver()
		}
	}
	var last client.Result
	for _, call := range calls {
		result, err := call.Wait(c.Ctx)
		require.NoError(t, err)
		require.GreaterOrEqual(t, result.Index, last.Index)
		require.GreaterOrEqual(t, result.Sequence, last.Sequence)
		last = result
	}
	assert.Equal(t, fmt.Sprint("cpus:", 1+rounds), total(t, c))
	assert.Positive(t, sentAhead.Load())
}
