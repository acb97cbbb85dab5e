package home

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// cluster is what is known of one cluster: first its inventory, then its live state.
type cluster struct {
	report.Cluster
	status  report.Status
	watcher screen.Watcher[report.Status]
	marks   map[string]bool
	tunnel  *tunnel
	// seen is by host, and lost is for a cluster that has none.
	seen map[string]sighting
	lost outage
}

func newCluster(from report.Cluster) *cluster {
	c := &cluster{Cluster: from, marks: map[string]bool{}, seen: map[string]sighting{}}
	for _, node := range from.Nodes {
		c.status.Nodes = append(c.status.Nodes, report.NodeStatus{Name: node.Name, Role: node.Role, Address: node.Address, State: widget.Connecting})
	}
	return c
}

// watch starts the cluster's watch afresh.
func (c *cluster) watch(env screen.Env) tea.Cmd {
	if c.Error != "" {
		return nil
	}
	return c.watcher.Start(env.Ctx, c.Name, env.Session.Watch)
}

// update takes in a status of this cluster, and waits for the next. For any other message it returns nil.
func (c *cluster) update(msg tea.Msg) tea.Cmd {
	next := c.watcher.Update(msg)
	if next == nil {
		return nil
	}
	c.take(c.watcher.Value)
	if err := c.watcher.Err; err != nil {
		c.status.Findings = []report.Finding{{Severity: report.Error, Message: err.Error(), Fix: "press ctrl+r to try again"}}
	}
	return next
}

// hasHosts is false for a cluster that is reached by its API alone.
func (c *cluster) hasHosts() bool { return len(c.Nodes) > 0 }

// size is the number of the inventory's hosts or, without any, of the API's Nodes.
func (c *cluster) size() int {
	if c.hasHosts() {
		return len(c.Nodes)
	}
	return len(c.status.Nodes)
}

func (c *cluster) bareNodes() int {
	bare := 0
	for _, node := range c.status.Nodes {
		if node.Service == report.ServiceNotInstalled {
			bare++
		}
	}
	return bare
}

// bare reports whether no host has k3s.
func (c *cluster) bare() bool { return c.hasHosts() && c.bareNodes() == len(c.Nodes) }

// lists reports whether the inventory has the node. The API may know others.
func (c *cluster) lists(name string) bool {
	return slices.ContainsFunc(c.Nodes, func(node report.ClusterNode) bool { return node.Name == name })
}

// limit is the marked nodes as a pattern; with none marked it is empty, which means all.
func (c *cluster) limit() string { return strings.Join(c.marked(), ",") }

func (c *cluster) marked() []string {
	var names []string
	for _, node := range c.Nodes {
		if c.marks[node.Name] {
			names = append(names, node.Name)
		}
	}
	return names
}

// health sums the cluster up in a glyph and a few cells.
func (c *cluster) health(look widget.Look) string {
	ready := 0
	for _, node := range c.status.Nodes {
		if node.Healthy() {
			ready++
		}
	}
	g, count := look.Glyphs, fmt.Sprintf(" %d/%d", ready, c.size())
	switch {
	case c.Error != "":
		return look.Bad(g.Failed + " broken")
	case !c.hasHosts() && !c.watcher.Heard:
		return look.Muted(g.Waiting + " asking")
	case !c.hasHosts() && report.Blocked(c.status.Findings):
		return look.Bad(g.Failed + " no API")
	case slices.ContainsFunc(c.status.Nodes, func(n report.NodeStatus) bool { return n.State == widget.Connecting }):
		return look.Muted(g.Waiting + count)
	case c.status.Healthy():
		return look.Good(g.Healthy + count)
	case c.bare():
		return look.Muted(g.Pending + " bare")
	case ready == 0:
		return look.Bad(g.Failed + count)
	}
	return look.Warning(g.Warning + count)
}
