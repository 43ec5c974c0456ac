package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

func maintenanceCommand() *cobra.Command {
	return parentCommand("maintenance", "Set, clear or list the maintenance windows of agents",
		maintenanceSetCommand(), maintenanceClearCommand(), maintenanceListCommand())
}

func maintenanceSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set (AGENT... | --where TEST) --start TIME",
		Short: "Announce when agents will be unavailable",
		Long: `Give agents a maintenance window. Frameworks that hold something there get
inverse offers, and no member is placed whose duration would reach into it.
Offers go on, and nothing is evicted: "allot agent drain" does that. The window
stands until "allot maintenance clear", even after its end.

` + timeForms,
		Example: `  allot maintenance set a17 --start '2027-03-01 22:00' --duration 4h
  allot maintenance set --where rack=r4 --start 22:00 --end 02:00`,
	}
	cmd.Flags().String("start", "", "the `time` at which it starts (required)")
	cmd.Flags().String("duration", "", "how long it lasts, as a `duration` such as 4h or 2d (default no end)")
	cmd.Flags().String("end", "", "the `time` at which it ends; a time of day or a duration counts from the start")
	cobra.CheckErr(cmd.MarkFlagRequired("start"))
	cmd.MarkFlagsMutuallyExclusive("duration", "end")
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		window, err := readWindow(cmd, time.Now())
		if err != nil {
			return err
		}
		changes := make([]agentChange, len(agents))
		for i, a := range agents {
			done := "Agent " + a.Agent + " has maintenance " + describeWindow(window) + "."
			changes[i] = agentChange{a.Agent, allocator.SetUnavailability{Agent: a.Agent, Unavailability: &window}, done}
		}
		return r.changeAgents(cmd, changes)
	})
}

func readWindow(cmd *cobra.Command, now time.Time) (window allocator.Window, err error) {
	start, err := parseTime(cmd.Flag("start").Value.String(), now)
	if err != nil {
		return window, fmt.Errorf("start: %w", err)
	}
	window.StartSeconds = float64(start.Unix())
	var end time.Time
	switch {
	case cmd.Flags().Changed("duration"):
		length, err := parseDuration(cmd.Flag("duration").Value.String())
		if err != nil {
			return window, fmt.Errorf("duration: %w", err)
		}
		end = start.Add(length)
	case cmd.Flags().Changed("end"):
		if end, err = parseTime(cmd.Flag("end").Value.String(), start); err != nil {
			return window, fmt.Errorf("end: %w", err)
		}
	default:
		return window, nil
	}
	switch {
	case !end.After(start):
		return window, errors.New("the window must end after it starts, at " + formatLocal(start))
	case end.Before(now):
		return window, errors.New("the window is over: it ended at " + formatLocal(end))
	}
	window.DurationSeconds = new(float64(end.Unix() - start.Unix()))
	return window, nil
}

func maintenanceClearCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear (AGENT... | --where TEST)",
		Short: "Clear the maintenance windows of agents",
		Long: `Clear the window that "allot maintenance list" shows for each agent. If that is
an operator's, and the master has set one too, the master's applies again.`,
		Example: "  allot maintenance clear a17",
	}
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		var changes []agentChange
		for _, a := range agents {
			if a.Unavailability == nil {
				say(cmd, "Agent %s has no maintenance window.", a.Agent)
				continue
			}
			done := "Agent " + a.Agent + " no longer has maintenance " + describeWindow(*a.Unavailability) + "."
			changes = append(changes, agentChange{a.Agent, allocator.SetUnavailability{Agent: a.Agent}, done})
		}
		return r.changeAgents(cmd, changes)
	})
}

func windowOwner(a allocator.Agent) string {
	if a.UnavailabilityByOperator {
		return "operator"
	}
	return "master"
}

func maintenanceListCommand() *cobra.Command {
	return listing[allocator.Agent]{
		name: "list", short: "List the agents that have a maintenance window", example: "  allot maintenance list",
		filters: []string{"agent"},
		list:    (*client.Client).Agents,
		keep:    func(a allocator.Agent) bool { return a.Unavailability != nil && !isGone(a) },
		header:  []string{"AGENT", "HOSTNAME", "STATE", "START", "END", "SET BY"},
		row: func(a allocator.Agent) []string {
			start, end := windowTimes(*a.Unavailability)
			return []string{a.Agent, a.Hostname, agentState(a), start, end, windowOwner(a)}
		},
	}.command()
}
