package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k3deck/k3deck/ops/internal/remote"
	"github.com/k3deck/k3deck/ops/internal/secret"
	"github.com/k3deck/k3deck/ops/report"
)

// ErrStopped ends a run that the operator stopped or cancelled.
var ErrStopped = errors.New("stopped on request")

// Config is all that a run needs.
type Config struct {
	// Plan is the description that was shown, already masked.
	Plan   report.Plan
	Phases []Phase
	// Lock may be nil, for a plan that changes no cluster.
	Lock     *Lock
	Journals Journals
	// Clean masks every text before it becomes an event.
	Clean func(string) string
	// Attended says that somebody can answer questions. If not, defaults apply at once.
	Attended bool
	// Finish, if set, runs after the last step, however the run ends.
	Finish func()
	// Hindrance, if set, is asked at each safe point. If it names something, the run pauses.
	Hindrance func() string
	// Aftermath, if set, says where a run that did not finish has left things, and how to go on.
	Aftermath func(context.Context) string
	// Repeat is the command that finishes the run if it is cut short. It may be empty.
	Repeat string
	// Attachable opens the socket through which another process can steer the run.
	Attachable bool
	// UseAgent, if set, gets the SSH agent of a process that attaches.
	UseAgent func(socket string)
}

// Run is a plan in progress. It goes on whether or not anything watches it.
type Run struct {
	ID string

	config   Config
	log      *eventLog
	cancel   context.CancelCauseFunc
	stopping atomic.Bool
	ended    chan struct{}
	err      error

	mu       sync.Mutex
	failures []string
	// cutShort tells of the lanes that were skipped or cancelled.
	cutShort  []string
	skipped   []string
	stepsDone int
	// steps counts the plan's, and those that deferred steps have added.
	steps int
	// added holds the phases that come after the running one.
	added []Phase
	// resumed is open during a pause.
	resumed   chan struct{}
	questions map[string]openQuestion
	asked     int
}

// Start takes the lock, opens the journal and runs the phases in the
// background. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Run, error) {
	id := time.Now().UTC().Format("20060102-150405") + "-" + strings.ToLower(rand.Text()[:4])
	if err := config.Lock.acquire(ctx, id, config.Plan.Operation); err != nil {
		return nil, err
	}
	journal, err := config.Journals.create(id, config.Plan)
	if err != nil {
		config.Lock.release()
		return nil, err
	}
	r := &Run{ID: id, config: config, steps: len(config.Plan.Steps), log: newEventLog(journal), ended: make(chan struct{}), questions: map[string]openQuestion{}}
	ctx, r.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	r.emit(report.Event{State: report.Running, Text: fmt.Sprintf("%s %s: %s", config.Plan.Operation, config.Plan.Cluster, countSteps(len(config.Plan.Steps)))})
	go r.execute(ctx)
	return r, nil
}

func (r *Run) execute(ctx context.Context) {
	defer close(r.ended)
	defer r.cancel(nil)
	if r.config.Attachable {
		defer r.listen()()
	}
	for phases := r.config.Phases; len(phases) > 0; {
		if !phases[0].NeedsAll || len(r.cutShort) == 0 {
			r.runPhase(ctx, phases[0])
		}
		phases, r.added = slices.Concat(r.added, phases[1:]), nil
	}
	var aftermath string
	if r.config.Aftermath != nil && r.stepsDone < r.steps {
		aftermath = r.aftermath(ctx)
	}
	if r.config.Finish != nil {
		r.config.Finish()
	}
	r.config.Lock.release()

	total := r.steps
	last := report.Event{State: report.Done, Text: countSteps(total) + " done"}
	left := fmt.Sprintf("%d of %s done", r.stepsDone, countSteps(total))
	if r.config.Repeat != "" {
		left += fmt.Sprintf("; run %s again to finish", r.config.Repeat)
	}
	left = strings.TrimSpace(strings.Join(slices.Concat([]string{left}, r.cutShort, []string{aftermath}), "\n"))
	switch {
	case len(r.failures) > 0:
		last = report.Event{State: report.Failed, Text: strings.Join(r.failures, "\n") + "\n" + left}
		r.err = errors.New(r.config.Clean(last.Text))
	case r.stepsDone < total:
		last = report.Event{State: report.Stopped, Text: "stopped with " + left}
		r.err = fmt.Errorf("%w with %s", ErrStopped, r.config.Clean(left))
	}
	r.emit(last)
	if err := r.log.close(); err != nil && r.err == nil {
		r.err = fmt.Errorf("every step was done, but the journal is incomplete: %w", err)
	}
}

// aftermath is brief after a cancel: the operator wants their terminal back.
func (r *Run) aftermath(ctx context.Context) string {
	limit := 20 * time.Second
	if ctx.Err() != nil {
		limit = 3 * time.Second
	}
	ctx, cancel := context.WithTimeout(remote.WithoutQuestions(context.WithoutCancel(ctx)), limit)
	defer cancel()
	return r.config.Aftermath(ctx)
}

func countSteps(n int) string {
	if n == 1 {
		return "1 step"
	}
	return fmt.Sprintf("%d steps", n)
}

// runPhase starts lanes in order. After a failure or a stop, the lanes that
// are running go on to their end, and no other starts.
func (r *Run) runPhase(ctx context.Context, phase Phase) {
	limit := phase.Limit
	if limit <= 0 {
		limit = len(phase.Lanes)
	}
	slots := make(chan struct{}, limit)
	var lanes sync.WaitGroup
	for i, lane := range phase.Lanes {
		slots <- struct{}{}
		// Lanes that fit in the limit start together, however soon one of them fails.
		if (i == 0 || i >= limit) && !r.safePoint(ctx) {
			break
		}
		lanes.Go(func() {
			defer func() { <-slots }()
			r.runLane(ctx, phase, lane)
		})
	}
	lanes.Wait()
}

func (r *Run) halted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopping.Load() || len(r.failures) > 0
}

func (r *Run) emit(e report.Event) {
	e.Run, e.Cluster, e.Text = r.ID, r.config.Plan.Cluster, r.config.Clean(e.Text)
	e.Node, e.Subject, e.Step = secret.Printable(e.Node), secret.Printable(e.Subject), secret.Printable(e.Step)
	r.log.add(e)
}

// Stop ends the run at the next safe point.
func (r *Run) Stop() {
	if !r.stopping.Swap(true) {
		r.emit(report.Event{State: report.Stopping, Text: "stopping at the next safe point"})
	}
	r.Resume()
}

// Cancel ends the run now. What a node does detached goes on by itself.
func (r *Run) Cancel() {
	r.stopping.Store(true)
	r.cancel(ErrStopped)
}

// Wait blocks until the run has ended, and returns why it did not finish.
func (r *Run) Wait() error {
	<-r.ended
	return r.err
}

// Next returns the events after the first n, and waits if there are none yet.
// It returns none once the run has ended or ctx is done.
func (r *Run) Next(ctx context.Context, n int) []report.Event {
	return r.log.after(ctx, n)
}
