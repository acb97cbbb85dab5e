package run

import (
	"context"

	"github.com/k3deck/k3deck/ops/report"
)

// Pause holds the run at the next safe point, with its lock, until Resume or Stop.
func (r *Run) Pause() { r.pause("pausing: nodes that have begun finish, and no other starts") }

func (r *Run) pause(why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resumed == nil && !r.stopping.Load() {
		r.resumed = make(chan struct{})
		r.emit(report.Event{State: report.Paused, Text: why})
	}
}

// Resume ends a pause.
func (r *Run) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resumed == nil {
		return
	}
	if !r.stopping.Load() {
		r.emit(report.Event{State: report.Running, Text: "resumed"})
	}
	close(r.resumed)
	r.resumed = nil
}

// safePoint waits out a pause, and reports whether another lane may start.
func (r *Run) safePoint(ctx context.Context) bool {
	for !r.halted() {
		if r.config.Hindrance != nil {
			if why := r.config.Hindrance(); why != "" {
				r.pause(why)
			}
		}
		r.mu.Lock()
		resumed := r.resumed
		r.mu.Unlock()
		if resumed == nil {
			return true
		}
		select {
		case <-resumed:
		case <-ctx.Done():
			return false
		}
	}
	return false
}
