package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// A term is an elected master, as agents reach it. Its context ends with the lead.
type term struct {
	*client.ElectedMaster
	ctx context.Context
}

// stand is one candidate, which stands again some time after each of its terms.
func (a actor) stand() {
	link := &stallingLink{next: &http.Transport{TLSClientConfig: a.TLS.Clone()}}
	cluster, err := client.New(a.Endpoints, client.WithTLS(a.TLS), client.WithHTTPClient(&http.Client{Transport: link}))
	for ; a.ctx.Err() == nil; a.pauseJobs(a.busy, 1500*time.Millisecond) {
		if err != nil && !errors.Is(err, client.ErrLeadLost) {
			a.recorder.Mishap(fmt.Sprintf("%s could not lead: %v", a.name, err))
			return
		}
		record := history.Term{Name: a.name, Lease: max(time.Second, a.jobTime(time.Duration(500+a.IntN(500))*time.Millisecond)), Stood: a.recorder.Now()}
		err = cluster.Lead(a.ctx, client.MasterConfig{
			Name: a.name, Lease: record.Lease, AgentTimeout: a.agentTimeout(), Launch: a.sendTask, Evict: a.sendTask,
			Serve: func(ctx context.Context, m *client.ElectedMaster) error {
				a.serveTerm(term{m, ctx}, record, link)
				return nil
			},
		})
	}
}

// serveTerm leads until the master resigns, crashes or is replaced.
func (a actor) serveTerm(t term, record history.Term, link *stallingLink) {
	record.Epoch, record.Won, record.End = t.Epoch(), a.recorder.Now(), history.Forever
	var place int
	a.recorder.With(func(h *history.History) {
		place, h.Requests.Terms = len(h.Requests.Terms), append(h.Requests.Terms, record)
		h.Ops = append(h.Ops, history.Op{Client: a.name, Kind: history.Open, Epoch: record.Epoch, Call: record.Stood, Return: record.Won, Outcome: history.OK})
	})
	a.gpus.announce(t)

	serving, end := context.WithCancel(t.ctx)
	var work sync.WaitGroup
	for _, play := range []func(actor, term){actor.markTerm, actor.submitJobs} {
		worker := a.actor(fmt.Sprint("master ", record.Epoch))
		worker.alive, worker.epoch = serving, record.Epoch
		work.Go(func() { play(worker, term{t.ElectedMaster, serving}) })
	}
	crash := a.awaitEndOfTerm(t, link, record.Lease)
	end()
	if crash {
		_ = t.Close(serving) // With a context that has ended, it tells the cluster nothing.
	}
	work.Wait()
	a.recorder.With(func(h *history.History) {
		h.Requests.Terms[place].End, h.Requests.Terms[place].Resigned = a.recorder.Now(), t.Err() == nil
	})
}

// awaitEndOfTerm reports whether the master is to crash. Now and then it stalls one for longer than
// its lease, so that it goes on writing although it may have a successor.
func (a actor) awaitEndOfTerm(t term, link *stallingLink, lease time.Duration) (crash bool) {
	for a.pauseJobs(t.ctx, 2500*time.Millisecond) {
		switch n := a.IntN(3); {
		case a.busy.Err() != nil:
		case n == 0:
			link.stall(lease + time.Duration(a.Int64N(int64(lease))))
		default:
			return n == 1
		}
	}
	return false
}

// markTerm keeps writing a value that identifies this master.
func (a actor) markTerm(t term) {
	role := fmt.Sprint("master-", a.epoch)
	for n := 2; a.pauseJobs(t.ctx, 250*time.Millisecond) && a.busy.Err() == nil; n++ {
		a.write(t.ctx, t.Session, history.Op{Kind: history.Mark, Key: role, Value: n}, allocator.SetWeights{Weights: map[string]float64{role: float64(n)}})
	}
}

// A stallingLink can hold up all that one client sends to the cluster, and hears from it.
type stallingLink struct {
	next  http.RoundTripper
	until atomic.Pointer[time.Time]
}

func (l *stallingLink) stall(d time.Duration) { l.until.Store(new(time.Now().Add(d))) }

func (l *stallingLink) wait(ctx context.Context) {
	if until := l.until.Load(); until != nil && time.Now().Before(*until) {
		select {
		case <-time.After(time.Until(*until)):
		case <-ctx.Done():
		}
	}
}

func (l *stallingLink) RoundTrip(request *http.Request) (*http.Response, error) {
	l.wait(request.Context())
	response, err := l.next.RoundTrip(request)
	if err == nil {
		response.Body = stallingBody{response.Body, func() { l.wait(request.Context()) }}
	}
	return response, err
}

type stallingBody struct {
	io.ReadCloser
	wait func()
}

func (b stallingBody) Read(p []byte) (int, error) {
	defer b.wait()
	return b.ReadCloser.Read(p)
}
