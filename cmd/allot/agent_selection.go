package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/resemble"
)

// whereFlag adds --where, and returns a function that reads it. Without the flag, every agent passes.
func whereFlag(cmd *cobra.Command, usage string) func() ([]allocator.Where, error) {
	texts := cmd.Flags().StringArray("where", nil, usage+" the agents that pass this `test`, such as rack=r1,r2, gen>=4 or !spot; may be repeated")
	return func() ([]allocator.Where, error) {
		tests := make([]allocator.Where, len(*texts))
		for i, text := range *texts {
			var err error
			if tests[i], err = parseWhere(text); err != nil {
				return nil, fmt.Errorf("where: %q: %w", text, err)
			}
		}
		_, err := allocator.MatchAgents(tests)
		return tests, err
	}
}

// agentsAction makes a command that acts on the agents that its arguments name, or on those that pass --where.
// All are looked up first, so a mistyped name changes nothing.
func agentsAction(cmd *cobra.Command, run func(remote, []allocator.Agent) error) *cobra.Command {
	where := whereFlag(cmd, "in place of names, take")
	cmd.Args = arguments(func(cmd *cobra.Command, names []string) error {
		if (len(names) > 0) == cmd.Flags().Changed("where") {
			return errors.New("give either agents, by ID or hostname, or --where")
		}
		return nil
	})
	return remoteCommand(cmd, func(r remote, names []string) error {
		tests, err := where()
		if err != nil {
			return err
		}
		var agents []allocator.Agent
		if len(names) > 0 {
			agents, err = r.findAgents(cmd.Context(), names)
		} else {
			agents, err = r.agentsThatPass(cmd.Context(), tests)
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(agents, isGone); i >= 0 {
			return fmt.Errorf("agent %q is gone, and nothing was changed", agents[i].Agent)
		}
		return run(r, agents)
	})
}

func isGone(a allocator.Agent) bool { return a.State == allocator.Gone }

func (r remote) allAgents(ctx context.Context, options ...client.ReadOption) (agents []allocator.Agent, err error) {
	err = r.within(ctx, func(ctx context.Context) (err error) {
		agents, err = client.Collect(r.Agents(ctx, options...))
		return err
	})
	return agents, err
}

func (r remote) agentByID(ctx context.Context, id string, options ...client.ReadOption) (agent allocator.Agent, err error) {
	err = r.within(ctx, func(ctx context.Context) (err error) {
		agent, err = r.Agent(ctx, id, options...)
		return err
	})
	return agent, err
}

func (r remote) agentsThatPass(ctx context.Context, tests []allocator.Where) ([]allocator.Agent, error) {
	agents, err := r.allAgents(ctx)
	if err != nil {
		return nil, err
	}
	// Every agent would pass a negated test of a misspelt attribute.
	for _, test := range tests {
		has, _ := allocator.MatchAgents([]allocator.Where{{Attribute: test.Attribute, Exists: new(true)}}) // The tests have been checked.
		if !slices.ContainsFunc(agents, has) {
			return nil, fmt.Errorf(`where: no agent has the attribute %q; "allot agents --attributes" shows what they have`, test.Attribute)
		}
	}
	passes, err := allocator.MatchAgents(tests)
	if err != nil {
		return nil, err
	}
	agents = slices.DeleteFunc(agents, func(a allocator.Agent) bool { return isGone(a) || !passes(a) })
	if len(agents) == 0 {
		err = errors.New(`where: no agent passes; "allot agents --attributes" shows what they have`)
	}
	return agents, err
}

// findAgents takes each name as an ID, or else as the hostname of exactly one agent that is not gone. It returns each agent once.
func (r remote) findAgents(ctx context.Context, names []string, options ...client.ReadOption) (agents []allocator.Agent, err error) {
	var all []allocator.Agent
	found := map[string]bool{}
	for _, name := range names {
		agent, err := r.agentByID(ctx, name, options...)
		if errors.Is(err, allocator.CodeNotFound) {
			if all == nil {
				if all, err = r.allAgents(ctx, options...); err != nil {
					return nil, err
				}
			}
			agent, err = onlyAgentOnHost(all, name)
		}
		if err != nil {
			return nil, err
		}
		if !found[agent.Agent] {
			found[agent.Agent], agents = true, append(agents, agent)
		}
	}
	return agents, nil
}

func onlyAgentOnHost(all []allocator.Agent, name string) (allocator.Agent, error) {
	onHost := agentsOnHost(all, name)
	if len(onHost) == 0 {
		return allocator.Agent{}, fmt.Errorf(`no agent has the ID or hostname %q; "allot agents" lists them`, name)
	}
	if live := slices.DeleteFunc(slices.Clone(onHost), isGone); len(live) == 1 {
		return live[0], nil
	}
	return allocator.Agent{}, hostnameError(name, onHost)
}

func agentsOnHost(all []allocator.Agent, hostname string) (agents []allocator.Agent) {
	var byShortName []allocator.Agent
	for _, a := range all {
		if strings.EqualFold(a.Hostname, hostname) {
			agents = append(agents, a)
		} else if host, _, _ := strings.Cut(a.Hostname, "."); strings.EqualFold(host, hostname) && net.ParseIP(a.Hostname) == nil {
			byShortName = append(byShortName, a)
		}
	}
	if agents == nil {
		return byShortName
	}
	return agents
}

func hostnameError(name string, agents []allocator.Agent) error {
	ids := make([]string, len(agents))
	for i, a := range agents {
		ids[i] = fmt.Sprintf("%s (%s)", a.Agent, a.State)
	}
	return fmt.Errorf("%q is a hostname; give the agent's ID: %s", name, strings.Join(ids, ", "))
}

// refuseHostname fails if a name is no agent's ID, and is the hostname of some. A command would seem to work with it, and do nothing.
func (r remote) refuseHostname(ctx context.Context, name string, options ...client.ReadOption) error {
	if name == "" {
		return nil
	}
	if _, err := r.agentByID(ctx, name, options...); !errors.Is(err, allocator.CodeNotFound) {
		return err
	}
	all, err := r.allAgents(ctx, options...)
	if onHost := agentsOnHost(all, name); len(onHost) > 0 {
		return hostnameError(name, onHost)
	}
	return err
}

// refuseMistyped fails if a name is like an agent's ID or hostname.
func (r remote) refuseMistyped(ctx context.Context, name string) error {
	all, err := r.allAgents(ctx)
	for _, a := range all {
		var names resemble.Names
		names.Add(a.Agent)
		names.Add(a.Hostname)
		if names.Like(name) != "" {
			return fmt.Errorf("no agent has the ID %q; did you mean %q, on %q?", name, a.Agent, a.Hostname)
		}
	}
	return err
}

// explainUnknownAgent returns a command's error, or a better one if it failed because it was given a hostname.
func (r remote) explainUnknownAgent(ctx context.Context, name string, err error) error {
	if errors.Is(err, allocator.CodeNotFound) {
		return cmp.Or(r.refuseHostname(ctx, name), err)
	}
	return err
}

// An agentChange is a command for one agent, and the line to print once it has taken effect.
type agentChange struct {
	agent   string
	command allocator.Command
	done    string
}

// changeAgents goes on past a refusal, so that one agent cannot block the rest.
func (r remote) changeAgents(cmd *cobra.Command, changes []agentChange) error {
	if len(changes) == 0 {
		return nil
	}
	for _, change := range changes {
		if err := checkForm(change.command); err != nil {
			return err
		}
	}
	return r.inSession(cmd.Context(), func(session *client.Session) error {
		calls := make([]*client.Call, len(changes))
		for i, change := range changes {
			calls[i] = session.Queue(cmd.Context(), change.command)
		}
		var refusals []error
		for i, change := range changes {
			err := r.within(cmd.Context(), func(ctx context.Context) error {
				_, err := calls[i].Wait(ctx)
				return err
			})
			switch {
			case err == nil:
				say(cmd, "%s", change.done)
			case errors.Is(err, client.ErrRefused):
				refusals = append(refusals, fmt.Errorf("agent %s: %w", change.agent, err))
			default:
				return errors.Join(append(refusals, fmt.Errorf("agent %s and those after it may or may not have changed: %w", change.agent, err))...)
			}
		}
		return errors.Join(refusals...)
	})
}
