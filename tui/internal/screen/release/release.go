// Package release is the screen of one Helm release: its error, its values and its history.
package release

import (
	"context"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	// ShowSecrets leaves the values unmasked.
	ShowSecrets bool

	env         screen.Env
	tracker     *live.Tracker
	cluster, id string
	detail      screen.Loader[report.ReleaseDetail]

	history widget.Table
	text    widget.Pager
	// inText says that keys scroll the error and the values, and do not move in the history.
	inText bool
}

// New returns the screen, which reads the release as soon as it is shown.
func New(env screen.Env, tracker *live.Tracker, cluster, id string) *Model {
	return &Model{env: env, tracker: tracker, cluster: cluster, id: id}
}

// CanRollBack reports whether a release has a past, and is not another controller's to change.
func CanRollBack(release report.Release) bool { return release.Number > 1 && !leftAlone(release) }

func leftAlone(release report.Release) bool {
	return release.Manager != "" && release.Manager != "inventory"
}

func (m *Model) Init() tea.Cmd {
	m.history = widget.Table{Header: []string{"REV", "STATE", "VERSION", "UPDATED", "DESCRIPTION"}, KeepCursor: true}
	return m.detail.Load(m.env.Ctx, func(ctx context.Context) (report.ReleaseDetail, error) {
		return m.env.Session.Release(ctx, m.cluster, m.id, m.ShowSecrets)
	})
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Release", Cluster: m.cluster, Title: m.id}
}

// picked is the earlier revision under the cursor, or 0 while the cursor is on the newest.
func (m *Model) picked() int {
	if m.history.Cursor() == 0 {
		return 0
	}
	return m.detail.Value.History[m.history.Cursor()].Number
}

type keyMap struct{ toLastGood, toPicked, switchPane, again key.Binding }

func (m *Model) keys() keyMap {
	can := CanRollBack(m.detail.Value.Release) && !m.tracker.Running(m.cluster)
	return keyMap{
		toLastGood: widget.When(can && m.picked() == 0, widget.Bind("roll back to the last good", "R")),
		toPicked:   widget.When(can && m.picked() > 0, widget.Bind("roll back to this revision", "R")),
		switchPane: widget.When(m.detail.Loaded && m.detail.Err == nil, widget.Bind("switch pane", "tab", "shift+tab")),
		again:      widget.Bind("refresh", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.toLastGood, keys.toPicked, keys.switchPane, screen.Back(), keys.again}, m.history.Keys()...)
}

// Selection is the values or the picked revision, whichever has the keys.
func (m *Model) Selection() []string {
	if m.inText {
		return strings.Split(m.detail.Value.Values, "\n")
	}
	return m.history.Selection()
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case live.EndedMsg:
		if msg.Run.Progress.Plan.Cluster == m.cluster {
			return screen.Next{Cmd: m.Init()}
		}
	case tea.KeyMsg:
		return m.press(msg)
	}
	if m.detail.Update(msg) {
		m.fillHistory()
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.toLastGood, keys.toPicked):
		return screen.Next{Open: plan.Rollback(m.env, m.tracker, m.cluster, m.id, m.picked())}
	case key.Matches(msg, keys.switchPane):
		m.inText = !m.inText
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, screen.Back()):
		m.detail.Cancel()
		return screen.Next{Close: true}
	case m.inText:
		m.text.Press(msg)
	default:
		m.history.Press(msg)
	}
	return screen.Next{}
}
