package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// From this size on, all panes are in sight at once.
const roomyWidth, roomyHeight = 140, 36

// headFindings is how many lines of findings stay above the panes. The Conditions pane has them all.
const headFindings = 4

func (p pane) title() string {
	return fmt.Sprint(int(p)+1, " ", [panes]string{"Pods", "Conditions", "Events", "Log"}[p])
}

func (m *Model) View(width, height int) []string {
	look, node, inner := m.env.Look, m.node.Value, width-widget.BoxColumns
	if m.node.Err != nil {
		lines := widget.Paragraphs(page.Error(look, m.node.Err)(inner), []string{look.Muted("Press ctrl+r to try again, or esc to go back.")})
		return widget.Box{Title: look.Strong(m.name), Lines: lines, Focused: true}.View(look, width, height)
	}
	head := widget.Box{Title: widget.NodeTitle(look, node), Footer: widget.UsageSource(look, node)}
	head.Lines = append(widget.NodeUsage(look, node, inner/4, inner), look.Head(widget.Findings(look, node.Findings, nil, inner), headFindings)...)
	lines := head.View(look, width, len(head.Lines)+widget.BoxRows)

	rest := height - len(lines)
	if width < roomyWidth || height < roomyHeight {
		return append(lines, m.box(m.focus, m.tabTitles(), width, rest)...)
	}
	box := func(p pane, width, height int) []string { return m.box(p, look.Strong(p.title()), width, height) }
	middle, bottom := rest/4, rest/3
	return slices.Concat(lines, box(podsPane, width, rest-middle-bottom),
		widget.Beside(box(conditionsPane, width/2, middle), box(eventsPane, width-width/2, middle)), box(logPane, width, bottom))
}

func (m *Model) tabTitles() string {
	var titles []string
	for p := range panes {
		if p == m.focus {
			titles = append(titles, m.env.Look.Strong("["+p.title()+"]"))
		} else {
			titles = append(titles, m.env.Look.Muted(" "+p.title()+" "))
		}
	}
	return strings.Join(titles, " ")
}

func (m *Model) box(p pane, title string, width, height int) []string {
	look, node, inner, rows := m.env.Look, m.node.Value, width-widget.BoxColumns, height-widget.BoxRows
	box, stale := widget.Box{Title: title, Focused: p == m.focus}, node.APIStale
	if p == podsPane && len(node.Pods) > 0 {
		m.fillPods(inner)
		box.Lines = m.pods.View(look, box.Focused, inner, rows)
		box.Footer = m.pods.Footer(look)
	} else {
		box.Lines = m.pagers[p].View(m.text(p, inner), rows)
		box.Footer = m.pagers[p].Position()
	}
	if p == logPane {
		stale = node.HostStale
	}
	box.Footer = look.Join(look.Stale(stale), box.Footer)
	return box.View(look, width, height)
}

// fillPods cuts long names, which would push the figures out of sight.
func (m *Model) fillPods(width int) {
	const figures = len("> ") + len("  ! Completed  1000m  1000Mi  RESTARTS")
	var rows []widget.Row
	for _, pod := range m.node.Value.Pods {
		cells := widget.PodRow(m.env.Look, pod)
		rows = append(rows, widget.Row{Key: cells[0], Cells: cells, Search: cells[0] + " " + pod.State + " " + pod.Problem})
		cells[0] = m.env.Look.Cut(cells[0], width-figures)
	}
	m.pods.SetRows(rows)
}

// text is what a pane shows, or why it has nothing.
func (m *Model) text(p pane, width int) (lines []string) {
	look, node := m.env.Look, m.node.Value
	switch p {
	case conditionsPane:
		lines = m.conditions(width)
	case eventsPane:
		lines = widget.NodeEvents(look, node.Events, width)
	case logPane:
		for _, line := range node.Log {
			lines = append(lines, widget.Wrap(line, width)...)
		}
	}
	if len(lines) == 0 {
		lines = widget.Hang("", m.whyEmpty(p), look.Muted, width)
	}
	if findings := widget.Findings(look, node.Findings, nil, width); p == conditionsPane && len(findings) > headFindings {
		return widget.Paragraphs(lines, findings)
	}
	return lines
}

func (m *Model) conditions(width int) (lines []string) {
	look := m.env.Look
	var rows [][]string
	for _, condition := range m.node.Value.Conditions {
		rows = append(rows, []string{look.Condition(condition), condition.Status, look.Muted(widget.Moment(condition.Since)), "|"})
	}
	// The last cell only pads the others, so that the messages line up and can wrap.
	for i, line := range widget.Columns(look, rows, widget.Unlimited) {
		lines = append(lines, widget.Hang(strings.TrimSuffix(line, "|"), m.node.Value.Conditions[i].Message, widget.Plain, width)...)
	}
	return lines
}

func (m *Model) whyEmpty(p pane) string {
	node := m.node.Value
	has := func(ids ...string) bool {
		return slices.ContainsFunc(node.Findings, func(f report.Finding) bool { return slices.Contains(ids, f.ID) })
	}
	switch {
	case node.Service == report.ServiceNotInstalled:
		return "There is no k3s here yet. Press esc, then a, to see the plan that installs it."
	case p == logPane && m.node.Heard && !node.HasHost:
		return "The log is read over SSH, and the inventory has no host for this Node."
	case p == logPane && has("unreachable", "log"):
		return "The log is read from the host, which does not give it. k3deck keeps trying."
	case p == logPane:
		return "Waiting for the host's journal."
	case has("api") && node.HasHost && node.Reachable:
		return "This comes from the API, which does not give it. k3deck keeps trying; press 4 for the host's log."
	case has("api"):
		return "This comes from the API, which does not give it. k3deck keeps trying."
	case node.State == widget.Connecting && node.NodeName == "":
		return "Asking the API."
	case node.NodeName == "":
		return "No Node is known for it."
	case p == podsPane && has("pods"), p == eventsPane && has("events"):
		return "They cannot be listed; the note above says why."
	case p == eventsPane:
		return "No recent events. Kubernetes keeps them for an hour."
	}
	return "The API lists none for this node."
}

// pod is one pod in full, with its warnings.
func (m *Model) pod(name string, width int) []string {
	look, node := m.env.Look, m.node.Value
	i := slices.IndexFunc(node.Pods, func(pod report.NodePod) bool { return pod.Namespace+"/"+pod.Name == name })
	if i < 0 {
		return []string{look.Muted("This pod is not on the node any more.")}
	}
	var lines []string
	for n, cell := range widget.PodRow(look, node.Pods[i]) {
		if label := look.Muted(look.Fit(widget.PodHeader()[n], 10)); cell == node.Pods[i].Problem && cell != "" {
			lines = append(lines, widget.Hang(label, cell, widget.Plain, width)...)
		} else if cell != "" {
			lines = append(lines, label+cell)
		}
	}
	events := slices.DeleteFunc(slices.Clone(node.Events), func(event report.NodeEvent) bool { return event.Pod != name })
	return widget.Paragraphs(lines, widget.NodeEvents(look, events, width))
}
