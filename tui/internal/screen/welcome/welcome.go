// Package welcome is the screen for a folder with no inventory.
package welcome

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const example = `all:
  children:
    masters:
      hosts:
        server-1: {ansible_host: 192.0.2.10}
    workers:
      hosts:
        agent-1: {ansible_host: 192.0.2.11}`

// DemoMsg says that the user wants the demo.
type DemoMsg struct{}

// Model is the screen.
type Model struct {
	Look widget.Look
	// NotFound says where the inventory was looked for.
	NotFound error
}

func demoKey() key.Binding { return widget.Bind("open the demo", "enter") }

func (m *Model) Init() tea.Cmd       { return nil }
func (m *Model) Keys() []key.Binding { return []key.Binding{demoKey()} }
func (m *Model) Info() screen.Info   { return screen.Info{Name: "No inventory"} }

func (m *Model) Update(msg tea.Msg) screen.Next {
	if press, ok := msg.(tea.KeyMsg); ok && key.Matches(press, demoKey()) {
		return screen.Next{Cmd: func() tea.Msg { return DemoMsg{} }}
	}
	return screen.Next{}
}

func (m *Model) View(width, height int) []string {
	look, inner := m.Look, width-widget.BoxColumns
	lines := widget.Paragraphs(
		widget.Hang(look.Warning(look.Glyphs.Warning)+" ", widget.Printable(m.NotFound.Error()), widget.Plain, inner),
		widget.Hang("", "Press enter to try k3deck on a simulated fleet. It touches no real host.", look.Strong, inner),
		widget.Wrap("For hosts of your own, write inventory/dev/hosts.yaml and start k3deck again:", inner),
		widget.Hang("  ", example, look.Muted, inner),
	)
	return widget.Box{Title: look.Strong("No inventory here"), Lines: lines, Focused: true}.View(look, width, height)
}
