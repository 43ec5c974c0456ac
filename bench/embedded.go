package main

import (
	"context"

	"github.com/allot/allot/allocator"
)

// An embedded is a cluster of GPUs in an allocator of this process, which plans as a leader does.
type embedded struct {
	*requester
	state   *allocator.State
	planner *allocator.Planner
	running []allocator.Release
}

func newEmbedded(agents int) (*embedded, error) {
	e := &embedded{requester: newRequester(), state: allocator.New("bench"), planner: allocator.NewPlanner()}
	commands, err := gpuCluster(agents)
	if err != nil {
		return nil, err
	}
	return e, e.apply(len(commands), func(i int) allocator.Command { return commands[i] })
}

func (e *embedded) apply(n int, command func(i int) allocator.Command) error {
	for i := range n {
		if _, err := e.state.Apply(command(i)); err != nil {
			return err
		}
	}
	return nil
}

// place runs cycles until one is finished, and counts the members that they place.
func (e *embedded) place(ctx context.Context) (members int, err error) {
	before := len(e.running)
	for unfinished := true; unfinished; {
		plan, err := e.planner.Plan(ctx, e.state.View(), []string{}, nil)
		if err != nil {
			return 0, err
		}
		e.state.Commit(plan, 0)
		unfinished = plan.Unfinished()
		for _, event := range e.state.Drain().Events {
			for _, m := range event.Members {
				e.running = append(e.running, releaseOf(event, m))
			}
		}
	}
	return len(e.running) - before, nil
}

// release ends n of the members that run, or all if they are fewer.
func (e *embedded) release(n int) error {
	return e.apply(min(n, len(e.running)), func(int) allocator.Command { return e.takeAny(&e.running) })
}
