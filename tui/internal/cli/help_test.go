package cli

import (
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

// argumentsIn cuts k3deck's arguments out of a shell's line.
func argumentsIn(t *testing.T, line string) []string {
	t.Helper()
	words, err := shellquote.Split(line)
	start := slices.Index(words, "k3deck")
	if err != nil || start < 0 {
		t.Fatalf("%q does not run k3deck: %v", line, err)
	}
	words = words[start+1:]
	if end := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]string{"#", "|", "<", ">", ">>", "&&"}, word) }); end >= 0 {
		return words[:end]
	}
	return words
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range allCommands(new(cli).rootCommand()) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if underDemo(cmd) && cmd.Name() != "demo" { // the same commands again
			continue
		}
		for line := range strings.Lines(cmd.Example) {
			found, args, err := new(cli).rootCommand().Find(argumentsIn(t, line))
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			} else if !strings.HasPrefix(found.CommandPath(), cmd.CommandPath()) {
				t.Errorf("%s is no example of %s", line, cmd.CommandPath())
			}
		}
	}
}

func TestVersion(t *testing.T) {
	expect := func(info debug.BuildInfo, want string) {
		t.Helper()
		if got := versionOf(&info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	fromClone := debug.BuildInfo{Main: debug.Module{Version: "v1.2.0+dirty"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"}, {Key: "vcs.time", Value: "2026-03-01T10:00:00Z"}}}
	expect(debug.BuildInfo{}, "(devel)")
	expect(debug.BuildInfo{Main: debug.Module{Version: "v1.2.0"}}, "v1.2.0")
	expect(fromClone, "v1.2.0+dirty, commit 0123456789ab, 2026-03-01T10:00:00Z")

	releaseVersion, releaseCommit, releaseDate = "v1.3.0", "fedcba9", "2026-04-01T10:00:00Z"
	defer func() { releaseVersion, releaseCommit, releaseDate = "", "", "" }()
	expect(fromClone, "v1.3.0, commit fedcba9, 2026-04-01T10:00:00Z")
}
