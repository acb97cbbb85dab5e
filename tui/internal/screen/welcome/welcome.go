// Package welcome is the screen for a folder with no inventory.
package welcome

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// DemoMsg says that the user wants the demo.
type DemoMsg struct{}

// GuideMsg says that the user wants the guided install.
type GuideMsg struct{}

// Model is the screen.
type Model struct {
	Look widget.Look
	// NotFound says where the inventory was looked for.
	NotFound error
}

func guideKey() key.Binding { return widget.Bind("set up a cluster", "I", "i") }
func demoKey() key.Binding  { return widget.Bind("open the demo", "enter") }

func (m *Model) Init() tea.Cmd       { return nil }
func (m *Model) Keys() []key.Binding { return []key.Binding{guideKey(), demoKey()} }
func (m *Model) Info() screen.Info   { return screen.Info{Name: "No inventory"} }

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch press, _ := msg.(tea.KeyMsg); {
	case key.Matches(press, guideKey()):
		return screen.Next{Cmd: func() tea.Msg { return GuideMsg{} }}
	case key.Matches(press, demoKey()):
		return screen.Next{Cmd: func() tea.Msg { return DemoMsg{} }}
	}
	return screen.Next{}
}

func (m *Model) View(width, height int) []string {
	look, inner := m.Look, width-widget.BoxColumns
	offer := func(press, title, text string) []string {
		return append([]string{"  " + look.Strong(look.Accent(look.Fit(press, 7))) + look.Strong(title)}, widget.Hang("         ", text, widget.Plain, inner)...)
	}
	lines := widget.Paragraphs(
		widget.Wrap("k3deck installs and runs k3s clusters from an Ansible inventory. To begin:", inner),
		offer("I", "Set up a cluster", "A few questions about machines that you reach by SSH. The inventory is written in this folder, and you see the plan before anything changes."),
		offer("enter", "Open the demo", "A simulated fleet. It touches no real host."),
		widget.Hang("", widget.Printable(m.NotFound.Error()), look.Muted, inner),
	)
	return widget.Box{Title: look.Strong("No inventory here"), Lines: lines, Focused: true}.View(look, width, height)
}
