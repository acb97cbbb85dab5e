package helm

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

const parallelLookups = 16

// planPresent downloads nothing for a release that has the chart's version and the values already.
func (p *releasePlan) planPresent(ctx context.Context) error {
	source, sameValues := p.Source, p.live.Installed() && p.live.Settled() && p.Values.Equal(p.live.Last.Config)
	if p.live.Installed() && source.Repository != "" {
		if installed := p.live.Current().Chart.Metadata; installed.Name == source.Chart && source.admits(installed.Version) {
			if source = source.At(installed.Version); sameValues {
				return nil
			}
		}
	}
	loaded, err := p.Charts.Load(ctx, source)
	if err != nil || sameValues && p.live.ownLabel(chartLabel) == loaded.digest {
		return err
	}
	if err := loaded.CheckValues(p.Values); err != nil {
		return err
	}
	conn, err := p.conn()
	if err != nil {
		return err
	}
	change := &Change{Name: p.Name, Namespace: p.Namespace, Chart: loaded, Values: p.Values, Options: p.Options, Live: p.live}
	diff, err := p.render(ctx, conn, change)
	if err != nil {
		p.hindrance = fmt.Errorf("the chart %s cannot be rendered: %w", loaded, err)
		return nil
	}
	if sameValues && p.live.Last.Chart.Metadata.Version == loaded.Version && sameObjects(p.live.Last, change.rendered) {
		return nil
	}
	if p.hindrance = conn.checkRoom(ctx, change); p.hindrance != nil {
		return nil
	}
	p.noteChart(source, loaded)
	step := change.Step(diff)
	step.Do = func(ctx context.Context, task *run.Task) error {
		if err := p.Apply(ctx, task, change); err != nil || p.live.Installed() {
			return err
		}
		// What an earlier uninstall left is this release's again.
		return p.API(ctx, func(client *kube.Client) error {
			if _, exists, _ := recorded(ctx, client, p.Wanted); exists {
				return record(ctx, client, p.Wanted, nil)
			}
			return nil
		})
	}
	p.steps, p.losses = []run.Step{step}, change.Losses()
	return nil
}

// Step describes the change. The caller adds Do.
func (ch *Change) Step(diff string) run.Step {
	if !ch.Live.Installed() {
		return run.Step{Name: "install", Title: "Install " + ch.Chart.String(), Diff: diff, Timeout: run.Unbounded}
	}
	step := run.Step{Name: "upgrade", Title: "Update " + ch.Chart.String(), Diff: diff, Disruptive: true, Timeout: run.Unbounded}
	switch from := ch.Live.Current().Chart.Metadata; {
	case from.Name != ch.Chart.Name:
		step.Title = fmt.Sprintf("Replace %s %s with %s", from.Name, from.Version, ch.Chart)
	case from.Version != ch.Chart.Version:
		step.Title = fmt.Sprintf("Take %s from %s to %s", from.Name, from.Version, ch.Chart.Version)
	}
	if !ch.Live.Settled() {
		step.Title += fmt.Sprintf(", as revision %d is %s", ch.Live.Last.Version, ch.Live.Last.Info.Status)
	}
	if ch.RecreatePods {
		step.Title += ", and restart its pods"
	}
	return step
}

func (p *releasePlan) noteChart(source Source, loaded *Chart) {
	if loaded.Deprecated {
		p.add(report.Warning, "helm-deprecated", "the chart %s is deprecated by its makers", loaded).Fix("look for its successor")
	}
	if source.Repository != "" && !source.exact() {
		p.add(report.Note, "helm-unpinned", "the newest version that fits is %s, which later runs keep", loaded.Version).Fix("set version: %s, so that the inventory says what runs", loaded.Version)
	}
	if p.live.Installed() && len(loaded.crds) > 0 && p.live.Current().Chart.Metadata.Version != loaded.Version {
		p.add(report.Warning, "helm-crds", "Helm never upgrades the CRDs in a chart's crds folder").Fix("if the notes of %s ask for new ones, apply those first", loaded)
	}
}

// checkRoom finds a missing namespace, and objects that are in the way. What cannot be looked up is left to Helm.
func (c *connection) checkRoom(ctx context.Context, ch *Change) error {
	var own map[string]object
	if ch.Live.Installed() {
		own = byTitle(objectsOf(ch.Live.Current()), ch.Namespace)
	} else if namespace, err := kube.Get(ctx, c.Typed().CoreV1().Namespaces().Get, ch.Namespace); namespace == nil && err == nil && !ch.CreateNamespace {
		return fmt.Errorf("there is no namespace %s; make it, or set create_namespace", ch.Namespace)
	}
	objects := objectsOf(ch.rendered)
	errs := make([]error, len(objects)+1)
	var looking sync.WaitGroup
	slots := make(chan struct{}, parallelLookups)
	for i, o := range objects {
		if title := o.title(ch.Namespace); !o.hook && !ch.TakeOwnership && own[title].Object == nil {
			slots <- struct{}{}
			looking.Go(func() {
				defer func() { <-slots }()
				switch found, _, _ := c.find(ctx, asLeftover(o, ch.Namespace, "")); {
				case found == nil || ownerOf(found) == idOf(ch.rendered):
				case ownerOf(found) == "":
					errs[i] = fmt.Errorf("%s exists, and belongs to no release; if it is a leftover, delete it, or else set take_ownership", title)
				default:
					errs[i] = fmt.Errorf("%s exists, and has the marks of the release %s; if it is a leftover, delete it, or else set take_ownership", title, ownerOf(found))
				}
			})
		}
	}
	looking.Wait()
	return cmp.Or(errs...)
}
