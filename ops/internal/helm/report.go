package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

func describeRevision(r *release.Release) report.Revision {
	return report.Revision{
		Number: r.Version, State: r.Info.Status.String(), Chart: r.Chart.Name(), Version: r.Chart.Metadata.Version,
		AppVersion: r.Chart.Metadata.AppVersion, Updated: r.Info.LastDeployed, Description: r.Info.Description,
	}
}

func (all Releases) describe(r *Release, wanted []Wanted) report.Release {
	described := report.Release{Name: r.Last.Name, Namespace: r.Last.Namespace, Revision: describeRevision(r.Last), Manager: all.Managers[r.ID()].Name}
	if described.Manager == "" && slices.ContainsFunc(wanted, func(w Wanted) bool { return w.ID() == r.ID() }) {
		described.Manager = "inventory"
	}
	if r.Stuck() {
		described.Error = "an operation has begun and not ended; if it was killed, apply or a rollback mends that"
	} else if r.Installed() && !r.Settled() {
		described.Error = r.Last.Info.Description
	}
	return described
}

// Report lists the releases, and the wanted ones that are missing.
func (all Releases) Report(wanted []Wanted) []report.Release {
	listed := []report.Release{}
	for _, r := range all.ByID {
		listed = append(listed, all.describe(r, wanted))
	}
	for _, w := range wanted {
		if _, managed := all.Managers[w.ID()]; all.ByID[w.ID()] == nil && !w.Absent && !managed {
			listed = append(listed, report.Release{Name: w.Name, Namespace: w.Namespace, Manager: "inventory",
				Revision: report.Revision{State: report.ReleaseNotInstalled, Chart: w.Source.Chart, Version: w.Source.Version}})
		}
	}
	slices.SortFunc(listed, func(a, b report.Release) int { return strings.Compare(a.Namespace+" "+a.Name, b.Namespace+" "+b.Name) })
	return listed
}

// Find takes NAMESPACE/NAME, or a name that only one namespace has.
func (c Cluster) Find(all Releases, name string) (*Release, error) {
	ids := slices.DeleteFunc(sortedKeys(all.ByID), func(id string) bool { return id != name && !strings.HasSuffix(id, "/"+name) })
	switch len(ids) {
	case 0:
		return nil, fmt.Errorf("no release %q is installed; `%s` shows those that are", name, c.Command("helm list"))
	case 1:
		return all.ByID[ids[0]], nil
	}
	return nil, fmt.Errorf("several releases are called %s; name one of %s", name, strings.Join(ids, ", "))
}

// Detail adds a release's values and history.
func (c Cluster) Detail(ctx context.Context, all Releases, r *Release, wanted []Wanted, showSecrets bool) (report.ReleaseDetail, error) {
	history, err := c.History(ctx, r)
	detail := report.ReleaseDetail{Release: all.describe(r, wanted), Values: toYAML(mapLeaves(r.Last.Config, whole))}
	if !showSecrets {
		detail.Values = toYAML(newConcealer(c.Secrets, objectsOf(r.Last)).values(r.Last.Config, nil))
	}
	for _, revision := range history {
		detail.History = append(detail.History, describeRevision(revision))
	}
	return detail, err
}

// RollbackTarget returns the revision of that number, or for 0 the newest earlier one that succeeded.
func (c Cluster) RollbackTarget(ctx context.Context, r *Release, number int) (*release.Release, error) {
	// Helm marks a failed revision as superseded when a rollback from it fails too.
	if number == 0 && !r.Settled() && r.Deployed != nil {
		return r.Deployed, nil
	}
	history, err := c.History(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, revision := range history[1:] {
		succeeded := revision.Info.Status == common.StatusDeployed || revision.Info.Status == common.StatusSuperseded
		if revision.Version == number && revision.Info.Status != common.StatusUnknown || number == 0 && succeeded {
			return revision, nil
		}
	}
	if number == 0 {
		return nil, fmt.Errorf("%s has no earlier revision that succeeded; mend it with apply, or uninstall it with state: absent", r.ID())
	}
	return nil, fmt.Errorf("%s has no earlier revision %d; `%s` lists them", r.ID(), number, c.Command("helm show", r.ID()))
}

// PlanRollback is the one step back to target. ready is as in Change.
func (c Cluster) PlanRollback(r *Release, target *release.Release, options Options, ready func(context.Context, *run.Task) error) run.Planned {
	phase := run.Phase{Stage: Stage}
	phase.AddLane(run.Lane{Subject: r.ID(), Steps: []run.Step{{
		Name: "rollback", Title: fmt.Sprintf("Roll back to revision %d, %s %s", target.Version, target.Chart.Name(), target.Chart.Metadata.Version),
		Diff: diffReleases(r.Last, r.Last, target, c.Secrets), Disruptive: true, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			return c.Rollback(ctx, task, r, target, options, ready)
		},
	}}})
	return run.Planned{Phases: []run.Phase{phase}, Losses: losses(r.Last, target)}
}
