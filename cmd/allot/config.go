package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const configFlag = "config"

// configure fills in the flags that were not given: from the environment, and then from the file.
func configure(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "ALLOT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := getenv(name); value != "" && !flag.Changed && flag.Name != "help" {
			if failure := flags.Set(flag.Name, value); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
			}
		}
	})
	path := flags.Lookup(configFlag).Value.String()
	if err != nil || path == "" {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", configFlag, err)
	}
	if err := applyConfig(flags, data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func applyConfig(flags *pflag.FlagSet, data []byte) error {
	settings, err := parseConfig(data)
	if err != nil {
		return err
	}
	lineOf := map[string]int{}
	for i := 0; i < len(settings); i += 2 {
		key := settings[i]
		switch flag := flags.Lookup(key.Value); {
		case flag == nil || flag.Name == configFlag || flag.Name == "help":
			err = errors.New(`this is not a setting; the keys are the flags of "allot server --help", such as data-dir`)
		case lineOf[key.Value] != 0:
			err = fmt.Errorf("it is also on line %d", lineOf[key.Value])
		default:
			lineOf[key.Value], err = key.Line, applySetting(flags, flag, settings[i+1])
		}
		if err != nil {
			return fmt.Errorf("line %d: %.64q: %w", key.Line, key.Value, err)
		}
	}
	return nil
}

// parseConfig returns keys and values in turn.
func parseConfig(data []byte) (settings []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, nil
		} else if err != nil {
			return nil, err
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`line %d: want lines of "key: value"`, root.Line)
		case settings != nil:
			return nil, fmt.Errorf("line %d: want only one YAML document", root.Line)
		default:
			settings = root.Content
		}
	}
}

// applySetting gives a flag the text of a value, so that YAML's types cannot make "off" or "010" something else.
func applySetting(flags *pflag.FlagSet, flag *pflag.Flag, value *yaml.Node) error {
	items := []*yaml.Node{value}
	if _, isList := flag.Value.(pflag.SliceValue); isList && value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	overridden := flag.Changed
	for _, item := range items {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		// Passing over an empty "tokens:" would leave the node open.
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" {
			return errors.New("want a single value")
		}
		if !overridden {
			if err := flags.Set(flag.Name, item.Value); err != nil {
				return err
			}
		}
	}
	return nil
}
