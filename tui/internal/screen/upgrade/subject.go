package upgrade

import (
	"context"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
)

// subject is what the wizard upgrades.
type subject struct {
	name string
	// operation is that of its plans.
	operation string
	targets   func(ctx context.Context, cluster string) (report.Targets, error)
	plan      func(version string) plan.Planner
	// versionPrefix goes before the running version, and sourcePrefix before a source other than the inventory.
	versionPrefix, sourcePrefix string
	// What is said while the targets are looked up, beneath them, and to ask for a typed one.
	waiting, outlook, prompt string
}

// K3s returns the screen for k3s, which looks the versions up as soon as it is shown.
func K3s(env screen.Env, tracker *live.Tracker, cluster, limit string) *Model {
	return newModel(env, tracker, cluster, limit, subject{
		name: "k3s", operation: "upgrade", targets: env.Session.UpgradeTargets, sourcePrefix: "channel ",
		plan: func(version string) plan.Planner {
			return plan.Choosing(ops.UpgradeRequest{Cluster: cluster, Limit: limit, To: version}, env.Session.PlanUpgrade)
		},
		waiting: "Asking the servers what they run, and looking up the channels.",
		outlook: "The plan shows the route and what each drain will meet.",
		prompt:  "Type an exact version, such as v1.34.3+k3s1, or a channel, such as v1.34.",
	})
}

// Cilium is K3s for Cilium, which has no limit: its upgrade reaches every node.
func Cilium(env screen.Env, tracker *live.Tracker, cluster string) *Model {
	return newModel(env, tracker, cluster, "", subject{
		name: "Cilium", operation: "cilium upgrade", targets: env.Session.CiliumTargets, versionPrefix: "Cilium ", sourcePrefix: "newest ",
		plan: func(version string) plan.Planner {
			return plan.Choosing(ops.CiliumUpgradeRequest{Cluster: cluster, To: version}, env.Session.PlanCiliumUpgrade)
		},
		waiting: "Asking the cluster what it runs, and reading the chart repository.",
		outlook: "The plan shows the route, one minor at a time, and how the values change.",
		prompt:  "Type an exact version of Cilium, such as 1.18.4, or a minor, such as 1.18.",
	})
}
