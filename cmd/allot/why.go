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
		Use:   "why FRAMEWORK",
		Short: "Explain why a framework gets no offers, or no more",
		Long: `Run a cycle that changes nothing, and say for how many agents each cause keeps
the framework from an offer, and what would change that. Each agent counts
once under each of the framework's roles.`,
		Example: `  allot why spark
  allot why spark --agent a1`,
		Args: arguments(cobra.ExactArgs(1)),
	}
	agent := cmd.Flags().String("agent", "", "look only at the agent with this `ID`")
	role := cmd.Flags().String("role", "", "look only under this `role`")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	return remoteCommand(cmd, func(r remote, args []string) error {
		var explanation allocator.Explanation
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			explanation, err = r.Why(ctx, args[0], client.ByAgent(*agent), client.ByRole(*role))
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
