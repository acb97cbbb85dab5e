package app

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
	"github.com/k3deck/k3deck/tui/internal/screen/overview"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// palette has the keys of the screen in front, then all that the first screen offers, then the keys that work everywhere.
func (m *model) palette() screen.Screen {
	top, first, global := m.top(), m.screens[0], m.keys()
	var commands []screen.Command
	add := func(about string, bindings []key.Binding, run func(tea.KeyMsg) tea.Cmd) {
		for _, binding := range bindings {
			name := binding.Help().Desc
			if press, ok := widget.Press(binding); ok && !slices.ContainsFunc(commands, func(c screen.Command) bool { return c.Name == name }) {
				commands = append(commands, screen.Command{Name: name, About: about, Key: widget.FirstKey(binding), Run: m.chosen(func() tea.Cmd { return run(press) })})
			}
		}
	}
	add("here, in "+top.Info().Name, top.Keys(), m.press)
	if commander, ok := first.(screen.Commander); ok && (first == top || len(m.header.clusters) > 0) {
		if first != top {
			add("back in "+first.Info().Name, first.Keys(), func(press tea.KeyMsg) tea.Cmd {
				return m.onFirstScreen(func() screen.Next { return first.Update(press) })
			})
		}
		for _, command := range commander.Commands() {
			if slices.ContainsFunc(commands, func(c screen.Command) bool { return c.Name == command.Name && c.Key == command.Key }) {
				continue
			}
			run := command.Run
			command.Run = m.chosen(func() tea.Cmd { return m.onFirstScreen(run) })
			commands = append(commands, command)
		}
	}
	add("everywhere", []key.Binding{global.copy, global.offer, global.help, global.quit}, m.press)
	// As in vi, whatever else begins with that letter.
	commands = append(commands, screen.Command{Name: "q", About: "quit", Key: widget.FirstKey(global.quit), Run: m.chosen(m.quit)})
	return dialog.NewPalette(m.look, commands)
}

// openPalette first selects the cluster that is on show, as the operations are for the selected one.
func (m *model) openPalette() tea.Cmd {
	var aim tea.Cmd
	if name := m.top().Info().Cluster; name != "" && name != m.screens[0].Info().Cluster {
		aim = m.screens[0].Update(overview.GoMsg{Cluster: name}).Cmd
	}
	return tea.Batch(aim, m.follow(nil, screen.Next{Dialog: m.palette()}))
}

// chosen takes the palette away first, so that the command meets the screen as a key would.
func (m *model) chosen(run func() tea.Cmd) func() screen.Next {
	return func() screen.Next {
		closed := m.follow(m.front(), screen.Next{Close: true})
		return screen.Next{Cmd: tea.Batch(closed, run())}
	}
}

// onFirstScreen leaves each screen by its own back key, so that it ends what it has started. If one stays, nothing runs.
func (m *model) onFirstScreen(run func() screen.Next) tea.Cmd {
	const mostPresses = 50
	var cmds []tea.Cmd
	for i := 0; i < mostPresses && len(m.screens) > 1 && len(m.dialogs) == 0; i++ {
		cmds = append(cmds, m.follow(m.top(), m.top().Update(tea.KeyMsg{Type: tea.KeyEsc})))
	}
	if len(m.screens) == 1 {
		cmds = append(cmds, m.follow(m.top(), run()))
	}
	return tea.Batch(cmds...)
}
