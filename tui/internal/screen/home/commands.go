package home

import (
	"slices"
	"strconv"

	"github.com/charmbracelet/bubbles/key"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/flux"
	"github.com/k3deck/k3deck/tui/internal/screen/operation"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// commandMsg takes a command of the palette through Update, as a key would go.
type commandMsg func() screen.Next

// Commands has the clusters, the tabs, and the operations on the selected cluster.
func (m *Model) Commands() []screen.Command {
	var commands []screen.Command
	add := func(name, about, keyName string, run commandMsg) {
		commands = append(commands, screen.Command{Name: name, About: about, Key: keyName, Run: func() screen.Next { return m.Update(run) }})
	}
	for _, c := range m.clusters {
		add(c.Name, "go to this cluster", "", func() screen.Next {
			m.selectCluster(c.Name)
			return screen.Next{}
		})
	}
	c := m.selected()
	if c == nil {
		return commands
	}
	add("Clusters", "go to the list", "", func() screen.Next {
		m.inTab = false
		return screen.Next{}
	})
	for i, t := range m.tabs {
		add(t.name(), "go to this tab", strconv.Itoa(i+1), func() screen.Next { return m.goTo(t.name(), key.Binding{}) })
	}
	for _, op := range operation.All() {
		name := op.Name
		if op.Form != nil {
			name += m.env.Look.Glyphs.Ellipsis
		}
		binding, keyName := m.shortcut(c, op)
		add(name, op.About, keyName, func() screen.Next {
			if next, own := op.Open(m.target(c)); own {
				return next
			}
			return m.goTo(op.Tab, binding)
		})
	}
	return commands
}

// shortcut finds an operation's binding. Its name has the tab's digit first.
func (m *Model) shortcut(c *cluster, op operation.Operation) (binding key.Binding, name string) {
	bindings := m.Keys()
	if i := m.tabNamed(op.Tab); i >= 0 {
		if bindings, name = m.tabs[i].keys(c), strconv.Itoa(i+1); op.Action == "" {
			return binding, name
		}
		name += " then "
	}
	if i := slices.IndexFunc(bindings, func(b key.Binding) bool { return b.Help().Desc == op.Action }); i >= 0 {
		return bindings[i], name + widget.FirstKey(bindings[i])
	}
	return binding, ""
}

func (m *Model) tabNamed(name string) int {
	return slices.IndexFunc(m.tabs, func(t tab) bool { return t.name() == name })
}

// goTo shows a tab, if one is named, and presses a key, if it works now.
func (m *Model) goTo(tabName string, binding key.Binding) screen.Next {
	if i := m.tabNamed(tabName); i >= 0 {
		m.tab, m.inTab = m.tabs[i], true
	}
	if press, ok := widget.Press(binding); ok {
		return m.press(press)
	}
	return screen.Next{}
}

func (m *Model) target(c *cluster) operation.Target {
	target := operation.Target{Env: m.env, Tracker: m.tracker, Cluster: c.Name, Marked: c.limit(),
		Tunnel: func(port int) screen.Next { return screen.Next{Cmd: c.openTunnel(m.env, port)} }}
	if !m.inTab {
		return target
	}
	switch t := m.tab.(type) {
	case *nodesTab:
		target.Node = t.nodes.Selected()
	case *addonsTab:
		if row := t.list.Selected(); flux.Find(t.flux.Value, row).Name != "" {
			target.FluxObject = row
		} else if t.selected().Name != "" {
			target.Release = row
		}
	}
	return target
}

// Selection is the marked rows, or else the selected one.
func (m *Model) Selection() []string { return m.focused().Selection() }
