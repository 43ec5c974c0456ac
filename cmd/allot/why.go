package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why FRAMEWORK [REQUEST]",
		Short: "Explain why a framework gets no offers, or what a request waits for",
		Long: `Run a cycle that changes nothing, and say for how many agents each cause keeps
the framework from an offer, and what would change that. Each agent counts
once under each of the framework's roles.

With a request, say what it waits for, who is ahead of it, and when it should
start if that is known. Say also who is evicted for it, and for whom its own
members last were.`,
		Example: `  allot why spark
  allot why spark --agent a1
  allot why train llm-7`,
		Args: arguments(cobra.RangeArgs(1, 2)),
	}
	agent := cmd.Flags().String("agent", "", "look only at the agent with this `ID`")
	role := cmd.Flags().String("role", "", "look only under this `role` and those below it")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	return remoteCommand(cmd, func(r remote, args []string) error {
		if len(args) == 2 {
			if cmd.Flags().Changed("agent") || cmd.Flags().Changed("role") {
				return usageError(cmd, errors.New("--agent and --role are for a framework's offers, and not for a request"))
			}
			return r.whyRequest(cmd, args[0], args[1], *asJSON)
		}
		if err := r.refuseHostname(cmd.Context(), *agent); err != nil {
			return err
		}
		var explanation allocator.Explanation
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			explanation, err = r.Why(ctx, args[0], client.ByAgent(*agent), client.UnderRole(*role))
			return err
		}); errors.Is(err, allocator.CodeNotFound) {
			return fmt.Errorf("%w\n\"allot frameworks\" and \"allot agents\" list the IDs and roles", err)
		} else if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), explanation)
		}
		printExplanation(cmd, explanation)
		return nil
	})
}

func printExplanation(cmd *cobra.Command, e allocator.Explanation) {
	for i, reason := range e.Reasons {
		switch {
		case i > 0 && reason.Role == e.Reasons[i-1].Role:
		case reason.Role == "":
			say(cmd, "Framework %s, on %s:", e.Framework, count(e.Agents, "agent"))
		default:
			if i > 0 {
				say(cmd, "")
			}
			say(cmd, "Framework %s under role %s, on %s:", e.Framework, reason.Role, count(e.Agents, "agent"))
		}
		examples := strings.Join(reason.Examples, ", ")
		if reason.Agents > len(reason.Examples) {
			examples += ", ..."
		}
		say(cmd, "")
		if reason.Agents > 0 {
			say(cmd, "  %s (%s)", count(reason.Agents, "agent"), examples)
		}
		say(cmd, "    %s", reason.Text)
		if reason.Remedy != "" {
			say(cmd, "    %s", reason.Remedy)
		}
	}
}

func (r remote) whyRequest(cmd *cobra.Command, framework, id string, asJSON bool) error {
	var explanation allocator.RequestExplanation
	if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
		explanation, err = r.WhyRequest(ctx, framework, id)
		return err
	}); errors.Is(err, allocator.CodeNotFound) {
		return fmt.Errorf("%w\n\"allot requests\" lists the IDs", err)
	} else if err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), explanation)
	}
	printRequestExplanation(cmd, explanation)
	return nil
}

func printRequestExplanation(cmd *cobra.Command, e allocator.RequestExplanation) {
	say(cmd, "Request %s of framework %s: %s, with %s to place.", e.Request, e.Framework, e.State, count(e.Waiting, "member"))
	if p := e.Preempted; p != nil {
		say(cmd, "It last lost members %s ago, to %s, under the rule %q.", formatSeconds(p.AgeSeconds), describeRequester(p.For), p.Cause)
	}
	if e.Cause == allocator.WaitsForNothing {
		return
	}
	say(cmd, "")
	say(cmd, "  %s", e.Text)
	if e.Remedy != "" {
		say(cmd, "  %s", e.Remedy)
	}
	if e.Ahead > 0 {
		var names []string
		for _, other := range e.First {
			names = append(names, other.Framework+"/"+other.Request)
		}
		if e.Ahead > len(names) {
			names = append(names, "...")
		}
		say(cmd, "  It is behind %s (%s).", count(e.Ahead, "request"), strings.Join(names, ", "))
	}
	if e.StartsInSeconds != nil && e.Cause != allocator.WaitsForCycle {
		say(cmd, "  It should start within %s.", formatSeconds(*e.StartsInSeconds))
	}
	if e.Evicting > 0 {
		printVictims(cmd, e)
	}
}

func printVictims(cmd *cobra.Command, e allocator.RequestExplanation) {
	say(cmd, "")
	say(cmd, "  The master has yet to release %s evicted for it:", count(e.Evicting, "member"))
	for _, victim := range e.Victims {
		overdue := ""
		if victim.Overdue {
			overdue = ", overdue"
		}
		say(cmd, "    %s of %s/%s in role %s, on %s (%s, %s ago%s)",
			victim.Executor, victim.Framework, victim.Request, victim.Role, victim.Agent, victim.Cause, formatSeconds(victim.AgeSeconds), overdue)
	}
	if more := e.Evicting - len(e.Victims); more > 0 {
		say(cmd, "    and %d more, which \"allot evictions\" lists", more)
	}
}
