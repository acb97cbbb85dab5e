package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/k3deck/k3deck/ops"
)

type globalFlags struct {
	options            ops.Options
	askVaultPassword   bool
	askBecomePassword  bool
	becomePasswordFile string
	format             format
	theme              string
}

func (g *globalFlags) register(root *cobra.Command) {
	flags, options := root.PersistentFlags(), &g.options
	flags.StringArrayVarP(&options.Inventory.Sources, "inventory", "i", nil, "inventory file or folder `PATH`; repeatable")
	flags.StringVar(&options.Inventory.PlaybookDir, "playbook-dir", "", "also read group_vars and host_vars in `DIR`")
	flags.StringArrayVarP(&options.Inventory.ExtraVars, "extra-vars", "e", nil, "set variables: `KEY=VALUE`, a YAML mapping or @FILE; repeatable")
	flags.StringVar(&options.Inventory.VaultPasswordFile, "vault-password-file", "", "read the vault password from `FILE`, or run it if it is executable")
	flags.BoolVarP(&g.askVaultPassword, "ask-vault-pass", "J", false, "ask for the vault password at the start, not when it is first needed")
	flags.BoolVarP(&g.askBecomePassword, "ask-become-pass", "K", false, "ask for the sudo password")
	flags.StringVar(&g.becomePasswordFile, "become-password-file", "", "read the sudo password from `FILE`")
	flags.StringVar(&options.SSHConfig, "ssh-config", "", "use `FILE` as the SSH configuration")
	flags.BoolVar(&options.AcceptNewHostKeys, "accept-new-host-keys", false, "trust unknown host keys; a changed key is still refused")
	flags.BoolVar(&options.ReadOnly, "readonly", false, "refuse to change any cluster")
	flags.Var(filled{&g.theme}, "theme", "draw with the theme `NAME`; k3deck themes lists them")
	g.format = textFormat
	flags.VarP(&g.format, "output", "o", "output `FORMAT`: text or json")
}

// apiOnly lets a command that needs no host take a kubeconfig in place of an inventory.
func (c *cli) apiOnly(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Var(filled{&c.flags.options.Kubeconfig}, "kubeconfig", "reach the cluster through the kubeconfig `FILE`, with no inventory")
	cmd.Flags().Var(filled{&c.flags.options.Context}, "context", "reach the cluster through the kubeconfig's context `NAME`, with no inventory")
	return cmd
}

func (g *globalFlags) usesKubeconfig() bool {
	return g.options.Kubeconfig != "" || g.options.Context != ""
}

func (g *globalFlags) namesInventory() bool {
	return len(g.options.Inventory.Sources) > 0 || g.options.Inventory.PlaybookDir != ""
}

func (g *globalFlags) json() bool { return g.format == jsonFormat }

type format string

const (
	textFormat format = "text"
	jsonFormat format = "json"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != textFormat && *f != jsonFormat {
		return errors.New("use text or json")
	}
	return nil
}

// narrowing is the value of a flag that narrows a change. It refuses to be
// empty, as an unset shell variable would widen the change to everything.
// Given twice, the values add up.
type narrowing struct{ value *string }

func (n narrowing) String() string { return *n.value }
func (n narrowing) Type() string   { return "string" }

func (n narrowing) Set(value string) error {
	if strings.Trim(value, ", \t") == "" {
		return errors.New("it is empty; leave the flag out to mean all")
	}
	*n.value = strings.TrimPrefix(*n.value+","+value, ",")
	return nil
}

// filled is the value of a flag that refuses to be empty, as an unset shell
// variable would silently choose the default.
type filled struct{ value *string }

func (f filled) String() string { return *f.value }
func (f filled) Type() string   { return "string" }

func (f filled) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty; give a value, or leave the flag out")
	}
	*f.value = value
	return nil
}

// repeated is as filled, for a flag that can be given several times.
type repeated struct{ values *[]string }

func (r repeated) String() string { return strings.Join(*r.values, ", ") }
func (r repeated) Type() string   { return "stringArray" }

func (r repeated) Set(value string) error {
	*r.values = append(*r.values, value)
	return filled{new(string)}.Set(value)
}

// positive is the value of a flag that gives a time. It refuses 0, which would silently choose the default.
type positive struct{ value *time.Duration }

func (p positive) Type() string { return "duration" }

// String is empty while the flag is not given, or --help would call 0s the default.
func (p positive) String() string {
	if *p.value == 0 {
		return ""
	}
	return p.value.String()
}

func (p positive) Set(value string) (err error) {
	if *p.value, err = time.ParseDuration(value); err != nil || *p.value <= 0 {
		return errors.New("give a time above 0, such as 90s or 10m")
	}
	return nil
}

// counting is as positive, for a whole number.
type counting struct{ value *int }

func (c counting) String() string { return strconv.Itoa(*c.value) }
func (c counting) Type() string   { return "int" }

func (c counting) Set(value string) (err error) {
	if *c.value, err = strconv.Atoi(value); err != nil || *c.value <= 0 {
		return errors.New("give a number above 0")
	}
	return nil
}

func flagError(cmd *cobra.Command, err error) error {
	problem := err.Error()
	if typed, ok := strings.CutPrefix(problem, "unknown flag: --"); typed == "kubeconfig" || typed == "context" {
		problem += "; only the UI, status, seal, the commands of cilium, helm and flux, and those of awx but export take it in place of an inventory"
	} else if ok {
		nearest, distance := "", 3
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			d := levenshtein.ComputeDistance(typed, flag.Name)
			if strings.HasPrefix(flag.Name, typed) {
				d = 1
			}
			if d < distance {
				nearest, distance = flag.Name, d
			}
		})
		if nearest != "" {
			problem += "; did you mean --" + nearest + "?"
		}
	}
	return usageError(cmd, problem)
}
