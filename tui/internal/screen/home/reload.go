package home

import (
	"maps"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// reload takes in a new inventory. A cluster that is still in it keeps its tunnel and its marks.
func (m *Model) reload(msg screen.ReloadedMsg) tea.Cmd {
	if m.reloadErr = msg.Err; msg.Err != nil {
		return nil
	}
	var clusters []*cluster
	for _, from := range msg.Clusters {
		c := newCluster(from)
		if old := m.find(from.Name); old != nil {
			c.marks, c.seen, c.tunnel, old.tunnel = old.marks, old.seen, old.tunnel, nil
			maps.DeleteFunc(c.marks, func(name string, _ bool) bool { return !c.lists(name) })
		}
		clusters = append(clusters, c)
	}
	for _, old := range m.clusters {
		old.watcher.Stop()
		old.closeTunnel()
		if m.tracker.Running(old.Name) && !slices.ContainsFunc(clusters, func(c *cluster) bool { return c.Name == old.Name }) {
			// Its run must stay within reach.
			clusters = append(clusters, newCluster(report.Cluster{Name: old.Name, Error: old.Name + " is not in the inventory any more"}))
		}
	}
	if m.clusters = clusters; msg.Written != "" {
		m.list.Filter, m.inTab = widget.Filter{}, true
		m.fillList()
		m.list.Select(msg.Written)
	}
	return m.watchAll()
}
