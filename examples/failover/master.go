package main

import (
	"context"
	"errors"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

// A master only moves messages. It stores nothing, and its courier sends again whatever is lost.
type master struct {
	*client.Session
	courier *client.Courier
	link    chan client.ToAgent // stands for the network; a real master has one for each agent
}

func newMaster(ctx context.Context, allot *client.Client, epoch uint64) (*master, error) {
	session, err := allot.OpenMaster(ctx, epoch)
	if err != nil {
		return nil, err
	}
	m := &master{Session: session, link: make(chan client.ToAgent, 16)}
	m.courier = session.NewCourier(time.Second, func(_ string, message client.ToAgent) {
		select {
		case m.link <- message:
		default: // A message may be lost, but the courier must not be held up.
		}
	})
	return m, nil
}

// register comes first, for each agent with each master.
func (m *master) register(ctx context.Context, a agent) error {
	state, err := a.load()
	if err != nil {
		return err
	}
	return m.courier.AddAgent(ctx, allocator.AddAgent{Agent: a.id}, state.Report()) // Its tasks go in Used.
}

// serve carries messages both ways, until the context or the session ends.
func (m *master) serve(ctx context.Context, a agent) error {
	for {
		select {
		case message := <-m.link:
			answer, err := a.handle(message)
			if err == nil && !answer.Empty() {
				err = m.courier.Receive(ctx, a.id, answer)
			}
			if errors.Is(err, allocator.CodeNotFound) {
				err = m.register(ctx, a) // It had been removed as unreachable.
			}
			if err != nil {
				return err
			}
		case <-m.Done():
			return m.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
