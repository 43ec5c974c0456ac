package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/api"
	"github.com/allot/allot/client"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List who changed a quota, weight, setting, drain or member, or removed an agent",
		Long: `List the record of changes, oldest first. BY is the name of the token, with its
role. A token gets a name from name=NAME at the end of its line in the nodes' file.`,
		Example: "  allot audit --since 24h\n  allot audit --kind quota --subject prod/web\n  allot audit --by alice --json",
		Args:    arguments(cobra.NoArgs),
	}
	kind := cmd.Flags().String("kind", "", "show only this `kind`: "+strings.Join(api.ChangeKinds, ", "))
	subject := cmd.Flags().String("subject", "", "show only changes to the role, setting, agent or member of this `name`")
	by := cmd.Flags().String("by", "", "show only changes made with a token of this `name`")
	since := cmd.Flags().String("since", "", "show only changes that are at most this old, such as 90m or 2d")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	stale := cmd.Flags().Bool("stale", false, "take any node's word, which may be behind; works without a quorum")
	return remoteCommand(cmd, func(r remote, _ []string) error {
		age, err := parseDuration(cmp.Or(*since, "0"))
		if err != nil {
			return fmt.Errorf("since: %w", err)
		}
		var options []client.ReadOption
		if *stale {
			options = append(options, client.Stale())
		}
		var changes []client.Change
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			changes, err = client.Collect(r.Audit(ctx, append(options, client.ByKind(*kind), client.BySubject(*subject), client.ByTokenName(*by))...))
			return err
		}); err != nil {
			return err
		}
		if len(changes) == 0 && resources.CheckID(*subject) == nil {
			if err := r.refuseHostname(cmd.Context(), *subject, options...); err != nil {
				return err
			}
		}
		changes = slices.DeleteFunc(changes, func(c client.Change) bool { return age > 0 && time.Since(c.Time) > age })
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), changes)
		}
		rows := make([][]string, len(changes))
		for i, c := range changes {
			rows[i] = []string{"", describeActor(c), c.Kind, c.Subject, c.From, c.To}
			if !c.Time.IsZero() {
				rows[i][0] = c.Time.Format(time.RFC3339)
			}
		}
		return printTable(cmd.OutOrStdout(), []string{"TIME", "BY", "KIND", "SUBJECT", "FROM", "TO"}, rows)
	})
}

// describeActor puts all but the name in brackets, which no name has.
func describeActor(c client.Change) string {
	switch {
	case c.MasterSession:
		return strings.TrimSpace(c.By.Name + " (master session)")
	case c.By.Role != "":
		return strings.TrimSpace(c.By.Name + " (" + c.By.Role + ")")
	}
	return ""
}
