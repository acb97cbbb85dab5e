package app

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/welcome"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// model routes messages. Keys go to the first dialog or, with none, to the
// last screen. Everything else goes to all.
type model struct {
	look          widget.Look
	painter       *painter
	header        header
	tracker       *live.Tracker
	reloader      *reloader
	clipboard     clipboard
	questions     tea.Cmd
	width, height int

	screens, dialogs []screen.Screen
	// help and quitting are the last of their kind to be opened, to keep from opening two.
	help, quitting screen.Screen
	outcome        Outcome
}

type globalKeys struct{ palette, copy, offer, help, quit, interrupt, suspend key.Binding }

func (m *model) keys() globalKeys {
	typing := m.front().Info().Typing
	_, copies := m.front().(screen.Copier)
	return globalKeys{
		palette:   widget.When(!typing && len(m.dialogs) == 0, widget.Bind("menu", ":")),
		copy:      widget.When(!typing && copies, widget.Bind("copy", "y")),
		offer:     widget.When(!typing && copies, widget.Bind("print for the mouse", "Y")),
		help:      widget.When(!typing, widget.Bind("help", "?")),
		quit:      widget.When(!typing, widget.Bind("quit", "q")),
		interrupt: widget.Bind("quit, also while typing", "ctrl+c"),
		suspend:   widget.Bind("suspend", "ctrl+z"),
	}
}

func (m *model) top() screen.Screen { return m.screens[len(m.screens)-1] }

func (m *model) front() screen.Screen {
	if len(m.dialogs) > 0 {
		return m.dialogs[0]
	}
	return m.top()
}

func (m *model) Init() tea.Cmd {
	cmds := []tea.Cmd{m.questions, m.reloader.await(nil)}
	for _, open := range m.screens {
		cmds = append(cmds, open.Init())
	}
	return tea.Batch(cmds...)
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmds []tea.Cmd
	top := m.top()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 { // a serial console reports no size
			m.width, m.height = msg.Width, msg.Height
		}
	case tea.KeyMsg:
		for _, press := range separate(msg) {
			cmds = append(cmds, m.press(press))
		}
	case questionMsg:
		cmds = append(cmds, m.questions, m.follow(nil, screen.Next{Dialog: msg.dialog(m.look)}))
	case screen.AskMsg:
		cmds = append(cmds, m.follow(nil, screen.Next{Dialog: msg.Dialog}))
	case copiedMsg:
		m.clipboard.update(msg)
	case welcome.GuideMsg:
		m.outcome.WantsGuide = true
		return m, tea.Quit
	case welcome.DemoMsg:
		m.outcome.WantsDemo = true
		return m, tea.Quit
	default:
		if reloaded, ok := msg.(screen.ReloadedMsg); ok {
			m.header.clusters = reloaded.Clusters
			cmds = append(cmds, m.follow(nil, screen.Next{Dialog: m.painter.load(reloaded.Clusters)}))
		}
		cmds = append(cmds, m.tracker.Update(msg), m.reloader.update(m.look, msg), m.tellAll(msg))
	}
	if m.top() != top {
		cmds = append(cmds, m.tellAll(screen.FrontMsg{Screen: m.top()}))
	}
	return m, tea.Batch(cmds...)
}

func (m *model) tellAll(msg tea.Msg) tea.Cmd {
	var cmds []tea.Cmd
	for _, open := range slices.Concat(m.screens, m.dialogs) {
		cmds = append(cmds, m.follow(open, open.Update(msg)))
	}
	return tea.Batch(cmds...)
}

// separate splits letters that arrived together, as they do over a slow link.
// Pasted text stays whole, and so matches no binding.
func separate(msg tea.KeyMsg) []tea.KeyMsg {
	if msg.Type != tea.KeyRunes || msg.Paste || len(msg.Runes) == 1 {
		return []tea.KeyMsg{msg}
	}
	var presses []tea.KeyMsg
	for _, r := range msg.Runes {
		presses = append(presses, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
	}
	return presses
}

func (m *model) press(msg tea.KeyMsg) tea.Cmd {
	switch keys, front := m.keys(), m.front(); {
	case key.Matches(msg, keys.quit, keys.interrupt):
		return m.quit()
	case key.Matches(msg, keys.suspend):
		return m.suspend()
	case m.tooSmall():
		return nil // nothing may be confirmed unseen
	case key.Matches(msg, keys.palette):
		return m.openPalette()
	case key.Matches(msg, keys.copy):
		return m.clipboard.copy(m.look, front)
	case key.Matches(msg, keys.offer):
		return m.clipboard.offer(m.look, front)
	case key.Matches(msg, keys.help) && front == m.help:
		return m.follow(front, screen.Next{Close: true})
	case key.Matches(msg, keys.help):
		m.help = m.helpPage()
		return m.follow(nil, screen.Next{Open: m.help})
	default:
		return m.follow(front, front.Update(msg))
	}
}

// follow does what a screen or dialog asked for.
func (m *model) follow(from screen.Screen, next screen.Next) tea.Cmd {
	cmds, front := []tea.Cmd{next.Cmd}, m.front()
	if next.Open != nil {
		m.screens = append(m.screens, next.Open)
		cmds = append(cmds, next.Open.Init())
	}
	if next.Dialog != nil {
		m.dialogs = append(m.dialogs, next.Dialog)
	}
	if next.Close {
		closed := func(s screen.Screen) bool { return s == from }
		m.screens, m.dialogs = slices.DeleteFunc(m.screens, closed), slices.DeleteFunc(m.dialogs, closed)
	}
	if len(m.dialogs) > 0 && m.dialogs[0] != front {
		cmds = append(cmds, m.dialogs[0].Init())
	}
	return tea.Batch(cmds...)
}

// quit asks first if a run is going on. A run is never abandoned: it is
// followed to its end as plain text.
func (m *model) quit() tea.Cmd {
	if !m.tracker.Busy() || m.tooSmall() {
		return tea.Quit
	}
	if m.front() == m.quitting {
		return nil
	}
	finish := "leave this screen, and let the run finish"
	if len(m.tracker.Paused()) > 0 {
		finish = "leave this screen, resume the run and let it finish"
	}
	m.quitting = &dialog.Question{
		Look: m.look, Title: "Quit during a run?",
		Question: report.Question{Text: "A run is still going on. k3deck stays until it has ended.", Choices: []report.Choice{
			{ID: "stay", Label: "stay here"},
			{ID: "finish", Label: finish},
			{ID: "stop", Label: "leave this screen, and stop the run at the next safe point"},
		}},
		Answer: func(choice string) tea.Cmd {
			if choice == "stay" {
				return nil
			}
			if m.outcome.Stop = choice == "stop"; !m.outcome.Stop {
				for _, run := range m.tracker.Paused() {
					run.Resume()
				}
			}
			return tea.Quit
		},
	}
	m.dialogs = slices.Insert(m.dialogs, 0, m.quitting)
	return m.quitting.Init()
}
