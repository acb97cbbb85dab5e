package cilium

import (
	"cmp"
	"context"
	"time"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Rollback guards the rollback of a release that is Cilium, and returns the wait for it. For any other it returns nil.
func (c Cluster) Rollback(ctx context.Context, live *helm.Release, toVersion string, toValues helm.Values, patience time.Duration, findings *finding.List) func(context.Context, *run.Task) error {
	if !Owns(live) {
		return nil
	}
	if from := live.Last.Chart.Metadata.Version; max(minor(from)-minor(toVersion), minor(toVersion)-minor(from)) > 1 {
		findings.Add(report.Error, "cilium-rollback", "", "Cilium goes back one minor at a time, and this leads from %s to %s", from, toVersion).Fix("choose a revision in between first")
	}
	for _, fixed := range fixedKeys {
		if now, then := cmp.Or(helm.Values(live.Current().Config).Text(fixed[0]), fixed[1]), cmp.Or(toValues.Text(fixed[0]), fixed[1]); now != then {
			findings.Add(report.Error, "cilium-fixed", "", "Cilium's %s is %s, and that revision has %s: the running pods' addresses and identities rest on it", fixed[0], now, then).Fix("choose a later revision")
		}
	}
	now, err := c.observe(ctx, "")
	if err != nil {
		findings.AddError(report.Error, "api", "", err)
	}
	wait := c.rollout(now, "rollout", "Go back to Cilium "+toVersion, patience)
	wait.back = true
	return wait.wait
}
