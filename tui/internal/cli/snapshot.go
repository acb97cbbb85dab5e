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

func (c *cli) snapshotCommand() *cobra.Command {
	return group("snapshot", "Save and restore a cluster's datastore", c.saveCommand(), c.snapshotsCommand(), c.restoreCommand())
}

// snapshotArgs checks [CLUSTER] [NAME]. An unset shell variable must not stand for the newest snapshot.
func snapshotArgs(cmd *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return usageError(cmd, "an argument is empty; usage: "+cmd.UseLine())
	}
	return atMost(2)(cmd, args)
}

// clusterAndName takes a lone argument for the cluster if one has that name.
func clusterAndName(session *ops.Session, args []string) (cluster, name string) {
	switch {
	case len(args) == 2:
		return args[0], args[1]
	case slices.ContainsFunc(session.Clusters(), func(c report.Cluster) bool { return c.Name == first(args) }):
		return first(args), ""
	}
	return "", first(args)
}

func (c *cli) saveCommand() *cobra.Command {
	var request ops.SnapshotRequest
	var given consent
	cmd := &cobra.Command{
		Use:     "save [CLUSTER] [NAME]",
		Short:   "Save the datastore on a server, with the token that opens it",
		Example: "  k3deck snapshot save stage\n  k3deck snapshot save stage before-migration --copy",
		Args:    snapshotArgs,
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster, request.Name = clusterAndName(session, args)
			return session.PlanSnapshot(c.ctx, request)
		}),
	}
	given.register(cmd)
	cmd.Flags().BoolVar(&request.Copy, "copy", false, "also copy it to .snapshots/CLUSTER/NAME.tar on this machine")
	cmd.Flags().Var(filled{&request.OutputFile}, "output-file", "also copy it to `FILE` on this machine")
	return cmd
}

func (c *cli) restoreCommand() *cobra.Command {
	var request ops.RestoreRequest
	var given consent
	cmd := &cobra.Command{
		Use:   "restore [CLUSTER] [NAME]",
		Short: "Bring back a snapshot's data and version, on every node",
		Long: `Bring back a snapshot's data and version, on every node. With no NAME it is the newest.
Volumes are not restored.`,
		Example: "  k3deck snapshot restore stage --dry-run\n  k3deck snapshot restore stage --file saved.tar --yes --confirm stage",
		Args:    snapshotArgs,
		RunE: c.withPlan(&given, func(session *ops.Session, args []string) (*ops.Plan, error) {
			request.Cluster, request.Name = clusterAndName(session, args)
			return session.PlanRestore(c.ctx, request)
		}),
	}
	given.register(cmd)
	given.registerName(cmd)
	cmd.Flags().Var(filled{&request.File}, "file", "restore the copy in `FILE` on this machine")
	skipUnreachableFlag(cmd, &request.SkipUnreachable)
	return cmd
}

func (c *cli) snapshotsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [CLUSTER]",
		Short:   "List the snapshots on the servers, newest first",
		Example: "  k3deck snapshot list stage\n  k3deck snapshot list stage -o json",
		Args:    atMost(1),
		RunE: c.withSession(func(session *ops.Session, args []string) error {
			found, err := session.Snapshots(c.ctx, first(args))
			if err != nil {
				return err
			}
			if c.flags.json() {
				c.out.json(report.Snapshots{Snapshots: list(found.Snapshots), Findings: list(found.Findings)})
				return nil
			}
			var rows [][]string
			for _, s := range found.Snapshots {
				created, restorable := "-", "no"
				if !s.Created.IsZero() {
					created = s.Created.Local().Format(time.DateTime)
				}
				if s.Restorable {
					restorable = "yes"
				}
				rows = append(rows, []string{s.Name, s.Node, created, cmp.Or(s.Version, "-"), s.Datastore, byteSize(s.Size), restorable})
			}
			if len(rows) == 0 {
				c.err.print("No snapshot was found.")
			} else {
				c.out.print(c.out.table([]string{"NAME", "NODE", "CREATED", "VERSION", "DATASTORE", "SIZE", "RESTORABLE"}, rows)...)
			}
			c.out.print(widget.Findings(c.out.Look, found.Findings, nil, widget.Unlimited)...)
			return nil
		}),
	}
}

func byteSize(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
