package cilium

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/kube"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Stage is the name of this package's steps in a plan, and of their lane.
const Stage = "cilium"

// parallelJoins bounds the nodes that poll the API at once.
const parallelJoins = 20

// MendAPI is offered for a live address of the API that not every node can use.
var MendAPI = report.Choice{ID: "mend-cilium-api", Label: "point Cilium at the API address that every k3s node has"}

// Choices are the operator's.
type Choices struct {
	helm.Choices
	DropUnlisted, MendAPI bool
}

// Live is the Cilium that a cluster has, which may be none.
type Live struct {
	running
	announcing announcing
	// current is nil if there is no release.
	current *helm.Release
	manager helm.Manager
}

// Observe reads Cilium's objects, side by side with the releases that observeReleases reads.
func (c Cluster) Observe(ctx context.Context, observeReleases func() (helm.Releases, error)) (live Live, err error) {
	var all helm.Releases
	if err := kube.Together(
		func() (err error) { live.running, err = c.observe(ctx, ""); return err },
		func() (err error) { live.announcing, err = c.observeAnnouncing(ctx); return err },
		func() (err error) { all, err = observeReleases(); return err },
	); err != nil {
		return live, err
	}
	namespace, name := live.release()
	live.current, live.manager = all.ByID[namespace+"/"+name], all.Managers[namespace+"/"+name]
	return live, nil
}

// inUse reports a Cilium on whose settings pods may rest. A first install that never came up has none.
func (l Live) inUse() bool {
	return l.current.Installed() && (l.current.Deployed != nil || l.agents() != nil && l.agents().ready > 0)
}

func (l Live) version() string { return l.current.Current().Chart.Metadata.Version }

// notReady lists the Nodes that are up, and whose agent is not.
func (l Live) notReady() (nodes []string) {
	if l.agents() == nil {
		return nil
	}
	for _, pod := range l.agents().pods {
		if !kube.PodReady(pod) && !l.nodes[nodeOf(pod)].Silent {
			nodes = append(nodes, nodeOf(pod))
		}
	}
	return nodes
}

// foreign explains a Cilium that is not k3deck's to change.
func (l Live) foreign() (why, fix string) {
	switch {
	case l.manager.Name != "":
		return l.manager.Name + " manages Cilium", "change it through " + l.manager.Object
	case l.agents() != nil && !l.current.Installed():
		return "Cilium runs, but is no Helm release", "change it with what installed it"
	}
	return "", ""
}

// Plan installs Cilium, or brings its values in line. It never changes a version that is in use.
func (c Cluster) Plan(ctx context.Context, w Wanted, live Live, choices Choices, findings *finding.List) run.Planned {
	var steps []run.Step
	var losses []string
	if why, fix := live.foreign(); why != "" {
		findings.Add(report.Warning, "cilium-managed", "", "%s, so its version and values are left alone", why).At(w.at).Fix("%s", fix)
	} else if c.MayChange(live.current, choices.Choices, w.at, findings) {
		steps, losses = c.planRelease(ctx, w, live, choices, findings)
	}
	phase := run.Phase{Stage: Stage}
	phase.AddLane(run.Lane{Subject: Stage, Steps: append(steps, c.planL2(w, live.announcing, findings)...)})
	if len(steps) > 0 || live.agents() == nil { // its rollout waits for every node
		return run.Planned{Phases: []run.Phase{phase}, Losses: losses}
	}
	return run.Planned{Phases: []run.Phase{phase, c.awaitJoining(w, live.namespace)}}
}

// AwaitJoining waits for the nodes that this run adds, if the cluster has Cilium. It changes nothing.
func (c Cluster) AwaitJoining(ctx context.Context, w Wanted, findings *finding.List) run.Phase {
	if len(c.joining()) == 0 {
		return run.Phase{}
	}
	now, err := c.observe(ctx, "")
	if err != nil {
		findings.AddError(report.Warning, "api", "", err)
	}
	if now.agents() == nil {
		return run.Phase{}
	}
	checker{Cluster: c, version: imageVersion(now.agents().template.Spec.Containers[0].Image), findings: findings}.checkMachines(false)
	return c.awaitJoining(w, now.namespace)
}

func (c Cluster) awaitJoining(w Wanted, namespace string) run.Phase {
	phase := run.Phase{Stage: Stage, Limit: parallelJoins}
	for _, host := range c.joining() {
		phase.Add(host.Name, c.joinStep(host.Name, namespace, w.timeout))
	}
	return phase
}

