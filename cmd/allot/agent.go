package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
)

func agentCommand() *cobra.Command {
	return parentCommand("agent", `Show, drain, deactivate or remove agents ("allot agents" lists them)`,
		agentShowCommand(), drainCommand(), undrainCommand(), deactivateCommand(), activateCommand(), agentRemoveCommand())
}

func deactivateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deactivate (AGENT... | --where TEST)",
		Short: "Keep new work off agents, and leave alone what runs there",
		Long: `Stop offers and placements on agents, until "allot agent activate". Offers that
are outstanding stay, and nobody is asked to leave.`,
		Example: "  allot agent deactivate a17",
	}
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		changes := make([]agentChange, len(agents))
		for i, a := range agents {
			changes[i] = agentChange{a.Agent, allocator.DeactivateAgent{Agent: a.Agent}, "Agent " + a.Agent + " is deactivated."}
		}
		return r.changeAgents(cmd, changes)
	})
}

func activateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "activate (AGENT... | --where TEST)",
		Short: `Undo "allot agent deactivate"`,
		Long: `Undo "allot agent deactivate". An agent that no operator has deactivated is
activated even if its master has deactivated it. A drain stays.`,
		Example: "  allot agent activate a17",
	}
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		var changes []agentChange
		for _, a := range agents {
			done := "Agent " + a.Agent + " is active."
			switch {
			case a.DeactivatedByOperator:
				done = "Agent " + a.Agent + " is no longer deactivated by an operator."
			case a.State == allocator.Unreachable:
				say(cmd, "Agent %s is unreachable, and no operator has deactivated it.", a.Agent)
				continue
			}
			if a.Drain != nil {
				done += " It is still draining."
			}
			changes = append(changes, agentChange{a.Agent, allocator.ActivateAgent{Agent: a.Agent}, done})
		}
		return r.changeAgents(cmd, changes)
	})
}

func agentRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove AGENT",
		Short:   "Take an agent out of the cluster, with all that is held on it",
		Long:    "Take an agent out of the cluster. It is unreachable, and may return, unless it is --gone.",
		Example: "  allot agent remove a17\n  allot agent remove a17 --gone",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	gone := cmd.Flags().Bool("gone", false, "bar the agent from returning under this ID")
	return remoteCommand(cmd, func(r remote, args []string) error {
		id := args[0]
		done := "Agent " + id + " is removed, and may return."
		agent, err := r.agentByID(cmd.Context(), id)
		err = r.explainUnknownAgent(cmd.Context(), id, err)
		*gone = *gone || isGone(agent)
		switch known := err == nil; {
		case !known && !errors.Is(err, allocator.CodeNotFound):
			return err
		case known && *gone:
			done = "Agent " + id + " is gone."
		case *gone:
			if err := r.refuseMistyped(cmd.Context(), id); err != nil {
				return err
			}
			done = "Agent " + id + " was not known, and is now barred."
		case !known:
			done = "Agent " + id + " is not known, so there was nothing to remove."
		}
		return r.write(cmd, allocator.RemoveAgent{Agent: id, Gone: *gone}, done)
	})
}
