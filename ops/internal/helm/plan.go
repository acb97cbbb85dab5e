package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/finding"
	"github.com/k3deck/k3deck/ops/internal/run"
	"github.com/k3deck/k3deck/ops/report"
)

// Stage is the name of this package's steps in a plan.
const Stage = "helm"

// parallelPlans bounds the charts that are in memory, half rendered, at once.
const parallelPlans = 8

// The choices that this stage's findings offer.
var (
	RemoveLeftovers = report.Choice{ID: "remove-leftovers", Label: "remove what uninstalled releases leave behind"}
	Recover         = report.Choice{ID: "recover-release", Label: "nothing is at work on it: mark it as failed, and go on"}
)

// Choices are the operator's.
type Choices struct {
	RemoveLeftovers bool
	// Recover lists stuck releases, as NAMESPACE/NAME.
	Recover []string
}

// releasePlan decides what apply does to one release.
type releasePlan struct {
	Cluster
	Wanted
	all     Releases
	live    *Release
	choices Choices
	conn    func() (*connection, error)

	steps    []run.Step
	losses   []string
	findings finding.List
	// hindrance stands in the way now, but an earlier step may clear it.
	hindrance error
}

func (p *releasePlan) add(severity report.Severity, id, format string, args ...any) finding.Added {
	return p.findings.Add(severity, id, "", "%s: %s", p.ID(), fmt.Sprintf(format, args...)).At(p.At)
}

// Namespaces lists those of the releases.
func Namespaces(wanted []Wanted) (namespaces []string) {
	for _, w := range wanted {
		namespaces = append(namespaces, w.Namespace)
	}
	return namespaces
}

// Plan brings the releases in line, one at a time: first it uninstalls, from the end
// of the list, and then it installs and upgrades in the list's order. afterOthers says that an earlier stage changes the cluster.
func (c Cluster) Plan(ctx context.Context, wanted []Wanted, all Releases, choices Choices, afterOthers bool, findings *finding.List) (planned run.Planned) {
	conn := sync.OnceValues(func() (*connection, error) { return c.connect(ctx) })
	var plans []*releasePlan
	var planning sync.WaitGroup
	slots := make(chan struct{}, parallelPlans)
	for _, w := range wanted {
		p := &releasePlan{Cluster: c, Wanted: w, all: all, live: all.ByID[w.ID()], choices: choices, conn: conn}
		if w.Absent {
			plans = slices.Insert(plans, 0, p)
		} else {
			plans = append(plans, p)
		}
		planning.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			p.decide(ctx)
		})
	}
	planning.Wait()
	for _, p := range plans {
		phase := run.Phase{Stage: Stage}
		switch {
		case p.hindrance == nil:
			phase.AddLane(run.Lane{Subject: p.ID(), Steps: p.steps})
		case afterOthers:
			p.add(report.Warning, "helm-release", "as the cluster is now, %v", p.hindrance).Fix("it is planned again after the steps before it")
			phase = c.Defer(p.ID(), []Wanted{p.Wanted}, choices)
		default:
			p.add(report.Error, "helm-release", "%v", p.hindrance)
		}
		*findings = append(*findings, p.findings...)
		planned.Phases, planned.Losses = append(planned.Phases, phase), append(planned.Losses, p.losses...)
		afterOthers = afterOthers || len(phase.Lanes) > 0
	}
	return planned
}

// Defer is Plan for when the steps before it have run.
func (c Cluster) Defer(subject string, wanted []Wanted, choices Choices) run.Phase {
	var intent strings.Builder
	for _, w := range wanted {
		if w.Absent {
			fmt.Fprintf(&intent, "- %s, if it is installed\n", w.ID())
		} else {
			fmt.Fprintf(&intent, "+ %s: %s\n", w.ID(), strings.TrimSpace(w.Source.Chart+" "+w.Source.Version))
		}
	}
	title := fmt.Sprintf("Plan %d Helm releases", len(wanted))
	if len(wanted) == 1 {
		title = "Plan the Helm release " + wanted[0].Name
	}
	return run.Defer(Stage, subject, title, intent.String(), func(ctx context.Context) (run.Planned, []report.Finding) {
		var findings finding.List
		all, err := c.Observe(ctx, Namespaces(wanted)...)
		if err != nil {
			findings.AddError(report.Error, "api", "", err)
			return run.Planned{}, findings
		}
		planned := c.Plan(ctx, wanted, all, choices, false, &findings)
		return planned, findings
	})
}

