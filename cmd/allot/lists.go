package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

// A listing is a command that prints one of the cluster's lists.
type listing[T any] struct {
	name, short, long, example string
	filters                    []string
	switches                   []string
	list                       func(*client.Client, context.Context, ...client.ReadOption) iter.Seq2[T, error]
	header                     []string
	row                        func(T) []string
	// moreHeader names the columns that flags have added to the rows.
	moreHeader func() []string
	// keep may leave out items that the cluster cannot filter.
	keep func(T) bool
	// act may do something with the items in place of printing them.
	act func(*cobra.Command, remote, []T) (acted bool, err error)
}

var filters = map[string]func(string) client.ReadOption{
	"agent": client.ByAgent, "framework": client.ByFramework, "role": client.UnderRole, "state": client.ByState[string], "id": client.ByID,
	"request": client.ByRequest,
}

var switches = map[string]struct {
	usage  string
	option client.ReadOption
}{
	"orphaned":    {"show only those whose role has no framework", client.Orphaned()},
	"resurrected": {"show only what a Mesos master had unreserved, and an agent has brought back", client.Resurrected()},
}

func (l listing[T]) command() *cobra.Command {
	cmd := &cobra.Command{Use: l.name, Short: l.short, Long: l.long, Example: l.example, Args: arguments(cobra.NoArgs)}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array, with every detail")
	stale := cmd.Flags().Bool("stale", false, "take any node's word, which may be behind; works without a quorum")
	for _, name := range l.switches {
		cmd.Flags().Bool(name, false, switches[name].usage)
	}
	values := map[string]*string{}
	for _, name := range l.filters {
		usage := "show only those with this `" + name + "`"
		if name == "role" {
			usage += " or one below it"
		}
		values[name] = cmd.Flags().String(name, "", usage)
	}
	return remoteCommand(cmd, func(r remote, _ []string) error {
		var options []client.ReadOption
		if *stale {
			options = append(options, client.Stale())
		}
		if agent := values["agent"]; agent != nil {
			if err := r.refuseHostname(cmd.Context(), *agent, options...); err != nil {
				return err
			}
		}
		for name, value := range values {
			options = append(options, filters[name](*value))
		}
		for _, name := range l.switches {
			if on, _ := cmd.Flags().GetBool(name); on {
				options = append(options, switches[name].option)
			}
		}
		var items []T
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			items, err = client.Collect(l.list(r.Client, ctx, options...))
			return err
		}); err != nil {
			return err
		}
		if l.keep != nil {
			items = slices.DeleteFunc(items, func(item T) bool { return !l.keep(item) })
		}
		if l.act != nil {
			if acted, err := l.act(cmd, r, items); acted {
				return err
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), items)
		}
		rows := make([][]string, len(items))
		for i, item := range items {
			rows[i] = l.row(item)
		}
		header := l.header
		if l.moreHeader != nil {
			header = slices.Concat(header, l.moreHeader())
		}
		return printTable(cmd.OutOrStdout(), header, rows)
	})
}

func summarizeHoldings(allocated []allocator.Holding, offered []allocator.Offer) []string {
	var used, pending resources.Bag
	for _, h := range allocated {
		used = used.Add(h.Resources)
	}
	for _, o := range offered {
		pending = pending.Add(o.Resources)
	}
	return []string{summarize(used), summarize(pending)}
}

