package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// planAbsent uninstalls a release, and sees to what that leaves, now or left earlier.
func (p *releasePlan) planAbsent(ctx context.Context) error {
	var candidates []leftover
	var hasRecord bool
	if err := p.API(ctx, func(client *kube.Client) (err error) {
		candidates, hasRecord, err = recorded(ctx, client, p.Wanted)
		return err
	}); err != nil || p.live == nil && !hasRecord {
		return err
	}
	conn, err := p.conn()
	if err != nil {
		return err
	}
	if p.live != nil {
		more, lost, err := conn.candidates(ctx, p.live.Last, p.allCRDs(ctx))
		if err != nil {
			return err
		}
		candidates, p.losses = append(candidates, more...), lost
		p.planUninstall(candidates)
	}
	left, err := conn.existing(ctx, p.ID(), candidates, p.all)
	switch {
	case err != nil || len(left) == 0:
	case p.choices.RemoveLeftovers:
		p.planCleanUp(left)
	default:
		tense := "its uninstall left"
		if p.live != nil {
			tense = "its uninstall will leave"
		}
		p.add(report.Note, "helm-leftovers", "%s %s", tense, named(left)).
			Fix("they may be in the way of the next install, and volumes hold data").Offer(RemoveLeftovers)
	}
	return err
}

// allCRDs has those of subcharts too, which Helm does not store with a release.
func (p *releasePlan) allCRDs(ctx context.Context) []object {
	installed := p.live.Last.Chart.Metadata
	if len(installed.Dependencies) == 0 {
		return nil
	}
	if p.Source.Chart != "" {
		if loaded, err := p.Charts.Load(ctx, p.Source.At(installed.Version)); err == nil && loaded.Name == installed.Name {
			return loaded.crds
		}
	}
	p.add(report.Note, "helm-subchart-crds", "its subcharts may leave CRDs, which only the chart itself names").
		Fix("to have them listed, keep chart and repository in the entry")
	return nil
}

func (p *releasePlan) planUninstall(candidates []leftover) {
	last := p.live.Last
	step := run.Step{Name: "uninstall", Title: "Forget the history of " + last.Chart.Name(), Disruptive: true, Timeout: run.Unbounded}
	if p.live.Installed() {
		step.Title, step.Diff = fmt.Sprintf("Uninstall %s %s", last.Chart.Name(), last.Chart.Metadata.Version), removals(objectsOf(last), p.Namespace)
		p.losses = append(p.losses, losses(last, nil)...)
	}
	step.Do = func(ctx context.Context, task *run.Task) error {
		return p.uninstallAndRecord(ctx, task, p.live, candidates, p.Options)
	}
	p.steps = append(p.steps, step)
}

func (c Cluster) uninstallAndRecord(ctx context.Context, task *run.Task, live *Release, candidates []leftover, options Options) error {
	w := Wanted{Name: live.Last.Name, Namespace: live.Last.Namespace}
	// Also before, as nothing would name them after an uninstall that was cut short.
	if _, err := c.recordLeftovers(ctx, w, candidates); err != nil {
		return err
	}
	if err := c.Uninstall(ctx, task, live, options); err != nil {
		return err
	}
	left, err := c.recordLeftovers(ctx, w, candidates)
	if len(left) > 0 {
		task.Logf("left behind: %s", named(left))
		task.Logf("state: absent with --%s removes them", RemoveLeftovers.ID)
	}
	return err
}

// recordLeftovers adds to the record, and drops what has gone. It reads the other releases
// anew, as the one that shared a CRD may just have been uninstalled.
func (c Cluster) recordLeftovers(ctx context.Context, w Wanted, candidates []leftover) (left []leftover, err error) {
	var all Releases
	conn, err := c.connect(ctx)
	if err == nil {
		all, err = c.Observe(ctx, w.Namespace)
	}
	if err == nil {
		left, _, err = recorded(ctx, conn.Client, w)
	}
	if err == nil {
		left, err = conn.existing(ctx, w.ID(), append(left, candidates...), all)
	}
	if err == nil {
		err = record(ctx, conn.Client, w, left)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record what the release leaves behind: %w", err)
	}
	return left, nil
}

func (p *releasePlan) planCleanUp(left []leftover) {
	// CRDs last, as they take the objects of their kind with them.
	slices.SortStableFunc(left, func(a, b leftover) int { return strings.Count(a.Kind, crdKind) - strings.Count(b.Kind, crdKind) })
	var diff strings.Builder
	for _, l := range left {
		if fmt.Fprintf(&diff, "- %s\n", l); holdsData(l.Kind) || l.Why == "kept" {
			p.losses = append(p.losses, loss(p.ID(), l.Kind, l.Kind+" "+l.Name))
		}
	}
	p.steps = append(p.steps, run.Step{Name: "leftovers", Title: "Remove what the release left", Diff: diff.String(), Disruptive: true, Timeout: run.Unbounded,
		Do: func(ctx context.Context, task *run.Task) error {
			conn, err := p.connect(ctx)
			if err != nil {
				return err
			}
			for _, l := range left {
				if err := conn.remove(ctx, task, l, p.Options); err != nil {
					return err
				}
			}
			_, err = p.recordLeftovers(ctx, p.Wanted, nil)
			return err
		}})
}
