package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// nodeCommand has the verbs that take [CLUSTER] PATTERN.
func (c *cli) nodeCommand() *cobra.Command {
	return group("node", "Work on the nodes that match a pattern",
		append(c.maintenanceCommands(), c.apiOnly(c.nodeShowCommand()), c.execCommand(), c.logsCommand(), c.shellCommand())...)
}

// nodeArgs reads [CLUSTER] PATTERN into a request's fields.
func nodeArgs(cluster, pattern *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := atMost(2)(cmd, args); err != nil {
			return err
		}
		if len(args) == 2 {
			*cluster, args = args[0], args[1:]
		}
		// An unset shell variable must not stand for every node.
		if *pattern = first(args); strings.Trim(*pattern, ", \t") == "" {
			return usageError(cmd, "PATTERN is missing or empty; name a node or a group, or say all")
		}
		return nil
	}
}

func (c *cli) execCommand() *cobra.Command {
	var request ops.ExecRequest
	var given consent
	cmd := &cobra.Command{
		Use:   "exec [CLUSTER] PATTERN -- COMMAND...",
		Short: "Run a command as root on nodes",
		Long: `Run a command as root on nodes, after showing the plan and asking.
One word after -- is a shell command line; several are passed on as they are.`,
		Example: "  k3deck node exec dev workers -- df -h /\n  k3deck node exec dev all --yes -- 'dmesg | tail -n 5'",
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash == len(args) {
				return usageError(cmd, "give the command after --; usage: "+cmd.UseLine())
			}
			request.Command = args[dash:]
			return nodeArgs(&request.Cluster, &request.Pattern)(cmd, args[:dash])
		},
		RunE: c.withPlan(&given, func(session *ops.Session, _ []string) (*ops.Plan, error) {
			return session.PlanExec(c.ctx, request)
		}),
	}
	given.register(cmd)
	cmd.Flags().DurationVar(&request.Timeout, "timeout", 0, "give up on a node after `DURATION`, such as 30s (default 10m)")
	cmd.Flags().BoolVar(&request.SkipUnreachable, "skip-unreachable", false, "go on without the nodes that do not answer")
	return cmd
}

func (c *cli) logsCommand() *cobra.Command {
	var request ops.LogsRequest
	cmd := &cobra.Command{
		Use:     "logs [CLUSTER] PATTERN",
		Short:   "Print the journal of k3s on nodes",
		Example: "  k3deck node logs dev masters -f\n  k3deck node logs dev dev-worker-01 --since '10 min ago'",
		Args:    nodeArgs(&request.Cluster, &request.Pattern),
		RunE: c.withSession(func(session *ops.Session, _ []string) error {
			return c.printLogs(request.Follow, func(ctx context.Context, line func(report.NodeLine)) error {
				return session.Logs(ctx, request, line)
			})
		}),
	}
	cmd.Flags().VarP(counting{&request.Lines}, "lines", "n", "start with the last `N` lines of each node (default 100)")
	followFlag(cmd, &request.Follow)
	cmd.Flags().StringVar(&request.Since, "since", "", "leave out lines before `TIME`, written as for journalctl")
	return cmd
}

func followFlag(cmd *cobra.Command, follow *bool) {
	cmd.Flags().BoolVarP(follow, "follow", "f", false, "go on printing new lines until ctrl+c")
}

func (c *cli) printLogs(follows bool, read func(context.Context, func(report.NodeLine)) error) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	nameWidth := 0
	err := read(ctx, func(line report.NodeLine) {
		nameWidth = max(nameWidth, widget.Width(line.Node))
		c.terminal.quietly(func() {
			if c.flags.json() {
				c.out.jsonLine(line)
			} else {
				c.printOutput(line.Node, line.Text, nameWidth)
			}
		})
		if c.out.err != nil {
			cancel() // nobody reads any more, as after `| head`
		}
	})
	if c.out.err != nil || follows && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// printOutput names the node on every line, so that each can be searched for.
func (c *cli) printOutput(node, text string, nameWidth int) {
	for line := range strings.SplitSeq(text, "\n") {
		c.out.print(c.out.NodePrefix(node, nameWidth) + line)
	}
}
