package widget

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/k3deck/k3deck/ops/report"
)

// PlanSummary says in one line what a plan would do.
func PlanSummary(look Look, plan report.Plan) string {
	subject := plan.Operation + " " + plan.Cluster + ": "
	counts := map[report.Severity]int{}
	for _, finding := range plan.Findings {
		counts[finding.Severity]++
	}
	parts := []string{"nothing to do"}
	switch {
	case counts[report.Error] > 0:
		parts[0] = look.Bad("blocked by " + Count(counts[report.Error], "error"))
	case len(plan.Steps) > 0:
		parts[0] = Count(len(plan.Steps), "step") + " on " + reach(plan)
		if n := len(DisruptiveSteps(plan)); n > 0 {
			parts = append(parts, look.Warning(fmt.Sprintf("%d disruptive", n)))
		}
	}
	if counts[report.Warning] > 0 {
		parts = append(parts, look.Warning(Count(counts[report.Warning], "warning")))
	}
	return look.Strong(subject) + strings.Join(parts, ", ")
}

// reach counts what a plan works on, as in "3 nodes, Cilium and 2 releases".
func reach(plan report.Plan) string {
	if object := Steered(plan); object != "" {
		return object
	}
	var parts []string
	nodes, releases := plan.Nodes(), 0
	if len(nodes) > 0 {
		parts = append(parts, Count(len(nodes), "node"))
	}
	subjects := slices.DeleteFunc(slices.Clone(plan.Steps), func(step report.Step) bool { return step.Node != "" })
	for _, subject := range Lanes(report.Plan{Steps: subjects}) {
		if strings.Contains(subject, "/") {
			releases++
		} else {
			parts = append(parts, cmp.Or(subjectNames[subject], subject, plan.Cluster))
		}
	}
	if releases > 0 {
		parts = append(parts, Count(releases, "release"))
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return parts[0]
}

// subjectNames has the subjects that are no single release, as they read in a sentence.
var subjectNames = map[string]string{"proof": "a test pod", "awx": "AWX", "cilium": "Cilium", "flux": "Flux", "helm": "Helm releases"}

// Lanes lists the nodes and subjects of a plan, in order of their first step.
func Lanes(plan report.Plan) []string {
	var lanes []string
	seen := map[string]bool{}
	for _, step := range plan.Steps {
		if lane := step.Lane(); !seen[lane] {
			seen[lane], lanes = true, append(lanes, lane)
		}
	}
	return lanes
}

// IsExec reports whether a plan runs the user's own command, whose output is then the result.
func IsExec(plan report.Plan) bool { return plan.Operation == "exec" }

// DisruptiveSteps lists the steps that restart or remove something.
func DisruptiveSteps(plan report.Plan) []report.Step {
	return slices.DeleteFunc(slices.Clone(plan.Steps), func(step report.Step) bool { return !step.Disruptive })
}

// Steps draws a plan's route, if it has one, and its steps.
func Steps(look Look, plan report.Plan, withDiffs bool, width int) []string {
	return Paragraphs(Route(look, plan, width), StepsByNode(look, plan, withDiffs, width))
}

// StepsByNode draws a plan's steps, grouped by node or subject.
func StepsByNode(look Look, plan report.Plan, withDiffs bool, width int) []string {
	byLane, stageWidth := map[string][]report.Step{}, 0
	for _, step := range plan.Steps {
		byLane[step.Lane()] = append(byLane[step.Lane()], step)
		stageWidth = max(stageWidth, Width(step.Stage))
	}
	var blocks [][]string
	for _, lane := range Lanes(plan) {
		lines := []string{look.Strong(cmp.Or(lane, plan.Cluster))}
		for _, step := range byLane[lane] {
			glyph, title, style := look.Glyphs.Note, step.Title, Style(Plain)
			if step.Deferred {
				title += " (planned when reached)"
			}
			if step.Disruptive {
				glyph, title, style = look.Glyphs.Warning, title+" (disruptive)", look.Warning
			}
			prefix := "  " + look.Muted(look.Fit(step.Stage, stageWidth)) + " " + style(glyph) + " "
			lines = append(lines, Hang(prefix, title, style, width)...)
			if withDiffs {
				lines = append(lines, Diff(look, step.Diff, Width(prefix), width)...)
			}
		}
		blocks = append(blocks, lines)
	}
	return Paragraphs(blocks...)
}

// Diff draws added and removed lines.
func Diff(look Look, text string, indent, width int) []string {
	var lines []string
	for line := range strings.Lines(text) {
		sign, style := " ", look.Muted
		switch line[0] {
		case '+':
			sign, style = "+", look.Good
		case '-':
			sign, style = "-", look.Bad
		}
		line = strings.TrimSuffix(strings.TrimPrefix(line, sign), "\n")
		// What does not fit stays right of the line's own indent.
		rest := strings.TrimLeft(line, " ")
		if own := len(line) - len(rest); own <= (width-indent)/2 {
			sign, line = sign+spaces(own), rest
		}
		lines = append(lines, Hang(spaces(indent)+style(sign), line, style, width)...)
	}
	return lines
}

// Losses lists the data that a plan destroys.
func Losses(look Look, plan report.Plan, width int) []string {
	if len(plan.Losses) == 0 {
		return nil
	}
	lines := []string{look.Bad("This will be lost for good:")}
	for _, loss := range plan.Losses {
		lines = append(lines, Hang("  "+look.Bad(look.Glyphs.Failed)+" ", loss, Plain, width)...)
	}
	return lines
}

// GravestFirst sorts a copy of the findings.
func GravestFirst(findings []report.Finding) []report.Finding {
	rank := func(f report.Finding) int {
		return slices.Index([]report.Severity{report.Error, report.Warning, report.Note}, f.Severity)
	}
	return slices.SortedStableFunc(slices.Values(findings), func(a, b report.Finding) int { return rank(a) - rank(b) })
}

// Findings draws findings, the gravest first. If how is not nil, it says how
// each choice is made: by a flag or by a key.
func Findings(look Look, findings []report.Finding, how func(report.Choice) string, width int) []string {
	var lines []string
	for _, finding := range GravestFirst(findings) {
		message := finding.Message
		if place := finding.Place(); place != "" {
			message = place + ": " + message
		}
		lines = append(lines, Hang(look.Severity(finding.Severity)+" ", message, Plain, width)...)
		if finding.Fix != "" {
			lines = append(lines, Hang(look.Muted("  fix: "), finding.Fix, Plain, width)...)
		}
		for _, choice := range finding.Choices {
			if how != nil {
				lines = append(lines, Hang("  "+look.Accent(how(choice))+" ", choice.Label, Plain, width)...)
			}
		}
	}
	return lines
}

// FindingsSummary counts findings by their severity.
func FindingsSummary(look Look, findings []report.Finding) string {
	if len(findings) == 0 {
		return look.Good(look.Glyphs.Done) + " No findings."
	}
	counts := map[report.Severity]int{}
	for _, finding := range findings {
		counts[finding.Severity]++
	}
	var parts []string
	for _, severity := range []report.Severity{report.Error, report.Warning, report.Note} {
		if counts[severity] > 0 {
			parts = append(parts, Count(counts[severity], string(severity)))
		}
	}
	return look.Strong(strings.Join(parts, ", "))
}

// Kubeconfig tells where a kubeconfig went, and how to use it.
func Kubeconfig(look Look, config report.Kubeconfig, width int) []string {
	lines := []string{look.Good(look.Glyphs.Done) + " Wrote the kubeconfig of " + config.Cluster}
	for _, field := range [][2]string{
		{"file", config.File}, {"context", config.Context}, {"server", config.Server}, {"backup", config.Backup},
	} {
		if field[1] != "" {
			lines = append(lines, Hang("  "+look.Muted(look.Fit(field[0], 9)), field[1], Plain, width)...)
		}
	}
	return Paragraphs(lines, Findings(look, config.Findings, nil, width), Hang("", Export(config.File), look.Accent, width))
}

// Export is the shell command that points kubectl at a file.
func Export(kubeconfig string) string { return "export KUBECONFIG=" + shellquote.Join(kubeconfig) }

// Paragraphs joins the blocks that are not empty, with a blank line between.
func Paragraphs(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}
