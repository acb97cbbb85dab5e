package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) certsCommand() *cobra.Command {
	return group("certs", "Check and renew a cluster's certificates", c.certsCheckCommand(), c.certsRenewCommand())
}

func (c *cli) certsCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check [CLUSTER]",
		Short: "Show when the certificates of every node, and of the kubeconfig, expire",
		Long: `Show when the certificates of every node, and of the fetched kubeconfig, expire.
It exits with 2 if there is any finding.`,
		Example: "  k3deck certs check stage\n  k3deck certs check prod -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			found, err := session.Certificates(c.ctx, first(args))
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(report.Certificates{Certificates: list(found.Certificates), Findings: list(found.Findings)})
			} else {
				c.out.print(widget.Paragraphs(c.certificateTable(found.Certificates),
					widget.Findings(c.out.Look, found.Findings, nil, widget.Unlimited),
					[]string{widget.FindingsSummary(c.out.Look, found.Findings)})...)
			}
			if len(found.Findings) > 0 {
				return needsAttention
			}
			return nil
		}),
	}
}

// certificateTable has one row a node, with the leaf and the CA that expire first.
func (c *cli) certificateTable(certificates []report.Certificate) []string {
	soonest := func(node string, ca bool) (expires, file string) {
		own := slices.DeleteFunc(slices.Clone(certificates), func(c report.Certificate) bool { return c.Node != node || c.CA != ca })
		if len(own) == 0 {
			return "-", "-"
		}
		next := slices.MinFunc(own, func(a, b report.Certificate) int { return a.Expires.Compare(b.Expires) })
		left := widget.Count(next.DaysLeft, "day")
		if next.Expires.Before(time.Now()) {
			left = "expired"
		}
		return fmt.Sprintf("%s (%s)", next.Expires.Local().Format(time.DateOnly), left), next.File
	}
	var rows [][]string
	listed := map[string]bool{}
	for _, certificate := range certificates {
		if node := certificate.Node; !listed[node] {
			listed[node] = true
			leaf, file := soonest(node, false)
			ca, _ := soonest(node, true)
			rows = append(rows, []string{cmp.Or(node, "(kubeconfig)"), leaf, ca, file})
		}
	}
	if len(rows) == 0 {
		return []string{"No certificate was found."}
	}
	return c.out.table([]string{"NODE", "LEAF EXPIRES", "CA EXPIRES", "LEAF"}, rows)
}

func (c *cli) certsRenewCommand() *cobra.Command {
	request := ops.NodeRequest{Verb: ops.RenewCertificates}
	var limit string
	var given consent
	cmd := &cobra.Command{
		Use:     "renew [CLUSTER]",
		Short:   "Give nodes new certificates, restarting k3s on each in turn",
		Example: "  k3deck certs renew stage\n  k3deck certs renew stage --limit workers --batch 2",
		Args:    atMost(1),
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster, request.Pattern = first(args), cmp.Or(limit, "all")
			return session.PlanNodes(c.ctx, request)
		}),
	}
	given.register(cmd)
	limitFlag(cmd, &limit)
	addFlags(cmd, &request.Rolling, skipFlags, batchFlag)
	return cmd
}
