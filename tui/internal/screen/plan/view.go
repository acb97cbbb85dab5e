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

// draw puts first what must not be missed: the scope, the route, the findings and the losses.
func (m *Model) draw(width int) []string {
	look := m.env.Look
	var scope []string
	if m.request.Limit != "" && m.request.Limit != "all" {
		scope = widget.Hang(look.Muted("Limited to "), widget.Names(strings.Split(m.request.Limit, ",")), widget.Plain, width)
	}
	if len(m.chosen) > 0 {
		scope = append(scope, widget.Hang(look.Muted("Chosen: "), strings.Join(ids(m.chosen), ", "), widget.Plain, width)...)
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
	return widget.Paragraphs(scope,
		widget.Route(look, m.report, width),
		findings(look, m.report.Findings, m.choiceKey, width),
		widget.Losses(look, m.report, width),
		widget.StepsByNode(look, m.report, !m.hideDiffs, width))
}

func (m *Model) confirmation() *dialog.Confirm {
	look, plan, shown := m.env.Look, m.plan, m.report
	confirm := &dialog.Confirm{
		Look: look, Title: "Confirm " + widget.PlanTitle(shown) + " on " + shown.Cluster,
		Body: func(width int) []string {
			field := func(name, text string, style widget.Style) []string {
				return widget.Hang(look.Muted(look.Fit(name, 9)), text, style, width)
			}
			style := widget.Style(widget.Plain)
			if len(widget.DisruptiveSteps(shown)) > 0 || widget.IsExec(shown) {
				style = look.Warning
			}
			var chosen []string
			if len(m.chosen) > 0 {
				chosen = field("Chosen", strings.Join(ids(m.chosen), ", "), widget.Plain)
			}
			return widget.Paragraphs(slices.Concat(
				field("Cluster", shown.Cluster, look.Strong),
				field("Nodes", widget.Names(shown.Nodes()), widget.Plain),
				chosen,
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

// gist says what an operation comes to, where its steps alone do not.
func gist(plan report.Plan) string {
	if len(plan.Route) > 0 {
		var versions []string
		for _, hop := range plan.Route {
			versions = append(versions, hop.Version)
		}
		return "k3s goes to " + strings.Join(versions, ", then ")
	}
	return map[string]string{
		"cordon":             "no new pod is placed there; those that run stay",
		"uncordon":           "pods can be placed there again",
		"drain":              "pods are evicted, and the nodes stay cordoned",
		"restart":            "k3s restarts, and pods keep running",
		"renew-certificates": "k3s restarts with new certificates, and pods keep running",
		"reboot":             "the hosts reboot in turn",
		"remove":             "the nodes leave the cluster",
		"snapshot":           "the datastore is saved, with its token",
		"restore":            "the data and the version go back to the snapshot's",
	}[plan.Operation]
}

// effect spells out each kind of disruptive step, with the nodes that get it.
func effect(plan report.Plan) string {
	if widget.IsExec(plan) {
		return strings.TrimSpace(plan.Steps[0].Title + "\n" + plan.Steps[0].Diff)
	}
	text := strings.TrimSpace(gist(plan) + "\n" + widget.Count(len(plan.Steps), "step"))
	disruptive := widget.DisruptiveSteps(plan)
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
		if !slices.Contains(nodes[step.Title], step.Node) { // a route drains a node at every hop
			nodes[step.Title] = append(nodes[step.Title], step.Node)
		}
	}
	for _, title := range titles {
		text += "\n" + title + ": " + widget.Names(nodes[title])
	}
	return text
}
