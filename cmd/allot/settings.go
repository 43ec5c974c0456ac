package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/internal/resemble"
)

func configCommand() *cobra.Command {
	return parentCommand("config", "Show or change the cluster's settings", configGetCommand(), configSetCommand())
}

func configGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "get [SETTING...]", Short: "Show the cluster's settings", Long: `Show the cluster's settings. Of a single one it prints only the value, as "allot config set" reads it.`,
		Example: "  allot config get\n  allot config get offer_timeout_seconds", ValidArgs: settingNames(), Args: cobra.ArbitraryArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print all the settings as JSON")
	stale := cmd.Flags().Bool("stale", false, "take any node's word, which may be behind; works without a quorum")
	return remoteCommand(cmd, func(r remote, names []string) error {
		if *asJSON && len(names) > 0 {
			return errors.New("--json prints all the settings, so name none")
		}
		shown, err := findSettings(names)
		if err != nil {
			return err
		}
		var options []client.ReadOption
		if *stale {
			options = append(options, client.Stale())
		}
		values, err := r.readSettings(cmd.Context(), options...)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), values)
		case len(shown) == 1:
			say(cmd, "%s", shown[0].get(&values))
			return nil
		}
		rows := make([][]string, len(shown))
		for i, s := range shown {
			rows[i] = []string{s.name, s.get(&values)}
		}
		return printTable(cmd.OutOrStdout(), []string{"SETTING", "VALUE"}, rows)
	})
}

func configSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set SETTING=VALUE...",
		Short: "Change some of the cluster's settings",
		Long: `Change the settings that are given, all or none, and keep the rest. For a single
one, a space will do in place of "=". "allot config get" lists the settings.

Times are seconds, or have a unit such as 30s or 5m. Lists have commas, and "none"
empties a list or a name. In min_allocatable, "|" parts the alternatives.
A node's own flags are not settings: see "allot server --help".`,
		Example: `  allot config set offer_timeout_seconds 5m
  allot config set fairness_excludes=gpus,disk 'min_allocatable=cpus:100m|mem:1Gi'
  allot config set oversubscription.estimator=slack oversubscription.margin=0.2`,
		Args: arguments(cobra.MinimumNArgs(1)),
	}
	return remoteCommand(cmd, func(r remote, args []string) error {
		given, texts, err := parseAssignments(args)
		if err != nil {
			return err
		}
		// A mistyped value needs no cluster to tell it so.
		if _, err := assign(given, texts, allocator.Oversubscription{}); err != nil {
			return err
		}
		was, err := r.readSettings(cmd.Context())
		if err != nil {
			return err
		}
		command, err := assign(given, texts, *was.Oversubscription)
		if err != nil {
			return err
		}
		if _, err := r.commit(cmd, command); err != nil {
			return err
		}
		is, err := r.readSettings(cmd.Context())
		if err != nil {
			return fmt.Errorf("the settings are changed, but cannot be read back: %w", err)
		}
		printChangedSettings(cmd, given, &was, &is)
		return nil
	})
}

// printChangedSettings also shows those that changed with another, as a margin does with its estimator.
func printChangedSettings(cmd *cobra.Command, given []setting, was, is *allocator.Configure) {
	for _, s := range settings {
		if before, after := s.get(was), s.get(is); before != after {
			say(cmd, "%s was %s, and is now %s.", s.name, before, after)
		} else if slices.ContainsFunc(given, s.is) {
			say(cmd, "%s was already %s.", s.name, after)
		}
	}
}

func (r remote) readSettings(ctx context.Context, options ...client.ReadOption) (values allocator.Configure, err error) {
	err = r.within(ctx, func(ctx context.Context) error {
		values, err = r.Settings(ctx, options...)
		return err
	})
	return values, err
}

func parseAssignments(args []string) (given []setting, texts []string, err error) {
	if len(args) == 2 && !strings.Contains(args[0], "=") {
		args = []string{args[0] + "=" + args[1]}
	}
	for _, arg := range args {
		name, text, hasValue := strings.Cut(arg, "=")
		s, err := findSetting(name)
		switch {
		case err != nil:
			return nil, nil, err
		case !hasValue:
			return nil, nil, fmt.Errorf("%s: give a value, as in %[1]s=VALUE", s.name)
		case slices.ContainsFunc(given, s.is):
			return nil, nil, fmt.Errorf("%s: it is given twice", s.name)
		}
		given, texts = append(given, s), append(texts, strings.TrimSpace(text))
	}
	return given, texts, nil
}

// assign makes the command. That replaces oversubscription as a whole, so the
// parts that are not given come from the present value, unless the estimator changes.
func assign(given []setting, texts []string, present allocator.Oversubscription) (command allocator.Configure, err error) {
	for i, s := range given {
		if s.name == estimatorSetting && texts[i] != present.Estimator {
			present = allocator.Oversubscription{}
		}
		if strings.HasPrefix(s.name, "oversubscription.") {
			command.Oversubscription = &present
		}
	}
	for i, s := range given {
		if err := s.set(&command, texts[i]); err != nil {
			return command, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return command, nil
}

// findSettings returns all if given no names.
func findSettings(names []string) (found []setting, _ error) {
	if len(names) == 0 {
		return settings, nil
	}
	for _, name := range names {
		s, err := findSetting(name)
		if err != nil {
			return nil, err
		}
		found = append(found, s)
	}
	return found, nil
}

// findSetting takes dashes for underscores, and the name of a time without its "_seconds".
func findSetting(typed string) (setting, error) {
	name := strings.ReplaceAll(strings.TrimSpace(typed), "-", "_")
	var names resemble.Names
	var likely []string
	for _, s := range settings {
		short := strings.TrimSuffix(s.name, "_seconds")
		if name == s.name || name == short {
			return s, nil
		}
		names.Add(s.name)
		names.Add(short)
		if name != "" && strings.Contains(s.name, name) {
			likely = append(likely, s.name)
		}
	}
	if like := names.Like(name); like != "" {
		likely = []string{like}
	}
	switch {
	case serverCommand().Flags().Lookup(strings.ReplaceAll(name, "_", "-")) != nil:
		return setting{}, fmt.Errorf(`%q is a flag of each node, and not a setting of the cluster; see "allot server --help"`, typed)
	case likely != nil:
		return setting{}, fmt.Errorf("%q is not a setting; did you mean %s?", typed, strings.Join(likely, " or "))
	}
	return setting{}, fmt.Errorf(`%q is not a setting; "allot config get" lists them`, typed)
}

func settingNames() (names []string) {
	for _, s := range settings {
		names = append(names, s.name)
	}
	return names
}
