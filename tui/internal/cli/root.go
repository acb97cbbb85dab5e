package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
)

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "k3deck",
		Short: "Install and run k3s clusters from an Ansible inventory",
		Long: `k3deck installs and runs k3s clusters from an Ansible inventory.
With no command it opens the terminal UI.

Exit status: 0 done or nothing to do; 1 error; 2 changes are pending, or a check found faults.`,
		Example: `  k3deck demo                  # try it on a simulated fleet
  k3deck init                  # set up a first cluster
  k3deck plan dev              # see what would change
  k3deck apply dev             # see it, confirm it and do it
  k3deck kubeconfig dev        # fetch a kubeconfig
  k3deck cilium status dev     # check its network`,
		Version:       version(),
		Args:          noUnknownCommand,
		RunE:          func(*cobra.Command, []string) error { return c.runInterface() },
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRun = func(*cobra.Command, []string) { c.chooseLook() }
	root.SetFlagErrorFunc(flagError)
	c.flags.register(root)

	demo := &cobra.Command{
		Use:   "demo",
		Short: "Open the UI, or run any command, on a simulated fleet",
		Long: `Open the UI, or run any command, on a simulated fleet. No real host is touched,
and every start begins with a fresh fleet.`,
		Example:          "  k3deck demo\n  k3deck demo plan test\n  k3deck demo apply dev --yes",
		Args:             noUnknownCommand,
		PersistentPreRun: func(*cobra.Command, []string) { c.demo = true; c.chooseLook() },
		RunE:             root.RunE,
	}
	demo.AddCommand(c.commands()...)
	root.AddCommand(append(c.commands(), c.apiOnly(demo), c.themesCommand(), c.completionCommand())...)
	c.addCompletions(c.apiOnly(root))
	return root
}

// commands is built twice: for real clusters, and below demo.
func (c *cli) commands() []*cobra.Command {
	return []*cobra.Command{
		c.initCommand(), c.apiOnly(c.overviewCommand()), c.apiOnly(c.statusCommand()), c.planCommand(), c.applyCommand(), c.upgradeCommand(), c.destroyCommand(), c.kubeconfigCommand(), c.tunnelCommand(),
		group("runs", "Look at past runs, or join one", c.runsListCommand(), c.runsShowCommand(), c.runsAttachCommand()),
		c.nodeCommand(), c.snapshotCommand(), c.certsCommand(), c.ciliumCommand(), c.helmCommand(), c.awxCommand(), c.fluxCommand(), c.apiOnly(c.sealCommand()),
		group("inventory", "Look at the inventory",
			c.listCommand(), c.hostCommand(), c.hostsCommand(), c.clustersCommand(), c.explainCommand(), c.lintCommand(), schemaCommand()),
	}
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, command := range commands {
		names = append(names, command.Name())
		example, _, _ := strings.Cut(command.Example, "\n")
		examples = append(examples, example)
	}
	parent := &cobra.Command{Use: name, Short: short, Args: noUnknownCommand, RunE: func(cmd *cobra.Command, _ []string) error {
		last := len(names) - 1
		return usageError(cmd, name+" needs a command: "+strings.Join(names[:last], ", ")+" or "+names[last])
	}}
	parent.Example = strings.Join(examples, "\n")
	parent.AddCommand(commands...)
	return parent
}

func usageError(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s\nSee `%s --help`", problem, cmd.CommandPath())
}

func noUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	problem := fmt.Sprintf("unknown command %q", args[0])
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		problem += "; did you mean " + strings.Join(near, " or ") + "?"
	}
	return usageError(cmd, problem)
}

func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return usageError(cmd, fmt.Sprintf("unexpected argument %q; usage: %s", args[n], cmd.UseLine()))
		}
		return nil
	}
}

// exactly wants one argument for each name.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return usageError(cmd, names[len(args)]+" is missing; usage: "+cmd.UseLine())
		}
		return atMost(len(names))(cmd, args)
	}
}

// clusterAnd checks [CLUSTER] NAME. what is NAME as the usage has it.
func clusterAnd(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || strings.TrimSpace(args[len(args)-1]) == "" {
			return usageError(cmd, what+" is missing or empty; usage: "+cmd.UseLine())
		}
		return atMost(2)(cmd, args)
	}
}

// clusterAndRequired reads what clusterAnd has checked. Among several clusters, a lone
// argument that names one is more likely to lack its NAME than its CLUSTER.
func clusterAndRequired(session *ops.Session, what string, args []string) (cluster, name string, err error) {
	if len(args) == 1 && len(session.Clusters()) == 1 {
		return "", args[0], nil
	}
	if cluster, name = clusterAndName(session, args); name == "" {
		err = fmt.Errorf("%s is missing; give it after the cluster, %s", what, cluster)
	}
	return cluster, name, err
}

// first is the optional argument, or "".
func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
