package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (c *cli) helmCommand() *cobra.Command {
	return group("helm", "Look at a cluster's Helm releases, or roll one back",
		c.apiOnly(c.releasesCommand()), c.apiOnly(c.releaseCommand()), c.apiOnly(c.rollbackCommand()))
}

func (c *cli) releasesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list [CLUSTER]",
		Short: "List the releases of every namespace, whoever installed them",
		Long: `List the releases of every namespace, whoever installed them, and those of helm_releases that are missing.
To install, upgrade or uninstall one, change helm_releases and apply.`,
		Example: "  k3deck helm list stage\n  k3deck helm list --kubeconfig ~/.kube/config -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			found, err := session.Releases(c.ctx, first(args))
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(report.Releases{Releases: list(found.Releases), Findings: list(found.Findings)})
				return nil
			}
			var rows [][]string
			for _, r := range found.Releases {
				rows = append(rows, []string{r.ID(), c.out.ReleaseState(r.State), chartOf(r.Revision), revisionNumber(r.Revision), cmp.Or(r.Manager, "-"), r.Error})
			}
			if len(rows) == 0 {
				c.err.print("No release was found.")
			}
			c.out.print(widget.Paragraphs(c.out.notedTable([]string{"RELEASE", "STATE", "CHART", "REVISION", "MANAGER", "ERROR"}, rows),
				widget.Findings(c.out.Look, found.Findings, nil, widget.Unlimited))...)
			return nil
		}),
	}
}

func (c *cli) releaseCommand() *cobra.Command {
	var showSecrets bool
	cmd := &cobra.Command{
		Use:   "show [CLUSTER] RELEASE",
		Short: "Show a release's history, and the values it was given",
		Long: `Show a release's history, and the values it was given, with secrets masked.
RELEASE is NAMESPACE/NAME, or a name that only one namespace has.`,
		Example: "  k3deck helm show stage shop/front\n  k3deck helm show stage front --show-secrets",
		Args:    clusterAnd("RELEASE"),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			cluster, name, err := clusterAndRequired(session, "RELEASE", args)
			if err != nil {
				return err
			}
			release, err := session.Release(c.ctx, cluster, name, showSecrets)
			if err != nil {
				return err
			}
			if release.History = list(release.History); c.flags.json() {
				c.out.json(release)
			} else {
				c.out.print(c.releaseLines(release)...)
			}
			return nil
		}),
	}
	secretsFlag(cmd, &showSecrets)
	return cmd
}

func (c *cli) releaseLines(release report.ReleaseDetail) []string {
	head := append([]string{c.out.Strong(release.ID()) + ": " + c.out.ReleaseState(release.State)}, c.out.fields(
		[2]string{"chart", chartOf(release.Revision)}, [2]string{"app version", release.AppVersion},
		[2]string{"revision", revisionNumber(release.Revision)}, [2]string{"manager", release.Manager}, [2]string{"error", release.Error},
	)...)
	var rows [][]string
	for _, revision := range release.History {
		updated := "-"
		if !revision.Updated.IsZero() {
			updated = revision.Updated.Local().Format(time.DateTime)
		}
		rows = append(rows, []string{revisionNumber(revision), c.out.ReleaseState(revision.State), chartOf(revision), updated, revision.Description})
	}
	values := []string{"No values were given, so the chart's own apply."}
	if text := strings.TrimSuffix(release.Values, "\n"); text != "" && text != "{}" {
		values = []string{c.out.Muted("VALUES"), text}
	}
	return widget.Paragraphs(head, c.out.table([]string{"REVISION", "STATE", "CHART", "UPDATED", "DESCRIPTION"}, rows), values)
}

func chartOf(revision report.Revision) string {
	return strings.TrimSpace(revision.Chart + " " + revision.Version)
}

func revisionNumber(revision report.Revision) string {
	if revision.Number == 0 {
		return "-"
	}
	return strconv.Itoa(revision.Number)
}

func (c *cli) rollbackCommand() *cobra.Command {
	var request ops.RollbackRequest
	var given consent
	cmd := &cobra.Command{
		Use:   "rollback [CLUSTER] RELEASE",
		Short: "Take a release back to an earlier revision",
		Long: `Take a release back to an earlier revision: by default, the newest that succeeded.
RELEASE is NAMESPACE/NAME, or a name that only one namespace has. The inventory is not changed.`,
		Example: "  k3deck helm rollback stage shop/front --dry-run\n  k3deck helm rollback stage front --revision 1 --yes",
		Args:    clusterAnd("RELEASE"),
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (_ *ops.Plan, err error) {
			if request.Cluster, request.Release, err = clusterAndRequired(session, "RELEASE", args); err != nil {
				return nil, err
			}
			return session.PlanRollback(c.ctx, request)
		}),
	}
	given.register(cmd)
	given.registerName(cmd)
	cmd.Flags().Var(counting{&request.Revision}, "revision", "go back to revision `N`, as helm show lists it")
	cmd.Flags().Var(positive{&request.Timeout}, "timeout", "wait at most `DURATION` for the release to be ready (default 5m)")
	recoverFlag(cmd, &request.RecoverReleases)
	return cmd
}

func recoverFlag(cmd *cobra.Command, releases *[]string) {
	cmd.Flags().StringArrayVar(releases, "recover-release", nil, "mark the stuck release `NAMESPACE/NAME` as failed, and go on; repeatable")
}
