package cli

import (
	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) kubeconfigCommand() *cobra.Command {
	var request ops.KubeconfigRequest
	cmd := &cobra.Command{
		Use:     "kubeconfig [CLUSTER]",
		Short:   "Fetch a cluster's kubeconfig",
		Example: "  k3deck kubeconfig dev\n  k3deck kubeconfig dev --merge",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			request.Cluster = first(args)
			config, err := session.Kubeconfig(c.ctx, request)
			if err != nil {
				return err
			}
			if config.Findings = list(config.Findings); c.flags.json() {
				c.out.json(config)
			} else {
				c.out.print(widget.Kubeconfig(c.out.Look, config, widget.Unlimited)...)
			}
			if c.demo && request.OutputFile == "" {
				c.err.print(c.err.Muted("The demo's files are removed when it ends; --output-file keeps this one."))
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&request.OutputFile, "output-file", "", "write to `FILE`, not to .kubeconfigs/CLUSTER.yaml")
	cmd.Flags().BoolVar(&request.Merge, "merge", false, "add the cluster to your own kubeconfig, and keep a backup")
	return cmd
}
