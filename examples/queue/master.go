package main

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

// runMaster stands by until it is elected, and runs the jobs of a spool for as long as it leads. It stores nothing.
func runMaster(ctx context.Context, allot *client.Client, name string, listener net.Listener, jobs spool) error {
	tell := func(task client.Task) {
		if job, err := jobs.read(task.Request); err == nil || task.Evicted {
			go post(ctx, addressOf(task.Agent), order{task, job.Command}) //nolint:errcheck // If it is lost, the library calls again.
		}
	}
	return allot.Lead(ctx, client.MasterConfig{
		Name: name, Address: listener.Addr().String(), Lease: 3 * time.Second, AgentTimeout: time.Minute,
		Launch: tell, Evict: tell,
		Serve: func(ctx context.Context, m *client.ElectedMaster) error {
			log.Printf("%s leads, with epoch %d", name, m.Epoch())
			go http.Serve(listener, receive(m.Report)) //nolint:errcheck // It ends with the listener.
			_, err := m.AddFramework(ctx, allocator.AddFramework{Framework: "queue", Roles: []string{"batch"}, Suppressed: []string{"batch"}})
			for ; err == nil; pause(ctx) {
				err = reconcile(ctx, allot, m, jobs)
			}
			return err
		},
	})
}

// reconcile makes the requests match the spool. It starts from what both hold now, so a master may die at any step.
func reconcile(ctx context.Context, allot *client.Client, m *client.ElectedMaster, jobs spool) error {
	requests, err := client.Collect(allot.Requests(ctx, client.ByFramework("queue")))
	ids, listErr := jobs.list()
	if err != nil || listErr != nil {
		return errors.Join(err, listErr)
	}
	for _, r := range requests {
		switch {
		case r.Removed:
		case !slices.Contains(ids, r.Request):
			_, err = m.RemoveRequest(ctx, allocator.RemoveRequest{Framework: "queue", Request: r.Request})
		case r.Waiting+r.Running == 0:
			err = jobs.end(r.Request, string(r.State), nil)
		}
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == r.Request })
	}
	for _, id := range ids {
		job, err := jobs.read(id)
		if err == nil {
			groups := []allocator.Group{{Count: job.Count, Resources: job.Resources}}
			_, err = m.AddRequest(ctx, allocator.AddRequest{Framework: "queue", Request: id, Role: "batch", Groups: groups, Gang: job.Gang})
		}
		if errors.Is(err, errBadJob) || errors.Is(err, allocator.CodeInvalid) || errors.Is(err, allocator.CodeTooLarge) {
			err = jobs.end(id, "invalid", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
