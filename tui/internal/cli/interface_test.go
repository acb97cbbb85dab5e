package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/k3deck/k3deck/tui/internal/screen/operation"
)

// otherWays says how the UI does what has no operation, or no field in its form. A key is a command, a flag of any command, or both.
var otherWays = map[string]string{
	"demo":             "enter, on the screen that is shown when there is no inventory",
	"inventory schema": "none: it is for editors",
	"themes":           "none: the theme is chosen before the UI starts",
	"completion":       "none: it is for shells",
	"version":          "none: it is about the program",

	"--yes":        "the confirmation",
	"--confirm":    "the confirmation",
	"--dry-run":    "the plan is always shown first",
	"--follow":     "a log is always followed",
	"--kubeconfig": "given when the UI is started",
	"--context":    "given when the UI is started",

	"cilium status --wait":            "the tab stays live",
	"cilium status --wait-duration":   "the tab stays live",
	"cilium status --ignore-warnings": "the tab stays live",
	"awx pin --write":                 "enter, on the edits",
	"runs show --node":                "enter, on a pane",
	"runs attach --pause":             "p, on the run",
	"runs attach --resume":            "p, on the run",
	"runs attach --stop":              "x, on the run",
	"runs attach --answer":            "the question's dialog",
	"seal --file":                     "the Seal screen",
	"seal --scope":                    "the Seal screen",
	"seal --namespace":                "the Seal screen",
	"seal --output":                   "none: the UI writes YAML, and has no JSON form",
}

func TestEveryCommandAndFlagHasAWayInTheUI(t *testing.T) {
	ways := map[string]bool{}
	for _, op := range operation.All() {
		command, _, _ := strings.Cut(op.Name, " --")
		ways[command], ways[op.Name] = true, true
		if op.Form != nil {
			for _, field := range op.Form(operation.Target{}).Fields {
				if strings.HasPrefix(field.Name, "--") {
					ways[command+" "+field.Name] = true
				}
			}
		}
	}
	var all []string
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			name := strings.TrimPrefix(cmd.CommandPath(), "k3deck ")
			if otherWays[name] != "" || cmd.Hidden {
				continue
			}
			if walk(cmd); cmd.HasSubCommands() {
				continue
			}
			if all = append(all, name); !ways[name] {
				t.Errorf("%s has no operation in screen/operation", name)
			}
			cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
				flag := name + " --" + f.Name
				// The flags of init are the guide's questions.
				if all = append(all, flag); !ways[flag] && otherWays[flag] == "" && otherWays["--"+f.Name] == "" && !f.Hidden && name != "init" {
					t.Errorf("%s has no field in screen/operation, and no other way", flag)
				}
			})
		}
	}
	walk(new(cli).rootCommand())
	for way := range ways {
		if !slices.Contains(all, way) {
			t.Errorf("the UI offers %s, which the command line lacks", way)
		}
	}
}
