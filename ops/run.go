package ops

import (
	"context"

	"github.com/k3deck/k3deck/ops/report"
)

// steerable is a run of this process, or of another.
type steerable interface {
	Next(ctx context.Context, n int) []report.Event
	Answer(questionID, choiceID string) error
	Pause()
	Resume()
	Stop()
	Cancel()
	Wait() error
}

// Run is a plan in progress. It goes on whether or not anything watches it.
type Run struct {
	id      string
	plan    report.Plan
	run     steerable
	session *Session
}

// Attach joins a run of another k3deck of this user's on this machine, named by
// any unique part of its ID. "" is the newest that is still going. A run that
// has ended gives its events, and takes no orders.
func (s *Session) Attach(id string) (*Run, error) {
	attached, err := s.journals.Attach(id)
	if err != nil {
		return nil, s.cleanError(err)
	}
	return &Run{id: attached.ID, plan: s.cleanPlan(attached.Plan), run: attached, session: s}, nil
}

// ID names the run in the history.
func (r *Run) ID() string { return r.id }

// Plan is what the run does.
func (r *Run) Plan() report.Plan { return r.plan }

// Next returns the events after the first n, and waits if there are none yet.
// It returns none once the run has ended or ctx is done.
func (r *Run) Next(ctx context.Context, n int) []report.Event {
	events := r.run.Next(ctx, n)
	if r.session != nil { // from a file, which can be edited
		events = r.session.cleanEvents(events)
	}
	return events
}

// Answer settles an open question with the ID of one of its choices.
func (r *Run) Answer(questionID, choiceID string) error { return r.run.Answer(questionID, choiceID) }

// Pause lets the nodes that have begun finish, and starts no other until Resume. The run keeps its lock.
func (r *Run) Pause() { r.run.Pause() }

// Resume ends a pause.
func (r *Run) Resume() { r.run.Resume() }

// Stop ends the run at the next safe point: nodes that have begun their steps finish them.
func (r *Run) Stop() { r.run.Stop() }

// Cancel ends the run now. A restart that a node has begun goes on there by itself.
func (r *Run) Cancel() { r.run.Cancel() }

// Wait blocks until the run has ended. It returns nil if every step was done.
func (r *Run) Wait() error {
	if r.session != nil {
		return r.session.cleanError(r.run.Wait())
	}
	return r.run.Wait()
}
