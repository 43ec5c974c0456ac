package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/trace"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print a cluster's state as commands",
		Long: `Print the commands that rebuild a cluster as it is at one moment, for "allot
replay", "allot simulate" or "allot submit": its settings, weights, quotas,
frameworks, agents, allocations and the requests that wait. What commands cannot
rebuild, such as offers, is said on standard error. For a backup, use "allot
snapshot save".`,
		Example: `  allot export > cluster.jsonl
  (cat cluster.jsonl
   echo '{"op": "set_quota", "role": "batch", "limits": {"cpus": 2}}'
   echo '{"op": "allocate"}') | allot replay -`,
		Args: arguments(cobra.NoArgs),
	}
	stale := cmd.Flags().Bool("stale", false, "take any node's word, which may be behind; works without a quorum")
	return remoteCommand(cmd, func(r remote, _ []string) error {
		var options []client.ReadOption
		if *stale {
			options = append(options, client.Stale())
		}
		var state client.State
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			state, err = r.State(ctx, options...)
			return err
		}); err != nil {
			return err
		}
		script := trace.NewScript()
		for _, command := range slices.Concat(exportPolicy(state), exportFrameworks(state.Frameworks), exportAgents(flattenMembers(state)), exportRequests(state)) {
			if err := script.Add(command); err != nil {
				return fmt.Errorf("the state cannot be written as commands: %s: %w", command.Op(), err)
			}
		}
		printNotes(cmd, notExported(state))
		return script.Print(cmd.OutOrStdout())
	})
}

// exportPolicy relies on roles coming by name: with parents first, no quota breaks the sum rule on the way.
func exportPolicy(state client.State) []allocator.Command {
	commands := []allocator.Command{state.Settings}
	if state.Allowlist != nil {
		commands = append(commands, allocator.SetAllowlist{Hostnames: state.Allowlist})
	}
	if state.Paused {
		commands = append(commands, allocator.Pause{})
	}
	for _, r := range state.Roles {
		if r.Weight != 1 {
			commands = append(commands, allocator.SetWeights{Weights: map[string]float64{r.Role: r.Weight}})
		}
		if len(r.Guarantees)+len(r.Limits) > 0 {
			commands = append(commands, allocator.SetQuota{Role: r.Role, Guarantees: r.Guarantees, Limits: r.Limits})
		}
	}
	return commands
}

// onlyNamed reports whether a framework is known only from the holdings that agents reported.
// Exporting those holdings brings it back as it is.
func onlyNamed(f allocator.Framework) bool {
	return f.State == allocator.Recovering && len(f.Roles) == 0
}

func exportFrameworks(frameworks []allocator.Framework) (commands []allocator.Command) {
	for _, f := range frameworks {
		if !onlyNamed(f) {
			commands = append(commands, allocator.AddFramework{
				Framework: f.Framework, Roles: f.Roles, Capabilities: f.Capabilities, Suppressed: f.Suppressed,
				MinAllocatable: f.MinAllocatable, Constraints: f.Constraints, RefinedReservations: f.RefinedReservations, Active: &f.Active,
			})
		}
	}
	return commands
}

func exportAgents(agents []allocator.Agent) (commands []allocator.Command) {
	for _, a := range agents {
		for i := range a.Allocated {
			a.Allocated[i].Agent = ""
		}
		// An agent that was declared gone without ever being added has no hostname.
		if a.Hostname != "" {
			commands = append(commands, exportAgent(a)...)
		}
		if a.State == allocator.Unreachable || a.State == allocator.Gone {
			commands = append(commands, allocator.RemoveAgent{Agent: a.Agent, Gone: a.State == allocator.Gone})
		}
	}
	return commands
}

// exportAgent gives what operators have set as commands of its own, so that it is an operator's again once it is submitted.
func exportAgent(a allocator.Agent) []allocator.Command {
	// The estimate follows from the settings, and would count twice as part of the total.
	add := allocator.AddAgent{
		Agent: a.Agent, Total: a.Total.Sub(a.Estimate), Hostname: a.Hostname, Attributes: a.Attributes,
		Region: a.Region, Zone: a.Zone, Unavailability: a.Unavailability, Active: new(a.Active || a.DeactivatedByOperator), Used: a.Allocated,
	}
	var settings []allocator.Command
	if a.DeactivatedByOperator {
		settings = append(settings, allocator.DeactivateAgent{Agent: a.Agent})
	}
	if a.UnavailabilityByOperator {
		add.Unavailability, settings = nil, append(settings, allocator.SetUnavailability{Agent: a.Agent, Unavailability: a.Unavailability})
	}
	if a.Drain != nil {
		settings = append(settings, allocator.DrainAgent{Agent: a.Agent, DeadlineSeconds: a.Drain.SecondsLeft, Reason: a.Drain.Reason})
	}
	return append([]allocator.Command{add}, settings...)
}

func notExported(state client.State) (notes []string) {
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	anyAgent := func(is func(allocator.Agent) bool) bool { return slices.ContainsFunc(state.Agents, is) }
	estimator := state.Settings.Oversubscription.Estimator
	note(len(state.Offers) > 0, "outstanding offers are left out, so what they hold is free for the first cycle")
	note(anyAgent(func(a allocator.Agent) bool { return a.ResourceVersion > a.ConfirmedVersion || a.Overdrawn }),
		"pending and failed operations are left out; agents have the totals that the cluster now counts")
	note(anyAgent(func(a allocator.Agent) bool { return a.State == allocator.Recovering }) ||
		slices.ContainsFunc(state.Frameworks, func(f allocator.Framework) bool { return f.State == allocator.Recovering && !onlyNamed(f) }),
		"agents and frameworks that have yet to return to a new master are written as registered")
	note(estimator == allocator.EstimatorSlack || estimator == allocator.EstimatorExternal,
		"usage samples are left out, and so is what is lent because of them")
	note(slices.ContainsFunc(state.Requests, func(r allocator.Request) bool { return r.Running > 0 }),
		"members that run are written as plain allocations, which stay until a command releases them")
	note(len(evictedMembers(state.Evictions)) > 0, "evicted members are written as if they had been released")
	note(slices.ContainsFunc(state.Requests, func(r allocator.Request) bool {
		return r.Waiting > 0 && !subscribes(state.Frameworks, r.Framework, r.Role)
	}), "requests under a role that their framework has left are left out")
	note(state.Paused, `cycles are paused, so a replay makes no offers before {"op": "resume"}`)
	return notes
}
