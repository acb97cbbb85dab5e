package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) explainCommand() *cobra.Command {
	var showSecrets bool
	cmd := &cobra.Command{
		Use:     "explain HOST VARIABLE",
		Short:   "Show a variable's value, where it is set, and what it overrides",
		Example: "  k3deck inventory explain dev-master-01 k3s_version\n  k3deck inventory explain dev/master k3s_token --show-secrets",
		Args:    exactly("HOST", "VARIABLE"),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			explanation, err := explain(session, args[0], args[1], showSecrets)
			if err != nil {
				return err
			}
			if c.flags.json() {
				explanation.Definitions = list(explanation.Definitions)
				c.out.json(explanation)
			} else {
				c.out.print(widget.Explanation(c.out.Look, explanation, widget.Unlimited)...)
			}
			if explanation.Error != "" {
				return exitStatus(1)
			}
			return nil
		}),
	}
	secretsFlag(cmd, &showSecrets)
	return cmd
}

// explain gives Ansible's view only of a host that is in no cluster. For a
// name that two clusters share, that view would be a mix of both.
func explain(session *ops.Session, host, name string, showSecrets bool) (inventory.Explanation, error) {
	explanation, err := session.Explain(host, name, showSecrets)
	if err == nil || slices.ContainsFunc(session.Clusters(), func(cluster report.Cluster) bool {
		return strings.HasPrefix(host, cluster.Name+"/") ||
			slices.ContainsFunc(cluster.Nodes, func(node report.ClusterNode) bool { return node.Name == host })
	}) {
		return explanation, err
	}
	listing, err := session.Listing()
	if err != nil {
		return inventory.Explanation{}, err
	}
	return listing.Explain(host, name, showSecrets)
}

func (c *cli) lintCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lint",
		Short: "Check the inventory for mistakes, without connecting",
		Long: `Check the inventory for mistakes, without connecting.
It exits with 2 if there is an error or a warning; notes alone give 0.`,
		Example: "  k3deck inventory lint\n  k3deck inventory lint -i inventory/prod -o json",
		Args:    atMost(0),
		RunE: c.withSession(func(session *ops.Session, _ []string) error {
			findings := session.Lint()
			if err := c.ctx.Err(); err != nil {
				return err // a vault that was not unlocked is no finding
			}
			if c.flags.json() {
				c.out.json(map[string]any{"findings": list(findings)})
			} else {
				c.out.print(widget.Paragraphs(widget.Findings(c.out.Look, findings, nil, widget.Unlimited),
					[]string{widget.FindingsSummary(c.out.Look, findings)})...)
			}
			if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Severity != report.Note }) {
				return needsAttention
			}
			return nil
		}),
	}
}
