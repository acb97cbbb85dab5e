package plan

import (
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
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
		lines = []string{look.Muted("Planning: looking at the cluster. This changes nothing.")}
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
	box.Footer = m.pager.Footer(look)
	return box.View(look, width, height)
}

// draw puts first what must not be missed: the scope, the route, the findings and the losses.
func (m *Model) draw(width int) []string {
	look := m.env.Look
	var scope []string
	if m.request.Limit != "" && m.request.Limit != "all" {
		scope = widget.Hang(look.Muted("Limited to "), widget.Names(strings.Split(m.request.Limit, ",")), widget.Plain, width)
	}
	if chosen := m.choicesMade(); len(chosen) > 0 {
		scope = append(scope, widget.Hang(look.Muted("Chosen: "), strings.Join(chosen, ", "), widget.Plain, width)...)
	}
	switch refusal := m.plan.Refusal(); {
	case report.Blocked(m.report.Findings):
	case len(m.report.Steps) == 0:
		scope = append(scope, look.Good(look.Glyphs.Done)+" Nothing to do.")
	case refusal != nil:
		scope = append(scope, widget.Hang(look.Warning(look.Glyphs.Warning)+" ", refusal.Error(), look.Warning, width)...)
	}
	findings := widget.Findings
	if slices.Contains([]string{"upgrade", "drain", "reboot", "remove"}, m.report.Operation) {
		findings = widget.Outlook
	}
	route := widget.Route(look, m.report, width)
	if slices.ContainsFunc(m.report.Route, func(hop report.Hop) bool { return hop.Before != "" }) {
		route = append(route, widget.Hang("  ", "To upgrade Cilium first, press U in the Cilium tab.", look.Muted, width)...)
	}
	return widget.Paragraphs(scope,
		route,
		findings(look, m.report.Findings, m.choiceKey, width),
		widget.Losses(look, m.report, width),
		widget.StepsByNode(look, m.report, !m.hideDiffs, width))
}
