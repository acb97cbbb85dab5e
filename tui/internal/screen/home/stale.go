package home

import (
	"cmp"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// This file keeps on show what a cluster last said, once it has stopped answering.

// outage is why, and since when, a tab's data has not been renewed. The zero value is fresh data.
type outage struct {
	since    time.Time
	findings []report.Finding
}

func (o outage) lines(look widget.Look, width int) []string {
	if o.since.IsZero() {
		return nil
	}
	return append(widget.Findings(look, o.findings, nil, width),
		widget.Hang("", "The table is what the API last said. k3deck keeps trying.", look.Muted, width)...)
}

// ifAPIDown returns the findings if one says that the API does not answer. A refusal is an answer.
func ifAPIDown(findings []report.Finding) []report.Finding {
	if apiDown(findings) && !refused(findings) {
		return findings
	}
	return nil
}

// Update is the Watcher's, but a value that only tells of an outage does not replace one that told more.
func (f *feed[T]) Update(msg tea.Msg) tea.Cmd {
	before := f.Value
	next := f.Watcher.Update(msg)
	if next == nil {
		return nil
	}
	switch down := f.down(f.Value); {
	case down == nil:
		f.memory = memory{answered: f.Err == nil}
	case f.answered:
		f.Value, f.lost = before, outage{cmp.Or(f.lost.since, f.left, time.Now()), down}
	}
	return next
}

// memory is what a feed knows of its value's age.
type memory struct {
	answered bool
	// left is when the tab went out of sight, if no value has come since.
	left time.Time
	lost outage
}

func (f *feed[T]) outage(*cluster) outage { return f.lost }

// sighting is the last that was known of a node from both its host and the API.
type sighting struct {
	report.NodeStatus
	// lost is zero while both still answer.
	lost time.Time
}

// take makes status the cluster's.
func (c *cluster) take(status report.Status) {
	if down := ifAPIDown(status.Findings); !c.hasHosts() && down != nil && len(c.status.Nodes) > 0 {
		status.Nodes, c.lost = c.status.Nodes, outage{cmp.Or(c.lost.since, time.Now()), down}
	} else {
		c.lost = outage{}
	}
	c.status = status
	if !c.hasHosts() {
		return
	}
	for _, node := range status.Nodes {
		// A node is "Running" while its host answers and the API does not.
		switch seen, ok := c.seen[node.Name]; {
		case node.State == widget.Connecting:
		case node.Reachable && node.State != "Running":
			c.seen[node.Name] = sighting{NodeStatus: node}
		case ok && seen.lost.IsZero():
			c.seen[node.Name] = sighting{seen.NodeStatus, time.Now()}
		}
	}
}

// recall adds to a node that cannot be asked what was last known of it.
func (c *cluster) recall(node report.NodeStatus) (version, note string) {
	seen := c.seen[node.Name]
	if seen.lost.IsZero() || node.State == widget.Connecting {
		return node.Version, widget.NodeNote(node)
	}
	return cmp.Or(node.Version, seen.Version), "was " + seen.State + " " + widget.Age(seen.lost) + " ago; " + widget.NodeNote(node)
}

// showsAnAge reports whether the screen would change as time passes.
func (m *Model) showsAnAge() bool {
	c := m.selected()
	return c != nil && !m.covered && (!m.tab.outage(c).since.IsZero() ||
		slices.ContainsFunc(c.status.Nodes, func(node report.NodeStatus) bool { return !c.seen[node.Name].lost.IsZero() }))
}
