package live

import (
	"testing"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

func TestARunsQuestionIsShownOnceAndWithdrawnWhenSettled(t *testing.T) {
	tracker := NewTracker(screen.Env{})
	run := &Run{Progress: report.NewProgress(report.Plan{}), asking: map[string]chan struct{}{}}
	event := report.Event{Node: "a", Step: "join", State: report.Asked, Question: &report.Question{ID: "1", Text: "wait more?"}}
	run.Progress.Apply(event)
	cmds := append(tracker.showQuestions(run), tracker.showQuestions(run)...)
	if len(cmds) != 1 {
		t.Fatalf("%d dialogs, want 1", len(cmds))
	}
	shown := cmds[0]().(screen.AskMsg).Dialog.(*dialog.Question)
	event.State = report.Answered
	run.Progress.Apply(event)
	tracker.showQuestions(run)
	select {
	case <-shown.Gone:
	default:
		t.Errorf("%q is still on show", shown.Text)
	}
}

func TestTheClockTicksOnlyDuringARun(t *testing.T) {
	tracker := NewTracker(screen.Env{})
	run := &Run{Progress: report.NewProgress(report.Plan{})}
	tracker.runs = []*Run{run}
	if tracker.Update(tickMsg{}) == nil {
		t.Error("no tick during a run")
	}
	run.Progress.Apply(report.Event{State: report.Done})
	if tracker.Update(tickMsg{}) != nil {
		t.Error("a tick after the run")
	}
}
