package home

import (
	"context"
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
	status   report.Status
	watching *watch
	marks    map[string]bool
	tunnel   *tunnel
}

// watch keeps only the newest status, so a slow screen never holds up ops.
type watch struct {
	cluster *cluster
	cancel  context.CancelFunc
	newest  chan report.Status
}

type statusMsg struct {
	watch  *watch
	status report.Status
}

func newCluster(from report.Cluster) *cluster {
	c := &cluster{Cluster: from, marks: map[string]bool{}}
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
	c.stopWatching()
	ctx, cancel := context.WithCancel(env.Ctx)
	w := &watch{cluster: c, cancel: cancel, newest: make(chan report.Status, 1)}
	c.watching = w
	return tea.Batch(w.next, func() tea.Msg {
		defer close(w.newest)
		if err := env.Session.Watch(ctx, c.Name, w.offer); err != nil && ctx.Err() == nil {
			w.offer(report.Status{Findings: []report.Finding{{Severity: report.Error, Message: err.Error(), Fix: "press ctrl+r to try again"}}})
		}
		return nil
	})
}

func (c *cluster) stopWatching() {
	if c.watching != nil {
		c.watching.cancel()
		c.watching = nil
	}
}

func (w *watch) offer(status report.Status) {
	for {
		select {
		case w.newest <- status:
			return
		default:
		}
		select {
		case <-w.newest:
		default:
		}
	}
}

func (w *watch) next() tea.Msg {
	if status, ok := <-w.newest; ok {
		return statusMsg{w, status}
	}
	return nil
}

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
	ready, bare := 0, 0
	for _, node := range c.status.Nodes {
		if node.Healthy() {
			ready++
		}
		if node.Service == report.ServiceNotInstalled {
			bare++
		}
	}
	g, count := look.Glyphs, fmt.Sprintf(" %d/%d", ready, len(c.Nodes))
	switch {
	case c.Error != "":
		return look.Bad(g.Failed + " broken")
	case slices.ContainsFunc(c.status.Nodes, func(n report.NodeStatus) bool { return n.State == widget.Connecting }):
		return look.Muted(g.Waiting + count)
	case c.status.Healthy():
		return look.Good(g.Healthy + count)
	case bare == len(c.Nodes):
		return look.Muted(g.Pending + " bare")
	case ready == 0:
		return look.Bad(g.Failed + count)
	}
	return look.Warning(g.Warning + count)
}
