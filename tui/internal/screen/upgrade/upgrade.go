// Package upgrade is the wizards' first step: choosing a version of k3s or of
// Cilium. The plan and run screens do the rest.
package upgrade

import (
	"context"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env            screen.Env
	tracker        *live.Tracker
	cluster, limit string
	subject        subject
	targets        screen.Loader[report.Targets]
	table          widget.Table
}

func newModel(env screen.Env, tracker *live.Tracker, cluster, limit string, subject subject) *Model {
	return &Model{env: env, tracker: tracker, cluster: cluster, limit: limit, subject: subject,
		table: widget.Table{Header: []string{"SOURCE", "VERSION", "NOTE"}}}
}

func (m *Model) Init() tea.Cmd {
	return m.targets.Load(m.env.Ctx, func(ctx context.Context) (report.Targets, error) {
		return m.subject.targets(ctx, m.cluster)
	})
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Upgrade", Cluster: m.cluster, Title: widget.Operation(m.subject.operation)}
}

// selected has no version while there is none to go to.
func (m *Model) selected() report.Target {
	if targets := m.targets.Value.Targets; len(targets) > 0 {
		return targets[m.table.Cursor()]
	}
	return report.Target{}
}

type keyMap struct{ choose, exact, again key.Binding }

func (m *Model) keys() keyMap {
	target := m.selected()
	return keyMap{
		choose: widget.When(target.Version != "" && target.Error == "", widget.Bind("see the plan", "enter")),
		exact:  widget.Bind("type a version", "t"),
		again:  widget.Bind("refresh", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.choose, keys.exact, screen.Back(), keys.again}, m.table.Keys()...)
}

func (m *Model) Selection() []string { return m.table.Selection() }

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case live.StartedMsg:
		// Once the upgrade runs, going back from it leads to the first screen.
		shown := msg.Plan.Report()
		return screen.Next{Close: msg.Err == nil && shown.Cluster == m.cluster && shown.Operation == m.subject.operation}
	case tea.KeyMsg:
		return m.press(msg)
	}
	if m.targets.Update(msg) {
		m.fillTable()
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.choose):
		return screen.Next{Open: m.foresee(m.selected().Version)}
	case key.Matches(msg, keys.exact):
		return screen.Next{Dialog: &dialog.Prompt{
			Look: m.env.Look, Title: "Upgrade " + m.subject.name + " on " + m.cluster, Action: "see the plan", Then: m.foresee, Text: m.subject.prompt,
		}}
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, screen.Back()):
		m.targets.Cancel()
		return screen.Next{Close: true}
	}
	m.table.Press(msg)
	return screen.Next{}
}

func (m *Model) foresee(version string) screen.Screen {
	version = strings.TrimSpace(version)
	return plan.New(m.env, m.tracker, plan.Request{
		Cluster: m.cluster, Operation: m.subject.operation, Limit: m.limit, Title: widget.Operation(m.subject.operation) + " to " + version,
		Plan: m.subject.plan(version),
	})
}

func (m *Model) fillTable() {
	look := m.env.Look
	var rows []widget.Row
	for _, target := range m.targets.Value.Targets {
		source, note := target.Source, ""
		if source != "inventory" {
			source = m.subject.sourcePrefix + source
		}
		if target.Error != "" {
			note = look.Bad(look.Glyphs.Failed + " not looked up")
		} else if target.Version == m.targets.Value.Running {
			note = look.Muted("running now")
		}
		rows = append(rows, widget.Row{Key: target.Source, Cells: []string{source, target.Version, note}})
	}
	m.table.SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	look, inner, room := m.env.Look, width-widget.BoxColumns, height-widget.BoxRows
	box := widget.Box{Title: look.Strong("Choose a version"), Focused: true}
	switch {
	case !m.targets.Loaded:
		box.Lines = []string{look.Muted(m.subject.waiting)}
	case m.targets.Err != nil:
		box.Lines = page.Error(look, m.targets.Err)(inner)
	default:
		scope := []string{m.cluster + " runs " + m.subject.versionPrefix + look.Strong(m.targets.Value.Running) + "."}
		if m.limit != "" {
			scope = slices.Concat(scope, widget.Hang(look.Muted("Limited to "), widget.Names(strings.Split(m.limit, ",")), widget.Plain, inner))
		}
		note := widget.Hang("", m.subject.outlook+" Nothing changes until you confirm it.", look.Muted, inner)
		if why := m.selected().Error; why != "" {
			note = widget.Hang("", why, look.Bad, inner)
		}
		table := m.table.View(look, true, inner, room)
		if len(table) == 0 {
			table = []string{"No version is on offer. Press t to type one."}
		}
		box.Lines = look.Head(widget.Paragraphs(scope, table, note), room)
	}
	return box.View(look, width, height)
}
