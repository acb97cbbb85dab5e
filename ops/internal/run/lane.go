package run

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// ErrSkip, returned by a step, leaves its node out of the rest of the run. The run goes on.
var ErrSkip = errors.New("skipped on request")

// Final marks a failure on which the operator has been asked already, or after
// which the run must not go on.
type Final struct{ error }

// NoRetry makes err Final.
func NoRetry(err error) error { return Final{err} }

func (f Final) Unwrap() error { return f.error }

const abandonTimeout = time.Minute

func (r *Run) runLane(ctx context.Context, phase Phase, lane Lane) {
	var skipped bool
	if r.record(func() { skipped = slices.Contains(r.skipped, lane.name()) }); skipped {
		r.skip(phase, lane, lane.Steps)
		return
	}
	for i, step := range lane.Steps {
		if ctx.Err() != nil {
			return
		}
		task := &Task{run: r, stage: phase.Stage, node: lane.Node, subject: lane.Subject, step: stepID(phase, lane, step)}
		err := r.attempt(ctx, phase, step, task)
		if err == nil {
			task.emit(report.Done, step.Title)
			r.record(func() { r.stepsDone++ })
			continue
		}
		if ctx.Err() != nil || errors.Is(err, errSafePoint) {
			task.emit(report.Stopped, step.Title+": cancelled")
			r.record(func() { r.cutShort = append(r.cutShort, fmt.Sprintf("%s was left at: %s", lane.name(), step.Title)) })
			return
		}
		r.abandon(ctx, lane, task, err)
		if !errors.Is(err, ErrSkip) {
			task.emit(report.Failed, err.Error())
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.record(func() { r.failures = append(r.failures, lane.name()+": "+cause) })
			return
		}
		r.skip(phase, lane, lane.Steps[i:])
		r.record(func() {
			r.cutShort, r.skipped = append(r.cutShort, lane.name()+" was skipped"), append(r.skipped, lane.name())
		})
		return
	}
}

func (r *Run) skip(phase Phase, lane Lane, steps []Step) {
	for _, step := range steps {
		r.emit(report.Event{Stage: phase.Stage, Node: lane.Node, Subject: lane.Subject, Step: stepID(phase, lane, step), State: report.Skipped, Text: step.Title + ": skipped"})
	}
}

func (r *Run) record(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// attempt runs a step, and again for as long as the operator wants it retried.
func (r *Run) attempt(ctx context.Context, phase Phase, step Step, task *Task) error {
	for {
		task.emit(report.Running, step.Title)
		if err := r.config.Lock.check(); err != nil {
			return err
		}
		err := runStep(ctx, step, task)
		if err == nil || !phase.Retry || ctx.Err() != nil || r.stopping.Load() || errors.Is(err, ErrSkip) || errors.As(err, &Final{}) {
			return err
		}
		cause, _, _ := strings.Cut(err.Error(), "\n")
		switch task.Ask(ctx, cause, Stop, report.Choice{ID: "retry", Label: "try this step again"}, Skip) {
		case Stop.ID:
			return err
		case Skip.ID:
			task.Log(cause)
			return ErrSkip
		}
	}
}

// The choices that questions about a node share.
var (
	Stop = report.Choice{ID: "stop", Label: "stop the run"}
	Skip = report.Choice{ID: "skip", Label: "skip this node"}
)

func (r *Run) abandon(ctx context.Context, lane Lane, task *Task, cause error) {
	if lane.Abandon == nil || r.config.Lock.check() != nil {
		return
	}
	tidy := func(ctx context.Context, task *Task) error { return lane.Abandon(ctx, task, cause) }
	if err := runStep(ctx, Step{Do: tidy, Timeout: abandonTimeout}, task); err != nil {
		task.Log(err.Error())
	}
}

func runStep(ctx context.Context, step Step, task *Task) (err error) {
	// A bug in one step must not abandon the other lanes half way, or the lock.
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("k3deck hit a bug: %v; please report it with this text\n%s", bug, debug.Stack())
		}
	}()
	if step.Timeout == Unbounded {
		return step.Do(ctx, task)
	}
	timeout := step.Timeout
	if timeout == 0 {
		timeout = defaultTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = step.Do(ctx, task); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("not done after %s: %w", timeout, err)
	}
	return err
}
