package operation

import (
	"context"
	"math"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/flux"
	"github.com/k3deck/k3deck/tui/internal/screen/logs"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/release"
	"github.com/k3deck/k3deck/tui/internal/screen/seal"
)

func onAddons() []Operation {
	return []Operation{
		{Name: "cilium status", About: "the health of the network", Tab: "Cilium"},
		{Name: "cilium logs", About: "of an agent, a component or a pod", Tab: "Cilium", Action: "logs", Form: ciliumLogs},
		{Name: "cilium upgrade", About: "a minor at a time", Tab: "Cilium", Action: "upgrade Cilium", Form: ciliumUpgrade},
		{Name: "helm list", About: "the releases of every namespace", Tab: "Add-ons"},
		{Name: "helm show", About: "a release's history and values", Tab: "Add-ons", Action: "details", Form: showRelease},
		{Name: "helm rollback", About: "go back to a revision", Tab: "Add-ons", Action: "roll back", Form: rollBack},
		{Name: "flux status", About: "its objects and controllers", Tab: "Add-ons"},
		{Name: "flux reconcile", About: "fetch and apply now", Tab: "Add-ons", Action: "reconcile", Form: steer("reconcile")},
		{Name: "flux suspend", About: "leave an object alone", Tab: "Add-ons", Action: "suspend", Form: steer("suspend")},
		{Name: "flux resume", About: "follow an object again", Tab: "Add-ons", Action: "resume", Form: steer("resume")},
		{Name: "flux key", About: "the deploy key", Tab: "Add-ons", Action: "deploy key", Screen: func(t Target) screen.Screen { return flux.DeployKey(t.Env, t.Cluster) }},
		{Name: "seal", About: "a Secret, also with no cluster", Tab: "Add-ons", Action: "seal a secret", Form: sealSecret},
		{Name: "seal --fetch-cert", About: "the controller's certificate", Form: fetchCertificate},
	}
}

func ciliumLogs(t Target) *dialog.Form {
	r := ops.CiliumLogsRequest{Cluster: t.Cluster, Name: t.Node}
	return opening("follow the log", func() screen.Screen { return logs.Cilium(t.Env, r) },
		required(text("NAME", &r.Name, "A node, for its agent; a component; or a pod.")), lines(&r.Lines))
}

func ciliumUpgrade(t Target) *dialog.Form {
	r := ops.CiliumUpgradeRequest{Cluster: t.Cluster}
	return t.planning("cilium upgrade", nil, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanCiliumUpgrade) },
		text("--to", &r.To, "A version, or a minor for its newest patch. Empty means cilium_version."), writeVersion(&r.WriteVersion),
		toggle("--allow-unhealthy", &r.AllowUnhealthy, "Upgrade even though Cilium is not healthy now."),
		dropUnlisted(&r.DropUnlisted), mendCiliumAPI(&r.MendCiliumAPI), recoverReleases(&r.RecoverReleases))
}

func showRelease(t Target) *dialog.Form {
	var secrets bool
	return opening("show it", func() screen.Screen {
		shown := release.New(t.Env, t.Tracker, t.Cluster, t.Release)
		shown.ShowSecrets = secrets
		return shown
	}, releaseName(&t.Release), showSecrets(&secrets))
}

func rollBack(t Target) *dialog.Form {
	r := ops.RollbackRequest{Cluster: t.Cluster, Release: t.Release}
	return t.planning("rollback", nil, func() plan.Planner { return plan.Choosing(r, t.Env.Session.PlanRollback) },
		releaseName(&r.Release), number("--revision", &r.Revision, math.MaxInt32, "Empty means the newest earlier one that succeeded."),
		duration("--timeout", &r.Timeout, "How long to wait for the release to be ready; 5m by default."), recoverReleases(&r.RecoverReleases))
}

func steer(action string) func(Target) *dialog.Form {
	return func(t Target) *dialog.Form {
		r := ops.FluxRequest{Cluster: t.Cluster, Action: action, Object: t.FluxObject}
		fields := []dialog.Field{required(text("OBJECT", &r.Object, "[KIND/][NAMESPACE/]NAME."))}
		if action == "reconcile" {
			fields[0] = text("OBJECT", &r.Object, "[KIND/][NAMESPACE/]NAME. Empty means the bootstrap's Kustomization.")
		}
		if action != "suspend" {
			fields = append(fields, duration("--timeout", &r.Timeout, "How long to wait for each object; 5m by default."))
		}
		planner := func(ctx context.Context, _ []string) (*ops.Plan, error) { return t.Env.Session.PlanFlux(ctx, r) }
		return t.planning(action, nil, func() plan.Planner { return planner }, fields...)
	}
}

func sealSecret(t Target) *dialog.Form {
	var certificate string
	return opening("go on", func() screen.Screen { return seal.WithCertificate(t.Env, t.Cluster, certificate) },
		text("--cert", &certificate, "A file with the controller's certificate. Empty means that the cluster is asked."))
}

func fetchCertificate(t Target) *dialog.Form {
	r := ops.SealRequest{Cluster: t.Cluster, KeepExisting: true}
	return opening("fetch it", func() screen.Screen { return seal.Certificate(t.Env, r) },
		text("--output-file", &r.OutputFile, "Also write it to this new file."),
		text("--controller-name", &r.ControllerName, "The controller's Service, if there are several."),
		text("--controller-namespace", &r.ControllerNamespace, "The namespace of that Service."))
}

func releaseName(value *string) dialog.Field {
	return required(text("RELEASE", value, "NAMESPACE/NAME, or a name that only one namespace has."))
}

func dropUnlisted(on *bool) dialog.Field {
	return toggle("--drop-unlisted", on, "Drop the live settings that the inventory does not name.")
}

func mendCiliumAPI(on *bool) dialog.Field {
	return toggle("--mend-cilium-api", on, "Give Cilium an API address that every node can use.")
}

func recoverReleases(values *[]string) dialog.Field {
	return list("--recover-release", values, "Mark the stuck release NAMESPACE/NAME as failed, and go on.")
}
