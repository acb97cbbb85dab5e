// Package home is the first screen: the clusters, and tabs about the selected one.
package home

import (
	"slices"
	"strconv"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/certificates"
	"github.com/k3deck/k3deck/tui/internal/screen/guide"
	"github.com/k3deck/k3deck/tui/internal/screen/kubeconfig"
	"github.com/k3deck/k3deck/tui/internal/screen/lint"
	"github.com/k3deck/k3deck/tui/internal/screen/overview"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/screen/snapshots"
	"github.com/k3deck/k3deck/tui/internal/screen/upgrade"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env      screen.Env
	tracker  *live.Tracker
	clusters []*cluster
	list     widget.Table
	tabs     []tab
	tab      tab
	// inTab says that keys move in the tab, not in the list of clusters.
	inTab bool
	// covered says that another screen is in front.
	covered bool
	sight   sight
	// reloadErr is why the inventory in use is older than its files.
	reloadErr error
	ages      screen.Ages
}

// New builds the screen from the inventory alone.
func New(env screen.Env, tracker *live.Tracker) *Model {
	m := &Model{env: env, tracker: tracker, list: widget.Table{KeepCursor: true}}
	m.tabs = []tab{newNodesTab(env, tracker), newCiliumTab(env, tracker), newAddonsTab(env, tracker), newAWXTab(env, tracker), newRunsTab(env, tracker)}
	for _, from := range env.Session.Clusters() {
		m.clusters = append(m.clusters, newCluster(from))
	}
	m.tab, m.inTab = m.tabs[0], len(m.clusters) == 1
	m.fillList()
	m.fillTab()
	return m
}

// Close ends the tunnels.
func (m *Model) Close() {
	for _, c := range m.clusters {
		c.closeTunnel()
	}
}

func (m *Model) Init() tea.Cmd { return tea.Batch(m.watchAll(), m.syncSight()) }

func (m *Model) watchAll() tea.Cmd {
	var cmds []tea.Cmd
	for _, c := range m.clusters {
		cmds = append(cmds, c.watch(m.env))
	}
	return tea.Batch(cmds...)
}

func (m *Model) find(name string) *cluster {
	if i := slices.IndexFunc(m.clusters, func(c *cluster) bool { return c.Name == name }); i >= 0 {
		return m.clusters[i]
	}
	return nil
}

func (m *Model) selectCluster(name string) {
	m.list.Filter = widget.Filter{}
	m.fillList()
	m.list.Select(name)
}

// selected is nil when the filter leaves no cluster.
func (m *Model) selected() *cluster { return m.find(m.list.Selected()) }

func (m *Model) focused() *widget.Table {
	if m.inTab {
		return m.tab.table()
	}
	return &m.list
}

func (m *Model) Info() screen.Info {
	info := screen.Info{Name: "Clusters", Cluster: m.list.Selected(), Typing: m.focused().Filter.Typing}
	if m.inTab {
		info.Name = m.tab.name()
	}
	return info
}

type keyMap struct {
	apply, destroy, viewRun, kubeconfig, tunnel, closeTunnel key.Binding
	open, back, switchPane, tabs, refresh, lint              key.Binding
	upgrade, snapshots, certificates                         key.Binding
}

func (m *Model) keys() keyMap {
	c := m.selected()
	usable, latest := c != nil && c.Error == "", m.tracker.Latest(m.list.Selected())
	idle := usable && !m.tracker.Running(c.Name)
	hosts := usable && c.hasHosts()
	tabUpgrades := slices.ContainsFunc(m.tabKeys(), func(binding key.Binding) bool { return slices.Contains(binding.Keys(), "U") })
	var digits []string
	for i := range m.tabs {
		digits = append(digits, strconv.Itoa(i+1))
	}
	tabs := widget.Bind("choose a tab", digits...)
	tabs.SetHelp("1-"+digits[len(digits)-1], "choose a tab")
	return keyMap{
		apply:        widget.When(idle, widget.Bind("apply", "a")),
		upgrade:      widget.When(idle && hosts && !tabUpgrades, widget.Bind("upgrade", "U")),
		snapshots:    widget.When(hosts, widget.Bind("snapshots", "S")),
		certificates: widget.When(hosts, widget.Bind("certificates", "C")),
		destroy:      widget.When(idle && hosts, widget.Bind("destroy", "D")),
		viewRun:      widget.When(latest != nil, widget.Bind("view run", "v")),
		kubeconfig:   widget.When(hosts, kubeconfig.Key()),
		tunnel:       widget.When(hosts && !c.tunnelled(), widget.Bind("tunnel", "t")),
		closeTunnel:  widget.When(c != nil && c.tunnelled(), widget.Bind("close tunnel", "t")),
		open:         widget.When(!m.inTab && c != nil, widget.Bind("open", "enter")),
		back:         widget.When(m.inTab && !m.focused().Filter.Active(), screen.Back()),
		switchPane:   widget.When(c != nil, widget.Bind("switch pane", "tab", "shift+tab", "left", "right")),
		tabs:         widget.When(c != nil, tabs),
		refresh:      widget.Bind("refresh", "ctrl+r"),
		lint:         widget.Bind("lint", "L"),
	}
}

func (m *Model) tabKeys() []key.Binding {
	if c := m.selected(); m.inTab && c != nil {
		return m.tab.keys(c)
	}
	return nil
}

