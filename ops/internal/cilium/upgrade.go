package cilium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/helm"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// AllowUnhealthy is offered where Cilium has errors before an upgrade.
var AllowUnhealthy = report.Choice{ID: "allow-unhealthy", Label: "upgrade all the same, and do not wait for the nodes whose agent is down"}

// UpgradeOptions are the operator's choices.
type UpgradeOptions struct {
	// To is a version, or a minor for its newest patch. Empty means the inventory's.
	To             string
	AllowUnhealthy bool
	Choices
}

// Upgrade is a planned upgrade.
type Upgrade struct {
	Target string
	Route  []report.Hop
	run.Planned
}

var minorOnly = regexp.MustCompile(`^1\.\d+$`)

// ValidTarget reports whether text is a version or a minor.
func ValidTarget(text string) bool {
	text = strings.TrimPrefix(text, "v")
	return isVersion(text) || minorOnly.MatchString(text)
}

// newestPatch finds a minor's in a list that is newest first. It is empty if there is none.
func newestPatch(offered []string, wanted int) string {
	if i := slices.IndexFunc(offered, func(v string) bool { return isVersion(v) && minor(v) == wanted && !strings.Contains(v, "-") }); i >= 0 {
		return offered[i]
	}
	return ""
}

// route is the way that Cilium's makers test: to the newest patch, and then one minor at a time.
func route(running, target string, offered []string) (hops []report.Hop, err error) {
	for number := minor(running); number < minor(target); number++ {
		switch patch := newestPatch(offered, number); {
		case number > minor(running) && patch == "":
			return nil, fmt.Errorf("minors cannot be skipped, and the repository has no Cilium %s", minorName(number))
		case number > minor(running):
			hops = append(hops, report.Hop{Version: patch, Why: "minors cannot be skipped"})
		case patch != "" && older(running, patch):
			hops = append(hops, report.Hop{Version: patch, Why: "a minor is left from its newest patch"})
		}
	}
	return append(hops, report.Hop{Version: target}), nil
}

// changeable returns the live Cilium, if it is one that k3deck can upgrade.
func (c Cluster) changeable(ctx context.Context) (Live, error) {
	live, err := c.Observe(ctx, func() (helm.Releases, error) { return c.Cluster.Observe(ctx) })
	switch why, fix := live.foreign(); {
	case err != nil:
	case why != "":
		err = errors.New(why + "; " + fix)
	case !live.inUse():
		err = errNotInstalled
	case !isVersion(live.version()):
		err = fmt.Errorf("the release %s has no version that k3deck can read", live.current.ID())
	}
	return live, err
}

// Targets tells what runs, and the newest patch of its minor and of each later one.
func (c Cluster) Targets(ctx context.Context, w Wanted) (report.Targets, error) {
	live, err := c.changeable(ctx)
	if err != nil {
		return report.Targets{}, err
	}
	targets := report.Targets{Running: live.version(), Targets: []report.Target{}}
	if w.Version != "" {
		targets.Targets = append(targets.Targets, report.Target{Source: "inventory", Version: w.Version})
	}
	offered, err := c.Charts.Versions(ctx, w.source)
	if err != nil {
		targets.Targets = append(targets.Targets, report.Target{Source: "repository", Error: err.Error()})
		return targets, nil
	}
	for number := minor(live.version()); number <= minor(offered[0]); number++ {
		if patch := newestPatch(offered, number); patch != "" {
			targets.Targets = append(targets.Targets, report.Target{Source: minorName(number), Version: patch})
		}
	}
	return targets, nil
}

// Suggest is the version for a new cluster: the newest patch of the most proven minor that is tested with its Kubernetes.
func (w Wanted) Suggest(ctx context.Context, charts *helm.Charts, kubernetes string) (string, error) {
	const oldestInCare = 18
	if w.Version != "" {
		return w.Version, nil
	}
	offered, err := charts.Versions(ctx, w.source)
	if err != nil {
		return "", err
	}
	return cmp.Or(newestPatch(offered, oldestFor(oldestInCare, kubernetes)), offered[0]), nil
}

