package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/resemble"
)

func quotaCommand() *cobra.Command {
	set := &cobra.Command{
		Use:     "set ROLE",
		Short:   "Change a role's guarantees and limits",
		Long:    "Change the guarantees and limits that are given, and keep the rest. The amount \"none\" removes one.\nmem and disk are in MiB, unless they have a unit such as Gi.",
		Example: "  allot quota set web --guarantees cpus:4,mem:4Gi --limits cpus:16\n  allot quota set web --limits cpus:none",
		Args:    arguments(cobra.ExactArgs(1)),
	}
	guarantees, limits := quantitiesFlag{}, quantitiesFlag{}
	set.Flags().Var(guarantees, "guarantees", "what to hold back for the role, such as cpus:4,mem:4096")
	set.Flags().Var(limits, "limits", "the most that the role is offered")
	remoteCommand(set, func(r remote, args []string) error {
		if len(guarantees)+len(limits) == 0 {
			return errors.New(`give --guarantees, --limits or both; "allot quota remove" removes a quota`)
		}
		return r.changeQuota(set, func(was allocator.SetQuota) (allocator.SetQuota, error) {
			is := allocator.SetQuota{Role: args[0], Guarantees: guarantees.over(was.Guarantees), Limits: limits.over(was.Limits)}
			return is, cmp.Or(guarantees.checkRemovals(was.Guarantees), limits.checkRemovals(was.Limits))
		})
	})

	remove := &cobra.Command{Use: "remove ROLE", Short: "Remove a role's quota", Example: "  allot quota remove web", Args: arguments(cobra.ExactArgs(1))}
	remoteCommand(remove, func(r remote, args []string) error {
		return r.changeQuota(remove, func(allocator.SetQuota) (allocator.SetQuota, error) { return allocator.SetQuota{Role: args[0]}, nil })
	})
	return parentCommand("quota", `Set or remove a role's quota ("allot roles" shows them)`, set, remove)
}

// changeQuota reads a quota, writes what follows from it, and prints both.
func (r remote) changeQuota(cmd *cobra.Command, change func(was allocator.SetQuota) (allocator.SetQuota, error)) error {
	given, _ := change(allocator.SetQuota{}) // Only an earlier quota can make it fail.
	if err := checkForm(given); err != nil {
		return err
	}
	was, err := r.readRole(cmd.Context(), given.Role)
	if err != nil {
		return err
	}
	next, err := change(allocator.SetQuota{Role: given.Role, Guarantees: was.Guarantees, Limits: was.Limits})
	if err != nil {
		return err
	}
	if _, err := r.commit(cmd, next); err != nil {
		return err
	}
	is, err := r.readRole(cmd.Context(), given.Role)
	if err != nil {
		return fmt.Errorf("the quota is changed, but cannot be read back: %w", err)
	}
	say(cmd, "Role %s had %s.", given.Role, describeQuota(was))
	say(cmd, "Role %s has %s.", given.Role, describeQuota(is))
	return nil
}

// readRole returns the zero value for a role that has no record.
func (r remote) readRole(ctx context.Context, name string) (role allocator.Role, err error) {
	err = r.within(ctx, func(ctx context.Context) error {
		for found, err := range r.Roles(ctx, client.ByID(name)) {
			role = found
			return err
		}
		return nil
	})
	return role, err
}

func describeQuota(r allocator.Role) string {
	if len(r.Guarantees)+len(r.Limits) == 0 {
		return "no quota"
	}
	return fmt.Sprintf("guarantees [%s] and limits [%s]", formatQuota(r, r.Guarantees), formatQuota(r, r.Limits))
}

// formatQuota gives a role's guarantees or limits, and marks the resources that no agent has.
func formatQuota(r allocator.Role, amounts map[string]float64) string {
	var pieces []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		piece := name + ":" + formatNumber(amounts[name])
		if slices.Contains(r.UnknownResources, name) {
			piece += " (no agent has it)"
		}
		pieces = append(pieces, piece)
	}
	return strings.Join(pieces, ";")
}

// quantitiesFlag reads name:number pairs, and has nil for name:none. It takes commas too, since a shell ends a command at a semicolon.
type quantitiesFlag map[string]*float64

func (q quantitiesFlag) String() string { return formatQuantities(q.over(nil)) }
func (q quantitiesFlag) Type() string   { return "quantities" }

func (q quantitiesFlag) Set(text string) error {
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		name, number, _ := strings.Cut(resources.ExpandUnits(piece), ":")
		name, number = strings.TrimSpace(name), strings.TrimSpace(number)
		if _, repeated := q[name]; repeated {
			return fmt.Errorf("%q is given twice", name)
		}
		if number == "none" {
			q[name] = nil
			continue
		}
		amount, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return fmt.Errorf("%q is not a name and a number, such as cpus:4, cpus:500m or mem:4Gi", piece)
		}
		if amount > 0 && amount < 0.001 {
			return fmt.Errorf("%q is below the least amount, 0.001", piece)
		}
		q[name] = &amount
	}
	return nil
}

// over returns some amounts with the flag's changes.
func (q quantitiesFlag) over(was map[string]float64) map[string]float64 {
	is := map[string]float64{}
	maps.Copy(is, was)
	for name, amount := range q {
		if delete(is, name); amount != nil {
			is[name] = *amount
		}
	}
	return is
}

// checkRemovals fails if an amount to remove is not there, and its name is like one that is.
func (q quantitiesFlag) checkRemovals(was map[string]float64) error {
	var names resemble.Names
	for _, name := range slices.Sorted(maps.Keys(was)) {
		names.Add(name)
	}
	for _, name := range slices.Sorted(maps.Keys(q)) {
		if _, present := was[name]; q[name] == nil && !present && names.Like(name) != "" {
			return fmt.Errorf("the quota has no %q to remove; did you mean %q?", name, names.Like(name))
		}
	}
	return nil
}
