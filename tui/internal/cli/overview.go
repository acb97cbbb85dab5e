package cli

import (
	"cmp"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) overviewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "overview [CLUSTER]",
		Short: "Say whether anything is wrong, in one cluster or in all",
		Long: `Say whether anything is wrong: health, version drift, pending changes, certificate expiry and the last run.
It changes nothing, and exits with 2 if there is an error or a warning.`,
		Example: "  k3deck overview\n  k3deck overview prod -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, names []string) error {
			if len(names) == 0 {
				for _, cluster := range session.Clusters() {
					names = append(names, cluster.Name)
				}
			}
			overviews, errs := make([]report.Overview, len(names)), make([]error, len(names))
			var asking sync.WaitGroup
			for i, name := range names {
				asking.Go(func() { overviews[i], errs[i] = session.Overview(c.ctx, name) })
			}
			asking.Wait()
			if err := cmp.Or(errs...); err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(overviews)
			} else {
				c.out.print(c.overviewLines(overviews)...)
			}
			if slices.ContainsFunc(overviews, func(o report.Overview) bool { return !o.Healthy() }) {
				return needsAttention
			}
			return nil
		}),
	}
}

func (c *cli) overviewLines(overviews []report.Overview) []string {
	var rows, problems [][]string
	for _, overview := range overviews {
		rows = append(rows, widget.OverviewRow(c.out.Look, overview, false))
		var findings []report.Finding
		for _, check := range overview.Checks {
			findings = append(findings, check.Findings...)
		}
		if len(findings) > 0 {
			problems = append(problems, append([]string{c.out.Strong(overview.Cluster)}, c.out.findings(findings)...))
		}
	}
	return widget.Paragraphs(append([][]string{{widget.Verdict(c.out.Look, overviews)}, c.out.table(widget.OverviewHeader(), rows)}, problems...)...)
}
