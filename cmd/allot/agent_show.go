package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func agentShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show AGENT",
		Short:   "Show one agent, given by ID or hostname, and what is held on it",
		Example: "  allot agent show a17\n  allot agent show web-1 --json",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object, with every detail")
	stale := cmd.Flags().Bool("stale", false, "take any node's word, which may be behind; works without a quorum")
	return remoteCommand(cmd, func(r remote, args []string) error {
		var options []client.ReadOption
		if *stale {
			options = append(options, client.Stale())
		}
		found, err := r.findAgents(cmd.Context(), args, options...)
		if err != nil {
			return err
		}
		agent := found[0]
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), agent)
		}
		var asked []allocator.InverseOffer
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			asked, err = client.Collect(inverseOffersInAnyState(ctx, r.Client, append(options, client.ByAgent(agent.Agent))...))
			return err
		}); err != nil {
			return err
		}
		printAgentFacts(cmd, agent, asked)
		if rows := holdingRows(agent); len(rows) > 0 {
			say(cmd, "")
			return printTable(cmd.OutOrStdout(), []string{"FRAMEWORK", "ROLE", "STATE", "EXECUTOR OR OFFER", "RESOURCES"}, rows)
		}
		return nil
	})
}

func printAgentFacts(cmd *cobra.Command, a allocator.Agent, asked []allocator.InverseOffer) {
	fact := func(name, value string) {
		if value != "" {
			say(cmd, "%-16s%s", name+":", value)
		}
	}
	fact("Agent", a.Agent)
	fact("Hostname", a.Hostname)
	fact("State", agentState(a))
	if a.DeactivatedByOperator {
		fact("Active", "no, deactivated by an operator")
	} else {
		fact("Active", yesNo(a.Active))
	}
	if drain := a.Drain; drain != nil {
		fact("Draining since", formatLocal(drain.Since))
		fact("Reason", drain.Reason)
		fact("Deadline", describeDeadline(*drain))
	}
	if a.Unavailability != nil {
		fact("Maintenance", fmt.Sprintf("%s (set by: %s)", describeWindow(*a.Unavailability), windowOwner(a)))
	}
	answers := make([]string, len(asked))
	for i, o := range asked {
		answers[i] = fmt.Sprintf("%s (%s)", o.Framework, cmp.Or(o.Status, o.State))
	}
	fact("Asked to leave", strings.Join(answers, ", "))
	fact("Region", a.Region)
	fact("Zone", a.Zone)
	fact("Attributes", formatAttributes(a.Attributes))
	fact("Total", a.Total.String())
	held := summarizeHoldings(a.Allocated, a.Offered)
	fact("Allocated", held[0])
	fact("Offered", held[1])
	fact("Free", freeOn(a).String())
}

func describeDeadline(drain allocator.Drain) string {
	switch {
	case drain.Deadline == nil || drain.SecondsLeft == nil:
		return "none"
	case *drain.SecondsLeft == 0:
		return formatLocal(*drain.Deadline) + ", which has passed"
	}
	return formatLocal(*drain.Deadline) + ", in " + formatSeconds(*drain.SecondsLeft)
}

func holdingRows(a allocator.Agent) (rows [][]string) {
	evicted := map[[3]string]string{}
	for _, e := range a.Evictions {
		evicted[[3]string{e.Framework, e.Role, e.Executor}] = "evicted (" + cmp.Or(string(e.Cause), "revocable") + ")"
	}
	for _, h := range a.Allocated {
		state := cmp.Or(evicted[[3]string{h.Framework, h.Role, h.Executor}], "allocated")
		rows = append(rows, []string{h.Framework, h.Role, state, h.Executor, h.Resources.String()})
	}
	for _, h := range a.Converting {
		rows = append(rows, []string{h.Framework, h.Role, "converting", "", h.Resources.String()})
	}
	for _, o := range a.Offered {
		rows = append(rows, []string{o.Framework, o.Role, "offered", o.ID, o.Resources.String()})
	}
	return rows
}

func agentState(a allocator.Agent) string {
	state := string(a.State)
	if a.Drain != nil {
		state += ", draining"
	}
	if a.Overdrawn {
		state += ", overdrawn"
	}
	return state
}

// freeOn is what is neither allocated nor offered. An agent that was removed has nothing.
func freeOn(a allocator.Agent) resources.Bag {
	if a.State == allocator.Unreachable || isGone(a) {
		return resources.Bag{}
	}
	return a.Available
}

func formatAttributes(attributes resources.Attributes) string {
	pieces := make([]string, len(attributes))
	for i, a := range attributes {
		pieces[i] = a.Name + ":" + a.ValueText()
	}
	return strings.Join(pieces, ";")
}
