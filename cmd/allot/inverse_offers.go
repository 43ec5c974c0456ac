package main

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

func inverseOffersCommand() (cmd *cobra.Command) {
	cmd = listing[allocator.InverseOffer]{
		name: "inverse-offers", short: "List the frameworks that have been asked to leave agents",
		long: `List inverse offers, which ask a framework to leave an agent that is draining or
has a maintenance window. Those that are outstanding come first, and then those
that are answered. ANSWER is the framework's last one.`,
		example: "  allot inverse-offers\n  allot inverse-offers --agent a17 --state outstanding",
		filters: []string{"agent", "framework", "state"},
		list: func(c *client.Client, ctx context.Context, options ...client.ReadOption) iter.Seq2[allocator.InverseOffer, error] {
			if cmd.Flags().Changed("state") {
				return c.InverseOffers(ctx, options...)
			}
			return inverseOffersInAnyState(ctx, c, options...)
		},
		header: []string{"AGENT", "FRAMEWORK", "STATE", "ANSWER", "START", "END"},
		row: func(o allocator.InverseOffer) []string {
			start, end := windowTimes(o.Unavailability)
			return []string{o.Agent, o.Framework, o.State, o.Status, start, end}
		},
	}.command()
	return cmd
}

// inverseOffersInAnyState joins two lists, since the API gives one state at a time.
func inverseOffersInAnyState(ctx context.Context, c *client.Client, options ...client.ReadOption) iter.Seq2[allocator.InverseOffer, error] {
	return func(yield func(allocator.InverseOffer, error) bool) {
		for _, state := range []string{"outstanding", "answered"} {
			for offer, err := range c.InverseOffers(ctx, append(slices.Clip(options), client.ByState(state))...) {
				if !yield(offer, err) || err != nil {
					return
				}
			}
		}
	}
}
