// Package live follows the runs that the interface started or attached to,
// whichever screen is in front.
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

// Run is a run and what has been seen of it.
type Run struct {
	*ops.Run
	Progress *report.Progress
	// Err is why the run did not finish, once it has ended.
	Err error
	// Attached marks a run of another process, which this one never waits for.
	Attached bool

	seen  int
	ended bool
	// asking has a channel for each question on show, closed when it is settled.
	asking map[string]chan struct{}
}

func newRun(run *ops.Run) *Run {
	return &Run{Run: run, Progress: report.NewProgress(run.Plan()), asking: map[string]chan struct{}{}}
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
	env                screen.Env
	runs               []*Run
	starting           map[*ops.Plan]func() StartedMsg
	ticking, attaching bool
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
		return StartedMsg{Plan: plan, Run: newRun(run)}
	})
	t.starting[plan] = start
	return func() tea.Msg { return start() }
}

// Update takes in the events of every run.
func (t *Tracker) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case StartedMsg:
		delete(t.starting, msg.Plan)
		return t.follow(msg.Run)
	case AttachedMsg:
		t.attaching = false
		return t.follow(msg.Run)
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

func (t *Tracker) follow(run *Run) tea.Cmd {
	if run == nil {
		return nil
	}
	t.runs = append(t.runs, run)
	return tea.Batch(run.next(t.env.Ctx), t.tick())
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
			return Order(func() { _ = run.Answer(question.ID, choice) })
		}
		ask := screen.AskMsg{Dialog: &dialog.Question{
			Look: t.env.Look, Title: run.Progress.Plan.Operation + " " + run.Progress.Plan.Cluster + " asks",
			Question: question, Answer: answer, Decline: func() { go answer(question.Default)() }, Gone: run.asking[question.ID],
		}}
		cmds = append(cmds, func() tea.Msg { return ask })
	}
	return cmds
}

// Active lists the runs that have not ended.
func (t *Tracker) Active() []*Run {
	return slices.DeleteFunc(slices.Clone(t.runs), func(run *Run) bool { return run.Progress.State.Ended() })
}

// Busy reports whether a run of this process is going on or about to.
func (t *Tracker) Busy() bool {
	return len(t.starting) > 0 || slices.ContainsFunc(t.Active(), func(run *Run) bool { return !run.Attached })
}

// Paused lists the runs of this process that wait to be resumed.
func (t *Tracker) Paused() []*Run {
	return slices.DeleteFunc(t.Active(), func(run *Run) bool { return run.Attached || run.Progress.State != report.Paused })
}

// Latest is a cluster's newest run, or nil.
func (t *Tracker) Latest(cluster string) *Run {
	for _, run := range slices.Backward(t.runs) {
		if run.Progress.Plan.Cluster == cluster {
			return run
		}
	}
	return nil
}

// Running reports whether a cluster has a run that has not ended.
func (t *Tracker) Running(cluster string) bool {
	return slices.ContainsFunc(t.Active(), func(run *Run) bool { return run.Progress.Plan.Cluster == cluster })
}

// Unfinished hands over the runs that outlive the interface, once it has ended.
func (t *Tracker) Unfinished() []*Run {
	runs := slices.DeleteFunc(slices.Clone(t.runs), func(run *Run) bool { return run.ended || run.Attached })
	for _, start := range t.starting {
		if run := start().Run; run != nil {
			runs = append(runs, run)
		}
	}
	return runs
}
