// Command master is a whole cluster master that takes offers: it registers two agents
// and a framework, and runs five tasks on what Allot offers. Start "allot dev" first.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func main() {
	endpoints := flag.String("endpoints", "127.0.0.1:7460,127.0.0.1:7461,127.0.0.1:7462", "Allot's HTTP addresses")
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	err := run(ctx, strings.Split(*endpoints, ","), os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, endpoints []string, out io.Writer) error {
	allot, err := client.New(endpoints)
	if err != nil {
		return err
	}
	offers := make(chan client.Offer)
	return allot.Lead(ctx, client.MasterConfig{
		Name: "example",
		Offer: func(ctx context.Context, _ *client.ElectedMaster, offer client.Offer) {
			select {
			case offers <- offer:
			case <-ctx.Done():
			}
		},
		Serve: func(ctx context.Context, master *client.ElectedMaster) error { return serve(ctx, master, offers, out) },
	})
}

func serve(ctx context.Context, master *client.ElectedMaster, offers <-chan client.Offer, out io.Writer) error {
	machine, task := resources.MustParse("cpus:4;mem:4096"), resources.MustParse("cpus:1;mem:512")
	for _, command := range []allocator.Command{
		allocator.AddAgent{Agent: "example-1", Total: machine},
		allocator.AddAgent{Agent: "example-2", Total: machine},
		allocator.AddFramework{Framework: "example", Roles: []string{"example"}},
	} {
		if _, err := master.Do(ctx, command); err != nil {
			return err
		}
	}
	for launched := 0; launched < 5; {
		var offer client.Offer
		select {
		case offer = <-offers:
		case <-ctx.Done():
			return ctx.Err()
		}
		answer := allocator.Accept{Framework: offer.Framework, Offers: []string{offer.ID}, RefuseSeconds: 5}
		for left := offer.Resources; left.Contains(task) && launched+len(answer.Use) < 5; left = left.Sub(task) {
			answer.Use = append(answer.Use, allocator.Launch{Executor: fmt.Sprint("task-", launched+len(answer.Use)+1), Resources: task})
		}
		if _, err := master.Accept(ctx, answer); errors.Is(err, allocator.CodeOfferGone) {
			continue // It was rescinded on its way here.
		} else if err != nil {
			return err
		}
		// Allot has committed the answer, so the tasks can go to their agent.
		for _, launch := range answer.Use {
			fmt.Fprintf(out, "%s runs on %s with %v\n", launch.Executor, offer.Agent.Hostname, launch.Resources)
		}
		launched += len(answer.Use)
	}
	_, err := master.Suppress(ctx, allocator.Suppress{Framework: "example"})
	return err
}
