// Package certificates is the screen that tells when each node's certificates expire.
package certificates

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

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
	env            screen.Env
	tracker        *live.Tracker
	cluster, limit string
	list           screen.Loader[report.Certificates]
	pager          widget.Pager
}

// New returns the screen, which asks the nodes as soon as it is shown. The limit is for renewing.
func New(env screen.Env, tracker *live.Tracker, cluster, limit string) *Model {
	return &Model{env: env, tracker: tracker, cluster: cluster, limit: limit}
}

func (m *Model) Init() tea.Cmd {
	return m.list.Load(m.env.Ctx, func(ctx context.Context) (report.Certificates, error) {
		return m.env.Session.Certificates(ctx, m.cluster)
	})
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Certificates", Cluster: m.cluster, Title: "certificates"}
}

type keyMap struct{ renew, again key.Binding }

func (m *Model) keys() keyMap {
	return keyMap{
		renew: widget.When(!m.tracker.Running(m.cluster), widget.Bind("renew", "n")),
		again: widget.Bind("refresh", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	keys := m.keys()
	return append([]key.Binding{keys.renew, screen.Back(), keys.again}, m.pager.Keys()...)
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
	m.list.Update(msg)
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	switch keys := m.keys(); {
	case key.Matches(msg, keys.renew):
		request := ops.NodeRequest{Cluster: m.cluster, Verb: ops.RenewCertificates, Pattern: cmp.Or(m.limit, "all")}
		return screen.Next{Open: plan.Nodes(m.env, m.tracker, request)}
	case key.Matches(msg, keys.again):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, screen.Back()):
		m.list.Cancel()
		return screen.Next{Close: true}
	}
	m.pager.Press(msg)
	return screen.Next{}
}

// soonest keeps each node's certificate that expires first.
func soonest(all []report.Certificate) []report.Certificate {
	var first []report.Certificate
	for _, one := range all {
		if i := slices.IndexFunc(first, func(c report.Certificate) bool { return c.Node == one.Node }); i < 0 {
			first = append(first, one)
		} else if one.Expires.Before(first[i].Expires) {
			first[i] = one
		}
	}
	return first
}

func (m *Model) View(width, height int) []string {
	look, inner := m.env.Look, width-widget.BoxColumns
	var lines []string
	switch {
	case !m.list.Loaded:
		lines = []string{look.Muted("Asking the nodes.")}
	case m.list.Err != nil:
		lines = page.Error(look, m.list.Err)(inner)
	default:
		rows := [][]string{{"NODE", "DAYS LEFT", "EXPIRES", "FIRST TO EXPIRE"}}
		for _, one := range soonest(m.list.Value.Certificates) {
			rows = append(rows, []string{cmp.Or(one.Node, "local kubeconfig"), strconv.Itoa(one.DaysLeft), one.Expires.Local().Format(time.DateOnly), one.File})
		}
		table := widget.Columns(look, rows, inner)
		if table[0] = look.Muted(table[0]); len(table) == 1 {
			table[0] = look.Muted("No certificate was found.")
		}
		lines = widget.Paragraphs(widget.Findings(look, m.list.Value.Findings, nil, inner), table)
	}
	box := widget.Box{Title: look.Strong("Certificates"), Lines: m.pager.View(lines, height-widget.BoxRows), Focused: true}
	box.Footer = m.pager.Position()
	return box.View(look, width, height)
}
