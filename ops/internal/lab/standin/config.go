//go:build lab

package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// config is the merged result of files, command line and environment.
type config struct {
	args     []string // the subcommand, the files' flags, then the command line's
	values   map[string][]string
	operands []string // what follows the flags
}

func loadConfig(command string, commandLine []string, getenv func(string) string) (*config, error) {
	own, err := parseFlags(command, commandLine)
	if err != nil {
		return nil, err
	}
	path := cmp.Or(getenv("K3S_CONFIG_FILE"), own.get("config"), "/etc/rancher/k3s/config.yaml")
	fromFiles, err := fileFlags(command, path)
	if err != nil {
		return nil, err
	}
	cfg, err := parseFlags(command, slices.Concat(fromFiles, commandLine))
	if err != nil {
		return nil, err
	}
	for name := range flagsOf(command) {
		if value := getenv(flagVariables[name]); value != "" && cfg.values[name] == nil {
			cfg.values[name] = []string{value}
		}
	}
	return cfg, nil
}

func parseFlags(command string, args []string) (*config, error) {
	cfg := &config{args: slices.Concat([]string{command}, args), values: map[string][]string{}}
	set := flag.NewFlagSet(command, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for name, kind := range flagsOf(command) {
		record := func(value string) error { return cfg.set(name, kind, value) }
		if kind == boolean {
			set.BoolFunc(name, "", record)
		} else {
			set.Func(name, "", record)
		}
	}
	for short, name := range shortFlags {
		if long := set.Lookup(name); long != nil {
			set.Var(long.Value, short, "")
		}
	}
	err := set.Parse(args)
	cfg.operands = set.Args()
	return cfg, err
}

func (c *config) set(name string, kind flagKind, value string) error {
	if kind == boolean {
		if _, err := strconv.ParseBool(value); err != nil {
			return err
		}
	}
	if kind != list {
		c.values[name] = nil
	}
	c.values[name] = append(c.values[name], value)
	return nil
}

// get returns a flag's value or default; a list comes joined by commas.
func (c *config) get(name string) string {
	return cmp.Or(strings.Join(c.values[name], ","), flagDefaults[name])
}

// split returns the items of a list whose values may themselves hold commas.
func (c *config) split(name string) []string {
	return strings.FieldsFunc(c.get(name), func(r rune) bool { return r == ',' || r == ' ' })
}

func (c *config) enabled(name string) bool {
	on, err := strconv.ParseBool(c.get(name))
	return err == nil && on
}

func (c *config) port(name string) (int, error) {
	port, err := strconv.ParseUint(c.get(name), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("invalid value %q for flag -%s", c.get(name), name)
	}
	return int(port), nil
}

// secret returns "token" or "agent-token". The flag's -file form beats the flag.
func (c *config) secret(name string) (string, error) {
	path := c.get(name + "-file")
	if path == "" {
		return c.get(name), nil
	}
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), err
}
