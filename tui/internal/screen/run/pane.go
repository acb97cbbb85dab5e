package run

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// pane is one node's or subject's box.
func pane(look widget.Look, plan report.Plan, node *report.NodeProgress, selected bool, width, height int) []string {
	draw := steps
	if widget.IsExec(plan) {
		draw = output
	}
	// Without colour, only the cursor tells which pane is selected.
	name := cmp.Or(node.Name, plan.Cluster)
	if selected {
		name = look.Accent(look.Glyphs.Cursor + " " + name)
	}
	lines := draw(look, node, width-widget.BoxColumns, height-widget.BoxRows)
	box := widget.Box{Title: look.Strong(name), Footer: nodeStatus(look, node), Lines: lines, Focused: selected}
	return box.View(look, width, height)
}

// output is the end of what a command wrote, and why it failed. It stays when the command is done.
func output(look widget.Look, node *report.NodeProgress, width, room int) []string {
	var lines []string
	for _, line := range slices.Backward(node.Log) {
		if len(lines) > room {
			break
		}
		switch line.State {
		case report.Log:
			lines = append(widget.Wrap(line.Text, width), lines...)
		case report.Failed:
			lines = append(look.Entry("", line.State, line.Text, width), lines...)
		}
	}
	switch {
	case len(lines) > room && room > 1:
		return append([]string{look.Muted(look.Glyphs.Ellipsis + " enter shows the rest")}, lines[len(lines)-room+1:]...)
	case len(lines) > 0:
		return lines
	case node.State() == report.Done:
		return []string{look.Muted("No output.")}
	}
	return steps(look, node, width, room)
}

// steps is a node's steps, with what the current one says beneath it.
func steps(look widget.Look, node *report.NodeProgress, width, room int) []string {
	current := currentStep(node)
	var lines []string
	mustShow := len(node.Steps)
	for i, step := range node.Steps {
		glyph, style := look.Sign(step.State)
		title := step.Title
		if step.State == report.Skipped {
			title = "skipped: " + title
		}
		if step.State == report.Pending || step.State == report.Skipped {
			title = look.Muted(widget.OneLine(title))
		}
		lines = append(lines, style(glyph)+" "+title)
		if i == current {
			lines = append(lines, detail(look, node, step, width, room-1)...)
			mustShow = len(lines)
		}
	}
	if current >= 0 && node.Steps[current].State == report.Skipped {
		mustShow = min(len(lines), mustShow+room/2)
	}
	return lines[max(0, mustShow-room):]
}

// currentStep is the one to keep in sight, or -1. Skipped steps may come before a running or failed one.
func currentStep(node *report.NodeProgress) int {
	for _, state := range []report.State{report.Running, report.Failed} {
		if i := slices.IndexFunc(node.Steps, func(step report.StepProgress) bool { return step.State == state }); i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(node.Steps, func(step report.StepProgress) bool { return step.State != report.Done })
}

func nodeStatus(look widget.Look, node *report.NodeProgress) string {
	status := fmt.Sprintf("%s %d/%d", look.State(node.State()), node.StepsDone(), len(node.Steps))
	end := node.Ended
	if node.State() == report.Running {
		end = time.Time{}
	}
	return look.Join(status, widget.Elapsed(node.Started, end))
}

// detail is the start of a failed step's error, where the cause is, or the
// last words of a running one.
func detail(look widget.Look, node *report.NodeProgress, step report.StepProgress, width, room int) []string {
	const lastWords = 4
	var lines []string
	switch step.State {
	case report.Failed:
		for _, line := range node.Log {
			if line.State == report.Failed {
				lines = append(lines, widget.Hang("  ", line.Text, look.Bad, width)...)
			}
		}
		return look.Head(lines, room)
	case report.Running:
		var waiting []string
		if node.Waiting != "" {
			waiting = look.Head(look.Entry("  ", report.Waiting, node.Waiting, width), room)
		}
		for _, line := range slices.Backward(node.Log) {
			if line.State == report.Running || len(lines) >= min(lastWords, room-len(waiting)) {
				break
			}
			if line.State != report.Waiting {
				lines = append(lines, "  "+look.Muted(line.Text))
			}
		}
		slices.Reverse(lines)
		return append(lines, waiting...)
	}
	return nil
}
