// Package live follows the runs that the interface started, whichever screen
// is in front.
package live

import (
	"context"
	"slices"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

// Run is a run of this process and what has been seen of it.
type Run struct {
	*ops.Run
	Progress *report.Progress
	// Err is why the run did not finish, once it has ended.
	Err error

	seen  int
	ended bool
	// asking has a channel for each question on show, closed when it is settled.
	asking map[string]chan struct{}
}

// StartedMsg is the outcome of Start.
type StartedMsg struct {
	Plan *ops.Plan
	Run  *Run
	Err  error
}

// EndedMsg says that a run has ended and its journal is complete.
type EndedMsg struct{ Run *Run }

type eventsMsg struct {
	run    *Run
	events []report.Event
	err    error
}

type tickMsg struct{}

// Tracker starts runs and keeps their progress. Only the model's goroutine calls it.
type Tracker struct {
	env      screen.Env
	runs     []*Run
	starting map[*ops.Plan]func() StartedMsg
	ticking  bool
}

// NewTracker returns a tracker with no runs.
func NewTracker(env screen.Env) *Tracker {
	return &Tracker{env: env, starting: map[*ops.Plan]func() StartedMsg{}}
}

// Start runs a plan that the user has confirmed.
func (t *Tracker) Start(plan *ops.Plan, confirmName string) tea.Cmd {
	// Unfinished shares this one call, so a run that starts just as the interface ends is not lost.
	start := sync.OnceValue(func() StartedMsg {
		run, err := plan.Start(t.env.Ctx, confirmName)
		if err != nil {
			return StartedMsg{Plan: plan, Err: err}
		}
		return StartedMsg{Plan: plan, Run: &Run{Run: run, Progress: report.NewProgress(plan.Report()), asking: map[string]chan struct{}{}}}
	})
	t.starting[plan] = start
	return func() tea.Msg { return start() }
}

// Update takes in the events of every run.
func (t *Tracker) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case StartedMsg:
		delete(t.starting, msg.Plan)
		if msg.Run != nil {
			t.runs = append(t.runs, msg.Run)
			return tea.Batch(msg.Run.next(t.env.Ctx), t.tick())
		}
	case eventsMsg:
		run := msg.run
		if len(msg.events) == 0 {
			run.ended, run.Err = true, msg.err
			return func() tea.Msg { return EndedMsg{run} }
		}
		for _, event := range msg.events {
			run.Progress.Apply(event)
		}
		run.seen += len(msg.events)
		return tea.Batch(append(t.showQuestions(run), run.next(t.env.Ctx))...)
	case tickMsg:
		t.ticking = false
		return t.tick()
	}
	return nil
}

func (r *Run) next(ctx context.Context) tea.Cmd {
	seen := r.seen
	return func() tea.Msg {
		if events := r.Next(ctx, seen); len(events) > 0 {
			return eventsMsg{run: r, events: events}
		}
		if ctx.Err() != nil {
			return nil
		}
		return eventsMsg{run: r, err: r.Wait()}
	}
}

// tick moves the clocks on screen, for as long as something runs.
func (t *Tracker) tick() tea.Cmd {
	if t.ticking || len(t.Active()) == 0 {
		return nil
	}
	t.ticking = true
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return tickMsg{} })
}

func (t *Tracker) showQuestions(run *Run) []tea.Cmd {
	open := run.Progress.Questions
	for id, gone := range run.asking {
		if !slices.ContainsFunc(open, func(q report.Question) bool { return q.ID == id }) {
			close(gone)
			delete(run.asking, id)
		}
	}
	var cmds []tea.Cmd
	for _, question := range open {
		if run.asking[question.ID] != nil {
			continue
		}
		run.asking[question.ID] = make(chan struct{})
		answer := func(choice string) tea.Cmd {
			// It fails only past the deadline, and then the node's pane says what was chosen.
			_ = run.Answer(question.ID, choice)
			return nil
		}
		ask := screen.AskMsg{Dialog: &dialog.Question{
			Look: t.env.Look, Title: run.Progress.Plan.Operation + " " + run.Progress.Plan.Cluster + " asks",
			Question: question, Answer: answer, Decline: func() { answer(question.Default) }, Gone: run.asking[question.ID],
		}}
		cmds = append(cmds, func() tea.Msg { return ask })
	}
	return cmds
}

// Active lists the runs that have not ended.
func (t *Tracker) Active() []*Run {
	return slices.DeleteFunc(slices.Clone(t.runs), func(run *Run) bool { return run.Progress.State.Ended() })
}

// Busy reports whether a run is going on or about to.
func (t *Tracker) Busy() bool { return len(t.starting) > 0 || len(t.Active()) > 0 }

// Latest is a cluster's newest run, or nil.
func (t *Tracker) Latest(cluster string) *Run {
	for _, run := range slices.Backward(t.runs) {
		if run.Progress.Plan.Cluster == cluster {
			return run
		}
	}
	return nil
}

// Running reports whether a cluster's newest run has not ended.
func (t *Tracker) Running(cluster string) bool {
	latest := t.Latest(cluster)
	return latest != nil && !latest.Progress.State.Ended()
}

// Unfinished hands over the runs that outlive the interface, once it has ended.
func (t *Tracker) Unfinished() []*Run {
	runs := slices.DeleteFunc(slices.Clone(t.runs), func(run *Run) bool { return run.ended })
	for _, start := range t.starting {
		if run := start().Run; run != nil {
			runs = append(runs, run)
		}
	}
	return runs
}
