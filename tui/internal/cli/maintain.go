package cli

import (
	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
)

// maintenanceCommands are the verbs of node that take nodes out of service, or bring them back.
func (c *cli) maintenanceCommands() []*cobra.Command {
	// Only one command runs, so they can share these.
	var request ops.NodeRequest
	var given consent
	command := func(verb ops.NodeVerb, short, example string, sets ...rollingFlags) *cobra.Command {
		cmd := &cobra.Command{
			Use:     string(verb) + " [CLUSTER] PATTERN",
			Short:   short,
			Example: "  k3deck node " + string(verb) + " " + example,
			Args:    nodeArgs(&request.Cluster, &request.Pattern),
			RunE: c.withPlan(&given, func(session *ops.Session, _ []string) (*ops.Plan, error) {
				request.Verb = verb
				return session.PlanNodes(c.ctx, request)
			}),
		}
		given.register(cmd)
		addFlags(cmd, &request.Rolling, append(sets, skipFlags)...)
		return cmd
	}
	cordon := command(ops.Cordon, "Keep new pods off nodes", "stage stage-worker-01")
	uncordon := command(ops.Uncordon, "Let pods onto nodes again", "stage workers")
	uncordon.Flags().BoolVar(&request.LiftOtherCordons, "lift-other-cordons", false, "also lift cordons that k3deck did not set")
	drain := command(ops.Drain, "Move the pods off nodes, and leave them cordoned", "stage stage-worker-01 --drain-timeout 10m", batchFlag, drainFlags)
	restart := command(ops.Restart, "Restart k3s on nodes in turn; pods keep running", "stage masters", batchFlag)
	reboot := command(ops.Reboot, "Drain, reboot and uncordon nodes in turn", "stage all --exec 'apt-get -y upgrade'", batchFlag, drainFlags, noDrainFlag)
	reboot.Flags().Var(filled{&request.Exec}, "exec", "run the shell command line `CMD` as root between the drain and the reboot")
	remove := command(ops.Remove, "Drain nodes, take them out of the cluster, and uninstall k3s", "stage stage-worker-01 --yes --confirm stage", drainFlags, noDrainFlag)
	given.registerName(remove)
	return []*cobra.Command{cordon, uncordon, drain, restart, reboot, remove}
}
