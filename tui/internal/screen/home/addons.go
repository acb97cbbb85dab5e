package home

import (
	"cmp"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/release"
	"github.com/k3deck/k3deck/tui/internal/screen/seal"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type addonsTab struct {
	feed[report.Releases]
	flux    *fluxPart
	tracker *live.Tracker
	list    widget.Table
}

func newAddonsTab(env screen.Env, tracker *live.Tracker) *addonsTab {
	releasesDown := func(releases report.Releases) []report.Finding { return ifAPIDown(releases.Findings) }
	fluxDown := func(flux report.Flux) []report.Finding { return ifAPIDown(flux.Findings) }
	return &addonsTab{feed: feed[report.Releases]{env: env, follow: env.Session.WatchReleases, down: releasesDown}, tracker: tracker,
		flux: &fluxPart{feed: feed[report.Flux]{env: env, follow: env.Session.WatchFlux, down: fluxDown}, tracker: tracker},
		list: widget.Table{Header: []string{"RELEASE", "STATE", "CHART", "VERSION", "REV", "MANAGER", "ERROR"}}}
}

func (t *addonsTab) name() string               { return "Add-ons" }
func (t *addonsTab) table() *widget.Table       { return &t.list }
func (t *addonsTab) summary(width int) []string { return t.flux.summary(width) }

// show leaves Flux to update, which starts it once the releases have come.
func (t *addonsTab) show(c *cluster) tea.Cmd {
	if t.flux.Stop(); c.Name != t.about || c.Error != "" {
		t.flux.forget()
	}
	return t.feed.show(c)
}

func (t *addonsTab) hide() {
	t.feed.hide()
	t.flux.hide()
}

func (t *addonsTab) outage(*cluster) outage {
	if t.lost.since.IsZero() {
		return t.flux.lost
	}
	return t.lost
}

func (t *addonsTab) rows(*cluster) []widget.Row {
	var rows []widget.Row
	for _, one := range t.Value.Releases {
		rows = append(rows, widget.Row{Key: one.ID(), Cells: []string{
			one.ID(), t.env.Look.ReleaseState(one.State), one.Chart, one.Version, release.Number(one.Revision), cmp.Or(one.Manager, "by hand"), one.Error,
		}})
	}
	return append(rows, t.flux.rows()...)
}

func (t *addonsTab) selected() report.Release {
	if i := slices.IndexFunc(t.Value.Releases, func(one report.Release) bool { return one.ID() == t.list.Selected() }); i >= 0 {
		return t.Value.Releases[i]
	}
	return report.Release{}
}

func (t *addonsTab) empty(c *cluster, width int) []string {
	if lines := t.obstacle(c, t.Value.Findings, width); lines != nil {
		return lines
	}
	return widget.Paragraphs(t.findings(width),
		widget.Wrap(c.Name+" has no Helm release. To install one, list it in helm_releases and press a to see the plan.", width))
}

func (t *addonsTab) detail(_ *cluster, width int) []string {
	if one := t.selected(); one.Name != "" {
		return slices.Concat(release.Summary(t.env.Look, one, width), t.findings(width))
	}
	return slices.Concat(t.flux.brief(t.list.Selected(), width), t.findings(width))
}

func (t *addonsTab) findings(width int) []string {
	return slices.Concat(widget.Findings(t.env.Look, t.Value.Findings, nil, width), t.flux.findings(width))
}

func (t *addonsTab) troubles(width int) []string {
	var lines []string
	for _, one := range t.Value.Releases {
		if one.Error != "" {
			lines = append(lines, widget.Hang(t.env.Look.ReleaseState(one.State)+" ", one.ID()+": "+one.Error, widget.Plain, width)...)
		}
	}
	if lines = append(lines, widget.FluxTroubles(t.env.Look, t.flux.Value, width)...); t.list.Selected() == "" {
		return lines // the empty tab has the findings
	}
	return append(lines, t.flux.findings(width)...)
}

// apiAnswers counts a refusal too: who may not read Helm's Secrets may yet see Flux.
func (t *addonsTab) apiAnswers() bool {
	return t.Err == nil && ifAPIDown(t.Value.Findings) == nil
}

type addonsKeys struct{ details, rollBack, seal key.Binding }

func (t *addonsTab) keyMap(c *cluster) addonsKeys {
	one := t.selected()
	return addonsKeys{
		details:  widget.When(t.list.Selected() != "" || len(t.Value.Findings) > 0, widget.Bind("details", "enter")),
		rollBack: widget.When(release.CanRollBack(one) && !t.tracker.Running(c.Name), widget.Bind("roll back", "R")),
		seal:     widget.When(c.Error == "", widget.Bind("seal a secret", "n")),
	}
}

func (t *addonsTab) keys(c *cluster) []key.Binding {
	keys, flux := t.keyMap(c), t.flux.keyMap(t.list.Selected())
	return []key.Binding{flux.reconcile, flux.suspend, flux.resume, keys.details, keys.rollBack, keys.seal, flux.deployKey}
}

func (t *addonsTab) update(c *cluster, msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		if next := t.Update(msg); next != nil && !t.lost.since.IsZero() {
			t.flux.hide() // its rows stay, as the releases do
			return screen.Next{Cmd: next}
		} else if next != nil {
			return screen.Next{Cmd: tea.Batch(next, t.flux.keepUp(c, t.apiAnswers()))}
		}
		return screen.Next{Cmd: t.flux.Update(msg)}
	}
	switch one, row := t.selected(), t.list.Selected(); {
	case key.Matches(press, t.flux.keys(row)...):
		return t.flux.press(row, press)
	case key.Matches(press, t.keyMap(c).seal):
		return screen.Next{Open: seal.New(t.env, c.Name)}
	case key.Matches(press, t.keyMap(c).rollBack):
		return screen.Next{Open: plan.Rollback(t.env, t.tracker, c.Name, one.ID(), 0)}
	case one.Name == "" && row != "":
		return screen.Next{Open: t.flux.details(row)}
	case one.Number > 0:
		return screen.Next{Open: release.New(t.env, t.tracker, c.Name, one.ID())}
	}
	// What is not installed has no history to read.
	return screen.Next{Open: newDetailsPage(t.env.Look, c, func(width int) []string {
		if t.list.Selected() == "" {
			return t.empty(c, width)
		}
		return t.detail(c, width)
	})}
}
