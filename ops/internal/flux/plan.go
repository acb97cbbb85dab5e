package flux

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/git"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Stage is the name of this package's steps in a plan.
const Stage = "flux"

// bootstrap decides what apply does to Flux.
type bootstrap struct {
	Cluster
	*Wanted
	findings *finding.List
	live     *live
	// isNew marks a cluster that does not exist yet, and shown is the intent that was confirmed for one.
	isNew bool
	shown string

	// place is the inventory's, completed from the cluster.
	place    Place
	remote   git.Remote
	hostKeys []ssh.PublicKey
	// asWanted says that the cluster has the inventory's settings, so that trouble with Git need not hold up work on the nodes.
	asWanted bool
	// tip is the commit that Flux is to reach.
	tip string
	// settings are as they will be.
	settings settings

	// The rest is set only if the branch had to be fetched.
	snapshot *git.Snapshot
	// committed are the settings in Git, or nil.
	committed *settings
	// written has the files of the commit.
	written map[string]string
	// built is the bootstrap's folder with the user's patches. It is nil if that cannot be built.
	built    manifests
	buildErr error
}

// Plan asks Git for one listing if the cluster has applied the branch's tip, and is as wanted.
// afterOthers says that an earlier stage changes the cluster.
func (c Cluster) Plan(ctx context.Context, w *Wanted, afterOthers bool, findings *finding.List) run.Planned {
	return (&bootstrap{Cluster: c, Wanted: w, findings: findings}).plan(ctx, afterOthers)
}

// Defer is Plan for a cluster whose API is not up yet. If it is a new one, Git and the release are checked now, and the commit is shown.
func (c Cluster) Defer(ctx context.Context, w *Wanted, isNew bool, findings *finding.List) run.Phase {
	intent := "+ Flux, following " + w.place.String() + "\n"
	if isNew {
		b := &bootstrap{Cluster: c, Wanted: w, findings: findings, isNew: true, live: &live{namespace: cmp.Or(w.namespace, defaultNamespace), kubernetes: c.Kubernetes}}
		for _, step := range b.decide(ctx) {
			switch step.Name {
			case "commit":
				intent += step.Diff
			case "secret":
				intent += "  in a Secret, and not in Git:\n" + step.Diff
			}
		}
	}
	return run.Defer(Stage, Stage, "Plan Flux", intent, func(ctx context.Context) (run.Planned, []report.Finding) {
		var findings finding.List
		return (&bootstrap{Cluster: c, Wanted: w, findings: &findings, shown: intent}).plan(ctx, true), findings
	})
}

func (b *bootstrap) plan(ctx context.Context, afterOthers bool) run.Planned {
	var err error
	if b.live, err = b.observe(ctx, b.namespace); err != nil {
		b.findings.AddError(report.Error, "api", "", err)
		return run.Planned{}
	}
	steps := b.decide(ctx)
	if len(steps) > 0 && steps[0].Name == "network" && !afterOthers {
		if what := b.pendingNetwork(ctx); what != "" {
			b.findings.Add(report.Warning, "flux-network", "", "Flux needs a working network, and will wait for %s", what).Fix("with flannel off, set cilium_version")
		}
	}
	phase := run.Phase{Stage: Stage}
	phase.AddLane(run.Lane{Subject: Stage, Steps: steps})
	return run.Planned{Phases: []run.Phase{phase}}
}

func (b *bootstrap) decide(ctx context.Context) []run.Step {
	l := b.live
	b.place = b.Wanted.place
	if l.source != nil && !b.names("branch") {
		b.place.Branch = cmp.Or(branchOf(l.source), b.place.Branch)
	}
	if l.root != nil && !b.names("path") {
		b.place.Path = l.root.folder()
	}
	if !b.guardCluster() {
		return nil
	}
	b.remote = git.Remote{URL: b.place.URL, Login: b.pusherLogin(), Start: b.Start, Transport: b.Transport, Relay: b.Relay}
	b.asWanted = l.bootstrapped() && l.version() == l.settings.version && b.over(*l.settings, true).equal(*l.settings) && b.follows(l.source, l.root)
	if !b.readGit(ctx) {
		return nil
	}
	b.noteKept()
	source := l.source
	if b.built != nil {
		source, _ = b.builtSync()
	}
	login, ok := b.planSecret(ctx, source)
	if !ok {
		return nil
	}
	return b.steps(login)
}

