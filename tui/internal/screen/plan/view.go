package plan

import (
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (m *Model) View(width, height int) []string {
	look, inner := m.env.Look, width-widget.BoxColumns
	box := widget.Box{Title: look.Strong(m.request.Operation + " " + m.request.Cluster), Focused: true}
	var lines []string
	switch {
	case m.err != nil:
		lines = page.Error(look, m.err)(inner)
	case m.plan == nil:
		lines = []string{look.Muted("Planning: looking at every node. This changes nothing.")}
	case m.starting && widget.IsExec(m.report):
		lines = []string{look.Muted("Starting.")}
	case m.starting:
		lines = []string{look.Muted("Starting: taking the cluster's lock.")}
	default:
		if m.lines == nil || m.linesWidth != inner {
			m.lines, m.linesWidth = m.draw(inner), inner
		}
		box.Title, lines = widget.PlanSummary(look, m.report), m.lines
	}
	box.Lines = m.pager.View(lines, height-widget.BoxRows)
	box.Footer = m.pager.Position()
	return box.View(look, width, height)
}

// draw puts first what must not be missed: the scope, the findings and the losses.
func (m *Model) draw(width int) []string {
	look := m.env.Look
	var scope []string
	if m.request.Limit != "" {
		scope = widget.Hang(look.Muted("Limited to "), widget.Names(strings.Split(m.request.Limit, ",")), widget.Plain, width)
	}
	if len(m.chosen) > 0 {
		scope = append(scope, widget.Hang(look.Muted("Chosen: "), strings.Join(m.chosen, ", "), widget.Plain, width)...)
	}
	switch refusal := m.plan.Refusal(); {
	case report.Blocked(m.report.Findings):
	case len(m.report.Steps) == 0:
		scope = append(scope, look.Good(look.Glyphs.Done)+" Nothing to do.")
	case refusal != nil:
		scope = append(scope, widget.Hang(look.Warning(look.Glyphs.Warning)+" ", refusal.Error(), look.Warning, width)...)
	}
	return widget.Paragraphs(scope,
		widget.Findings(look, m.report.Findings, m.choiceKey, width),
		widget.Losses(look, m.report, width),
		widget.Steps(look, m.report, !m.hideDiffs, width))
}

func (m *Model) confirmation() *dialog.Confirm {
	look, plan, shown := m.env.Look, m.plan, m.report
	confirm := &dialog.Confirm{
		Look: look, Title: "Confirm " + shown.Operation + " on " + shown.Cluster,
		Body: func(width int) []string {
			field := func(name, text string, style widget.Style) []string {
				return widget.Hang(look.Muted(look.Fit(name, 9)), text, style, width)
			}
			style := widget.Style(widget.Plain)
			if len(widget.DisruptiveSteps(shown)) > 0 || widget.IsExec(shown) {
				style = look.Warning
			}
			return widget.Paragraphs(slices.Concat(
				field("Cluster", shown.Cluster, look.Strong),
				field("Nodes", widget.Names(shown.Nodes()), widget.Plain),
				field("Effect", effect(shown), style),
			), widget.Losses(look, shown, width))
		},
		Then: func(typed string) tea.Cmd {
			m.starting = true
			return m.tracker.Start(plan, typed)
		},
	}
	if shown.NeedsName {
		confirm.Name = shown.Cluster
	}
	return confirm
}

// effect spells out each kind of disruptive step, with the nodes that get it.
func effect(plan report.Plan) string {
	if widget.IsExec(plan) {
		return strings.TrimSpace(plan.Steps[0].Title + "\n" + plan.Steps[0].Diff)
	}
	text, disruptive := widget.Count(len(plan.Steps), "step"), widget.DisruptiveSteps(plan)
	if len(disruptive) == 0 {
		return text + "; nothing that is running is restarted or removed"
	}
	text += fmt.Sprintf(", %d disruptive", len(disruptive))
	var titles []string
	nodes := map[string][]string{}
	for _, step := range disruptive {
		if nodes[step.Title] == nil {
			titles = append(titles, step.Title)
		}
		nodes[step.Title] = append(nodes[step.Title], step.Node)
	}
	for _, title := range titles {
		text += "\n" + title + ": " + widget.Names(nodes[title])
	}
	return text
}
