package home

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/screen/run"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type runsTab struct {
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

func newRunsTab(env screen.Env, tracker *live.Tracker) *runsTab {
	return &runsTab{env: env, tracker: tracker, runs: widget.Table{Header: []string{"STARTED", "WHAT", "STATE", "TOOK", "OUTCOME"}}}
}

func (t *runsTab) name() string         { return "Runs" }
func (t *runsTab) table() *widget.Table { return &t.runs }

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
		return page.Error(t.env.Look, t.history.err)(width)
	}
	return widget.Hang("", "No run of "+c.Name+" is recorded yet.", t.env.Look.Muted, width)
}

func (t *runsTab) detail(_ *cluster, width int) []string {
	i := slices.IndexFunc(t.history.runs, func(past report.RunSummary) bool { return past.ID == t.runs.Selected() })
	look, past := t.env.Look, t.history.runs[i]
	return append([]string{look.Join(look.Strong(past.ID), look.State(past.State), widget.Count(past.Steps, "step"))}, widget.Wrap(past.Text, width)...)
}

func (t *runsTab) keys(*cluster) []key.Binding {
	return []key.Binding{widget.When(t.runs.Selected() != "", widget.Bind("open run", "enter"))}
}

func (t *runsTab) update(c *cluster, msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case historyMsg:
		if msg.load > t.history.load {
			t.history = msg
		}
	case tea.KeyMsg:
		return screen.Next{Open: t.open(c, t.runs.Selected())}
	}
	return screen.Next{}
}

func (t *runsTab) open(c *cluster, id string) screen.Screen {
	if latest := t.tracker.Latest(c.Name); latest != nil && latest.ID() == id {
		return run.Live(t.env, latest)
	}
	journal, err := t.env.Session.Journal(id)
	if err != nil {
		return page.New(t.env.Look, c.Name, "run "+id, page.Error(t.env.Look, err))
	}
	return run.Past(t.env, journal)
}