func (b *bootstrap) failGit(severity report.Severity, what string, err error) bool {
	key, fix := explainGit(b.place, err)
	b.findings.Add(severity, "flux-git", "", "%s %s: %v", what, b.place.URL, err).At(b.at(key)).Fix("%s", fix)
	return false
}

func (b *bootstrap) readGit(ctx context.Context) bool {
	refs, err := b.remote.List(ctx)
	if err == nil {
		b.tip, err = refs.Tip(b.place.Branch)
	}
	if b.hostKeys = refs.HostKeys; err == nil && b.asWanted && strings.HasSuffix(b.live.applied(), b.revisionOf(b.tip)) && b.live.running() {
		b.settings = *b.live.settings
		return true
	}
	if err == nil {
		b.snapshot, err = b.remote.Fetch(ctx, b.place.Branch)
	}
	if err != nil {
		return b.failGit(finding.ErrorIf(!b.asWanted || b.changesLogin()), "cannot read", err)
	}
	if b.tip = b.snapshot.Commit; !b.planFiles(ctx) {
		return false
	}
	if len(b.written) > 0 {
		if err := b.remote.CheckPush(ctx); err != nil {
			return b.failGit(report.Error, "cannot push to", err)
		}
	}
	return true
}

func (b *bootstrap) changesLogin() bool {
	before, after := dataOf(b.live.secret), dataOf(b.live.secret)
	b.fill(after, "")
	return usesSecret(b.live.source) && b.diffSecret(before, after, false) != ""
}

// behind reports a cluster that is not yet as the bootstrap's folder says.
func (b *bootstrap) behind() bool {
	l := b.live
	if !l.bootstrapped() || l.version() != b.settings.version || !slices.Contains(l.settings.components, kustomizeController) {
		return true
	}
	source, _ := b.builtSync()
	return b.built != nil && (!b.built.settings().equal(*l.settings) || source.interval() != l.source.interval())
}

func (b *bootstrap) steps(login []run.Step) (steps []run.Step) {
	l := b.live
	changes := len(b.written) > 0 || b.behind()
	for _, o := range []*object{l.source, l.root} {
		if o.state() == report.FluxSuspended {
			severity := map[bool]report.Severity{true: report.Error, false: report.Note}[changes]
			b.findings.Add(severity, "flux-suspended", "", "%s is suspended, so Flux follows no commit", o).Fix("run `%s`", b.Command("flux resume", o.id()))
			return slices.DeleteFunc(login, func(step run.Step) bool { return step.Name != "secret" || changes })
		}
	}
	// A run that was stopped may have left Flux on its way.
	catchingUp := l.root.state() == report.FluxFailed && lacksArtifact(l.root)
	if !changes && !catchingUp && len(login) == 0 && l.running() && l.source.state() != report.FluxFailed {
		if l.root.state() == report.FluxFailed {
			b.findings.Add(report.Warning, "flux-failed", "", "%s has failed: %s", l.root, l.root.message()).Fix("%s", b.adviceFor(l.root))
		}
		return nil
	}
	if l.source.state() == report.FluxFailed {
		b.findings.Add(report.Warning, "flux-failed", "", "%s has failed: %s", l.source, l.source.message()).Fix("%s", b.adviceFor(l.source))
	}
	// A Flux that works applies its own changes. It would undo those that k3deck made ahead of it.
	byHand := !l.running() || changes && !l.managesItself()
	add := func(needed bool, step func() run.Step) {
		if needed {
			steps = append(steps, step())
		}
	}
	add(!l.running(), b.networkStep)
	add(len(b.written) > 0, b.commitStep)
	add(byHand, b.componentsStep)
	steps = append(steps, login...)
	add(byHand, b.syncStep)
	add(byHand, b.controllersStep)
	steps = append(steps, b.sourceStep())
	add(changes || catchingUp || byHand, b.rootStep)
	add(changes && !byHand, b.takeOverStep)
	return steps
}
