package app

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/console"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

// suspend refuses during a run, which would stand still in mid-step while its lock ran out.
func (m *model) suspend() tea.Cmd {
	if !m.tracker.Busy() {
		return screen.StepAside(console.Suspend, nil)
	}
	if len(m.dialogs) > 0 {
		return nil
	}
	return m.follow(nil, screen.Next{Dialog: &dialog.Notice{Look: m.look, Title: "Not during a run",
		Text: "Suspending k3deck would freeze the run in mid-step, and its lock would run out. Wait for its end, or use another terminal."}})
}
