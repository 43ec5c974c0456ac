package workload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// audit reads every replica at the same moment, so that some reads are of one index.
func (a actor) audit() {
	for a.pause(a.busy, 400*time.Millisecond*a.pace) {
		ctx, cancel := context.WithTimeout(a.ctx, 300*time.Millisecond)
		_, _ = a.readReplicas(ctx) // Some are down.
		cancel()
	}
}

func (w *Workload) readReplicas(ctx context.Context) ([]history.Ledger, error) {
	ledgers, errs := make([]history.Ledger, len(w.nodes)), make([]error, len(w.nodes))
	var reads sync.WaitGroup
	for i, node := range w.nodes {
		reads.Go(func() {
			var state client.State
			state, errs[i] = node.State(ctx, client.Stale())
			if errs[i] != nil {
				return
			}
			ledgers[i], errs[i] = ledger(fmt.Sprint("n", i+1), state)
			brief := ledgers[i]
			brief.Agents, brief.Weights = map[string]history.Agent{}, nil
			for id, agent := range ledgers[i].Agents {
				if strings.HasPrefix(id, "agent-") || len(agent.Holdings) > 0 {
					brief.Agents[id] = agent
				}
			}
			w.recorder.With(func(h *history.History) { h.Ledgers = append(h.Ledgers, brief) })
		})
	}
	reads.Wait()
	return ledgers, errors.Join(errs...)
}

const probe = "probe"

// Probe adds an agent, which a cluster that serves will offer. Every session that
// lived through the faults must still write, and every node must still read.
func (w *Workload) Probe(ctx context.Context) error {
	session, err := w.cluster.OpenSession(ctx)
	if err != nil {
		return err
	}
	_, err = session.AddAgent(ctx, allocator.AddAgent{Agent: probe, Total: capacity})
	if err == nil && w.gpus != nil {
		err = w.probeRequests(ctx, session)
	}
	errs := []error{err, session.Close(ctx)}
	for _, old := range w.sessions {
		_, err := old.SetWeights(ctx, allocator.SetWeights{Weights: map[string]float64{probe: 2}})
		errs = append(errs, err)
	}
	for _, node := range w.nodes {
		_, err := node.Agent(ctx, probe)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// End looks at the agents and the ledger. It fails unless every replica has that very index.
func (w *Workload) End(ctx context.Context) (*history.End, error) {
	state, err := w.cluster.State(ctx)
	if err != nil {
		return nil, err
	}
	end := &history.End{Agents: map[string]history.Agent{}}
	if end.Ledger, err = ledger("the leader", state); err != nil {
		return nil, err
	}
	if w.gpus == nil {
		w.endOffers(end)
	} else if err := w.endRequests(ctx, end); err != nil {
		return nil, err
	}
	replicas, err := w.readReplicas(ctx)
	for _, replica := range replicas {
		if err == nil && replica.Index != state.Index {
			err = fmt.Errorf("%s is at index %d, and the leader was at %d", replica.Node, replica.Index, state.Index)
		}
	}
	return end, err
}

// endOffers adds the agents' own views to an end.
func (w *Workload) endOffers(end *history.End) {
	end.Probe = probe
	for _, id := range w.fleet.ids() {
		w.fleet.with(id, func(g *agent) bool {
			end.Agents[id] = g.ownView()
			return true
		})
	}
}

func digest[T any](value T) (string, error) {
	sum := sha256.New()
	err := json.MarshalWrite(sum, value, json.Deterministic(true))
	return fmt.Sprintf("%.8x", sum.Sum(nil)), err
}

func ledger(node string, state client.State) (l history.Ledger, err error) {
	l = history.Ledger{
		Node: node, Index: state.Index, Agents: map[string]history.Agent{},
		Frameworks: map[string]history.Amounts{}, Roles: map[string]history.Amounts{}, Weights: map[string]float64{},
	}
	for _, a := range state.Agents {
		l.Agents[a.Agent] = bookedView(a, state.InverseOffers)
	}
	for _, f := range state.Frameworks {
		l.Frameworks[f.Framework] = history.Amounts{}
		for _, h := range append(holdings(f.Offered, f.Allocated), converting(f.Converting)...) {
			for resource, amount := range h.Amounts {
				l.Frameworks[f.Framework][resource] += amount
			}
		}
	}
	for _, r := range state.Roles {
		l.Weights[r.Role] = r.Weight
		if len(r.Held) > 0 {
			l.Roles[r.Role] = history.Amounts{}
		}
		for name, amount := range r.Held {
			l.Roles[r.Role][history.Resource(name)] = int64(math.Round(amount * 1000))
		}
	}
	for _, offer := range state.Offers {
		l.Offers = append(l.Offers, offer.ID)
	}
	for _, op := range state.Operations {
		if !op.State.Terminal() {
			l.Pending = append(l.Pending, fmt.Sprintf("operation %s on %q", op.ID, op.Agent))
		}
	}
	for _, e := range state.Evictions {
		l.Pending = append(l.Pending, "the eviction of "+e.Executor)
		l.Evicted = append(l.Evicted, e.Executor)
	}
	l.Requests = requestsOf(state.Requests)
	l.Digest, err = digest(state)
	return l, err
}

func holdings(offered []allocator.Offer, allocated []allocator.Holding) (list []history.Holding) {
	for _, o := range offered {
		list = append(list, history.Holding{Framework: o.Framework, Role: o.Role, Offered: o.Index, Amounts: amounts(o.Resources)})
	}
	for _, h := range allocated {
		list = append(list, history.Holding{Framework: h.Framework, Role: h.Role, Task: h.Executor, Amounts: amounts(h.Resources)})
	}
	return list
}
