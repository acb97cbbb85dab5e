package widget

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// OverviewHeader heads the cells of OverviewRow.
func OverviewHeader() []string {
	return []string{"CLUSTER", "HEALTH", "VERSION", "CHANGES", "CERTS", "LAST RUN"}
}

// OverviewRow has a cell for each check. A short one leaves out what a small terminal has no room for.
func OverviewRow(look Look, overview report.Overview, short bool) []string {
	cells := []string{overview.Cluster}
	for _, check := range overview.Checks {
		text := check.Summary
		if last := overview.LastRun; check.Name == report.CheckLastRun && last != nil && !short {
			text = fmt.Sprintf("%s: %s, %s", text, Operation(last.Operation), RunStarted(*last))
		} else if check.Name == report.CheckVersion && short {
			text, _, _ = strings.Cut(text, "+")
		}
		glyph, style := look.healthSign(check.State)
		if !check.Stale.IsZero() {
			glyph, style = "?", look.Muted
		}
		cells = append(cells, style(glyph+" "+text))
	}
	return cells
}

// Verdict answers whether anything is wrong, in one line.
func Verdict(look Look, overviews []report.Overview) string {
	var wrong []string
	asking, state := 0, report.HealthWarning
	for _, overview := range overviews {
		has := func(state report.Health) bool {
			return slices.ContainsFunc(overview.Checks, func(c report.Check) bool { return c.State == state })
		}
		if has(report.HealthAsking) || len(overview.Checks) == 0 {
			asking++
		}
		if has(report.HealthError) {
			state = report.HealthError
		}
		if !overview.Healthy() {
			wrong = append(wrong, overview.Cluster)
		}
	}
	all, still := Count(len(overviews), "cluster"), ""
	if asking > 0 {
		still = look.Muted("still checking " + Count(asking, "cluster"))
	}
	glyph, style := look.healthSign(state)
	switch {
	case len(overviews) == 1 && len(wrong) == 1:
		return look.Join(look.Strong(style(glyph+" "+wrong[0]+" needs attention")), still)
	case len(wrong) == 1:
		return look.Join(look.Strong(style(glyph+" 1 of "+all+" needs attention")), still, wrong[0])
	case len(wrong) > 1:
		return look.Join(look.Strong(style(fmt.Sprintf("%s %d of %s need attention", glyph, len(wrong), all))), still, Names(wrong))
	case asking > 0:
		return look.Join(look.Muted(look.Glyphs.Waiting+" Nothing is wrong so far"), still)
	}
	return look.Strong(look.Good(look.Glyphs.Healthy + " Nothing is wrong in " + all))
}

// Age is how old stale data is. It changes once a minute at most, so that it costs few frames.
func Age(since time.Time) string {
	switch age := time.Since(since); {
	case age < time.Minute:
		return "<1m"
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", int(age.Minutes()))
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", int(age.Hours()))
	default:
		return fmt.Sprintf("%dd", int(age.Hours()/24))
	}
}

// Stale labels data that was last renewed at since. For the zero time, which is fresh data, it is empty.
func (l Look) Stale(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return l.Warning(l.Glyphs.Warning + " stale, " + Age(since) + " old")
}
