// Command failover shows an unreserve whose message to the agent is lost being
// made good, after both the master and Allot's leader have failed. It starts a
// cluster of its own. This file is the story; master.go and agent.go are the code to copy.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/allottest"
	"github.com/allot/allot/client"
)

func main() {
	dir, err := os.MkdirTemp("", "allot-failover-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), dir, os.Stdout), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	nodes, err := allottest.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = nodes.Close() }() // Their data is thrown away.
	allot := nodes.Client()

	a := agent{id: "a1", file: filepath.Join(dir, "a1.json")}
	show := func(when string) error {
		state, agentErr := a.load()
		ledger, err := allot.Agent(ctx, a.id)
		fmt.Fprintf(out, "%s\n    agent: %v\n    Allot: %v\n", when, state.Total, ledger.Total)
		return errors.Join(agentErr, err)
	}
	total, err := resources.Reserve(resources.MustParse("cpus:2"), resources.Reservation{Role: "db"}).Apply(resources.MustParse("cpus:8"))
	if err != nil {
		return err
	}
	first, err := newMaster(ctx, allot, 1)
	if err != nil {
		return err
	}
	if err := errors.Join(a.store(client.AgentState{Total: total}), first.register(ctx, a), show("The agent registers, with a reservation.")); err != nil {
		return err
	}

	unreserve, err := first.Unreserve(ctx, allocator.Unreserve{Role: "db"})
	if err != nil {
		return err
	}
	// Nothing serves the first master's link, so the agent never hears.
	if err := show("An unreserve is acknowledged, but its message to the agent is lost."); err != nil {
		return err
	}

	if err := errors.Join(first.Close(ctx), nodes.KillLeader(ctx)); err != nil {
		return err
	}
	fmt.Fprintln(out, "The master dies, and so does Allot's leader.")

	second, err := newMaster(ctx, allot, 2)
	if err != nil {
		return err
	}
	if err := errors.Join(second.register(ctx, a), show("The agent returns to a new master, with the old reservation.")); err != nil {
		return err
	}
	serving, stop := context.WithCancelCause(ctx)
	go func() { stop(second.serve(serving, a)) }()
	defer func() { _ = second.Close(ctx); <-serving.Done() }() // The agent is done with its file.

	// This is all that a framework does to learn that the agent has confirmed.
	status, err := allot.WaitOperation(serving, "", unreserve.ID)
	if err != nil {
		return errors.Join(err, context.Cause(serving))
	}
	_, err = second.AcknowledgeOperation(ctx, allocator.AcknowledgeOperation{ID: unreserve.ID})
	return errors.Join(err, show(fmt.Sprintf("The courier sends it again, and the unreserve has %s.", status.State)))
}
