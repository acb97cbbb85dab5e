package home

import (
	"errors"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/logs"
	nodeview "github.com/k3deck/k3deck/tui/internal/screen/node"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/shell"
	"github.com/k3deck/k3deck/tui/internal/screen/variables"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type nodesTab struct {
	plainTab
	env     screen.Env
	look    widget.Look
	tracker *live.Tracker
	nodes   widget.Table
}

func newNodesTab(env screen.Env, tracker *live.Tracker) *nodesTab {
	return &nodesTab{env: env, look: env.Look, tracker: tracker, nodes: widget.Table{Header: []string{"NODE", "STATE", "ROLE", "VERSION", "ADDRESS", "NOTE"}}}
}

func (t *nodesTab) name() string          { return "Nodes" }
func (t *nodesTab) table() *widget.Table  { return &t.nodes }
func (t *nodesTab) show(*cluster) tea.Cmd { return nil }

func (t *nodesTab) outage(c *cluster) outage { return c.lost }

func (t *nodesTab) rows(c *cluster) []widget.Row {
	rows := make([]widget.Row, 0, len(c.status.Nodes))
	for _, node := range c.status.Nodes {
		version, note := c.recall(node)
		rows = append(rows, widget.Row{Key: node.Name, Marked: c.marks[node.Name], Cells: []string{
			node.Name, t.look.NodeState(node), node.Role, version, node.Address, note,
		}})
	}
	return rows
}

func (t *nodesTab) empty(c *cluster, width int) []string {
	if c.Error != "" {
		return page.Error(t.look, errors.New(c.Error))(width)
	}
	if !c.watcher.Heard {
		return []string{t.look.Muted("Asking the API.")}
	}
	if report.Blocked(c.status.Findings) {
		return widget.Hang("", "The nodes cannot be listed; the box below says why.", t.look.Muted, width)
	}
	return widget.Hang("", "The API lists no Node that this user may see. The other tabs still work.", t.look.Muted, width)
}

func (t *nodesTab) detail(c *cluster, width int) []string {
	i := slices.IndexFunc(c.status.Nodes, func(node report.NodeStatus) bool { return node.Name == t.nodes.Selected() })
	if i < 0 {
		return nil
	}
	look, node := t.look, c.status.Nodes[i]
	version, note := c.recall(node)
	lines := []string{look.Join(look.Strong(node.Name), look.NodeState(node), node.Address, version)}
	if node.NodeName != "" && node.NodeName != node.Name {
		lines = append(lines, look.Muted("Kubernetes knows it as ")+node.NodeName)
	}
	if note != "" {
		lines = append(lines, widget.Wrap(note, width)...)
	}
	if !c.lost.since.IsZero() { // the outage has the findings
		return lines
	}
	return append(lines, widget.Findings(look, c.status.Findings, nil, width)...)
}

type nodeKeys struct {
	mark, markRange, clearMarks, details, logs, shell, exec, variables key.Binding
	cordon, uncordon, drain, menu                                      key.Binding
}

func (t *nodesTab) keyMap(c *cluster) nodeKeys {
	// A Node that the inventory lacks would drop out of the limit, and an empty limit means all.
	listed := c.lists(t.nodes.Selected())
	some := c.Error == "" && len(t.targets(c)) > 0
	idle := c.Error == "" && !t.tracker.Running(c.Name)
	return nodeKeys{
		cordon:     widget.When(some && idle, widget.Bind("cordon", "c")),
		uncordon:   widget.When(some && idle, widget.Bind("uncordon", "u")),
		drain:      widget.When(some && idle, widget.Bind("drain", "r")),
		menu:       widget.When(idle && c.hasHosts() && (some || t.nodes.Selected() != ""), widget.Bind("more", "m")),
		mark:       widget.When(listed, widget.Bind("mark", " ")),
		markRange:  widget.When(listed, widget.Bind("mark a range", "ctrl+@")),
		clearMarks: widget.When(len(c.marks) > 0, widget.Bind("clear marks", `ctrl+\`)),
		details:    widget.When(t.nodes.Selected() != "" || c.Error != "", widget.Bind("details", "d", "enter")),
		logs:       widget.When(some, widget.Bind("logs", "l")),
		shell:      widget.When(listed && c.Error == "", widget.Bind("shell", "s")),
		exec:       widget.When(some && idle, widget.Bind("exec", "e")),
		variables:  widget.When(listed, widget.Bind("variables", "V")),
	}
}

// targets is the marked nodes or, with none, the selected one.
func (t *nodesTab) targets(c *cluster) []string {
	if len(c.marks) == 0 && c.lists(t.nodes.Selected()) {
		return []string{t.nodes.Selected()}
	}
	return c.marked()
}

func (t *nodesTab) keys(c *cluster) []key.Binding {
	keys := t.keyMap(c)
	return []key.Binding{keys.mark, keys.details, keys.logs, keys.drain, keys.menu, keys.shell, keys.exec, keys.cordon, keys.uncordon, keys.variables, keys.markRange, keys.clearMarks}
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
	case key.Matches(press, keys.markRange):
		for _, node := range t.nodes.Range() {
			if c.lists(node) {
				c.marks[node] = true
			}
		}
	case key.Matches(press, keys.clearMarks):
		clear(c.marks)
	case key.Matches(press, keys.logs):
		return screen.Next{Open: logs.New(t.env, c.Name, t.targets(c))}
	case key.Matches(press, keys.shell):
		return screen.Next{Open: shell.New(t.env, c.Name, name)}
	case key.Matches(press, keys.exec):
		return screen.Next{Dialog: execPrompt(t.env, t.tracker, c.Name, t.targets(c))}
	case key.Matches(press, keys.cordon):
		return screen.Next{Open: t.plan(c, t.targets(c), ops.Cordon, "")}
	case key.Matches(press, keys.uncordon):
		return screen.Next{Open: t.plan(c, t.targets(c), ops.Uncordon, "")}
	case key.Matches(press, keys.drain):
		return screen.Next{Open: t.plan(c, t.targets(c), ops.Drain, "")}
	case key.Matches(press, keys.menu):
		return screen.Next{Dialog: t.menu(c)}
	case key.Matches(press, keys.variables):
		return screen.Next{Open: variables.New(t.env, c.Name, name)}
	case c.Error != "":
		return screen.Next{Open: page.New(t.look, c.Name, "details", page.Error(t.look, errors.New(c.Error)))}
	default:
		return screen.Next{Open: nodeview.New(t.env, t.tracker, c.Name, name)}
	}
	return screen.Next{}
}
