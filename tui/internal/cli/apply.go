package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
)

func (c *cli) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [CLUSTER]",
		Short:   "Show what apply would change, and change nothing",
		Example: "  k3deck plan dev\n  k3deck plan dev --limit workers --only prepare -o json",
	}
	c.makeApply(cmd, &consent{dryRun: true})
	return cmd
}

func (c *cli) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [CLUSTER]",
		Short: "Bring a cluster in line with its inventory",
		Long: `Bring a cluster in line with its inventory: its hosts, k3s, Cilium if cilium_version is set, helm_releases, awx, and flux.
It shows the plan and asks first. A plan that destroys data needs the cluster's name too.`,
		Example: "  k3deck apply dev\n  k3deck apply dev --limit dev-worker-03 --yes\n  k3deck apply dev --only helm",
	}
	var given consent
	given.register(cmd)
	given.registerName(cmd)
	c.makeApply(cmd, &given)
	return cmd
}

// makeApply gives plan and apply their one implementation.
func (c *cli) makeApply(cmd *cobra.Command, given *consent) {
	var request ops.ApplyRequest
	var only string
	limitFlag(cmd, &request.Limit)
	skipUnreachableFlag(cmd, &request.SkipUnreachable)
	cmd.Flags().Var(narrowing{&only}, "only", "change only `STAGE[,STAGE]` of prepare, k3s, cilium, helm, awx and flux")
	cmd.Flags().BoolVar(&request.DropUnlisted, "drop-unlisted", false, "drop the live settings of k3s and Cilium, and the images of AWX, that the inventory does not name")
	cmd.Flags().BoolVar(&request.RemoveLeftovers, "remove-leftovers", false, "remove what uninstalled releases leave behind, such as CRDs and volumes")
	cmd.Flags().BoolVar(&request.BackupAWX, "backup-awx", false, "make an AWXBackup before AWX's application, database or operator changes")
	cmd.Flags().BoolVar(&request.RecordImages, "record-images", false, "write the digests of AWX's images into the inventory at the end")
	cmd.Flags().BoolVar(&request.Prove, "prove", false, "end by starting a pod, and removing it again")
	mendAPIFlag(cmd, &request.MendCiliumAPI)
	recoverFlag(cmd, &request.RecoverReleases)
	cmd.Args = atMost(1)
	cmd.RunE = c.withSession(func(session *ops.Session, args []string) error {
		request.Cluster = first(args)
		request.Only = strings.Fields(strings.ReplaceAll(only, ",", " "))
		plan, err := session.PlanApply(c.ctx, request)
		if err != nil {
			return err
		}
		done, err := c.change(plan, *given)
		// The demo's fleet ends with the command, and a cluster with no hosts has its kubeconfig already.
		if done && !c.demo && len(plan.Report().Nodes()) > 0 {
			c.err.print(c.err.Muted("For kubectl: " + c.command("kubeconfig "+plan.Report().Cluster)))
		}
		return err
	})
}

func limitFlag(cmd *cobra.Command, limit *string) {
	cmd.Flags().VarP(narrowing{limit}, "limit", "l", "change only the nodes that match `PATTERN`")
}

func skipUnreachableFlag(cmd *cobra.Command, skip *bool) {
	cmd.Flags().BoolVar(skip, "skip-unreachable", false, "go on without the nodes that do not answer, where that is safe")
}

func (c *cli) destroyCommand() *cobra.Command {
	var request ops.DestroyRequest
	var given consent
	cmd := &cobra.Command{
		Use:     "destroy [CLUSTER]",
		Short:   "Uninstall k3s, and delete the cluster's data",
		Example: "  k3deck destroy dev --dry-run\n  k3deck destroy dev --yes --confirm dev",
		Args:    atMost(1),
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster = first(args)
			return session.PlanDestroy(c.ctx, request)
		}),
	}
	given.register(cmd)
	given.registerName(cmd)
	limitFlag(cmd, &request.Limit)
	skipUnreachableFlag(cmd, &request.SkipUnreachable)
	return cmd
}
