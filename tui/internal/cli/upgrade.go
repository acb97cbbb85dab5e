package cli

import (
	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
)

func (c *cli) upgradeCommand() *cobra.Command {
	var request ops.UpgradeRequest
	var given consent
	cmd := &cobra.Command{
		Use:   "upgrade [CLUSTER]",
		Short: "Take a cluster to another version of k3s, a node at a time",
		Long: `Take a cluster to another version of k3s: servers one at a time, then agents.
The plan shows the route, and what each drain will meet, before anything is cordoned.`,
		Example: "  k3deck upgrade stage --dry-run\n  k3deck upgrade stage --to stable --write-version\n  k3deck upgrade stage --batch 25% --drain-timeout 10m --yes",
		Args:    atMost(1),
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster = first(args)
			return session.PlanUpgrade(c.ctx, request)
		}),
	}
	given.register(cmd)
	flags := cmd.Flags()
	flags.Var(filled{&request.To}, "to", "go to this `VERSION` or channel, not to the inventory's")
	writeVersionFlag(cmd, &request.WriteVersion)
	flags.BoolVar(&request.DatastoreBackedUp, "datastore-backed-up", false, "state that the external datastore has a backup from now")
	limitFlag(cmd, &request.Limit)
	addFlags(cmd, &request.Rolling, skipFlags, batchFlag, drainFlags, noDrainFlag)
	return cmd
}

func writeVersionFlag(cmd *cobra.Command, write *bool) {
	cmd.Flags().BoolVar(write, "write-version", false, "write the new version into the cluster's inventory at the end")
}

// rollingFlags registers some of the choices of a rolling operation.
type rollingFlags func(*cobra.Command, *ops.Rolling)

func addFlags(cmd *cobra.Command, rolling *ops.Rolling, sets ...rollingFlags) {
	for _, register := range sets {
		register(cmd, rolling)
	}
}

func skipFlags(cmd *cobra.Command, r *ops.Rolling) {
	cmd.Flags().StringArrayVar(&r.SkipNodes, "skip-node", nil, "leave the node `NAME` out; repeatable")
	skipUnreachableFlag(cmd, &r.SkipUnreachable)
}

func batchFlag(cmd *cobra.Command, r *ops.Rolling) {
	cmd.Flags().Var(filled{&r.Batch}, "batch", "take `N` agents at once, or a share such as 25% (default 1)")
}

func drainFlags(cmd *cobra.Command, r *ops.Rolling) {
	flags := cmd.Flags()
	flags.DurationVar(&r.DrainTimeout, "drain-timeout", 0, "allow each drain this `DURATION`, such as 90s (default 5m)")
	flags.BoolVar(&r.DeleteEmptyDirData, "delete-emptydir-data", false, "let pods lose what they keep in emptyDir")
	flags.BoolVar(&r.DeleteUnmanagedPods, "delete-unmanaged-pods", false, "delete the pods that nothing will create again")
	flags.StringArrayVar(&r.BypassBudget, "bypass-budget", nil, "delete `NAMESPACE/POD` whatever its disruption budget says; repeatable")
}

func noDrainFlag(cmd *cobra.Command, r *ops.Rolling) {
	cmd.Flags().BoolVar(&r.NoDrain, "no-drain", false, "drain no node, and leave the pods where they are")
}
