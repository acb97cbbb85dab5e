package guide

import (
	"context"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func (m *Model) planFiles() tea.Cmd {
	answers := m.answers()
	m.written.Err, m.pager = nil, widget.Pager{}
	return m.files.Load(m.hush.Over(m.env.Ctx), func(ctx context.Context) (*ops.InitPlan, error) {
		return m.env.Session.PlanInit(ctx, answers)
	})
}

func (m *Model) offersToReplace() bool {
	return m.files.Value != nil && slices.ContainsFunc(m.files.Value.Report().Findings, func(f report.Finding) bool {
		return slices.ContainsFunc(f.Choices, func(c report.Choice) bool { return c.ID == "overwrite" })
	})
}

func (m *Model) filesLines(width int) []string {
	look := m.env.Look
	switch {
	case !m.files.Loaded:
		return []string{look.Muted("Working out the files. Nothing is written yet.")}
	case m.files.Err != nil:
		return page.Error(look, m.files.Err)(width)
	}
	shown := m.files.Value.Report()
	var failure, summary []string
	if m.written.Err != nil {
		failure = page.Error(look, m.written.Err)(width)
	}
	if len(shown.Files) > 0 {
		var nodes [][]string
		for _, node := range shown.Nodes {
			nodes = append(nodes, []string{"  " + node.Name, node.Role, look.Muted(node.Address)})
		}
		summary = slices.Concat(widget.Wrap("These files "+widget.InitSummary(shown)+".", width), widget.Columns(look, nodes, width),
			widget.Hang(look.Muted("They go in "), shown.Dir, look.Muted, width))
	}
	findings := widget.Findings(look, shown.Findings, func(report.Choice) string { return "press R:" }, width)
	if report.Blocked(shown.Findings) {
		summary, findings = findings, summary
	}
	return widget.Paragraphs(failure, summary, findings, widget.InitFiles(look, inventoryFirst(shown.Files), width))
}

// inventoryFirst puts the files with the answers before those that only support them.
func inventoryFirst(files []report.InitFile) []report.InitFile {
	depth := func(file report.InitFile) int { return min(strings.Count(file.File, "/"), 1) }
	return slices.SortedStableFunc(slices.Values(files), func(a, b report.InitFile) int { return depth(b) - depth(a) })
}

func (m *Model) filesAdvice() (string, widget.Style) {
	look := m.env.Look
	switch keys := m.keys(); {
	case m.writing:
		return "Writing.", look.Muted
	case !m.files.Loaded:
		return "", look.Muted
	case m.written.Err != nil:
		return "Press ctrl+r to work the files out again.", look.Warning
	case keys.write.Enabled():
		return "Press enter to write them. You see the plan before any host changes.", widget.Plain
	case keys.replace.Enabled():
		return "Press R to allow replacing them, or esc to change an answer.", look.Warning
	case m.files.Err == nil && !report.Blocked(m.files.Value.Report().Findings):
		return m.files.Value.Refusal().Error(), look.Warning
	}
	return "Nothing was written. Press esc to change an answer, or ctrl+r to try again.", look.Warning
}

func (m *Model) confirmWrite() screen.Screen {
	look, files := m.env.Look, m.files.Value
	shown := files.Report()
	body := func(width int) []string {
		lines := widget.Hang(look.Muted("Folder   "), shown.Dir, widget.Plain, width)
		// The losses come first, since a long list is cut.
		for _, kind := range []struct {
			action, label string
			style         widget.Style
		}{{"replace", "Replaced ", look.Warning}, {"edit", "Edited   ", widget.Plain}, {"create", "New      ", widget.Plain}} {
			var names []string
			for _, file := range inventoryFirst(shown.Files) {
				if file.Action == kind.action {
					names = append(names, file.File)
				}
			}
			if len(names) > 0 {
				lines = append(lines, widget.Hang(look.Muted(kind.label), strings.Join(names, "\n"), kind.style, width)...)
			}
		}
		return widget.Paragraphs(lines, []string{"No host is changed by this."})
	}
	return &dialog.Confirm{Look: look, Title: "Write " + widget.Count(len(shown.Files), "file"), Body: body, Then: func(string) screen.Next {
		m.writing = true
		return screen.Next{Cmd: m.written.Load(m.env.Ctx, func(context.Context) (ops.ApplyRequest, error) { return files.Write() })}
	}}
}
