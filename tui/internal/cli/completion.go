package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/themes"
)

func (c *cli) completionCommand() *cobra.Command {
	shell := func(name, example string, write func(root *cobra.Command) error) *cobra.Command {
		return &cobra.Command{
			Use:     name,
			Short:   "Print the completion script for " + name,
			Example: example,
			Args:    atMost(0),
			RunE:    func(cmd *cobra.Command, _ []string) error { return write(cmd.Root()) },
		}
	}
	return group("completion", "Print a script with which a shell completes commands, clusters and nodes",
		shell("bash", "  k3deck completion bash > ~/.local/share/bash-completion/completions/k3deck",
			func(root *cobra.Command) error { return root.GenBashCompletionV2(root.OutOrStdout(), true) }),
		shell("zsh", `  k3deck completion zsh > "${fpath[1]}/_k3deck"`,
			func(root *cobra.Command) error { return root.GenZshCompletion(root.OutOrStdout()) }),
		shell("fish", "  k3deck completion fish > ~/.config/fish/completions/k3deck.fish",
			func(root *cobra.Command) error { return root.GenFishCompletion(root.OutOrStdout(), true) }))
}

// candidates lists what may stand in a place, given the arguments before it. A tab parts a word from its description.
type candidates func(cmd *cobra.Command, args []string) []string

func fixed(words ...string) candidates {
	return func(*cobra.Command, []string) []string { return words }
}

// argumentCandidates goes by the placeholder in a command's usage.
func (c *cli) argumentCandidates(cmd *cobra.Command, placeholder string) candidates {
	switch placeholder {
	case "CLUSTER":
		return c.clusterNames
	case "PATTERN":
		return c.nodeAndGroupNames
	case "NODE", "HOST":
		return c.nodeNames
	case "RELEASE":
		return c.releaseNames
	case "VARIABLE":
		return c.variableNames
	case "RUN":
		return runIDs
	case "NAME":
		if cmd.Name() == "host" || cmd.Name() == "logs" {
			return c.nodeNames
		}
	}
	return fixed()
}

func (c *cli) flagCandidates(flag string) candidates {
	switch flag {
	case "limit":
		return c.nodeAndGroupNames
	case "node", "skip-node":
		return c.nodeNames
	case "cluster":
		return c.clusterNames
	case "recover-release":
		return c.releaseNames
	case "only":
		return fixed(ops.Stages()...)
	case "output":
		return outputFormats
	case "to", "k3s-version":
		return channels
	case "theme":
		return fixed(themes.UserFolder(os.Getenv).Names()...)
	case "scope":
		return fixed("strict", "namespace-wide", "cluster-wide")
	case "require":
		return fixed("digest", "tag")
	case "network":
		return fixed("flannel", "cilium")
	case "awx":
		return fixed("awx", "ascender")
	}
	// --confirm is among the rest: the name is meant to be typed.
	return fixed()
}

func outputFormats(cmd *cobra.Command, _ []string) []string {
	if cmd.Name() == "seal" {
		return []string{"yaml", "json"}
	}
	return []string{"text", "json"}
}

func channels(cmd *cobra.Command, _ []string) []string {
	if cmd.Parent().Name() == "cilium" {
		return nil
	}
	return []string{"stable", "latest", "testing"}
}

// addCompletions works from the placeholders of the help, so that a new command needs no code of its own.
func (c *cli) addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = c.completeArgument
	}
	register := func(flag *pflag.Flag) {
		// The only error is that the command has registered its own.
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, c.completeFlag(flag))
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	for _, child := range cmd.Commands() {
		c.addCompletions(child)
	}
}

func (c *cli) completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	usage, _, _ := strings.Cut(strings.NewReplacer("[", "", "]", "").Replace(cmd.Use), " --")
	places := strings.Fields(usage)[1:]
	if len(args) >= len(places) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	place := places[len(args)]
	if directive, isPath := pathDirectives[place]; isPath {
		return nil, directive
	}
	words := c.argumentCandidates(cmd, place)(cmd, args)
	if place == "CLUSTER" && len(words) == 1 && len(places) > 1 { // the only cluster may be left out
		next := c.argumentCandidates(cmd, places[1])(cmd, args)
		words = append(words, slices.DeleteFunc(next, func(word string) bool { return word == words[0] })...)
	}
	return matching(words, typed, place == "PATTERN"), cobra.ShellCompDirectiveNoFileComp
}

var pathDirectives = map[string]cobra.ShellCompDirective{
	"FILE": cobra.ShellCompDirectiveDefault,
	"PATH": cobra.ShellCompDirectiveDefault,
	"DIR":  cobra.ShellCompDirectiveFilterDirs,
}

func (c *cli) completeFlag(flag *pflag.Flag) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		if directive, isPath := pathDirectives[placeholder]; isPath {
			return nil, directive
		}
		isList := flag.Name == "limit" || flag.Name == "only"
		return matching(c.flagCandidates(flag.Name)(cmd, args), typed, isList), cobra.ShellCompDirectiveNoFileComp
	}
}

// matching keeps the words that go on from what was typed; in a list, from its last item.
func matching(words []string, typed string, isList bool) (matches []string) {
	var earlier string
	if isList {
		earlier = typed[:strings.LastIndexAny(typed, ",:!&")+1]
	}
	for _, word := range words {
		name, _, _ := strings.Cut(word, "\t")
		if strings.HasPrefix(earlier+name, typed) && !slices.Contains(strings.Split(earlier, ","), name) {
			matches = append(matches, earlier+word)
		}
	}
	return matches
}
