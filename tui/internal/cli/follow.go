package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// follow prints this process's runs until they have ended, whatever signals come. The
// first interrupt stops them at the next safe point, the second now; a hang-up does neither.
func (c *cli) follow(stopNow bool, runs ...*ops.Run) error {
	ended, finish := context.WithCancel(context.Background())
	defer finish()
	var interrupted atomic.Bool
	stop := func(byProgram bool) {
		again := interrupted.Swap(true)
		for _, run := range runs {
			// A program's next signal is a kill, which would leave the release pending.
			if again || byProgram && changesRelease(ended, run) {
				run.Cancel()
			} else {
				run.Stop()
			}
		}
	}
	if stopNow {
		stop(false)
	}
	// Apart from the printing, so that a terminal that is stuck cannot keep a run from stopping.
	go func() {
		for {
			select {
			case signal := <-c.signals:
				if signal != syscall.SIGHUP {
					stop(signal == syscall.SIGTERM || !hasControllingTerminal())
				}
			case <-ended.Done():
				return
			}
		}
	}()
	var failures []error
	for _, run := range runs {
		f := c.newFollower(run)
		f.declines, f.interrupted = true, &interrupted
		f.watch(context.Background())
		failures = append(failures, f.conclude())
	}
	return errors.Join(failures...)
}

// changesRelease reports whether a run is in a step on Cilium or on a Helm release.
func changesRelease(ctx context.Context, run *ops.Run) bool {
	return slices.ContainsFunc(progressSoFar(ctx, run).Nodes, func(lane *report.NodeProgress) bool {
		return lane.Steps[0].Subject != "" && lane.State() == report.Running
	})
}

func progressSoFar(ctx context.Context, run *ops.Run) *report.Progress {
	progress := report.NewProgress(run.Plan())
	for _, event := range run.Next(ctx, 0) {
		progress.Apply(event)
	}
	return progress
}

// follower prints one run, and puts its questions.
type follower struct {
	*cli
	run      *ops.Run
	progress *report.Progress
	seen     int
	// handled holds the questions that need no prompt any more.
	handled map[string]bool
	// declines gives questions their default once the run is stopping, so that none holds the stop up.
	declines, stopping bool
	// interrupted says that the next ctrl+c cancels the run.
	interrupted *atomic.Bool
}

func (c *cli) newFollower(run *ops.Run) *follower {
	return &follower{cli: c, run: run, progress: report.NewProgress(run.Plan()), handled: map[string]bool{}, interrupted: new(atomic.Bool)}
}

// watch returns when the run or ctx has ended.
func (f *follower) watch(ctx context.Context) {
	for ctx.Err() == nil {
		events := f.run.Next(ctx, f.seen)
		if len(events) == 0 {
			return
		}
		f.seen += len(events)
		for _, event := range events {
			f.progress.Apply(event)
			f.stopping = f.stopping || event.State == report.Stopping
		}
		nameWidth := nameWidth(f.progress)
		f.terminal.quietly(func() {
			for _, event := range events {
				f.printLive(event, nameWidth)
			}
			// After the batch, so that a replay offers no way out of a pause that is over.
			if f.progress.State == report.Paused && slices.ContainsFunc(events, func(e report.Event) bool { return e.State == report.Paused }) {
				f.sayHowToResume()
			}
		})
		f.settleQuestions(ctx)
	}
}

func (f *follower) sayHowToResume() {
	how := "To go on: k3deck runs attach --resume " + f.run.ID()
	if f.demo {
		how = "Nothing can attach to the demo; ctrl+c ends it."
	}
	f.err.print(f.err.Warning("The run is paused. " + how))
}

