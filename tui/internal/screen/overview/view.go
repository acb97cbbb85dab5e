package overview

import (
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// roomy is the width from which the cells are shown in full.
const roomy = 120

func (m *Model) fill() {
	var rows []widget.Row
	for _, c := range m.clusters {
		rows = append(rows, widget.Row{Key: c.Name, Cells: widget.OverviewRow(m.env.Look, c.overview(), m.short)})
	}
	m.list.SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	look, inner := m.env.Look, width-widget.BoxColumns
	if short := width < roomy; short != m.short {
		m.short = short
		m.fill()
	}
	var overviews []report.Overview
	for _, c := range m.clusters {
		overviews = append(overviews, c.overview())
	}
	listHeight := min(max(len(m.clusters), 1)+1+widget.BoxRows, height/2)
	list := widget.Box{Title: look.Strong("Clusters"), Focused: !m.inProblems}
	list.Lines = m.list.View(look, !m.inProblems, inner, listHeight-widget.BoxRows)
	list.Footer = m.list.Footer(look)

	problems, rest := widget.Box{Focused: m.inProblems}, height-1-listHeight
	if c := m.find(m.list.Selected()); c != nil {
		problems.Title = look.Join(look.Strong(c.Name), look.Stale(staleSince(c.Value)))
		problems.Lines = m.problems.View(m.problemLines(c, inner), rest-widget.BoxRows)
		if problems.Footer = m.problems.Position(); problems.Footer != "" && !m.inProblems {
			problems.Footer += look.Muted("; tab scrolls")
		}
	}
	return slices.Concat([]string{look.Cut(" "+widget.Verdict(look, overviews), width)}, list.View(look, width, listHeight), problems.View(look, width, rest))
}

// staleSince is the time of the oldest answer that could not be renewed, or zero.
func staleSince(overview report.Overview) (oldest time.Time) {
	for _, check := range overview.Checks {
		if !check.Stale.IsZero() && (oldest.IsZero() || check.Stale.Before(oldest)) {
			oldest = check.Stale
		}
	}
	return oldest
}

func (m *Model) problemLines(c *cluster, width int) []string {
	look, overview, ways := m.env.Look, c.overview(), m.ways(c)
	var lines []string
	for _, p := range problemsOf(overview) {
		step := "open the cluster"
		i := slices.IndexFunc(ways, func(w way) bool { return w.Enabled() && w.Keys()[0] == p.key })
		if i < 0 || p.key == "d" && p.Node != firstSickNode(overview) {
			p.key = "enter"
		} else {
			step = ways[i].to
		}
		if strings.HasPrefix(p.Fix, "run `") { // the key does what the command would
			p.Fix = ""
		}
		lines = slices.Concat(lines, widget.Findings(look, []report.Finding{p.Finding}, nil, width),
			widget.Hang("  "+look.Accent("press "+p.key)+" ", "to "+step, widget.Plain, width))
	}
	var asking []string
	for _, check := range overview.Checks {
		if check.State == report.HealthAsking {
			asking = append(asking, strings.ReplaceAll(check.Name, "-", " "))
		}
	}
	switch {
	case len(asking) > 0:
		return widget.Paragraphs(lines, widget.Hang(look.Muted(look.Glyphs.Waiting)+" ", "Checking: "+strings.Join(asking, ", ")+". This changes nothing.", look.Muted, width))
	case !staleSince(overview).IsZero():
		return widget.Paragraphs(lines, widget.Hang("", "A cell with ? is from before the cluster stopped answering. k3deck keeps trying.", look.Muted, width))
	case len(lines) == 0 && c.Heard:
		return []string{look.Good(look.Glyphs.Healthy) + " Nothing is wrong with " + c.Name + "."}
	}
	return lines
}
