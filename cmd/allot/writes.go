package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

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

// checkForm refuses a malformed command, which needs no cluster to tell it so.
func checkForm(command allocator.Command) error {
	_, err := allocator.Envelope{Command: command}.MarshalJSON()
	return err
}

func (r remote) commit(cmd *cobra.Command, command allocator.Command) (result client.Result, err error) {
	if err := checkForm(command); err != nil {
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