// PlanUpgrade fetches and renders every chart on the route first, so that none turns out bad half way.
func (c Cluster) PlanUpgrade(ctx context.Context, w Wanted, options UpgradeOptions, findings *finding.List) (plan Upgrade) {
	live, err := c.changeable(ctx)
	if err != nil {
		findings.AddError(report.Error, "cilium-upgrade", "", err)
		return plan
	}
	if !c.MayChange(live.current, options.Choices.Choices, w.at, findings) {
		return plan
	}
	if plan.Target, plan.Route, err = c.chooseRoute(ctx, w, live, options.To); err != nil {
		findings.AddError(report.Error, "cilium-upgrade", "", err)
	}
	if len(plan.Route) == 0 {
		return plan
	}
	u := upgrader{Cluster: c, wanted: w, live: live, release: live.current, excused: live.silent()}
	u.values = c.liveValues(w, live, options.Choices, true, findings)
	check := checker{Cluster: c, Wanted: w, version: plan.Target, given: u.values, now: live.running, live: true, findings: findings}
	check.checkSettings()
	check.checkMachines(true)
	check.checkPace()
	u.checkImages(findings)
	u.checkHealth(ctx, options.AllowUnhealthy, findings)
	if minor(plan.Target) > minor(live.version()) {
		findings.Add(report.Note, "cilium-notes", "", "each minor of Cilium has upgrade notes of its own, and may rename values; connections through L7 policies, Ingress or the Gateway API are cut as each node is reached").
			Fix("read https://docs.cilium.io/en/v%s/operations/upgrade/", minorName(minor(plan.Target)))
	}
	for i, hop := range plan.Route {
		for _, n := range live.nodes.Sorted() {
			plan.Route[i].Nodes = append(plan.Route[i].Nodes, n.Name)
		}
		phases, err := u.hop(ctx, hop.Version, findings)
		if plan.Phases = append(plan.Phases, phases...); err != nil {
			findings.Add(report.Error, "cilium-chart", "", "%v", err).At(w.valuesAt)
			break
		}
	}
	plan.Losses = u.losses
	return plan
}

func (c Cluster) chooseRoute(ctx context.Context, w Wanted, live Live, to string) (target string, hops []report.Hop, err error) {
	running, target := live.version(), cmp.Or(strings.TrimPrefix(to, "v"), w.Version)
	if target == "" {
		return "", nil, errors.New("there is no version to go to; name one with --to, or set " + VersionVariable)
	}
	var offered []string
	if !isVersion(target) || minor(target) > minor(running) {
		if offered, err = c.Charts.Versions(ctx, w.source); err != nil {
			return "", nil, err
		}
	}
	if !isVersion(target) {
		if target = newestPatch(offered, minor(target)); target == "" {
			return "", nil, fmt.Errorf("the repository has no Cilium %s; its newest is %s", to, offered[0])
		}
	}
	switch {
	case older(target, running):
		return "", nil, fmt.Errorf("%s is older than the running Cilium %s; `%s` goes back to an earlier revision", target, running, c.Command("helm rollback", live.current.ID()))
	case target == running && !live.current.Settled():
		return "", nil, fmt.Errorf("revision %d of Cilium is %s; to get %s back, run `%s`", live.current.Last.Version, live.current.Last.Info.Status, running, c.Command("helm rollback", live.current.ID()))
	case target == running:
		return target, nil, nil
	}
	hops, err = route(running, target, offered)
	return target, hops, err
}

// upgrader plans hop after hop. release and values are as the last one leaves them.
type upgrader struct {
	Cluster
	wanted  Wanted
	live    Live
	release *helm.Release
	values  helm.Values
	excused []string
	losses  []string
}

