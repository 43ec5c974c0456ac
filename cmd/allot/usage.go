package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator/usage"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage AGENT [FILE...]",
		Short: "Show what an agent's executors use, or report it",
		Long: `Show what is allocated on an agent, what of that is used, and the slack.

Any files are reported first, in order; "-" is standard input. Each is one
reading of all the agent's executors: a report in Allot's form, or a Mesos
agent's reply to /monitor/statistics, /containers or GET_CONTAINERS. If any is
malformed, nothing is sent.

The use of cpus takes two readings, at most a minute apart. What is not known
is left out, and counts as fully used.`,
		Example: `  allot usage a1
  allot usage a1 earlier.json later.json
  curl -s 127.0.0.1:5051/monitor/statistics | allot usage a1 -`,
		Args: arguments(cobra.MinimumNArgs(1)),
	}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object, with every detail")
	return remoteCommand(cmd, func(r remote, args []string) error {
		if err := reportUsage(cmd, r, args[0], args[1:]); err != nil {
			return r.explainUnknownAgent(cmd.Context(), args[0], err)
		}
		var view usage.View
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			view, err = r.Usage(ctx, args[0])
			return err
		}); err != nil {
			return r.explainUnknownAgent(cmd.Context(), args[0], err)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), view)
		}
		return printUsage(cmd, view)
	})
}

func reportUsage(cmd *cobra.Command, r remote, agent string, paths []string) (err error) {
	reports := make([]usage.Report, len(paths))
	for i, path := range paths {
		if reports[i], err = readReport(cmd, path); err != nil {
			return fmt.Errorf("%s: %w; nothing was sent", path, err)
		}
	}
	for i, report := range reports {
		var ignored int
		if err := r.within(cmd.Context(), func(ctx context.Context) (err error) {
			ignored, err = r.ReportUsage(ctx, agent, report)
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", paths[i], err)
		}
		if ignored > 0 {
			cmd.PrintErrln(printable(fmt.Sprintf("%s: ignored %d of %s, with no allocation on %s", paths[i], ignored, count(len(report.Executors), "executor"), agent)))
		}
	}
	return nil
}

func readReport(cmd *cobra.Command, path string) (usage.Report, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return usage.Report{}, err
	}
	defer in.close()
	data, err := io.ReadAll(in)
	if err != nil {
		return usage.Report{}, err
	}
	return usage.Parse(data)
}

func printUsage(cmd *cobra.Command, view usage.View) error {
	rows := make([][]string, len(view.Executors))
	for i, e := range view.Executors {
		rows[i] = []string{e.Framework, e.Executor, e.Allocated.String(), formatQuantities(e.Used), formatQuantities(e.Peak)}
	}
	if err := printTable(cmd.OutOrStdout(), []string{"FRAMEWORK", "EXECUTOR", "ALLOCATED", "USED", "PEAK"}, rows); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout())
	return printTable(cmd.OutOrStdout(), []string{"TOTAL", "USAGE SLACK", "ALLOCATION SLACK"},
		[][]string{{view.Total.String(), formatQuantities(view.UsageSlack), formatQuantities(view.AllocationSlack)}})
}
