// Command allot runs an Allot node, and operates a cluster of them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "allot:", printableLines(err.Error()))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "allot",
		Short: "A replicated cluster resource allocator that makes Mesos's decisions",
		Long: `Allot decides which framework is offered which of a cluster's resources, as
Apache Mesos's allocator does, and keeps all that it knows in a Raft log.`,
		Example: `  allot dev --demo    # three nodes, a simulated fleet, and failovers
  allot dev           # three nodes to try things on
  allot status`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(versionCommand())
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run:", serverCommand(), devCommand(), simulateCommand(), replayCommand(), importCommand(), exportCommand())
	group("Look at a cluster:", statusCommand(), whyCommand(), agentsCommand(), frameworksCommand(), rolesCommand(), offersCommand(), inverseOffersCommand(), requestsCommand(),
		reservationsCommand(), operationsCommand(), usageCommand(), accountsCommand(), auditCommand(), evictionsCommand())
	group("Change a cluster:", submitCommand(), requestCommand(), quotaCommand(), weightCommand(), configCommand(), agentCommand(), maintenanceCommand(),
		reserveCommand(), unreserveCommand(), recoveryCommand())
	group("Keep a cluster running:", memberCommand(), snapshotCommand(), verifyCommand(), recoverCommand(), tlsCommand())
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee \"%s --help\"", err, cmd.UseLine(), cmd.CommandPath())
}

// arguments adds the usage to an error about arguments.
func arguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

// parentCommand only holds others. Left to itself, cobra would exit with 0 after a mistyped one.
func parentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " COMMAND", Short: short, Args: arguments(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
