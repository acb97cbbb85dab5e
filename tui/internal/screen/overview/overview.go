// Package overview is the screen that tells whether anything is wrong in the fleet.
package overview

import (
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env      screen.Env
	tracker  *live.Tracker
	follow   func(ctx context.Context, cluster string, update func(report.Overview)) error
	clusters []*cluster
	list     widget.Table
	problems widget.Pager
	// inProblems says that keys scroll the problems, not the clusters.
	inProblems bool
	// short says that the last View was narrow.
	short bool
	ages  screen.Ages
}

type cluster struct {
	report.Cluster
	screen.Watcher[report.Overview]
}

// GoMsg asks the first screen to show a cluster, and the tab of that name.
type GoMsg struct{ Cluster, Tab string }

// Key opens the screen.
func Key() key.Binding { return widget.Bind("overview", "O") }

// New returns the screen, which checks every cluster for as long as it is open.
func New(env screen.Env, tracker *live.Tracker) *Model {
	return &Model{env: env, tracker: tracker, follow: env.Session.WatchOverview, list: widget.Table{Header: widget.OverviewHeader(), KeepCursor: true}}
}

func (m *Model) Init() tea.Cmd { return m.start(m.env.Session.Clusters()) }

func (m *Model) start(clusters []report.Cluster) tea.Cmd {
	m.stop()
	m.clusters = nil
	var cmds []tea.Cmd
	for _, from := range clusters {
		c := &cluster{Cluster: from}
		m.clusters, cmds = append(m.clusters, c), append(cmds, m.watch(c))
	}
	m.fill()
	return tea.Batch(cmds...)
}

func (m *Model) watch(c *cluster) tea.Cmd { return c.Start(m.env.Ctx, c.Name, m.follow) }

func (m *Model) stop() {
	for _, c := range m.clusters {
		c.Stop()
	}
}

// overview is never without the cluster's name, and has a failed watch as its health.
func (c *cluster) overview() report.Overview {
	overview := c.Value
	if overview.Cluster = c.Name; c.Err != nil {
		overview.Checks = []report.Check{{Name: report.CheckHealth, State: report.HealthError, Summary: "broken",
			Findings: []report.Finding{{Severity: report.Error, Message: c.Err.Error(), Fix: "press ctrl+r to try again"}}}}
	}
	return overview
}

func (m *Model) find(name string) *cluster {
	if i := slices.IndexFunc(m.clusters, func(c *cluster) bool { return c.Name == name }); i >= 0 {
		return m.clusters[i]
	}
	return nil
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Overview", Cluster: m.list.Selected(), Title: "overview", Typing: m.list.Filter.Typing}
}

// Selection is the selected cluster's row and its problems.
func (m *Model) Selection() []string {
	if c := m.find(m.list.Selected()); c != nil {
		return append(m.list.Selection(), m.problemLines(c, widget.Unlimited)...)
	}
	return nil
}

type keyMap struct{ open, switchPane, refresh, back key.Binding }

func (m *Model) keys() keyMap {
	return keyMap{
		open:       widget.When(m.list.Selected() != "", widget.Bind("open", "enter")),
		switchPane: widget.Bind("switch pane", "tab", "shift+tab"),
		refresh:    widget.Bind("check again", "ctrl+r"),
		back:       widget.When(!m.list.Filter.Active(), screen.Back()),
	}
}

func (m *Model) Keys() []key.Binding {
	if m.list.Filter.Typing {
		return m.list.Filter.Keys()
	}
	keys := m.keys()
	bindings := []key.Binding{keys.open, keys.back}
	for _, way := range m.ways(m.find(m.list.Selected())) {
		bindings = append(bindings, way.Binding)
	}
	return slices.Concat(bindings, []key.Binding{keys.switchPane, keys.refresh}, m.list.Filter.Keys(), m.list.Keys())
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	selected, next := m.list.Selected(), m.update(msg)
	if m.fill(); m.list.Selected() != selected {
		m.problems = widget.Pager{}
	}
	next.Cmd = tea.Batch(next.Cmd, m.ages.Update(msg, slices.ContainsFunc(m.clusters, func(c *cluster) bool { return !staleSince(c.Value).IsZero() })))
	return next
}

func (m *Model) update(msg tea.Msg) screen.Next {
	changed := ""
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return m.press(msg)
	case screen.ReloadedMsg:
		if msg.Err == nil {
			return screen.Next{Cmd: m.start(msg.Clusters)}
		}
	case live.StartedMsg:
		if msg.Run != nil {
			changed = msg.Plan.Report().Cluster
		}
	case live.EndedMsg:
		changed = msg.Run.Progress.Plan.Cluster
	}
	for _, c := range m.clusters {
		if c.Name == changed {
			return screen.Next{Cmd: m.watch(c)}
		} else if next := c.Update(msg); next != nil {
			return screen.Next{Cmd: next}
		}
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	if m.list.Filter.Press(msg) {
		return screen.Next{}
	}
	for _, way := range m.ways(m.find(m.list.Selected())) {
		if key.Matches(msg, way.Binding) {
			return way.follow()
		}
	}
	switch keys := m.keys(); {
	case key.Matches(msg, keys.open):
		return m.goTo("Nodes")
	case key.Matches(msg, keys.back):
		m.stop()
		return screen.Next{Close: true}
	case key.Matches(msg, keys.refresh):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, keys.switchPane):
		m.inProblems = !m.inProblems
	case m.inProblems:
		m.problems.Press(msg)
	default:
		m.list.Press(msg)
	}
	return screen.Next{}
}

func (m *Model) goTo(tab string) screen.Next {
	m.stop()
	msg := GoMsg{m.list.Selected(), tab}
	return screen.Next{Close: true, Cmd: func() tea.Msg { return msg }}
}
