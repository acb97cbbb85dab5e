// Package snapshots is the screen that lists, saves and restores a cluster's snapshots.
package snapshots

import (
	"context"
	"fmt"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env     screen.Env
	tracker *live.Tracker
	cluster string
	list    screen.Loader[report.Snapshots]
	table   widget.Table
}

// New returns the screen, which asks the servers as soon as it is shown.
func New(env screen.Env, tracker *live.Tracker, cluster string) *Model {
	return &Model{env: env, tracker: tracker, cluster: cluster, table: widget.Table{Header: []string{"NAME", "TAKEN", "VERSION", "SIZE", "SERVER"}}}
}

func (m *Model) Init() tea.Cmd {
	return m.list.Load(m.env.Ctx, func(ctx context.Context) (report.Snapshots, error) { return m.env.Session.Snapshots(ctx, m.cluster) })
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Snapshots", Cluster: m.cluster, Title: "snapshots"}
}

func (m *Model) selected() report.Snapshot {
	if all := m.list.Value.Snapshots; len(all) > 0 {
		return all[m.table.Cursor()]
	}
	return report.Snapshot{}
}

type keyMap struct{ save, copy, restore, again key.Binding }

func (m *Model) keys() keyMap {
	idle := !m.tracker.Running(m.cluster)
	return keyMap{
		save:    widget.When(idle, widget.Bind("save", "n")),
		copy:    widget.When(idle, widget.Bind("save and copy here", "N")),
		restore: widget.When(idle && m.selected().Restorable, widget.Bind("restore", "R")),
		again:   widget.Bind("refresh", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.save, keys.copy, keys.restore, screen.Back(), keys.again}, m.table.Keys()...)
}

func (m *Model) Selection() []string { return m.table.Selection() }

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case live.EndedMsg:
		if msg.Run.Progress.Plan.Cluster == m.cluster {
			return screen.Next{Cmd: m.Init()}
		}
	case tea.KeyMsg:
		return m.press(msg)
	}
	if m.list.Update(msg) {
		m.fillTable()
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.save, keys.copy):
		request := ops.SnapshotRequest{Cluster: m.cluster, Copy: key.Matches(msg, keys.copy)}
		return screen.Next{Open: plan.New(m.env, m.tracker, plan.Request{Cluster: m.cluster, Operation: "snapshot",
			Plan: func(ctx context.Context, _ []string) (*ops.Plan, error) {
				return m.env.Session.PlanSnapshot(ctx, request)
			}})}
	case key.Matches(msg, keys.restore):
		return screen.Next{Open: plan.Restore(m.env, m.tracker, m.cluster, m.selected().Name)}
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, screen.Back()):
		m.list.Cancel()
		return screen.Next{Close: true}
	}
	m.table.Press(msg)
	return screen.Next{}
}

func (m *Model) fillTable() {
	var rows []widget.Row
	for _, one := range m.list.Value.Snapshots {
		taken := ""
		if !one.Created.IsZero() {
			taken = one.Created.Local().Format("2006-01-02 15:04")
		}
		size := fmt.Sprintf("%.1f MB", float64(one.Size)/1e6)
		if one.Size < 1e6 {
			size = fmt.Sprintf("%.1f kB", float64(one.Size)/1e3)
		}
		rows = append(rows, widget.Row{Key: one.Node + "/" + one.Name, Cells: []string{one.Name, taken, one.Version, size, one.Node}})
	}
	m.table.SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	look, inner, room := m.env.Look, width-widget.BoxColumns, height-widget.BoxRows
	box := widget.Box{Title: look.Strong("Snapshots"), Focused: true}
	findings := widget.Findings(look, m.list.Value.Findings, nil, inner)
	switch one := m.selected(); {
	case !m.list.Loaded:
		box.Lines = []string{look.Muted("Asking the servers.")}
	case m.list.Err != nil:
		box.Lines = page.Error(look, m.list.Err)(inner)
	case len(m.list.Value.Snapshots) == 0:
		box.Lines = widget.Paragraphs([]string{look.Muted("No snapshot yet. Press n for the plan to save one.")}, findings)
	default:
		text := one.Name + " is on " + one.Node + "."
		if !one.Restorable {
			text += " k3s took it by itself, so its version is not known and k3deck cannot restore it."
		}
		notes := look.Head(widget.Paragraphs(widget.Hang("", text, look.Muted, inner), findings), room/2)
		box.Lines = widget.Paragraphs(m.table.View(look, true, inner, room-len(notes)-1), notes)
		box.Footer = m.table.Footer(look)
	}
	return box.View(look, width, height)
}
