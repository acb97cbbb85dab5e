package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/k3deck/k3deck/ops"
	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

type followed struct {
	*ops.Run
	plan report.Plan
}

// follow prints runs until they have ended. The first interrupt stops them at
// the next safe point, the second now; a hang-up does neither.
func (c *cli) follow(stopNow bool, runs ...followed) error {
	ended, finish := context.WithCancel(context.Background())
	defer finish()
	stopping, markStopping := context.WithCancel(context.Background())
	defer markStopping()
	stop := func() {
		for _, run := range runs {
			if stopping.Err() == nil {
				run.Stop()
			} else {
				run.Cancel()
			}
		}
		markStopping()
	}
	if stopNow {
		stop()
	}
	// Apart from the printing, so that a terminal that is stuck cannot keep a run from stopping.
	go func() {
		for {
			select {
			case signal := <-c.signals:
				if signal != syscall.SIGHUP {
					stop()
				}
			case <-ended.Done():
				return
			}
		}
	}()
	var failures []error
	for _, run := range runs {
		failures = append(failures, c.followOne(stopping, run))
	}
	return errors.Join(failures...)
}

func (c *cli) followOne(stopping context.Context, run followed) error {
	progress, nameWidth := report.NewProgress(run.plan), nameWidth(run.plan)
	asked := map[string]bool{}
	for seen := 0; ; {
		events := run.Next(context.Background(), seen)
		if len(events) == 0 {
			break
		}
		seen += len(events)
		c.terminal.quietly(func() {
			for _, event := range events {
				progress.Apply(event)
				c.printLive(event, nameWidth, widget.IsExec(run.plan))
			}
		})
		if i := slices.IndexFunc(progress.Questions, func(q report.Question) bool { return !asked[q.ID] }); i >= 0 && c.terminal.attended() {
			asked[progress.Questions[i].ID] = true
			c.answer(stopping, run, progress.Questions[i], seen)
		}
	}
	if err := run.Wait(); err != nil {
		return fmt.Errorf("%s %s: %w\nThe whole log: %s", run.plan.Operation, run.plan.Cluster, err, c.command("runs show "+run.ID()))
	}
	if to := c.results(run.plan); !c.flags.json() {
		to.print(fmt.Sprintf("%s %s %s: %s in %s", to.Good(to.Glyphs.Done), run.plan.Operation, run.plan.Cluster,
			progress.Text, widget.Elapsed(progress.Started, progress.Ended)))
	}
	return nil
}

func (c *cli) printLive(event report.Event, nameWidth int, exec bool) {
	switch {
	case c.flags.json():
		c.out.jsonLine(event)
	case event.Step == "" && event.State.Ended():
		// Said once, as the command's result or error.
	case exec && event.State == report.Log:
		c.printOutput(event.Node, event.Text, nameWidth)
	case exec && (event.State == report.Running || event.State == report.Done):
		// The plan has said it, and it would only break up the output.
	case event.State == report.Stopping:
		event.Text += "; press ctrl+c to stop now"
		fallthrough
	default:
		c.err.print(eventLines(c.err.Look, event, nameWidth)...)
	}
}

// answer asks until the question is settled, by the operator or by the run.
func (c *cli) answer(stopping context.Context, run followed, question report.Question, seen int) {
	open, settle := context.WithCancel(stopping)
	defer settle()
	go func() {
		defer settle()
		for events := run.Next(open, seen); len(events) > 0; events = run.Next(open, seen) {
			seen += len(events)
			if slices.ContainsFunc(events, func(e report.Event) bool { return e.Question != nil && e.Question.ID == question.ID }) {
				return
			}
		}
	}()
	choice, err := c.terminal.ask(open, question)
	switch {
	case stopping.Err() != nil:
		choice = question.Default
	case err != nil:
		return // the default applies at the deadline
	}
	// It fails only past the deadline, and then the next event says what was chosen.
	_ = run.Answer(question.ID, choice)
}

func nameWidth(plan report.Plan) int {
	width := 0
	for _, node := range plan.Nodes() {
		width = max(width, widget.Width(node))
	}
	return width
}

// eventLines puts the time and the node on every line, so that each can be searched for.
func eventLines(look widget.Look, event report.Event, nameWidth int) []string {
	prefix := look.Clock(event.Time) + " "
	if event.Step != "" {
		prefix += look.Strong(look.Fit(event.Node, max(nameWidth, widget.Width(event.Node)))) + " "
	}
	var lines []string
	for line := range strings.SplitSeq(event.Text, "\n") {
		lines = append(lines, look.Entry(prefix, event.State, line, widget.Unlimited)...)
	}
	return lines
}
