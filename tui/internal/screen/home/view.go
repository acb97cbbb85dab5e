package home

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// listChrome is what a row of the cluster list needs besides the name.
const listChrome = widget.BoxColumns + len("> ") + len("  x broken")

// mostTroubles is more than the box has room for, and spares a frame the wrapping of a thousand notes.
const mostTroubles = 30

func (m *Model) fillList() {
	var rows []widget.Row
	for _, c := range m.clusters {
		rows = append(rows, widget.Row{Key: c.Name, Cells: []string{c.Name, c.health(m.env.Look)}})
	}
	m.list.SetRows(rows)
}

func (m *Model) fillTab() {
	var rows []widget.Row
	if c := m.selected(); c != nil {
		rows = m.tab.rows(c)
	}
	m.tab.table().SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	look, c := m.env.Look, m.selected()
	listWidth := 0
	for _, c := range m.clusters {
		listWidth = max(listWidth, widget.Width(c.Name))
	}
	listWidth = min(listWidth+listChrome, width/3)
	// A fixed height, so that the tables do not jump as the cursor moves.
	detailHeight := max(8, height/3)
	topHeight := height - detailHeight

	list := widget.Box{Title: look.Strong("Clusters"), Focused: !m.inTab}
	list.Lines = m.list.View(look, !m.inTab, listWidth-widget.BoxColumns, topHeight-widget.BoxRows)
	list.Footer = m.list.Footer(look)
	tabs, details := widget.Box{Title: m.tabTitles(), Focused: m.inTab}, widget.Box{}
	if c != nil {
		tabs.Lines, tabs.Footer = m.tabLines(c, width-listWidth-widget.BoxColumns, topHeight-widget.BoxRows)
		details.Title = c.title(look)
		details.Lines = look.Head(m.details(c, width-widget.BoxColumns), detailHeight-widget.BoxRows)
	}
	top := widget.Beside(list.View(look, listWidth, topHeight), tabs.View(look, width-listWidth, topHeight))
	return append(top, details.View(look, width, detailHeight)...)
}

func (c *cluster) title(look widget.Look) string {
	if c.size() == 0 { // not known
		return look.Strong(c.Name)
	}
	return look.Join(look.Strong(c.Name), widget.Count(c.size(), "node"), c.K3sVersion)
}

func (m *Model) tabTitles() string {
	look := m.env.Look
	var titles []string
	for i, t := range m.tabs {
		title := fmt.Sprintf("%d %s", i+1, t.name())
		if t == m.tab {
			titles = append(titles, look.Strong("["+title+"]"))
		} else {
			titles = append(titles, look.Muted(" "+title+" "))
		}
	}
	return strings.Join(titles, " ")
}

func (m *Model) tabLines(c *cluster, width, height int) (lines []string, footer string) {
	look, table := m.env.Look, m.tab.table()
	stale := look.Stale(m.tab.outage(c).since)
	if table.Selected() == "" && !table.Filter.Active() {
		return look.Head(m.tab.empty(c, width), height), stale
	}
	lines = look.Head(m.tab.summary(width), height/2)
	lines = append(lines, table.View(look, m.inTab, width, height-len(lines))...)
	if len(c.marks) > 0 {
		footer = look.Warning(fmt.Sprintf("%d marked", len(c.marks)))
	}
	return lines, look.Join(stale, footer, table.Footer(look))
}

// details is what is going on in the cluster, then the selected row or what is wrong.
func (m *Model) details(c *cluster, width int) []string {
	look := m.env.Look
	lines := append(m.tab.outage(c).lines(look, width), c.tunnel.lines(look, width)...)
	if m.reloadErr != nil {
		lines = append(lines, page.Error(look, fmt.Errorf("the inventory in use is older than its files: %w", m.reloadErr))(width)...)
	}
	if run := m.tracker.Latest(c.Name); run != nil {
		done, total := run.Progress.StepsDone()
		lines = append(lines, fmt.Sprintf("%s %s, %d/%d steps; press v to view it.", look.State(run.Progress.State), run.Progress.Plan.Operation, done, total))
		if widget.KeyRequestOf(run.Progress).Waiting {
			lines = append(lines, look.Warning(look.Glyphs.Warning+" It waits for you to add Flux's deploy key to the repository."))
		}
		if !run.Progress.State.Ended() && !m.inTab {
			return lines // what is wrong may be just what the run is mending
		}
	}
	if m.inTab && m.tab.table().Selected() != "" {
		return slices.Concat(lines, m.tab.detail(c, width))
	}
	return slices.Concat(lines, m.tab.troubles(width), c.troubles(look, width))
}

// troubles says what is wrong with the cluster or, if nothing is, what to do next.
func (c *cluster) troubles(look widget.Look, width int) []string {
	if c.Error != "" {
		return widget.Wrap("This cluster's inventory cannot be read. Mend it, and k3deck reads it again; the other clusters work as usual.", width)
	}
	if !c.lost.since.IsZero() {
		return nil // the outage has the findings
	}
	lines, sick := widget.Findings(look, c.status.Findings, nil, width), 0
	for _, node := range c.status.Nodes {
		if widget.NodeNote(node) == "" || node.Service == report.ServiceNotInstalled {
			continue
		}
		if sick++; sick <= mostTroubles {
			_, note := c.recall(node)
			lines = append(lines, widget.Hang(look.NodeState(node)+" ", node.Name+": "+note, widget.Plain, width)...)
		}
	}
	if sick > mostTroubles {
		lines = slices.Insert(lines, 0, look.Warning(fmt.Sprintf("%s %d nodes are in trouble.", look.Glyphs.Warning, sick))+" Press enter to go through them.")
	}
	switch bare := c.bareNodes(); {
	case bare > 0:
		lines = append(lines, widget.Wrap("k3s is not installed on "+widget.Count(bare, "node")+". Press a to see the plan; nothing changes until you confirm it.", width)...)
	case c.status.Healthy() && c.size() > 0:
		lines = append(lines, look.Good(look.Glyphs.Healthy)+" Every node is Ready. Press O to check the whole fleet.")
	case len(lines) == 0 && slices.ContainsFunc(c.status.Nodes, func(n report.NodeStatus) bool { return n.State == widget.Connecting }):
		lines = append(lines, look.Muted(look.Glyphs.Waiting+" Asking the hosts and the API. The keys work meanwhile."))
	}
	return lines
}
