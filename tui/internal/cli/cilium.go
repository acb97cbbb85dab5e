package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
)

const defaultCiliumWait = 5 * time.Minute

func (c *cli) ciliumCommand() *cobra.Command {
	return group("cilium", "Check and upgrade a cluster's Cilium",
		c.apiOnly(c.ciliumStatusCommand()), c.apiOnly(c.ciliumLogsCommand()), c.apiOnly(c.ciliumUpgradeCommand()))
}

func (c *cli) ciliumStatusCommand() *cobra.Command {
	var request ops.CiliumStatusRequest
	var wait bool
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show the health of Cilium, and of its agent on every node",
		Long: `Show the health of Cilium and of its agent on every node, its pools, and which node announces each address.
It exits with 2 if Cilium is not healthy, or not installed; warnings alone give 0, unless a wait runs out on them.`,
		Example: "  k3deck cilium status stage\n  k3deck cilium status prod --wait --wait-duration 10m\n  k3deck cilium status --context aks-prod -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			request.Cluster, request.Waiting = first(args), c.sayWaiting
			if wait {
				request.Wait = cmp.Or(request.Wait, defaultCiliumWait)
			}
			status, err := session.CiliumStatus(c.ctx, request)
			// Agents that were not waited for are not at fault.
			if err = cmp.Or(c.ctx.Err(), err); err != nil {
				return err
			}
			c.printCilium(status)
			if !status.Healthy {
				return needsAttention
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&wait, "wait", false, "wait until there is no error and no warning")
	flags.Var(positive{&request.Wait}, "wait-duration", "wait as --wait does, for at most `DURATION` (default 5m)")
	flags.BoolVar(&request.IgnoreWarnings, "ignore-warnings", false, "end the wait even if warnings are left")
	return cmd
}

func (c *cli) sayWaiting(what string) {
	c.terminal.quietly(func() {
		c.err.print(eventLines(c.err.Look, report.Event{Time: time.Now(), State: report.Waiting, Text: "waiting: " + what}, 0)...)
	})
}

func (c *cli) ciliumLogsCommand() *cobra.Command {
	var request ops.CiliumLogsRequest
	cmd := &cobra.Command{
		Use:   "logs [CLUSTER] NAME",
		Short: "Print the log of one of Cilium's pods",
		Long: `Print the log of one of Cilium's pods. NAME is a node, for its agent; a component
that cilium status lists, for the pod that tells most; or a pod.`,
		Example: "  k3deck cilium logs stage stage-worker-01\n  k3deck cilium logs stage cilium-operator -f",
		Args:    clusterAnd("NAME"),
		RunE: c.withSession(func(session *ops.Session, args []string) (err error) {
			if request.Cluster, request.Name, err = clusterAndRequired(session, "NAME", args); err != nil {
				return err
			}
			return c.printLogs(request.Follow, func(ctx context.Context, line func(report.NodeLine)) error {
				return session.CiliumLogs(ctx, request, line)
			})
		}),
	}
	cmd.Flags().VarP(counting{&request.Lines}, "lines", "n", "start with the last `N` lines (default 100)")
	followFlag(cmd, &request.Follow)
	return cmd
}

func (c *cli) ciliumUpgradeCommand() *cobra.Command {
	var request ops.CiliumUpgradeRequest
	var given consent
	cmd := &cobra.Command{
		Use:   "upgrade [CLUSTER]",
		Short: "Take Cilium to another version, a minor at a time",
		Long: `Take Cilium to another version, a minor at a time. The plan shows the route, and how the values change.
A version whose agents do not get healthy is rolled back.`,
		Example: "  k3deck cilium upgrade stage --dry-run\n  k3deck cilium upgrade stage --to 1.18 --write-version",
		Args:    atMost(1),
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster = first(args)
			return session.PlanCiliumUpgrade(c.ctx, request)
		}),
	}
	given.register(cmd)
	flags := cmd.Flags()
	flags.Var(filled{&request.To}, "to", "go to this `VERSION`, or to a minor's newest patch, not to cilium_version")
	flags.BoolVar(&request.AllowUnhealthy, "allow-unhealthy", false, "upgrade even though Cilium is not healthy now")
	flags.BoolVar(&request.DropUnlisted, "drop-unlisted", false, "drop live values that the inventory does not name")
	writeVersionFlag(cmd, &request.WriteVersion)
	mendAPIFlag(cmd, &request.MendCiliumAPI)
	recoverFlag(cmd, &request.RecoverReleases)
	return cmd
}

func mendAPIFlag(cmd *cobra.Command, mend *bool) {
	cmd.Flags().BoolVar(mend, "mend-cilium-api", false, "give Cilium an API address that every node can use")
}
