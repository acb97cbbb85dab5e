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
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type addonsTab struct {
	feed[report.Releases]
	tracker *live.Tracker
	list    widget.Table
}

func newAddonsTab(env screen.Env, tracker *live.Tracker) *addonsTab {
	return &addonsTab{feed: feed[report.Releases]{env: env, follow: env.Session.WatchReleases}, tracker: tracker,
		list: widget.Table{Header: []string{"RELEASE", "STATE", "CHART", "VERSION", "REV", "MANAGER", "ERROR"}}}
}

func (t *addonsTab) name() string         { return "Add-ons" }
func (t *addonsTab) table() *widget.Table { return &t.list }
func (t *addonsTab) summary(int) []string { return nil }

func (t *addonsTab) rows(*cluster) []widget.Row {
	var rows []widget.Row
	for _, one := range t.Value.Releases {
		rows = append(rows, widget.Row{Key: one.ID(), Cells: []string{
			one.ID(), t.env.Look.ReleaseState(one.State), one.Chart, one.Version, release.Number(one.Revision), cmp.Or(one.Manager, "by hand"), one.Error,
		}})
	}
	return rows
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
	return widget.Paragraphs(widget.Findings(t.env.Look, t.Value.Findings, nil, width),
		widget.Wrap(c.Name+" has no Helm release. To install one, list it in helm_releases and press a to see the plan.", width))
}

func (t *addonsTab) detail(_ *cluster, width int) []string {
	return slices.Concat(release.Summary(t.env.Look, t.selected(), width), widget.Findings(t.env.Look, t.Value.Findings, nil, width))
}

func (t *addonsTab) troubles(width int) []string {
	var lines []string
	for _, one := range t.Value.Releases {
		if one.Error != "" {
			lines = append(lines, widget.Hang(t.env.Look.ReleaseState(one.State)+" ", one.ID()+": "+one.Error, widget.Plain, width)...)
		}
	}
	return lines
}

type addonsKeys struct{ details, rollBack key.Binding }

func (t *addonsTab) keyMap(c *cluster) addonsKeys {
	one := t.selected()
	return addonsKeys{
		details:  widget.When(one.Name != "" || len(t.Value.Findings) > 0, widget.Bind("details", "enter")),
		rollBack: widget.When(release.CanRollBack(one) && !t.tracker.Running(c.Name), widget.Bind("roll back", "R")),
	}
}

func (t *addonsTab) keys(c *cluster) []key.Binding {
	keys := t.keyMap(c)
	return []key.Binding{keys.details, keys.rollBack}
}

func (t *addonsTab) update(c *cluster, msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{Cmd: t.Update(msg)}
	}
	switch one := t.selected(); {
	case key.Matches(press, t.keyMap(c).rollBack):
		return screen.Next{Open: plan.Rollback(t.env, t.tracker, c.Name, one.ID(), 0)}
	case one.Number > 0:
		return screen.Next{Open: release.New(t.env, t.tracker, c.Name, one.ID())}
	}
	// What is not installed has no history to read.
	return screen.Next{Open: newDetailsPage(t.env.Look, c, func(width int) []string {
		if len(t.Value.Releases) == 0 {
			return t.empty(c, width)
		}
		return t.detail(c, width)
	})}
}
