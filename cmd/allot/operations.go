package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func operationsCommand() *cobra.Command {
	return listing[allocator.Operation]{
		name: "operations", short: "List operations, and what the pending ones wait for",
		example: "  allot operations --state PENDING\n  allot operations --framework db --json",
		filters: []string{"agent", "framework", "role", "id", "state"},
		list:    (*client.Client).Operations,
		header:  []string{"ID", "TYPE", "STATE", "FRAMEWORK", "ROLE", "AGENT", "VERSION", "DETAILS"},
		row: func(op allocator.Operation) []string {
			typ, version, details := "", strconv.FormatUint(op.ResourceVersion, 10), op.Message
			if op.Operation != nil {
				bag, _ := resources.New(op.Operation.Resources...) // The cluster has checked them.
				typ, details = string(op.Operation.Type), strings.TrimSpace(bag.String()+" "+details)
			} else if op.Agent == "" {
				typ, version, details = "unreserve role", "", strings.Join(append(describeWaits(op), op.Message), "; ")
			}
			return []string{op.ID, typ, string(op.State), op.Framework, op.Role, op.Agent, version, strings.TrimSuffix(details, "; ")}
		},
	}.command()
}

// describeWaits describes what an unreserve is waiting for.
func describeWaits(op allocator.Operation) (reasons []string) {
	note := func(label string, items []string) {
		const shown = 3
		if more := len(items) - shown; more > 0 {
			items = append(items[:shown:shown], fmt.Sprintf("and %d more", more))
		}
		if len(items) > 0 {
			reasons = append(reasons, label+" "+strings.Join(items, ", "))
		}
	}
	where := func(list []allocator.Reservation) (items []string) {
		for _, r := range list {
			items = append(items, fmt.Sprintf("%v on %s", r.Resources, r.Agent))
		}
		return items
	}
	note("not yet confirmed by", op.Unconfirmed)
	note("in use:", where(op.InUse))
	note("blocked by the volume", where(op.Blocking))
	note("on a provider that is away:", where(op.Away))
	var failures []string
	for _, f := range op.Failing {
		failures = append(failures, strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", f.Agent, count(f.Failures, "time"), f.Message), ": "))
	}
	note("being tried again, having failed on", failures)
	return reasons
}

// reservationFlags are those that describe a dynamic reservation, and whether to wait for agents.
type reservationFlags struct {
	role, agent, principal string
	labels                 []string
	wait                   bool
}

func (f *reservationFlags) add(cmd *cobra.Command, agentUsage string) {
	cmd.Flags().StringVar(&f.role, "role", "", "the reservation's `role` (required)")
	cmd.Flags().StringVar(&f.agent, "agent", "", agentUsage)
	cmd.Flags().StringVar(&f.principal, "principal", "", "the reservation's `principal`")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "a label of the reservation, as `key=value`; may be repeated")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait until the agents have confirmed; without --timeout, for as long as it takes")
}

func (f *reservationFlags) reservation(cmd *cobra.Command) (r resources.Reservation, err error) {
	r.Role = f.role
	if cmd.Flags().Changed("principal") {
		r.Principal = &f.principal
	}
	// An empty variable in a script must not widen what is meant.
	if cmd.Flags().Changed("agent") && f.agent == "" {
		return r, errors.New("agent: the ID is empty")
	}
	for _, label := range f.labels {
		key, value, _ := strings.Cut(label, "=")
		if key == "" {
			return r, fmt.Errorf("label: %q is not key=value", label)
		}
		if r.Labels == nil {
			r.Labels = &resources.Labels{}
		}
		r.Labels.Labels = append(r.Labels.Labels, resources.Label{Key: key, Value: value})
	}
	return r, nil
}

func reserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reserve RESOURCES --role ROLE --agent AGENT",
		Short: "Reserve some of an agent's resources to a role",
		Long: `Reserve resources that are not allocated, rescinding any offers in the way. It
takes effect at once, and the master then delivers it to the agent.`,
		Example: "  allot reserve 'cpus:2;mem:1024' --role db --agent a1 --label owner=ops",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	var flags reservationFlags
	flags.add(cmd, "the `agent` (required)")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("role"), cmd.MarkFlagRequired("agent")))
	return remoteCommand(cmd, func(r remote, args []string) error {
		reservation, err := flags.reservation(cmd)
		if err != nil {
			return err
		}
		bag, err := resources.Parse(resources.ExpandUnits(args[0]))
		if err != nil {
			return fmt.Errorf("resources: %w", err)
		}
		result, err := r.commit(cmd, allocator.Apply{Agent: flags.agent, Operations: []resources.Operation{resources.Reserve(bag, reservation)}, Rescind: true})
		if err != nil {
			return r.explainUnknownAgent(cmd.Context(), flags.agent, err)
		}
		id := result.Operations[0].ID
		say(cmd, "Reserved %v on %s to %s, as operation %s.", bag, flags.agent, flags.role, id)
		return r.follow(cmd, id, flags.wait)
	})
}

func unreserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unreserve (--role ROLE | --cancel ID)",
		Short: "Give up a role's dynamic reservations, on all agents or on one",
		Long: `Give up the dynamic reservations that match, on every agent that is not gone.
What is in use is unreserved the moment that it is free. Once this has returned
it cannot be lost, whatever fails. What an agent fails is tried again, until it
is done or --cancel ends it.

A persistent volume blocks the disk under it, unless --destroy-volumes is given.`,
		Example: "  allot reservations --orphaned\n  allot unreserve --role db --wait\n  allot unreserve --role db --agent a1 --label owner=ops",
		Args:    arguments(cobra.NoArgs),
	}
	var flags reservationFlags
	flags.add(cmd, "only on this `agent`")
	destroy := cmd.Flags().Bool("destroy-volumes", false, "destroy the volumes on the reservations, and their data")
	var cancel allocator.CancelUnreserve
	cmd.Flags().StringVar(&cancel.ID, "cancel", "", "end the pending unreserve that has this `ID`; what it has not reached stays reserved")
	cmd.Flags().BoolVar(&cancel.ProvidersGone, "providers-gone", false, "with --cancel: the providers that it waits for will not return")
	cmd.MarkFlagsOneRequired("role", "cancel")
	cmd.MarkFlagsMutuallyExclusive("role", "providers-gone")
	for _, name := range []string{"role", "agent", "principal", "label", "wait", "destroy-volumes"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", name)
	}
	return remoteCommand(cmd, func(r remote, _ []string) error {
		if cmd.Flags().Changed("cancel") {
			result, err := r.commit(cmd, cancel)
			if err == nil {
				say(cmd, "Operation %s has ended as %s.", result.ID, result.State)
			}
			return err
		}
		match, err := flags.reservation(cmd)
		if err != nil {
			return err
		}
		result, err := r.commit(cmd, allocator.Unreserve{
			Role: match.Role, Agent: flags.agent, Labels: match.Labels, Principal: match.Principal, DestroyVolumes: *destroy,
		})
		if err != nil {
			return r.explainUnknownAgent(cmd.Context(), flags.agent, err)
		}
		if result.State == allocator.OperationFinished {
			say(cmd, "No dynamic reservation of %s matches, so operation %s has FINISHED.", flags.role, result.ID)
			return nil
		}
		say(cmd, "Unreserving what %s has reserved, as operation %s.", flags.role, result.ID)
		return r.follow(cmd, result.ID, flags.wait)
	})
}

// follow says what an operator's operation is waiting for and, if asked, waits for its end.
func (r remote) follow(cmd *cobra.Command, id string, wait bool) error {
	var op allocator.Operation
	if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
		op, err = r.Operation(ctx, "", id)
		return err
	}); err != nil {
		return fmt.Errorf("operation %s stands, but cannot be followed: %w", id, err)
	}
	for _, reason := range describeWaits(op) {
		say(cmd, "  %s", reason)
	}
	if len(op.Blocking) > 0 {
		say(cmd, "A volume stays until someone destroys it. To do so, and lose its data, repeat this with --destroy-volumes.")
	}
	if !wait {
		say(cmd, `Follow it with "allot operations --id %s".`, id)
		return nil
	}
	ctx, cancel := r.waitContext(cmd)
	defer cancel()
	status, err := r.WaitOperation(ctx, "", id)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("operation %s has not ended within %v, and goes on; follow it with \"allot operations --id %[1]s\"", id, r.timeout)
	case err != nil:
		return fmt.Errorf("stopped waiting, and operation %s goes on: %w", id, err)
	case status.State != allocator.OperationFinished:
		return fmt.Errorf("operation %s ended as %s: %s", id, status.State, status.Message)
	}
	say(cmd, "Operation %s has FINISHED.", id)
	return nil
}

func recoveryCommand() *cobra.Command {
	decision := func(name, short, done string) *cobra.Command {
		cmd := &cobra.Command{Use: name, Short: short, Example: "  allot agents --state recovering\n  allot recovery " + name, Args: arguments(cobra.NoArgs)}
		return remoteCommand(cmd, func(r remote, _ []string) error { return r.write(cmd, allocator.ResolveRecovery{Decision: name}, done) })
	}
	return parentCommand("recovery", "Decide about agents that have not returned to a new master",
		decision("remove", "Remove the missing agents now, however many they are", "The missing agents are being removed. They may still return."),
		decision("wait", "Give the missing agents the whole timeout again", "The missing agents have the whole timeout again."),
	)
}
