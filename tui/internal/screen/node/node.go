// Package node is the screen that shows one node in full, live.
package node

import (
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/logs"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/shell"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type pane int

const (
	podsPane pane = iota
	conditionsPane
	eventsPane
	logPane
	panes
)

// Model is the screen.
type Model struct {
	env           screen.Env
	tracker       *live.Tracker
	cluster, name string
	follow        func(ctx context.Context, cluster, node string, update func(report.NodeDetail)) error
	node          screen.Watcher[report.NodeDetail]
	ages          screen.Ages

	focus pane
	pods  widget.Table
	// pagers scroll the other panes.
	pagers [panes]widget.Pager
}

// New returns the screen, which follows the node for as long as it is open.
func New(env screen.Env, tracker *live.Tracker, cluster, name string) *Model {
	m := &Model{env: env, tracker: tracker, cluster: cluster, name: name, follow: env.Session.WatchNode, pods: widget.Table{Header: widget.PodHeader()}}
	m.pagers[logPane].Tail = true
	m.node.Value.NodeStatus = report.NodeStatus{Name: name, State: widget.Connecting}
	return m
}

func (m *Model) Init() tea.Cmd {
	return m.node.Start(m.env.Ctx, m.cluster, func(ctx context.Context, cluster string, update func(report.NodeDetail)) error {
		return m.follow(ctx, cluster, m.name, update)
	})
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Node", Cluster: m.cluster, Title: m.name, Typing: m.pods.Filter.Typing}
}

// Selection is the selected pod, or the text of another pane.
func (m *Model) Selection() []string {
	if m.focus == podsPane {
		m.fillPods(widget.Unlimited)
		return m.pods.Selection()
	}
	return m.text(m.focus, widget.Unlimited)
}

type keyMap struct {
	choose, next, previous, details, logs, shell key.Binding
	cordon, uncordon, drain, back, refresh       key.Binding
}

func (m *Model) keys() keyMap {
	node := m.node.Value
	idle := node.HasHost && !m.tracker.Running(m.cluster)
	choose := widget.Bind("choose a pane", "1", "2", "3", "4")
	choose.SetHelp("1-4", "choose a pane")
	return keyMap{
		choose: choose, next: widget.Bind("next pane", "tab", "right"), previous: widget.Bind("previous pane", "shift+tab", "left"),
		details:  widget.When(m.focus == podsPane && m.pods.Selected() != "", widget.Bind("pod", "enter")),
		logs:     widget.When(node.HasHost, widget.Bind("logs", "l")),
		shell:    widget.When(node.HasHost, widget.Bind("shell", "s")),
		cordon:   widget.When(idle, widget.Bind("cordon", "c")),
		uncordon: widget.When(idle, widget.Bind("uncordon", "u")),
		drain:    widget.When(idle, widget.Bind("drain", "r")),
		back:     widget.When(m.focus != podsPane || !m.pods.Filter.Active(), screen.Back()),
		refresh:  widget.Bind("refresh", "ctrl+r"),
	}
}

func (m *Model) Keys() []key.Binding {
	if m.pods.Filter.Typing {
		return m.pods.Filter.Keys()
	}
	k := m.keys()
	own := []key.Binding{k.next, k.back, k.logs, k.shell, k.drain, k.details, k.cordon, k.uncordon, k.previous, k.choose, k.refresh}
	if m.focus == podsPane {
		return slices.Concat(own, m.pods.Filter.Keys(), m.pods.Keys())
	}
	return append(own, m.pagers[m.focus].Keys()...)
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	next := m.update(msg)
	m.fillPods(widget.Unlimited)
	node := m.node.Value
	next.Cmd = tea.Batch(next.Cmd, m.ages.Update(msg, !node.APIStale.IsZero() || !node.HostStale.IsZero() || !node.UsageStale.IsZero()))
	return next
}

func (m *Model) update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return m.press(msg)
	case screen.ReloadedMsg:
		return screen.Next{Cmd: m.Init()}
	case live.EndedMsg:
		if msg.Run.Progress.Plan.Cluster == m.cluster {
			return screen.Next{Cmd: m.Init()}
		}
	}
	return screen.Next{Cmd: m.node.Update(msg)}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	if m.focus == podsPane && m.pods.Filter.Press(msg) {
		return screen.Next{}
	}
	switch keys := m.keys(); {
	case key.Matches(msg, keys.back):
		m.node.Stop()
		return screen.Next{Close: true}
	case key.Matches(msg, keys.refresh):
		return screen.Next{Cmd: m.Init()}
	case key.Matches(msg, keys.details):
		selected := m.pods.Selected()
		return screen.Next{Open: page.New(m.env.Look, m.cluster, selected, func(width int) []string { return m.pod(selected, width) })}
	case key.Matches(msg, keys.logs):
		return screen.Next{Open: logs.New(m.env, m.cluster, []string{m.name})}
	case key.Matches(msg, keys.shell):
		return screen.Next{Open: shell.New(m.env, m.cluster, m.name)}
	case key.Matches(msg, keys.cordon):
		return m.plan(ops.Cordon)
	case key.Matches(msg, keys.uncordon):
		return m.plan(ops.Uncordon)
	case key.Matches(msg, keys.drain):
		return m.plan(ops.Drain)
	case key.Matches(msg, keys.choose):
		m.focus = pane(msg.Runes[0] - '1')
	case key.Matches(msg, keys.next):
		m.focus = (m.focus + 1) % panes
	case key.Matches(msg, keys.previous):
		m.focus = (m.focus + panes - 1) % panes
	case m.focus == podsPane:
		m.pods.Press(msg)
	default:
		m.pagers[m.focus].Press(msg)
	}
	return screen.Next{}
}

func (m *Model) plan(verb ops.NodeVerb) screen.Next {
	return screen.Next{Open: plan.Nodes(m.env, m.tracker, ops.NodeRequest{Cluster: m.cluster, Verb: verb, Pattern: m.name})}
}