func (c Cluster) planRelease(ctx context.Context, w Wanted, live Live, choices Choices, findings *finding.List) (steps []run.Step, losses []string) {
	check := checker{Cluster: c, Wanted: w, version: w.Version, given: c.firstValues(w, live.nodes), now: live.running, live: live.inUse(), findings: findings}
	if live.inUse() {
		if tried := live.current.Last.Chart.Metadata.Version; tried != live.version() {
			findings.Add(report.Warning, "cilium-version", "", "an upgrade of Cilium from %s to %s did not end well, so apply leaves it alone", live.version(), tried).At(w.at).
				Fix("run `%s`, or go back with `%s`", c.Command("cilium upgrade", "--to", tried), c.Command("helm rollback", live.current.ID()))
			return nil, nil
		}
		c.noteVersion(w, live.version(), findings)
		check.version, check.given = live.version(), c.liveValues(w, live, choices, false, findings)
	}
	check.checkSettings()
	check.checkMachines(!live.inUse())
	if live.inUse() && live.current.Settled() && check.given.Equal(live.current.Last.Config) {
		return nil, nil
	}
	if live.inUse() {
		check.checkPace()
	}
	namespace, name := live.release()
	change := &helm.Change{Name: name, Namespace: namespace, Values: withRollOut(check.given), Options: w.options(), Live: live.current}
	// Only a Cilium that worked is worth going back to, and a first one is never uninstalled.
	change.Atomic = live.inUse() && live.current.Settled() && len(live.notReady()) == 0
	change.Ready = c.rollout(live.running, "rollout", "Run Cilium "+check.version, w.timeout).orBack("Go back to the former settings")
	diff, err := c.render(ctx, w, check.version, change)
	if err != nil {
		findings.Add(report.Error, "cilium-chart", "", "%v", err).At(cmp.Or(w.valuesAt, w.at))
		return nil, nil
	}
	step := change.Step(diff)
	step.Disruptive = step.Disruptive && live.inUse()
	step.Do = func(ctx context.Context, task *run.Task) error { return c.Apply(ctx, task, change) }
	return []run.Step{step}, change.Losses()
}

func (c Cluster) noteVersion(w Wanted, running string, findings *finding.List) {
	switch {
	case running == w.Version || !isVersion(running):
	case older(running, w.Version):
		findings.Add(report.Warning, "cilium-version", "", "Cilium is at %s, and the inventory says %s; apply does not change its version", running, w.Version).At(w.at).Fix("run `%s`", c.Command("cilium upgrade"))
	default:
		findings.Add(report.Warning, "cilium-version", "", "Cilium is at %s, which is newer than the inventory's %s", running, w.Version).At(w.at).Fix("set %s: %s", VersionVariable, running)
	}
}

func (c Cluster) load(ctx context.Context, w Wanted, version string, values helm.Values) (*helm.Chart, error) {
	chart, err := c.Charts.Load(ctx, w.source.At(version))
	if err == nil {
		err = chart.CheckValues(values)
	}
	if err != nil {
		return nil, fmt.Errorf("cilium %s: %w", version, err)
	}
	return chart, nil
}

// render gives the change its chart, and returns its diff.
func (c Cluster) render(ctx context.Context, w Wanted, version string, change *helm.Change) (diff string, err error) {
	if change.Chart, err = c.load(ctx, w, version, change.Values); err != nil {
		return "", err
	}
	if diff, err = c.Render(ctx, change); err != nil {
		err = fmt.Errorf("the chart %s cannot be rendered: %w", change.Chart, err)
	}
	return diff, err
}

// Defer is Plan for a cluster whose API is not there yet. For a new one, it checks now all that needs no API.
func (c Cluster) Defer(ctx context.Context, w Wanted, isNew bool, choices Choices, findings *finding.List) run.Phase {
	intent := ""
	if isNew {
		check := checker{Cluster: c, Wanted: w, version: w.Version, given: c.firstValues(w, nil), findings: findings}
		check.checkSettings()
		check.checkMachines(false)
		if _, err := c.load(ctx, w, w.Version, check.given); err != nil {
			findings.Add(report.Error, "cilium-chart", "", "%v", err).At(w.at)
		}
		intent = "+ cilium " + w.Version + "\n" + helm.DiffValues("values", nil, check.given, c.Secrets)
		for _, step := range c.planL2(w, nil, findings) {
			intent += step.Diff
		}
	}
	shown := slices.Clone(*findings)
	return run.Defer(Stage, Stage, "Plan Cilium "+w.Version, intent, func(ctx context.Context) (run.Planned, []report.Finding) {
		var findings finding.List
		live, err := c.Observe(ctx, func() (helm.Releases, error) { return c.Cluster.Observe(ctx) })
		if err != nil {
			findings.AddError(report.Error, "api", "", err)
			return run.Planned{}, findings
		}
		planned := c.Plan(ctx, w, live, choices, &findings)
		return planned, slices.DeleteFunc(findings, func(f report.Finding) bool {
			return slices.ContainsFunc(shown, func(was report.Finding) bool { return was.Message == f.Message && was.Severity == f.Severity })
		})
	})
}

// Owns reports a release that is Cilium itself.
func Owns(r *helm.Release) bool {
	return r.Last.Chart.Name() == chartName && r.Last.Name != preflightRelease
}

// IsRelease reports an entry of helm_releases that is Cilium itself.
func IsRelease(w helm.Wanted) bool {
	return w.Source.Chart == chartName || w.ID() == "kube-system/"+chartName
}
