// Package workload plays Allot's users through the client library, and records what they see.
package workload

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// A Config says where a workload runs, and how.
type Config struct {
	Endpoints []string
	TLS       *tls.Config // or nil
	Seed      uint64
	// Duration is about how long it will run, if that is known.
	Duration time.Duration
	// Slowness stretches every pause. Zero is 1.
	Slowness int
}

// A Workload is masters, agents, frameworks, operators and readers.
type Workload struct {
	Config
	recorder *history.Recorder
	// pace stretches the pauses of whatever the history must keep much of, in a long run.
	pace time.Duration

	http     *http.Client
	cluster  *client.Client
	nodes    []*client.Client  // each knows one node only
	sessions []*client.Session // the operators'
	// A workload has the fleet of masters that take offers or, if gpus is set, that of masters that run requests.
	fleet *fleet
	gpus  *gpuFleet
	// notedIndex is that of the last message whose members are in the history. The recorder's lock guards it.
	notedIndex uint64

	// busy ends when no new work is to be made. Calls that are under way go on until ctx does.
	ctx, busy  context.Context
	stop, calm context.CancelFunc
	// Producers return once it is calm, and the rest only at the stop.
	producers, rest sync.WaitGroup
	sources         atomic.Uint64
}

// Start sets the cluster up, and puts it to work.
func Start(ctx context.Context, config Config, recorder *history.Recorder) (*Workload, error) {
	w := &Workload{Config: config, recorder: recorder, pace: max(1, config.Duration/time.Minute), fleet: newFleet()}
	w.http = &http.Client{Transport: &http.Transport{TLSClientConfig: config.TLS}}
	var err error
	if w.cluster, err = client.New(w.Endpoints, client.WithTLS(w.TLS)); err != nil {
		return nil, err
	}
	for _, endpoint := range w.Endpoints {
		node, err := client.New([]string{endpoint}, client.WithTLS(w.TLS))
		if err != nil {
			return nil, err
		}
		w.nodes = append(w.nodes, node)
	}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.busy, w.calm = context.WithCancel(w.ctx)
	if err := w.setUp(); err != nil {
		w.Stop()
		return nil, fmt.Errorf("setting the cluster up: %w", err)
	}
	return w, nil
}

func (w *Workload) setUp() error {
	ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
	defer cancel()
	var sessions [3]*client.Session
	for i := range sessions {
		var err error
		// The last one's writes are forwarded, unless its node leads.
		if sessions[i], err = []*client.Client{w.cluster, w.cluster, w.nodes[0]}[i].OpenSession(ctx); err != nil {
			return err
		}
		context.AfterFunc(w.ctx, func() { _ = sessions[i].Close(w.ctx) }) // It only ends the sender.
	}
	_, configureErr := sessions[0].Configure(ctx, allocator.Configure{
		AllocationIntervalSeconds: new(w.slowed(100 * time.Millisecond).Seconds()),
		// Only a wall clock that has jumped can reach this deadline, as masters come every few seconds.
		AgentReregisterTimeoutSeconds: new(1800.0),
		Oversubscription:              &allocator.Oversubscription{Estimator: allocator.EstimatorSlack, WindowSeconds: new(1.0)},
	})
	_, quotaErr := sessions[0].SetQuota(ctx, allocator.SetQuota{Role: capped, Limits: map[string]float64{"cpus": cappedCPUs}})
	if err := errors.Join(configureErr, quotaErr); err != nil {
		return err
	}
	w.recorder.With(func(h *history.History) {
		h.Limits, h.Pace = map[string]history.Amounts{capped: {"cpus": cappedCPUs * 1000}}, int(w.pace)
	})
	w.sessions = sessions[:]

	if !UsesRequests(w.Seed) {
		w.spawn(&w.producers, "monitor", actor.reportUsage)
		w.spawn(&w.rest, "elections", actor.electMasters)
	} else if err := w.setUpRequests(ctx, sessions[1]); err != nil {
		return err
	}
	for i, session := range sessions {
		w.spawn(&w.producers, fmt.Sprint("operator ", i), func(a actor) { a.writeCells(session) })
		w.spawn(&w.producers, fmt.Sprint("clerk ", i), func(a actor) { a.makeLastingChanges(session, i) })
	}
	for i, node := range w.nodes {
		w.spawn(&w.producers, fmt.Sprint("reader ", i), func(a actor) { a.readCells(node) })
		w.spawn(&w.rest, fmt.Sprint("stream ", i), actor.followRaw)
	}
	w.spawn(&w.producers, "pipeline", actor.queueCalls)
	w.spawn(&w.producers, "auditor", actor.audit)
	w.spawn(&w.rest, "observer", actor.observe)
	return nil
}

// Drain lets the calls that are under way finish, until the context ends, and makes no new work.
func (w *Workload) Drain(ctx context.Context) {
	w.calm()
	defer context.AfterFunc(ctx, w.stop)()
	w.producers.Wait()
}

// Stop ends every call. The history is then complete.
func (w *Workload) Stop() {
	w.stop()
	w.producers.Wait()
	w.rest.Wait()
}

// An actor is one goroutine of the workload.
type actor struct {
	*Workload
	*rand.Rand
	name  string
	epoch uint64
	alive context.Context
}

func (w *Workload) actor(name string) actor {
	return actor{Workload: w, Rand: rand.New(rand.NewPCG(w.Seed, w.sources.Add(1))), name: name, alive: w.ctx}
}

func (w *Workload) spawn(group *sync.WaitGroup, name string, play func(actor)) {
	a := w.actor(name)
	group.Go(func() { play(a) })
}

func (w *Workload) slowed(d time.Duration) time.Duration {
	return d * time.Duration(max(1, w.Slowness))
}

// pause waits for a random time around a mean, and reports whether the context is still alive.
func (a actor) pause(ctx context.Context, mean time.Duration) bool {
	mean = a.slowed(mean)
	select {
	case <-time.After(mean/2 + time.Duration(a.Int64N(int64(mean)))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// record times a call, which may fill in what it learns.
func (a actor) record(op history.Op, call func(*history.Op) error) history.Op {
	op.Client, op.Epoch, op.Call = a.name, a.epoch, a.recorder.Now()
	err := call(&op)
	op.Return, op.Outcome = a.recorder.Now(), history.OK
	if err != nil {
		op.Outcome, op.Error = history.Unknown, err.Error()
	}
	// A client that has crashed gets no answer, and so cannot learn that its session was closed.
	if code, _ := errors.AsType[allocator.Code](err); a.alive.Err() == nil && (errors.Is(err, client.ErrRefused) || errors.Is(err, client.ErrFenced)) {
		op.Outcome = history.Outcome(code)
	}
	a.recorder.With(func(h *history.History) { h.Ops = append(h.Ops, op) })
	return op
}

// write records a command. Its kind, if it is not given, is the command's name.
func (a actor) write(ctx context.Context, session *client.Session, op history.Op, command allocator.Command) (_ history.Op, result client.Result) {
	if op.Kind == "" {
		op.Kind = history.Kind(command.Op())
	}
	return a.record(op, func(op *history.Op) (err error) {
		result, err = session.Do(ctx, command)
		op.Index = result.Index
		if op.Kind == history.CellReserve && len(result.Operations) > 0 {
			op.Cell.Version = int(result.Operations[0].ResourceVersion)
		}
		return err
	}), result
}
