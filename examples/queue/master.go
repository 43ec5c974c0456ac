package main

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

// runMaster stands by until it is elected, and runs the jobs of a spool for as long as it leads. It stores nothing.
func runMaster(ctx context.Context, allot *client.Client, name string, listener net.Listener, jobs spool) error {
	tell := func(task client.Task) {
		// The library calls again if this fails.
		if job, err := jobs.read(task.Request); err == nil || task.Evicted {
			go post(ctx, addressOf(task.Agent), order{task, job.Command}) //nolint:errcheck // See above.
		}
	}
	return allot.Lead(ctx, client.MasterConfig{
		Name: name, Address: listener.Addr().String(), Lease: 3 * time.Second, AgentTimeout: time.Minute,
		Launch: tell, Evict: tell,
		Serve: func(ctx context.Context, m *client.ElectedMaster) error {
			log.Printf("%s leads, with epoch %d", name, m.Epoch())
			go http.Serve(listener, receive(m.Report)) //nolint:errcheck // It ends with the process.
			_, err := m.AddFramework(ctx, allocator.AddFramework{Framework: "queue", Roles: []string{"batch"}, Suppressed: []string{"batch"}})
			for ; err == nil; pause(ctx) {
				for _, id := range jobs.list() {
					err = errors.Join(err, advance(ctx, allot, m, jobs, id))
				}
				err = errors.Join(err, ctx.Err())
			}
			return err
		},
	})
}

// advance asks for room for a new job, and files away one that has ended. Any master may repeat any step.
func advance(ctx context.Context, allot *client.Client, m *client.ElectedMaster, jobs spool, id string) error {
	request, err := allot.Request(ctx, "queue", id)
	switch {
	case errors.Is(err, allocator.CodeNotFound):
		job, err := jobs.read(id)
		if err != nil {
			return jobs.end(id, "invalid", err)
		}
		groups := []allocator.Group{{Count: job.Count, Resources: job.Resources}}
		_, err = m.AddRequest(ctx, allocator.AddRequest{Framework: "queue", Request: id, Role: "batch", Groups: groups, Gang: job.Gang})
		if errors.Is(err, allocator.CodeInvalid) || errors.Is(err, allocator.CodeTooLarge) {
			return jobs.end(id, "invalid", err)
		}
		return err
	case errors.Is(err, allocator.CodeInvalid):
		return jobs.end(id, "invalid", err)
	case err == nil && request.Waiting+request.Running == 0:
		// The file goes first. Without the request, it would count as a new job.
		if err = jobs.end(id, string(request.State), nil); err == nil {
			_, err = m.RemoveRequest(ctx, allocator.RemoveRequest{Framework: "queue", Request: id})
		}
	}
	return err
}
