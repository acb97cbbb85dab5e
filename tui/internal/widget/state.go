package widget

import (
	"cmp"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// Connecting is the state of a node that has not been heard from yet.
const Connecting = "Connecting"

// Sign returns the glyph and the colour of a run's, node's or step's state.
func (l Look) Sign(state report.State) (string, Style) {
	switch state {
	case report.Running:
		return l.Glyphs.Running, l.Accent
	case report.Done:
		return l.Glyphs.Done, l.Good
	case report.Failed:
		return l.Glyphs.Failed, l.Bad
	case report.Stopping, report.Stopped, report.Interrupted:
		return l.Glyphs.Stopped, l.Warning
	case report.Paused:
		return l.Glyphs.Waiting, l.Warning
	case report.Pending, report.Skipped:
		return l.Glyphs.Pending, l.Muted
	case report.Waiting:
		return l.Glyphs.Waiting, l.Muted
	case report.Asked, report.Answered:
		return "?", l.Warning
	}
	return " ", l.Muted
}

// State tells a state by glyph, word and colour.
func (l Look) State(state report.State) string {
	glyph, style := l.Sign(state)
	return style(glyph + " " + string(state))
}

// NodeState tells a node's state by glyph, word and colour.
func (l Look) NodeState(node report.NodeStatus) string {
	glyph, style := l.Glyphs.Warning, l.Warning
	switch {
	case node.State == Connecting:
		glyph, style = l.Glyphs.Waiting, l.Muted
	case node.Healthy() && !node.Cordoned:
		glyph, style = l.Glyphs.Healthy, l.Good
	case !node.Reachable || node.Service == "failed":
		glyph, style = l.Glyphs.Failed, l.Bad
	case node.Service == report.ServiceNotInstalled:
		glyph, style = l.Glyphs.Pending, l.Muted
	}
	return style(glyph + " " + node.State)
}

// Health tells the verdict on a part of Cilium by glyph, word and colour.
func (l Look) Health(health report.Health) string {
	glyph, style := l.healthSign(health)
	return style(glyph + " " + string(health))
}

func (l Look) healthSign(health report.Health) (string, Style) {
	glyph, style := l.Glyphs.Pending, l.Muted
	switch health {
	case report.HealthOK:
		glyph, style = l.Glyphs.Healthy, l.Good
	case report.HealthWarning:
		glyph, style = l.Glyphs.Warning, l.Warning
	case report.HealthError:
		glyph, style = l.Glyphs.Failed, l.Bad
	case report.HealthAsking:
		glyph = l.Glyphs.Waiting
	}
	return glyph, style
}

// ReleaseState tells the state of a Helm release by glyph, word and colour.
func (l Look) ReleaseState(state string) string {
	glyph, style := l.Glyphs.Warning, l.Warning
	switch state {
	case "deployed":
		glyph, style = l.Glyphs.Healthy, l.Good
	case "failed":
		glyph, style = l.Glyphs.Failed, l.Bad
	case "superseded", "uninstalled", report.ReleaseNotInstalled:
		glyph, style = l.Glyphs.Pending, l.Muted
	}
	return style(glyph + " " + state)
}

// Severity tells how grave a finding is by glyph, word and colour.
func (l Look) Severity(severity report.Severity) string {
	glyph, style := l.Glyphs.Note, l.Accent
	switch severity {
	case report.Error:
		glyph, style = l.Glyphs.Failed, l.Bad
	case report.Warning:
		glyph, style = l.Glyphs.Warning, l.Warning
	}
	return style(glyph + " " + string(severity))
}

// Subject is the name of a step's subject as it reads in a sentence.
func Subject(name string) string { return cmp.Or(subjectNames[name], name) }

// NodeNote is what explains a node's state.
func NodeNote(node report.NodeStatus) string { return cmp.Or(node.Error, node.Note) }

// Entry draws one entry of a node's log behind a prefix.
func (l Look) Entry(prefix string, state report.State, text string, width int) []string {
	glyph, style := l.Sign(state)
	textStyle := style
	if state == report.Running || state == report.Done {
		textStyle = Plain
	}
	return Hang(prefix+style(glyph)+" ", text, textStyle, width)
}

// NodePrefix goes before a line that a node wrote.
func (l Look) NodePrefix(node string, nameWidth int) string {
	return l.Accent(node) + spaces(nameWidth-Width(node)) + l.Muted(" | ")
}

// Clock is a moment of a run, in local time.
func (l Look) Clock(at time.Time) string { return l.Muted(at.Local().Format(time.TimeOnly)) }

// RunTook is how long a past run took; it is empty for one that has not ended.
func RunTook(run report.RunSummary) string {
	if run.Ended.IsZero() {
		return ""
	}
	return Elapsed(run.Started, run.Ended)
}

// RunStarted is when a past run began; it is empty for a damaged journal.
func RunStarted(run report.RunSummary) string {
	if run.Started.IsZero() {
		return ""
	}
	return run.Started.Local().Format("2006-01-02 15:04")
}
