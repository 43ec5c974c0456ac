// Package demo is a simulated master that uses a cluster while its leader keeps dying.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/internal/devcluster"
)

const (
	firstFailover = 2 * time.Second
	failoverEvery = 5 * time.Second
	// patience bounds how long the last calls may take once the demo should end.
	patience = 30 * time.Second
)

// Run runs the demo until the context ends. It fails if the cluster ever disagrees with the master's books.
func Run(until context.Context, nodes *devcluster.Cluster, out io.Writer) error {
	// A call that was cut short would leave the books in doubt.
	ctx, cancel := context.WithCancel(context.WithoutCancel(until))
	defer cancel()
	defer context.AfterFunc(until, func() { time.AfterFunc(patience, cancel) })()

	m, err := newMaster(ctx, nodes.Endpoints(), out)
	if err != nil {
		return err
	}
	events := make(chan allocator.Event)
	go func() {
		for event, err := range m.session.Events(ctx) {
			if err != nil {
				return // The loop below sees the session end.
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}()
	failovers, nextFailover, work := 0, time.After(firstFailover), time.Tick(250*time.Millisecond)
	for err == nil && until.Err() == nil {
		select {
		case event := <-events:
			err = m.handle(ctx, event)
		case <-work:
			err = m.finishTasks(ctx)
		case <-nextFailover:
			err = failOver(ctx, m, nodes)
			failovers, nextFailover = failovers+1, time.After(failoverEvery)
		case <-m.session.Done():
			err = m.session.Err()
		case <-until.Done():
		}
	}
	if err == nil {
		err = m.audit(ctx)
	}
	if err == nil {
		fmt.Fprintf(out, "\nOffers: %d. Tasks: %d. Agents removed: %d. Leaders killed: %d.\nNothing was lost, and nothing was done twice.\n",
			m.offers, m.launched, len(m.removed), failovers)
	}
	return errors.Join(err, m.session.Close(ctx))
}

// failOver kills the leader the moment that it has acknowledged a removal and an unreserve.
func failOver(ctx context.Context, m *master, nodes *devcluster.Cluster) error {
	leader, err := nodes.Leader(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(m.removeAgent(ctx), m.unreserve(ctx), leader.Kill()); err != nil {
		return err
	}
	killed := time.Now()
	m.say("KILL", "the leader, %s, has been stopped", leader.Name)
	if err := m.addAgent(ctx); err != nil {
		return err
	}
	took := time.Since(killed)
	successor, err := nodes.Leader(ctx)
	if err != nil {
		return err
	}
	m.say("leader", "%s took over; that write waited %v, and %s is restarting", successor.Name, took.Round(time.Millisecond), leader.Name)
	return errors.Join(m.audit(ctx), leader.Start())
}
