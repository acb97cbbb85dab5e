package operation

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/guide"
	"github.com/k3deck/k3deck/tui/internal/screen/kubeconfig"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
)

func onClusters() []Operation {
	return []Operation{
		{Name: "init", About: "a new cluster, or more nodes", Action: guide.Key().Help().Desc},
		{Name: "overview", About: "is anything wrong?", Action: "overview"},
		{Name: "status", About: "every node's state", Tab: "Nodes"},
		{Name: "plan", About: "see what apply would change", Action: "apply", Form: apply},
		{Name: "apply", About: "with only some stages, or a proof", Action: "apply", Form: apply},
		{Name: "upgrade", About: "k3s, with a batch size or a time-out", Action: "upgrade", Form: upgrade},
		{Name: "destroy", About: "uninstall k3s", Action: "destroy", Form: destroy},
		{Name: "kubeconfig", About: "to another file, or merge it", Action: "kubeconfig", Form: fetchKubeconfig},
		{Name: "tunnel", About: "the API on a port of your choice", Action: "tunnel", Form: tunnel},
		{Name: "snapshot save", About: "with a name, or a copy here", Form: saveSnapshot},
		{Name: "snapshot list", About: "the servers' snapshots", Action: "snapshots"},
		{Name: "snapshot restore", About: "by its name, or from a file", Form: restoreSnapshot},
		{Name: "certs check", About: "when certificates expire", Action: "certificates"},
		{Name: "certs renew", About: "restart k3s with new certificates", Form: renewCertificates},
		{Name: "runs list", About: "past runs", Tab: "Runs"},
		{Name: "runs show", About: "pick a run, and read its log", Tab: "Runs"},
		{Name: "runs attach", About: "pick another k3deck's run, and join", Tab: "Runs"},
	}
}

func apply(t Target) *dialog.Form {
	r := ops.ApplyRequest{Cluster: t.Cluster}
	stages := ops.Stages()
	only := checked(list("--only", &r.Only, "Change only these stages: "+strings.Join(stages, ", ")+"."), func(string) error {
		if i := slices.IndexFunc(r.Only, func(stage string) bool { return !slices.Contains(stages, stage) }); i >= 0 {
			return fmt.Errorf("%q is no stage; use %s", r.Only[i], strings.Join(stages, ", "))
		}
		return nil
	})
	return t.planning("apply", &r.Limit, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanApply) },
		only, t.limit(&r.Limit),
		toggle("--prove", &r.Prove, "End by starting a pod, and removing it again."),
		skipUnreachable(&r.SkipUnreachable), dropUnlisted(&r.DropUnlisted), mendCiliumAPI(&r.MendCiliumAPI), recoverReleases(&r.RecoverReleases),
		toggle("--remove-leftovers", &r.RemoveLeftovers, "Remove what uninstalled releases leave behind, such as CRDs and volumes."),
		toggle("--backup-awx", &r.BackupAWX, "Make an AWXBackup before AWX's application, database or operator changes."),
		toggle("--record-images", &r.RecordImages, "Write the digests of AWX's images into the inventory at the end."))
}

func upgrade(t Target) *dialog.Form {
	r := ops.UpgradeRequest{Cluster: t.Cluster}
	return t.planning("upgrade", &r.Limit, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanUpgrade) }, slices.Concat([]dialog.Field{
		text("--to", &r.To, "A version or a channel. Empty means the inventory's."), t.limit(&r.Limit), writeVersion(&r.WriteVersion),
		toggle("--datastore-backed-up", &r.DatastoreBackedUp, "State that the external datastore has a backup from now."),
	}, rolling(&r.Rolling, batch, draining, noDrain))...)
}

func destroy(t Target) *dialog.Form {
	r := ops.DestroyRequest{Cluster: t.Cluster}
	return t.planning("destroy", &r.Limit, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanDestroy) },
		t.limit(&r.Limit), skipUnreachable(&r.SkipUnreachable))
}

func fetchKubeconfig(t Target) *dialog.Form {
	r := ops.KubeconfigRequest{Cluster: t.Cluster}
	return opening("fetch it", func() screen.Screen { return kubeconfig.Fetch(t.Env, r) },
		toggle("--merge", &r.Merge, "Add the cluster to your own kubeconfig, and keep a backup."),
		text("--output-file", &r.OutputFile, "Write to this file, not to .kubeconfigs/"+t.Cluster+".yaml."))
}

func tunnel(t Target) *dialog.Form {
	var port int
	return &dialog.Form{Action: "open it", Then: func() screen.Next { return t.Tunnel(port) },
		Fields: []dialog.Field{number("--port", &port, math.MaxUint16, "The loopback port. Empty means any that is free.")}}
}

func saveSnapshot(t Target) *dialog.Form {
	r := ops.SnapshotRequest{Cluster: t.Cluster}
	planner := func(ctx context.Context, _ []string) (*ops.Plan, error) { return t.Env.Session.PlanSnapshot(ctx, r) }
	return t.planning("snapshot", nil, func() plan.Planner { return planner },
		text("NAME", &r.Name, "Empty means a name made of the time and the version."),
		toggle("--copy", &r.Copy, "Also copy it to .snapshots/"+t.Cluster+"/ on this machine."),
		text("--output-file", &r.OutputFile, "Also copy it to this file on this machine."))
}

func restoreSnapshot(t Target) *dialog.Form {
	r := ops.RestoreRequest{Cluster: t.Cluster}
	return t.planning("restore", nil, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanRestore) },
		text("NAME", &r.Name, "A snapshot on a server. With no name and no file, it is the newest."),
		text("--file", &r.File, "A copy on this machine, in place of a name."), skipUnreachable(&r.SkipUnreachable))
}

func writeVersion(on *bool) dialog.Field {
	return toggle("--write-version", on, "Write the new version into the cluster's inventory at the end.")
}
