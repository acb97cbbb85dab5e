package release

import (
	"slices"
	"strconv"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Number is empty for a release that is not installed.
func Number(revision report.Revision) string {
	if revision.Number == 0 {
		return ""
	}
	return strconv.Itoa(revision.Number)
}

func updated(revision report.Revision) string {
	if revision.Updated.IsZero() {
		return ""
	}
	return revision.Updated.Local().Format("2006-01-02 15:04")
}

// Summary tells what a release is, its error in full, and who manages it.
func Summary(look widget.Look, release report.Release, width int) []string {
	facts := []string{look.Strong(release.ID()), look.ReleaseState(release.State), strings.TrimSpace(release.Chart + " " + release.Version)}
	if release.Number > 0 {
		facts = append(facts, "revision "+Number(release.Revision))
	}
	if release.AppVersion != "" {
		facts = append(facts, "app "+release.AppVersion)
	}
	lines := look.Flow(width, facts...)
	if release.Error != "" {
		lines = append(lines, widget.Hang("", release.Error, look.Bad, width)...)
	}
	return append(lines, widget.Hang("", manager(release), look.Muted, width)...)
}

func manager(release report.Release) string {
	switch {
	case leftAlone(release):
		return "Managed by " + release.Manager + ", so k3deck leaves it alone."
	case release.Manager == "":
		return "Installed by hand; the inventory does not list it."
	case release.Number == 0:
		return "Listed in the inventory; an apply installs it."
	}
	return "Managed by the inventory."
}

func (m *Model) fillHistory() {
	var rows []widget.Row
	for _, revision := range m.detail.Value.History {
		rows = append(rows, widget.Row{Key: Number(revision), Cells: []string{
			Number(revision), m.env.Look.ReleaseState(revision.State), revision.Version, updated(revision), revision.Description,
		}})
	}
	m.history.SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	look, inner := m.env.Look, width-widget.BoxColumns
	text := widget.Box{Title: look.Strong("Release"), Focused: true}
	switch {
	case !m.detail.Loaded:
		text.Lines = []string{look.Muted("Reading the release.")}
		return text.View(look, width, height)
	case m.detail.Err != nil:
		text.Lines = page.Error(look, m.detail.Err)(inner)
		return text.View(look, width, height)
	}
	historyHeight := min(1+len(m.detail.Value.History)+widget.BoxRows, height*2/5)
	history := widget.Box{Title: look.Strong("History"), Focused: !m.inText}
	history.Lines = m.history.View(look, !m.inText, inner, historyHeight-widget.BoxRows)
	history.Footer = m.history.Footer(look)

	text.Lines = m.text.View(m.lines(inner), height-historyHeight-widget.BoxRows)
	text.Footer, text.Focused = m.text.Position(), m.inText
	if m.inText { // without colour, only the cursor tells which pane has the keys
		text.Title = look.Strong(look.Accent(look.Glyphs.Cursor + " Release"))
	}
	return slices.Concat(text.View(look, width, height-historyHeight), history.View(look, width, historyHeight))
}

func (m *Model) lines(width int) []string {
	look, detail := m.env.Look, m.detail.Value
	var picked []string
	if m.picked() > 0 { // the history cuts a long description
		revision := detail.History[m.history.Cursor()]
		picked = widget.Hang(look.Strong("Revision "+Number(revision))+" ", revision.Description, widget.Plain, width)
	}
	values := []string{look.Strong("Values") + look.Muted(" of revision "+Number(detail.Revision)+", with secrets masked")}
	if given := strings.TrimSuffix(detail.Values, "\n"); given == "" || given == "{}" {
		values = append(values, look.Muted("None was given; the chart's own apply."))
	} else {
		values = append(values, widget.Wrap(given, width)...)
	}
	return widget.Paragraphs(Summary(look, detail.Release, width), picked, values)
}
