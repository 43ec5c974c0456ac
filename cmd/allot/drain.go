package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
)

// drainPollInterval is how often --wait reads an agent.
const drainPollInterval = 250 * time.Millisecond

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain (AGENT... | --where TEST)",
		Short: "Keep new work off agents, and ask what runs there to leave",
		Long: `Drain agents, given by ID or hostname. Nothing new goes to them, and the
frameworks that hold something there get inverse offers. At the deadline, the
members of requests are evicted. Tasks that came from offers are not.

A drain outlasts reboots and new masters, until "allot agent undrain". On an
agent that is draining already, only what is given changes.

` + timeForms,
		Example: `  allot agent drain a17 --deadline 30m --reason 'new disks' --wait
  allot agent drain --where rack=r4 --deadline '2027-03-01 22:00'`,
	}
	deadline := cmd.Flags().String("deadline", "none", "the `time` at which to evict members")
	reason := cmd.Flags().String("reason", "", "a `text` for other operators")
	wait := cmd.Flags().Bool("wait", false, "wait until nothing is held on the agents; only a --timeout that is given bounds it")
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		seconds, err := parseDeadline(*deadline, time.Now())
		if err != nil {
			return fmt.Errorf("deadline: %w", err)
		}
		newDeadline, newReason := cmd.Flags().Changed("deadline"), cmd.Flags().Changed("reason")
		var changes []agentChange
		for _, a := range agents {
			c := allocator.DrainAgent{Agent: a.Agent, DeadlineSeconds: seconds, Reason: *reason}
			switch {
			case a.Drain == nil:
			case !newDeadline && !newReason:
				// Repeating a drain would forget its holders' answers.
				say(cmd, "Agent %s is draining already. %s", a.Agent, describeDrainEvictions(a.Drain.SecondsLeft))
				continue
			case !newDeadline:
				c.DeadlineSeconds = a.Drain.SecondsLeft
			case !newReason:
				c.Reason = a.Drain.Reason
			}
			changes = append(changes, agentChange{a.Agent, c, "Agent " + a.Agent + " is draining. " + describeDrainEvictions(c.DeadlineSeconds)})
		}
		if err := r.changeAgents(cmd, changes); err != nil || !*wait {
			return err
		}
		return r.waitUntilEmpty(cmd, agents)
	})
}

// parseDeadline returns the seconds from now, or nil for "none".
func parseDeadline(text string, now time.Time) (seconds *float64, err error) {
	if text == "none" {
		return seconds, nil
	}
	switch at, err := parseTime(text, now); {
	case err != nil:
		return nil, err
	case at.Before(now):
		return nil, fmt.Errorf(`%s has passed; give "now" to evict at once`, formatLocal(at))
	case at.Sub(now) > 365*24*time.Hour:
		return nil, fmt.Errorf("%s is more than a year away", formatLocal(at))
	default:
		return new(at.Sub(now).Seconds()), nil
	}
}

func describeDrainEvictions(secondsLeft *float64) string {
	switch {
	case secondsLeft == nil:
		return "It has no deadline, so nothing is evicted."
	case *secondsLeft == 0:
		return "Its members are evicted."
	}
	return "Its members will be evicted in " + formatSeconds(*secondsLeft) + "."
}

func undrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "undrain (AGENT... | --where TEST)",
		Short:   "End the drains of agents",
		Long:    "End the drains of agents, given by ID or hostname. Evictions that have been announced stand.",
		Example: "  allot agent undrain a17\n  allot agent undrain --where rack=r4",
	}
	return agentsAction(cmd, func(r remote, agents []allocator.Agent) error {
		var changes []agentChange
		for _, a := range agents {
			if a.Drain == nil {
				say(cmd, "Agent %s is not draining.", a.Agent)
				continue
			}
			done := "Agent " + a.Agent + " is no longer draining."
			if a.DeactivatedByOperator {
				done += " It is still deactivated."
			}
			changes = append(changes, agentChange{a.Agent, allocator.UndrainAgent{Agent: a.Agent}, done})
		}
		return r.changeAgents(cmd, changes)
	})
}

// waitUntilEmpty can take the agents one by one, since nothing new goes to one that is empty.
func (r remote) waitUntilEmpty(cmd *cobra.Command, agents []allocator.Agent) error {
	ctx, cancel := r.waitContext(cmd)
	defer cancel()
	for _, a := range agents {
		err := r.waitForAgent(ctx, cmd, a.Agent)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("stopped waiting for agent %s, which is still draining: %w", a.Agent, ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r remote) waitForAgent(ctx context.Context, cmd *cobra.Command, id string) error {
	ticker := time.NewTicker(drainPollInterval)
	defer ticker.Stop()
	for shown := 0; ; {
		a, err := r.Agent(ctx, id)
		held := len(a.Allocated) + len(a.Converting) + len(a.Offered)
		switch {
		case err != nil:
			return err
		case a.State == allocator.Unreachable || isGone(a):
			say(cmd, "Agent %s is %s, so nothing counts as held on it.", id, a.State)
			return nil
		case a.Drain == nil:
			return fmt.Errorf("agent %s has been undrained meanwhile", id)
		case held == 0:
			say(cmd, "Agent %s is empty.", id)
			return nil
		case held != shown:
			say(cmd, "Waiting for %s on agent %s.", count(held, "holding"), id)
			shown = held
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}