// conclude gives the result of a run that has ended.
func (f *follower) conclude() error {
	plan := f.progress.Plan
	if err := f.run.Wait(); err != nil {
		return fmt.Errorf("%s %s: %w\nThe whole log: %s", plan.Operation, plan.Cluster, err, f.command("runs show "+f.run.ID()))
	}
	outcome := f.progress.Text + " in " + widget.Elapsed(f.progress.Started, f.progress.Ended)
	if widget.Steered(plan) != "" {
		outcome = widget.SteeredOutcome(plan)
	}
	if to := f.results(plan); !f.flags.json() {
		to.print(fmt.Sprintf("%s %s %s: %s", to.Good(to.Glyphs.Done), plan.Operation, plan.Cluster, outcome))
	}
	return nil
}

func (f *follower) printLive(event report.Event, nameWidth int) {
	switch exec := widget.IsExec(f.progress.Plan); {
	case f.flags.json():
		f.out.jsonLine(event)
	case event.Step == "" && event.State.Ended():
		// Said once, as the command's result or error.
	case exec && event.State == report.Log:
		f.printOutput(event.Node, event.Text, nameWidth)
	case exec && (event.State == report.Running || event.State == report.Done):
		// The plan has said it, and it would only break up the output.
	case event.State == report.Stopping && f.interrupted.Load():
		event.Text += "; press ctrl+c to stop now"
		fallthrough
	default:
		f.err.print(eventLines(f.err.Look, event, nameWidth)...)
	}
}

// settleQuestions prompts for one question at most, as the events that came
// meanwhile may have settled the others. An answer fails only if the question
// has been settled, and then the next event says how.
func (f *follower) settleQuestions(ctx context.Context) {
	for _, question := range f.progress.Questions {
		switch {
		case f.stopping && f.declines:
			_ = f.run.Answer(question.ID, question.Default)
		case f.handled[question.ID]:
		case f.terminal.attended():
			f.handled[question.ID] = true
			// With no answer, as after a hang-up, it stays open for whoever attaches.
			if choice, err := f.prompt(ctx, question); err == nil {
				_ = f.run.Answer(question.ID, choice)
			}
			return
		case !f.demo:
			f.handled[question.ID] = true
			f.err.print(fmt.Sprintf("%s\nTo answer: k3deck runs attach %s --answer %s", question.Text, f.run.ID(), strings.Join(choiceIDs(question), "|")))
		}
	}
}

// prompt asks until the question is settled: here, elsewhere, or by the run.
func (f *follower) prompt(ctx context.Context, question report.Question) (string, error) {
	open, settle := context.WithCancel(ctx)
	defer settle()
	settles := func(e report.Event) bool {
		return e.Question != nil && e.Question.ID == question.ID || e.State == report.Stopping && f.declines
	}
	go func(seen int) {
		defer settle()
		for events := f.run.Next(open, seen); len(events) > 0 && !slices.ContainsFunc(events, settles); events = f.run.Next(open, seen) {
			seen += len(events)
		}
	}(f.seen)
	return f.terminal.ask(open, question)
}

// nameWidth allows for the nodes on the route, which a rollout gives steps only when it starts.
func nameWidth(progress *report.Progress) int {
	width := 0
	for _, lane := range progress.Nodes {
		width = max(width, widget.Width(lane.Name))
	}
	for _, hop := range progress.Plan.Route {
		for _, node := range hop.Nodes {
			width = max(width, widget.Width(node))
		}
	}
	return width
}

// eventLines puts the time and the node or subject on every line, so that each can be searched for.
func eventLines(look widget.Look, event report.Event, nameWidth int) []string {
	if event.State == report.Pending {
		return nil // the step is shown when it starts
	}
	if widget.IsDeployKey(event) {
		return []string{"", event.Text, ""} // alone, so that it can be copied as a line
	}
	prefix := look.Clock(event.Time) + " "
	if event.Step != "" {
		prefix += look.Strong(look.Fit(event.Lane(), nameWidth)) + " "
	}
	var lines []string
	for line := range strings.SplitSeq(event.Text, "\n") {
		lines = append(lines, look.Entry(prefix, event.State, line, widget.Unlimited)...)
	}
	return lines
}
