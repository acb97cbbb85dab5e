package screen

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

const ageInterval = 10 * time.Second

// Ages asks for a new frame now and then, but only while stale data is on show.
type Ages struct{ waiting bool }

type agedMsg struct{ ages *Ages }

// Update is called after every message, with whether any data is stale now.
func (a *Ages) Update(msg tea.Msg, stale bool) tea.Cmd {
	if aged, ok := msg.(agedMsg); ok && aged.ages == a {
		a.waiting = false
	}
	if a.waiting || !stale {
		return nil
	}
	a.waiting = true
	return tea.Tick(ageInterval, func(time.Time) tea.Msg { return agedMsg{a} })
}
