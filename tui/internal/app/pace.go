package app

import (
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// During a run the screen is drawn as often as these allow, so that a slow link keeps up.
const (
	bytesPerSecond = 8000
	shortestFrame  = 100 * time.Millisecond
)

// pacer holds frames back while a run goes on. A key, a new size and a new screen or dialog are shown at once.
type pacer struct {
	*model
	frame string
	// due is when the last frame has been paid for.
	due     time.Time
	waiting bool
}

type dueMsg struct{}

func paced(m *model) *pacer { return &pacer{model: m, frame: m.View()} }

func (p *pacer) View() string { return p.frame }

func (p *pacer) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	front, urgent := p.front(), false
	switch msg.(type) {
	case dueMsg:
		p.waiting = false
	case tea.KeyMsg, tea.WindowSizeMsg:
		_, cmd = p.model.Update(msg)
		urgent = true
	default:
		_, cmd = p.model.Update(msg)
	}
	switch wait := time.Until(p.due); {
	case urgent || p.front() != front || len(p.tracker.Active()) == 0:
		p.frame = p.model.View()
	case wait <= 0:
		frame := p.model.View()
		p.due = time.Now().Add(max(shortestFrame, time.Duration(changedBytes(p.frame, frame))*time.Second/bytesPerSecond))
		p.frame = frame
	case !p.waiting:
		p.waiting = true
		cmd = tea.Batch(cmd, tea.Tick(wait, func(time.Time) tea.Msg { return dueMsg{} }))
	}
	return p, cmd
}

// changedBytes is what the renderer writes, which is each line that differs.
func changedBytes(before, after string) int {
	old, bytes := strings.Split(before, "\n"), 0
	for i, line := range strings.Split(after, "\n") {
		if bytes++; i >= len(old) || line != old[i] {
			bytes += len(line)
		}
	}
	return bytes
}
