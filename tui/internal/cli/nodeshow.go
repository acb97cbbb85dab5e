package cli

import (
	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) nodeShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show [CLUSTER] NODE",
		Short: "Show a node's conditions, CPU, memory, disk, pods, events and log",
		Long: `Show a node's conditions, its use of CPU, memory and disk, its pods and events, and the end of its log.
If the API or the host does not answer, it shows what the other knows. It exits with 2 if the node is not healthy.`,
		Example: "  k3deck node show prod prod-worker-01\n  k3deck node show prod prod-worker-01 -o json",
		Args:    clusterAnd("NODE"),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			cluster, name, err := clusterAndRequired(session, "NODE", args)
			if err != nil {
				return err
			}
			node, err := session.Node(c.ctx, cluster, name)
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(node)
			} else {
				c.out.print(c.nodeLines(node)...)
			}
			if !node.Healthy() {
				return needsAttention
			}
			return nil
		}),
	}
}

func (c *cli) nodeLines(node report.NodeDetail) []string {
	look := c.out.Look
	headed := func(heading string, lines []string) []string {
		if len(lines) == 0 {
			return nil
		}
		return append([]string{look.Muted(heading)}, lines...)
	}
	var conditions, pods [][]string
	for _, condition := range node.Conditions {
		conditions = append(conditions, []string{look.Condition(condition), condition.Status, widget.Moment(condition.Since), condition.Message})
	}
	for _, pod := range node.Pods {
		pods = append(pods, widget.PodRow(look, pod))
	}
	usage := widget.NodeUsage(look, node, 0, widget.Unlimited)
	if source := widget.UsageSource(look, node); source != "" {
		usage = append(usage, source)
	}
	return widget.Paragraphs([]string{widget.NodeTitle(look, node)}, usage,
		c.out.table([]string{"CONDITION", "STATUS", "SINCE", "MESSAGE"}, conditions), c.out.notedTable(widget.PodHeader(), pods),
		headed("EVENTS", widget.NodeEvents(look, node.Events, widget.Unlimited)), headed("LOG", node.Log), c.out.findings(node.Findings))
}
