package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

// write commits one command and then prints a line.
func (r remote) write(cmd *cobra.Command, command allocator.Command, done string) error {
	_, err := r.commit(cmd, command)
	if err == nil {
		say(cmd, "%s", done)
	}
	return err
}

func (r remote) commit(cmd *cobra.Command, command allocator.Command) (result client.Result, err error) {
	// A malformed command needs no cluster to tell it so.
	if _, err := (allocator.Envelope{Command: command}).MarshalJSON(); err != nil {
		return result, err
	}
	err = r.inSession(cmd.Context(), func(session *client.Session) error {
		return r.within(cmd.Context(), func(ctx context.Context) (err error) {
			result, err = session.Do(ctx, command)
			return err
		})
	})
	return result, err
}

func quotaCommand() *cobra.Command {
	set := &cobra.Command{
		Use:     "set ROLE",
		Short:   "Replace a role's guarantees and limits",
		Long:    "Replace a role's guarantees and limits, both at once: what is left out is removed.\nmem and disk are in MiB.",
		Example: "  allot quota set web --guarantees cpus:4,mem:4096 --limits cpus:16",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	guarantees, limits := quantitiesFlag{}, quantitiesFlag{}
	set.Flags().Var(guarantees, "guarantees", "what to hold back for the role, such as cpus:4,mem:4096")
	set.Flags().Var(limits, "limits", "the most that the role is offered")
	remoteCommand(set, func(r remote, args []string) error {
		if len(guarantees)+len(limits) == 0 {
			return errors.New(`give --guarantees, --limits or both; "allot quota remove" removes a quota`)
		}
		return r.write(set, allocator.SetQuota{Role: args[0], Guarantees: guarantees, Limits: limits},
			fmt.Sprintf("Role %s has guarantees [%s] and limits [%s].", args[0], guarantees, limits))
	})

	remove := &cobra.Command{Use: "remove ROLE", Short: "Remove a role's quota", Example: "  allot quota remove web", Args: arguments(cobra.ExactArgs(1))}
	remoteCommand(remove, func(r remote, args []string) error {
		return r.write(remove, allocator.SetQuota{Role: args[0]}, fmt.Sprintf("Role %s has no quota.", args[0]))
	})
	return parentCommand("quota", `Set or remove a role's quota ("allot roles" shows them)`, set, remove)
}

// quantitiesFlag reads name:number pairs. It takes commas too, since a shell ends a command at a semicolon.
type quantitiesFlag map[string]float64

func (q quantitiesFlag) String() string { return formatQuantities(q) }
func (q quantitiesFlag) Type() string   { return "quantities" }

func (q quantitiesFlag) Set(text string) error {
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		name, number, _ := strings.Cut(piece, ":")
		name = strings.TrimSpace(name)
		amount, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil {
			return fmt.Errorf("%q is not a name and a number, such as cpus:4", piece)
		}
		if amount > 0 && amount < 0.001 {
			return fmt.Errorf("%q is below the least amount, 0.001", piece)
		}
		if _, repeated := q[name]; repeated {
			return fmt.Errorf("%q is given twice", name)
		}
		q[name] = amount
	}
	return nil
}

func weightCommand() *cobra.Command {
	set := &cobra.Command{
		Use:     "set ROLE WEIGHT",
		Short:   "Set a role's weight among its siblings",
		Long:    "Set a role's weight. A role of weight 2 gets twice the share of a sibling of weight 1, the default.",
		Example: "  allot weight set web 2.5",
		Args:    arguments(cobra.ExactArgs(2)),
	}
	set.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if _, notNumber := strconv.ParseFloat(unknown.GetSpecifiedShortnames(), 64); notNumber == nil {
				return errors.New("weight: it must be a number above 0")
			}
		}
		return usageError(cmd, err)
	})
	remoteCommand(set, func(r remote, args []string) error {
		weight, err := strconv.ParseFloat(args[1], 64)
		if err != nil {
			return fmt.Errorf("weight: %q is not a number", args[1])
		}
		return r.write(set, allocator.SetWeights{Weights: map[string]float64{args[0]: weight}}, fmt.Sprintf("Role %s has weight %v.", args[0], weight))
	})
	return parentCommand("weight", `Set a role's weight ("allot roles" shows them)`, set)
}

func agentCommand() *cobra.Command {
	remove := &cobra.Command{
		Use:     "remove AGENT",
		Short:   "Take an agent out of the cluster, with all that is held on it",
		Long:    "Take an agent out of the cluster. It is unreachable, and may return, unless it is --gone.",
		Example: "  allot agent remove a17\n  allot agent remove a17 --gone",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	gone := remove.Flags().Bool("gone", false, "bar the agent from returning under this ID")
	remoteCommand(remove, func(r remote, args []string) error {
		id := args[0]
		done := "Agent " + id + " is removed, and may return."
		err := r.within(remove.Context(), func(ctx context.Context) error {
			agent, err := r.Agent(ctx, id)
			*gone = *gone || agent.State == allocator.Gone
			return err
		})
		switch known := err == nil; {
		case !known && !errors.Is(err, allocator.CodeNotFound):
			return err
		case known && *gone:
			done = "Agent " + id + " is gone."
		case *gone:
			done = "Agent " + id + " was not known, and is now barred."
		case !known:
			done = "Agent " + id + " is not known, so there was nothing to remove."
		}
		return r.write(remove, allocator.RemoveAgent{Agent: id, Gone: *gone}, done)
	})
	return parentCommand("agent", `Remove an agent ("allot agents" lists them)`, remove)
}
