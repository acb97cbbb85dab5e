package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// These bound the memory and the journal of a step that never stops talking.
const (
	maxLogLines   = 2000
	maxLineLength = 2000
)

// minRest gathers a burst of changes into one look.
const minRest = 50 * time.Millisecond

// answerTime is long enough to log in again and attach.
const answerTime = 3 * time.Minute

// Task is how a running step talks to the operator.
type Task struct {
	run                        *Run
	stage, node, subject, step string

	mu      sync.Mutex
	lines   int
	keys    secret.KeyLines
	waiting string
	wake    chan struct{}
}

func (t *Task) emit(state report.State, text string) {
	t.run.emit(report.Event{Stage: t.stage, Node: t.node, Subject: t.subject, Step: t.step, State: state, Text: text})
}

// RunID names the run, for files that a step leaves on a node.
func (t *Task) RunID() string { return t.run.ID }

// Log adds a line to the node's pane.
func (t *Task) Log(line string) {
	t.mu.Lock()
	t.lines++
	lines := t.lines
	line = t.keys.Mask(line)
	t.mu.Unlock()
	switch {
	case lines <= maxLogLines:
		// Masked first: a secret that is cut in two would no longer be recognised.
		if line = t.run.config.Clean(line); len(line) > maxLineLength {
			line = line[:maxLineLength] + "…"
		}
		t.emit(report.Log, line)
	case lines == maxLogLines+1:
		t.emit(report.Log, fmt.Sprintf("more than %d lines; the rest of this step's output is left out", maxLogLines))
	}
}

// Logf is Log with a format.
func (t *Task) Logf(format string, args ...any) { t.Log(fmt.Sprintf(format, args...)) }

// Attended reports whether anybody can answer a question.
func (t *Task) Attended() bool { return t.run.config.Attended }

// ShowWaiting says what the step waits for.
func (t *Task) ShowWaiting(what string) {
	t.mu.Lock()
	same := t.waiting == what
	t.waiting = what
	t.mu.Unlock()
	if !same {
		t.emit(report.Waiting, "waiting for "+what)
	}
}

type openQuestion struct {
	choices []report.Choice
	answer  chan string
}

// Ask puts a question and returns the ID of the choice. The first choice is
// the safe one: it applies when nobody is there, or nobody answers in time.
func (t *Task) Ask(ctx context.Context, text string, choices ...report.Choice) string {
	r := t.run
	if !r.config.Attended {
		return choices[0].ID
	}
	open := openQuestion{choices: choices, answer: make(chan string, 1)}
	r.mu.Lock()
	r.asked++
	question := report.Question{
		ID: fmt.Sprint(r.asked), Text: r.config.Clean(cmp.Or(t.node, t.subject) + ": " + text),
		Choices: choices, Default: choices[0].ID, Deadline: time.Now().Add(answerTime),
	}
	r.questions[question.ID] = open
	r.mu.Unlock()

	event := report.Event{Stage: t.stage, Node: t.node, Subject: t.subject, Step: t.step, State: report.Asked, Text: text, Question: &question}
	r.emit(event)
	answer := question.Default
	event.State, event.Text = report.Answered, "no answer; "+answer
	select {
	case answer = <-open.answer:
		event.Text = "answer: " + answer
	case <-time.After(answerTime):
	case <-ctx.Done():
	}
	r.mu.Lock()
	delete(r.questions, question.ID)
	r.mu.Unlock()
	r.emit(event)
	return answer
}

// Answer settles an open question with one of its choices.
func (r *Run) Answer(questionID, choiceID string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	open, ok := r.questions[questionID]
	if !ok {
		return fmt.Errorf("question %s is no longer open", questionID)
	}
	if !slices.ContainsFunc(open.choices, func(c report.Choice) bool { return c.ID == choiceID }) {
		return fmt.Errorf("%q is not a choice of question %s", choiceID, questionID)
	}
	delete(r.questions, questionID)
	open.answer <- choiceID
	return nil
}

// DeadlineError is a wait that ran out of time.
type DeadlineError struct {
	What  string
	After time.Duration
}

func (e *DeadlineError) Error() string {
	return fmt.Sprintf("gave up after %s of waiting for %s", e.After, e.What)
}

// Await calls check until it names nothing more to wait for, or fails. At the
// deadline the operator may grant the same time again.
func (t *Task) Await(ctx context.Context, limit time.Duration, check func(context.Context) (waitingFor string, err error)) error {
	start := time.Now()
	deadline := start.Add(limit)
	for {
		what, err := check(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil || what == "" {
			return err
		}
		t.ShowWaiting(what)
		if time.Now().After(deadline) {
			waited := time.Since(start).Round(time.Second)
			answer := t.Ask(ctx, fmt.Sprintf("still waiting for %s after %s.", what, waited),
				report.Choice{ID: "give-up", Label: "give up"}, report.Choice{ID: "wait", Label: "wait " + limit.String() + " more"})
			if answer != "wait" {
				return &DeadlineError{What: what, After: waited}
			}
			deadline = time.Now().Add(limit)
		}
		// Quick at first, as many waits are short; then gently, as a slow node is a busy one.
		if err := t.Rest(ctx, min(200*time.Millisecond+time.Since(start)/50, 2*time.Second)); err != nil {
			return err
		}
	}
}

var errSafePoint = errors.New("stopped at a safe point")

// AwaitOrStop is Await for a wait that is itself a safe point, so that the first stop ends it.
func (t *Task) AwaitOrStop(ctx context.Context, limit time.Duration, check func(context.Context) (waitingFor string, err error)) error {
	return t.Await(ctx, limit, func(ctx context.Context) (string, error) {
		what, err := check(ctx)
		if what != "" && err == nil && t.run.stopping.Load() {
			return "", errSafePoint
		}
		return what, err
	})
}

// Wake returns a channel on which a watch can cut this step's rests short.
func (t *Task) Wake() chan<- struct{} {
	if t.wake == nil {
		t.wake = make(chan struct{}, 1)
	}
	return t.wake
}

// Rest waits for d, or until the step is woken.
func (t *Task) Rest(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-t.wake:
		<-time.After(minRest)
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// CheckLock is for a step that is about to start something new after a long wait.
func (t *Task) CheckLock() error { return t.run.config.Lock.check() }

// ExpectOutage keeps the lock through a server's reboot: while no server
// answers, nobody else can take it either. Call the result when it is back.
func (t *Task) ExpectOutage() (end func(context.Context)) { return t.run.config.Lock.expectOutage() }
