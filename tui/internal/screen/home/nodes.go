package home

import (
	"errors"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type nodesTab struct {
	look  widget.Look
	nodes widget.Table
}

func newNodesTab(env screen.Env) *nodesTab {
	return &nodesTab{look: env.Look, nodes: widget.Table{Header: []string{"NODE", "STATE", "ROLE", "VERSION", "ADDRESS", "NOTE"}}}
}

func (t *nodesTab) name() string         { return "Nodes" }
func (t *nodesTab) table() *widget.Table { return &t.nodes }
func (t *nodesTab) load() tea.Cmd        { return nil }

func (t *nodesTab) rows(c *cluster) []widget.Row {
	var rows []widget.Row
	for _, node := range c.status.Nodes {
		rows = append(rows, widget.Row{Key: node.Name, Marked: c.marks[node.Name], Cells: []string{
			node.Name, t.look.NodeState(node), node.Role, node.Version, node.Address, widget.NodeNote(node),
		}})
	}
	return rows
}

func (t *nodesTab) empty(c *cluster, width int) []string {
	if c.Error != "" {
		return page.Error(t.look, errors.New(c.Error))(width)
	}
	return []string{t.look.Muted("No nodes to show.")}
}

func (t *nodesTab) detail(c *cluster, width int) []string {
	i := slices.IndexFunc(c.status.Nodes, func(node report.NodeStatus) bool { return node.Name == t.nodes.Selected() })
	if i < 0 {
		return nil
	}
	look, node := t.look, c.status.Nodes[i]
	lines := []string{look.Join(look.Strong(node.Name), look.NodeState(node), node.Address, node.Version)}
	if node.NodeName != "" && node.NodeName != node.Name {
		lines = append(lines, look.Muted("Kubernetes knows it as ")+node.NodeName)
	}
	if note := widget.NodeNote(node); note != "" {
		lines = append(lines, widget.Wrap(note, width)...)
	}
	return append(lines, widget.Findings(look, c.status.Findings, nil, width)...)
}

type nodeKeys struct{ mark, clearMarks, details key.Binding }

func (t *nodesTab) keyMap(c *cluster) nodeKeys {
	// A Node that the inventory lacks would drop out of the limit, and an empty limit means all.
	listed := slices.ContainsFunc(c.Nodes, func(node report.ClusterNode) bool { return node.Name == t.nodes.Selected() })
	return nodeKeys{
		mark:       widget.When(listed, widget.Bind("mark", " ")),
		clearMarks: widget.When(len(c.marks) > 0, widget.Bind("clear marks", `ctrl+\`)),
		details:    widget.When(t.nodes.Selected() != "" || c.Error != "", widget.Bind("details", "enter")),
	}
}

func (t *nodesTab) keys(c *cluster) []key.Binding {
	keys := t.keyMap(c)
	return []key.Binding{keys.mark, keys.clearMarks, keys.details}
}

func (t *nodesTab) update(c *cluster, msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	switch name, keys := t.nodes.Selected(), t.keyMap(c); {
	case key.Matches(press, keys.mark) && c.marks[name]:
		delete(c.marks, name)
	case key.Matches(press, keys.mark):
		c.marks[name] = true
	case key.Matches(press, keys.clearMarks):
		clear(c.marks)
	case c.Error != "":
		return screen.Next{Open: page.New(t.look, c.Name, "details", page.Error(t.look, errors.New(c.Error)))}
	default:
		return screen.Next{Open: page.New(t.look, c.Name, "details", func(width int) []string { return t.detail(c, width) })}
	}
	return screen.Next{}
}
