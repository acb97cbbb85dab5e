package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// summary is the run's state and last words, in at most room lines.
func (m *Model) summary(width, room int) []string {
	look, p := m.env.Look, m.progress
	done, total := p.StepsDone()
	_, style := look.Sign(p.State)
	status := fmt.Sprintf(" %s  %s  %d/%d steps  %s", look.State(p.State), widget.Bar(look, style, done, total, barWidth),
		done, total, widget.Elapsed(p.Started, p.Ended))
	if m.filter.Active() {
		status = look.Spread(status, m.filter.View(look)+" ", width)
	} else if widget.Width(status+p.Run)+3 <= width {
		status = look.Spread(status, look.Muted(p.Run)+" ", width)
	}
	if request := widget.KeyRequestOf(p); request.Waiting && m.live != nil {
		return look.Head(slices.Concat([]string{look.Cut(status, width)}, m.keyRequest(request, width)), room)
	}
	text, style := m.lastWords()
	lines := widget.Hang(" ", text, style, width)
	var hints []string
	if len(lines) > room-2 {
		hints = append(hints, "Press o to read it all.")
	}
	if m.keys().copyKey.Enabled() {
		hints = append(hints, "Press c to copy the deploy key.")
	}
	if m.keys().restore.Enabled() {
		hints = append(hints, "Press R for the plan to go back.")
	}
	lines = append([]string{look.Cut(status, width)}, look.Head(lines, room-2)...)
	if hints != nil {
		lines = append(lines, " "+look.Accent(strings.Join(hints, " ")))
	}
	return lines
}

// keyRequest goes above the panes, as nothing happens until the user acts.
func (m *Model) keyRequest(request widget.KeyRequest, width int) []string {
	look := m.env.Look
	text := request.Text + " The run goes on as soon as the key works."
	return widget.Paragraphs(widget.Hang(" "+look.Warning(look.Glyphs.Warning)+" ", text, look.Strong, width), widget.KeyLines(look, request.Key, width))
}

func (m *Model) lastWords() (string, widget.Style) {
	look, p := m.env.Look, m.progress
	_, style := look.Sign(p.State)
	switch going := p.State == report.Running || p.State == report.Pending; {
	case p.State == report.Done && m.live != nil && m.live.Err != nil:
		return m.live.Err.Error(), look.Warning
	case m.keys().kubeconfig.Enabled():
		return p.Plan.Cluster + " is applied: " + p.Text + ". Press K to fetch its kubeconfig.", style
	case m.applied():
		return p.Plan.Cluster + " is applied: " + p.Text + ".", style
	case p.State == report.Done && widget.Steered(p.Plan) != "":
		return "On " + p.Plan.Cluster + ", " + widget.SteeredOutcome(p.Plan) + ".", style
	case !p.State.Ended() && m.live == nil:
		return "Another k3deck is running this; here is what it had recorded.", look.Warning
	case p.State == report.Paused:
		return p.Text + ". Press p to resume.", style
	case going && m.live.Attached:
		return "Attached to another k3deck's run. It goes on if you quit.", look.Muted
	case going:
		return "The run goes on if you leave this screen.", look.Muted
	}
	return p.Text, style
}

func (m *Model) outcome() screen.Screen {
	return page.New(m.env.Look, m.progress.Plan.Cluster, "outcome of "+widget.PlanTitle(m.progress.Plan), func(width int) []string {
		text, _ := m.lastWords()
		return widget.Wrap(text, width)
	})
}

// wayBack is the snapshot that the run's last words name, or "". The newest might be another.
func (m *Model) wayBack() string {
	_, command, found := strings.Cut(m.progress.Text, "\nto go back: ")
	if !found || !m.progress.State.Ended() {
		return ""
	}
	command, _, _ = strings.Cut(command, "\n")
	if !strings.Contains(command, "snapshot restore") {
		return ""
	}
	return command[strings.LastIndexByte(command, ' ')+1:]
}