// checkImages finds values that would put the new chart on the old programs.
func (u *upgrader) checkImages(findings *finding.List) {
	for _, path := range u.values.Paths() {
		text := u.values.Text(path)
		pinned := strings.Contains(path, "image.") && strings.HasSuffix(strings.ToLower(path), "digest") && strings.HasPrefix(text, "sha256:") ||
			(strings.HasSuffix(path, "image.tag") || strings.HasSuffix(path, "image.override")) && strings.Contains(text, u.live.version())
		if pinned {
			findings.Add(report.Error, "cilium-image", "", "the value %s would keep the image of %s under the new chart", path, u.live.version()).
				At(u.wanted.valuesAt).Fix("take it out of cilium_values, and drop it from the release with --drop-unlisted")
		}
	}
}

func (u *upgrader) checkHealth(ctx context.Context, allowed bool, findings *finding.List) {
	status, err := u.Status(ctx)
	trouble := Trouble(status, true)
	switch {
	case err != nil:
		findings.AddError(report.Error, "api", "", err)
	case trouble != "" && allowed:
		if down := slices.Concat(u.excused, u.live.notReady()); len(down) < len(u.live.nodes) { // or nothing would tell whether the upgrade has worked
			u.excused = down
		}
		findings.Add(report.Warning, "cilium-unhealthy", "", "Cilium has errors already: %s", trouble)
	case trouble != "":
		findings.Add(report.Error, "cilium-unhealthy", "", "Cilium has errors already: %s", trouble).
			Fix("mend them first; `%s` shows them all", u.Command("cilium status")).Offer(AllowUnhealthy)
	}
}

func (u *upgrader) hop(ctx context.Context, version string, findings *finding.List) ([]run.Phase, error) {
	from := u.release.Current()
	if u.values = withRollOut(u.values); minor(version) > minor(from.Chart.Metadata.Version) && u.values.Get(compatibleKey) == nil {
		// It keeps the defaults that the cluster has run on so far.
		u.values = u.values.With(compatibleKey, minorName(minor(from.Chart.Metadata.Version)))
	}
	change := &helm.Change{Name: from.Name, Namespace: from.Namespace, Values: u.values, Options: u.wanted.options(), Live: u.release}
	wait := u.rollout(u.live.running, "rollout-"+version, "Run Cilium "+version, u.wanted.timeout)
	wait.excused = u.excused
	change.Atomic, change.Ready = true, wait.orBack("Go back to Cilium "+from.Chart.Metadata.Version)
	if _, err := u.render(ctx, u.wanted, version, change); err != nil {
		return nil, err
	}
	oldDefaults, defaults := helm.Values(from.Chart.Values), change.Chart.Defaults
	if gone := u.values.Keep(func(path string) bool { return oldDefaults.Has(path) && !defaults.Has(path) }).Paths(); len(gone) > 0 {
		findings.Add(report.Warning, "cilium-values", "", "the chart %s no longer has the values %s", version, strings.Join(gone, ", ")).
			At(u.wanted.valuesAt).Fix("look in its upgrade notes for what has taken their place")
	}
	// The manifests of two versions differ in thousands of lines. The values say more.
	upgrade := change.Step(helm.DiffValues("values", from.Config, u.values, u.Secrets) + helm.DiffValues("the chart's defaults", oldDefaults, defaults, u.Secrets))
	upgrade.Name, upgrade.Do = "upgrade-"+version, func(ctx context.Context, task *run.Task) error { return u.Apply(ctx, task, change) }
	preflight := run.Step{Name: "preflight-" + version, Title: "Pull the images of " + version + " on every node, and validate the policies", Timeout: run.Unbounded,
		Diff: "+ the release " + preflightRelease + ", until its checks have passed\n",
		Do:   func(ctx context.Context, task *run.Task) error { return u.preflight(ctx, task, change) }}
	u.release, u.losses = change.Result(), append(u.losses, change.Losses()...)
	// Two phases, so that a pause can fall between them.
	return []run.Phase{
		{Stage: Stage, Lanes: []run.Lane{{Subject: Stage, Steps: []run.Step{preflight}}}},
		{Stage: Stage, Lanes: []run.Lane{{Subject: Stage, Steps: []run.Step{upgrade}}}},
	}, nil
}
