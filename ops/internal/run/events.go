package run

import (
	"context"
	"sync"
	"time"

	"github.com/k3deck/k3deck/ops/report"
)

// eventLog keeps a run's events for readers that each go at their own pace,
// so a slow terminal never holds up a step. Task bounds how many there are.
type eventLog struct {
	mu      sync.Mutex
	journal *journalWriter
	events  []report.Event
	changed chan struct{}
	closed  bool
}

func newEventLog(journal *journalWriter) *eventLog {
	return &eventLog{journal: journal, changed: make(chan struct{})}
}

func (l *eventLog) add(e report.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.events) > 0 && endsRun(l.events[len(l.events)-1]) {
		return
	}
	e.Time = time.Now()
	l.journal.write(e)
	l.events = append(l.events, e)
	close(l.changed)
	l.changed = make(chan struct{})
}

func endsRun(e report.Event) bool { return e.Step == "" && e.State.Ended() }

func (l *eventLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	close(l.changed)
	return l.journal.close()
}

func (l *eventLog) after(ctx context.Context, n int) []report.Event {
	for {
		l.mu.Lock()
		events, changed, closed := l.events, l.changed, l.closed
		l.mu.Unlock()
		if n < len(events) {
			return events[n:len(events):len(events)]
		}
		if closed {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