func agentsCommand() *cobra.Command {
	var passes func(allocator.Agent) bool
	var attributes, draining bool
	cmd := listing[allocator.Agent]{
		name: "agents", short: "List agents",
		long: "List agents. FREE is what is neither allocated nor offered.",
		example: `  allot agents
  allot agents --where rack=r4 --attributes
  allot agents --state unreachable --json`,
		filters: []string{"agent", "state", "framework", "role"},
		list:    (*client.Client).Agents,
		keep:    func(a allocator.Agent) bool { return passes(a) && (!draining || a.Drain != nil) },
		header:  []string{"AGENT", "HOSTNAME", "STATE", "ACTIVE", "TOTAL", "ALLOCATED", "OFFERED", "FREE"},
		row: func(a allocator.Agent) []string {
			about := []string{a.Agent, a.Hostname, agentState(a), yesNo(a.Active), summarize(a.Total)}
			row := slices.Concat(about, summarizeHoldings(a.Allocated, a.Offered), []string{summarize(freeOn(a))})
			if attributes {
				row = append(row, a.Region, a.Zone, formatAttributes(a.Attributes))
			}
			return row
		},
		moreHeader: func() []string {
			if attributes {
				return []string{"REGION", "ZONE", "ATTRIBUTES"}
			}
			return nil
		},
	}.command()
	cmd.Flags().BoolVar(&attributes, "attributes", false, "also show regions, zones and attributes")
	cmd.Flags().BoolVar(&draining, "draining", false, "show only those that are draining")
	where := whereFlag(cmd, "show only")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		tests, err := where()
		if err == nil {
			passes, err = allocator.MatchAgents(tests)
		}
		return err
	}
	return cmd
}

func frameworksCommand() *cobra.Command {
	return listing[allocator.Framework]{
		name: "frameworks", short: "List frameworks", example: "  allot frameworks\n  allot frameworks --role web",
		filters: []string{"framework", "state", "agent", "role"},
		list:    (*client.Client).Frameworks,
		header:  []string{"FRAMEWORK", "STATE", "ACTIVE", "ROLES", "SUPPRESSED", "ALLOCATED", "OFFERED"},
		row: func(f allocator.Framework) []string {
			about := []string{f.Framework, string(f.State), yesNo(f.Active), strings.Join(f.Roles, ","), strings.Join(f.Suppressed, ",")}
			return slices.Concat(about, summarizeHoldings(f.Allocated, f.Offered))
		},
	}.command()
}

func rolesCommand() *cobra.Command {
	return listing[allocator.Role]{
		name: "roles", short: "List roles, with their shares, quotas, and what they borrow, lend and wait for", example: "  allot roles",
		long: `List roles. Amounts include a role's descendants.

  HELD      What is offered or allocated.
  USED      What counts against the quota: all that is reserved, and what is
            held that is neither reserved nor revocable.
  BORROWED  What preemptible members hold beyond the guarantees, of the
            resources that some role is guaranteed.
  LENT      The part of an unmet guarantee that borrowers have.
  WAITING   What the members that wait ask for.

ALLOCATED and OFFERED are the two parts of HELD.`,
		filters: []string{"role", "framework"},
		list:    (*client.Client).Roles,
		header:  []string{"ROLE", "WEIGHT", "SHARE", "FRAMEWORKS", "GUARANTEES", "LIMITS", "HELD", "RESERVED", "USED", "BORROWED", "LENT", "WAITING", "ALLOCATED", "OFFERED"},
		row: func(r allocator.Role) []string {
			return []string{
				r.Role, formatNumber(r.Weight), fmt.Sprintf("%.1f%%", 100*r.Share), strconv.Itoa(r.Frameworks),
				formatQuota(r, r.Guarantees), formatQuota(r, r.Limits), formatQuantities(r.Held), formatQuantities(r.Reserved),
				formatQuantities(r.Consumed), formatQuantities(r.Borrowed), formatQuantities(r.Lent), formatQuantities(r.Waiting),
				formatQuantities(r.Allocated), formatQuantities(r.Offered),
			}
		},
	}.command()
}

func offersCommand() *cobra.Command {
	return listing[allocator.Offer]{
		name: "offers", short: "List outstanding offers", example: "  allot offers --framework web",
		filters: []string{"agent", "framework", "role"},
		list:    (*client.Client).Offers,
		header:  []string{"ID", "FRAMEWORK", "ROLE", "AGENT", "RESOURCES", "AGE"},
		row: func(o allocator.Offer) []string {
			return []string{o.ID, o.Framework, o.Role, o.Agent, o.Resources.String(), formatSeconds(o.AgeSeconds)}
		},
	}.command()
}
