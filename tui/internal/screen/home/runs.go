package home

import (
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/plan"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type runsTab struct {
	plainTab
	env     screen.Env
	tracker *live.Tracker
	runs    widget.Table
	history historyMsg
	loads   int
}

type historyMsg struct {
	// load counts from 1, and keeps a slow read from replacing a newer one.
	load int
	runs []report.RunSummary
	err  error
}

// historyInterval is how often the history is read while one of its runs goes on.
const historyInterval = 2 * time.Second

type staleMsg struct{ load int }

func newRunsTab(env screen.Env, tracker *live.Tracker) *runsTab {
	return &runsTab{env: env, tracker: tracker, runs: widget.Table{Header: []string{"STARTED", "WHAT", "STATE", "TOOK", "OUTCOME"}}}
}

func (t *runsTab) name() string          { return "Runs" }
func (t *runsTab) table() *widget.Table  { return &t.runs }
func (t *runsTab) show(*cluster) tea.Cmd { return t.load() }

func (t *runsTab) load() tea.Cmd {
	t.loads++
	load := t.loads
	return func() tea.Msg {
		runs, err := t.env.Session.Runs()
		return historyMsg{load, runs, err}
	}
}

func (t *runsTab) rows(c *cluster) []widget.Row {
	var rows []widget.Row
	for _, past := range t.history.runs {
		if past.Cluster == c.Name {
			rows = append(rows, widget.Row{Key: past.ID, Cells: []string{
				widget.RunStarted(past), past.Operation, t.env.Look.State(past.State), widget.RunTook(past), past.Text,
			}})
		}
	}
	return rows
}

func (t *runsTab) empty(c *cluster, width int) []string {
	switch {
	case t.history.load == 0:
		return []string{t.env.Look.Muted("Reading the history.")}
	case t.history.err != nil:
		return widget.Paragraphs(page.Error(t.env.Look, t.history.err)(width), []string{t.env.Look.Muted("Press ctrl+r to try again.")})
	}
	return widget.Hang("", "No run of "+c.Name+" is recorded yet. Press a to see what apply would do.", t.env.Look.Muted, width)
}

func (t *runsTab) detail(_ *cluster, width int) []string {
	look, past := t.env.Look, t.selected()
	return append([]string{look.Join(look.Strong(past.ID), look.State(past.State), widget.Count(past.Steps, "step"))}, widget.Wrap(past.Text, width)...)
}

func (t *runsTab) selected() report.RunSummary {
	if i := slices.IndexFunc(t.history.runs, func(past report.RunSummary) bool { return past.ID == t.runs.Selected() }); i >= 0 {
		return t.history.runs[i]
	}
	return report.RunSummary{}
}

func (t *runsTab) keys(*cluster) []key.Binding {
	past := t.selected()
	elsewhere := past.ID != "" && !past.State.Ended() && t.tracker.Find(past.ID) == nil
	return []key.Binding{
		widget.When(past.ID != "" && !elsewhere, widget.Bind("open run", "enter")),
		widget.When(elsewhere, widget.Bind("attach", "enter")),
	}
}

func (t *runsTab) update(_ *cluster, msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case historyMsg:
		if msg.load > t.history.load {
			t.history = msg
		}
		if slices.ContainsFunc(msg.runs, func(past report.RunSummary) bool { return !past.State.Ended() }) {
			return screen.Next{Cmd: tea.Tick(historyInterval, func(time.Time) tea.Msg { return staleMsg{msg.load} })}
		}
	case staleMsg:
		if msg.load == t.loads {
			return screen.Next{Cmd: t.load()}
		}
	case tea.KeyMsg:
		return t.open(t.selected())
	}
	return screen.Next{}
}

func (t *runsTab) open(past report.RunSummary) screen.Next {
	if followed := t.tracker.Find(past.ID); followed != nil {
		return screen.Next{Open: plan.LiveRun(t.env, t.tracker, followed)}
	}
	if !past.State.Ended() {
		return screen.Next{Cmd: t.tracker.Attach(past.ID)}
	}
	journal, err := t.env.Session.Journal(past.ID)
	if err != nil {
		return screen.Next{Open: page.New(t.env.Look, past.Cluster, "run "+past.ID, page.Error(t.env.Look, err))}
	}
	return screen.Next{Open: plan.PastRun(t.env, t.tracker, journal)}
}