func (m *Model) Keys() []key.Binding {
	filter := &m.focused().Filter
	if filter.Typing {
		return filter.Keys()
	}
	k := m.keys()
	return slices.Concat([]key.Binding{k.viewRun, k.apply, k.upgrade, k.open}, m.tabKeys(), []key.Binding{overview.Key(), k.kubeconfig, k.tunnel, k.closeTunnel},
		filter.Keys(), []key.Binding{k.snapshots, k.certificates, k.lint, guide.Key(), k.destroy, k.switchPane, k.refresh, k.tabs, k.back}, m.focused().Keys())
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	next := m.update(msg)
	// The filter may have moved the selection, which decides what the tab shows.
	m.fillList()
	next.Cmd = tea.Batch(next.Cmd, m.syncSight(), m.ages.Update(msg, m.showsAnAge()))
	m.fillTab()
	return next
}

func (m *Model) update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		return m.press(msg)
	case screen.FrontMsg:
		_, details := msg.Screen.(interface{ showsTab() })
		m.covered = msg.Screen != m && !details
	case overview.GoMsg:
		m.selectCluster(msg.Cluster)
		return m.goTo(msg.Tab, key.Binding{})
	case commandMsg:
		return msg()
	case tunnelMsg:
		msg.tunnel.open, msg.tunnel.err = msg.open, msg.err
	case live.StartedMsg:
		if c := m.find(msg.Plan.Report().Cluster); c != nil && msg.Run != nil {
			// Marks that outlived their run would narrow the next one unnoticed.
			clear(c.marks)
		}
		return screen.Next{Cmd: m.refreshTab()}
	case live.AttachedMsg:
		if msg.Err != nil {
			return screen.Next{Open: page.New(m.env.Look, m.list.Selected(), "run "+msg.ID, page.Error(m.env.Look, msg.Err))}
		}
		return screen.Next{Open: plan.LiveRun(m.env, m.tracker, msg.Run)}
	case live.EndedMsg:
		if c := m.find(msg.Run.Progress.Plan.Cluster); c != nil {
			return screen.Next{Cmd: tea.Batch(m.refreshTab(), c.watch(m.env))}
		}
	case screen.ReloadedMsg:
		return screen.Next{Cmd: m.reload(msg)}
	default:
		for _, c := range m.clusters {
			if next := c.update(msg); next != nil {
				return screen.Next{Cmd: next}
			}
		}
		return m.tab.update(m.selected(), msg)
	}
	return screen.Next{}
}

func (m *Model) press(msg tea.KeyMsg) screen.Next {
	if m.focused().Filter.Press(msg) {
		return screen.Next{}
	}
	switch c, keys := m.selected(), m.keys(); {
	case key.Matches(msg, m.tabKeys()...):
		return m.tab.update(c, msg)
	case key.Matches(msg, keys.apply):
		return screen.Next{Open: plan.New(m.env, m.tracker, applyRequest(m.env.Session, c.Name, c.limit()))}
	case key.Matches(msg, keys.destroy):
		return screen.Next{Open: plan.New(m.env, m.tracker, destroyRequest(m.env.Session, c.Name, c.limit()))}
	case key.Matches(msg, keys.viewRun):
		return screen.Next{Open: plan.LiveRun(m.env, m.tracker, m.tracker.Latest(c.Name))}
	case key.Matches(msg, keys.upgrade):
		return screen.Next{Open: upgrade.K3s(m.env, m.tracker, c.Name, c.limit())}
	case key.Matches(msg, keys.snapshots):
		return screen.Next{Open: snapshots.New(m.env, m.tracker, c.Name)}
	case key.Matches(msg, keys.certificates):
		return screen.Next{Open: certificates.New(m.env, m.tracker, c.Name, c.limit())}
	case key.Matches(msg, keys.kubeconfig):
		return screen.Next{Open: kubeconfig.New(m.env, c.Name)}
	case key.Matches(msg, guide.Key()):
		return screen.Next{Open: guide.New(m.env, m.tracker)}
	case key.Matches(msg, overview.Key()):
		return screen.Next{Open: overview.New(m.env, m.tracker)}
	case key.Matches(msg, keys.lint):
		return screen.Next{Open: lint.New(m.env)}
	case key.Matches(msg, keys.tunnel):
		return screen.Next{Cmd: c.openTunnel(m.env, 0)}
	case key.Matches(msg, keys.closeTunnel):
		c.closeTunnel()
	case key.Matches(msg, keys.open, keys.back, keys.switchPane):
		m.inTab = !m.inTab
	case key.Matches(msg, keys.tabs):
		m.tab, m.inTab = m.tabs[msg.Runes[0]-'1'], true
	case key.Matches(msg, keys.refresh):
		return screen.Next{Cmd: tea.Batch(m.watchAll(), m.refreshTab())}
	default:
		m.focused().Press(msg)
	}
	return screen.Next{}
}

func applyRequest(session *ops.Session, cluster, limit string) plan.Request {
	return plan.Request{Cluster: cluster, Operation: "apply", Limit: limit,
		Plan: plan.Choosing(ops.ApplyRequest{Cluster: cluster, Limit: limit}, session.PlanApply)}
}

func destroyRequest(session *ops.Session, cluster, limit string) plan.Request {
	return plan.Request{Cluster: cluster, Operation: "destroy", Limit: limit,
		Plan: plan.Choosing(ops.DestroyRequest{Cluster: cluster, Limit: limit}, session.PlanDestroy)}
}
