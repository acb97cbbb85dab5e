package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
)

func (c *cli) clustersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clusters",
		Short:   "List the clusters and nodes of the inventory, without connecting",
		Example: "  k3deck inventory clusters\n  k3deck inventory clusters -i hosts.ini -o json",
		Args:    atMost(0),
		RunE: c.withSession(func(session *ops.Session, _ []string) error {
			clusters := slices.Clone(session.Clusters())
			var rows [][]string
			var broken []error
			for i, cluster := range clusters {
				clusters[i].Nodes = list(cluster.Nodes)
				if cluster.Error != "" {
					broken = append(broken, fmt.Errorf("cluster %s: %s", cluster.Name, cluster.Error))
					continue
				}
				if len(cluster.Nodes) == 0 {
					rows = append(rows, []string{cluster.Name, cluster.Kind, cluster.K3sVersion})
				}
				for _, node := range cluster.Nodes {
					rows = append(rows, []string{cluster.Name, cluster.Kind, cluster.K3sVersion, node.Name, node.Role, node.Address})
				}
			}
			if c.flags.json() {
				c.out.json(list(clusters))
			} else if len(rows) > 0 {
				c.out.print(c.out.table([]string{"CLUSTER", "KIND", "VERSION", "NODE", "ROLE", "ADDRESS"}, rows)...)
			}
			return errors.Join(broken...)
		}),
	}
}