// CheckCharts finds what would fail on any cluster, before there is one.
func (c Cluster) CheckCharts(ctx context.Context, wanted []Wanted, findings *finding.List) {
	errs := make([]error, len(wanted))
	var checking sync.WaitGroup
	for i, w := range wanted {
		if !w.Absent {
			checking.Go(func() {
				var loaded *Chart
				if loaded, errs[i] = c.Charts.Load(ctx, w.Source); errs[i] == nil {
					errs[i] = loaded.CheckValues(w.Values)
				}
			})
		}
	}
	checking.Wait()
	for i, err := range errs {
		if err != nil {
			findings.Add(report.Error, "helm-release", "", "%s: %v", wanted[i].ID(), err).At(wanted[i].At)
		}
	}
}

func (p *releasePlan) decide(ctx context.Context) {
	if manager, managed := p.all.Managers[p.ID()]; managed {
		p.add(report.Warning, "helm-managed", "%s manages it, so it is left alone", manager.Name).Fix("change it through %s, and take it out of %s", manager.Object, Variable)
		return
	}
	if !p.MayChange(p.live, p.choices, p.At, &p.findings) {
		return
	}
	plan := p.planPresent
	if p.Absent {
		plan = p.planAbsent
	}
	if err := plan(ctx); err != nil {
		p.add(report.Error, "helm-release", "%v", err)
	}
}

// MayChange reports a release that cannot be read, or that another program may be at work on.
// One that k3deck left needs no choice: whoever holds the same lock knows that that run is over.
func (c Cluster) MayChange(live *Release, choices Choices, at inventory.Position, findings *finding.List) bool {
	if live == nil {
		return true
	}
	info := live.Last.Info
	switch {
	case info.Status == common.StatusUnknown:
		findings.Add(report.Error, "helm-release", "", "%s: %s", live.ID(), info.Description).At(at).Fix("delete that Secret, to go on from the revision before")
		return false
	case !live.Stuck() || slices.Contains(choices.Recover, live.ID()) || slices.Contains(choices.Recover, live.Last.Name):
	case live.ownLabel(lockLabel) == c.Lock && info.Status.IsPending():
		findings.Add(report.Note, "helm-pending", "", "%s: a run of k3deck's left revision %d %s", live.ID(), live.Last.Version, info.Status).At(at).
			Fix("if that run has ended, this one marks it as failed, and goes on")
	default:
		since := info.LastDeployed
		if info.Status == common.StatusUninstalling {
			since = info.Deleted
		}
		findings.Add(report.Error, "helm-pending", "", "%s: revision %d has been %s for %s, and Helm allows nothing else meanwhile", live.ID(), live.Last.Version, info.Status, time.Since(since).Round(time.Second)).
			At(at).Fix("wait, if a helm command is still at work; one that was killed leaves it so for ever").
			Offer(report.Choice{ID: Recover.ID + "=" + live.ID(), Label: Recover.Label})
		return false
	}
	return true
}

// NoteUnlisted reports the releases that k3deck installed and the inventory no longer has. except tells another stage's.
func NoteUnlisted(wanted []Wanted, all Releases, except func(*Release) bool, findings *finding.List) {
	for _, id := range sortedKeys(all.ByID) {
		r := all.ByID[id]
		_, managed := all.Managers[id]
		if !except(r) && r.Installed() && !managed && r.Last.Labels[revisionLabel] != "" && !slices.ContainsFunc(wanted, func(w Wanted) bool { return w.ID() == id }) {
			findings.Add(report.Note, "helm-unlisted", "", "%s: k3deck installed it, and %s no longer lists it, so it is left alone", id, Variable).
				Fix("to uninstall it, list it with state: absent")
		}
	}
}

// Lint reports what the inventory alone shows.
func Lint(wanted []Wanted, findings *finding.List) {
	for _, w := range wanted {
		if err := w.Source.retirement(); err != nil && !w.Absent {
			findings.Add(report.Error, "helm-retired", "", "%s: %v", w.ID(), err).At(w.At)
		} else if !w.Absent && w.Source.Repository != "" && !w.Source.exact() {
			findings.Add(report.Note, "helm-unpinned", "", "%s has no exact version, so a new cluster gets whatever is newest that day", w.ID()).At(w.At).Fix("set version")
		}
	}
}
