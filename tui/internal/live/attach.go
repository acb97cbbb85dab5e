package live

import (
	tea "github.com/charmbracelet/bubbletea"
)

// AttachedMsg is the outcome of Attach.
type AttachedMsg struct {
	ID  string
	Run *Run
	Err error
}

// Attach follows a run of another process. It does nothing while an earlier call waits for its answer.
func (t *Tracker) Attach(id string) tea.Cmd {
	if t.attaching {
		return nil
	}
	t.attaching = true
	return func() tea.Msg {
		joined, err := t.env.Session.Attach(id)
		if err != nil {
			return AttachedMsg{ID: id, Err: err}
		}
		run := newRun(joined)
		run.Attached = true
		return AttachedMsg{ID: id, Run: run}
	}
}

// Find is the followed run with an ID, or nil.
func (t *Tracker) Find(id string) *Run {
	for _, run := range t.runs {
		if run.ID() == id {
			return run
		}
	}
	return nil
}

// Order steers a run in the background, as one of another process may be slow to answer.
func Order(give func()) tea.Cmd {
	return func() tea.Msg {
		give()
		return nil
	}
}
