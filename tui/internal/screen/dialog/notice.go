package dialog

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Notice says something that needs no answer.
type Notice struct {
	Look        widget.Look
	Title, Text string
}

func dismissKey() key.Binding { return widget.Bind("go on", "enter", "esc") }

func (n *Notice) Init() tea.Cmd       { return nil }
func (n *Notice) Info() screen.Info   { return screen.Info{Name: "Notice", Typing: true} }
func (n *Notice) Keys() []key.Binding { return []key.Binding{dismissKey()} }

func (n *Notice) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	return screen.Next{Close: ok && key.Matches(press, dismissKey())}
}

func (n *Notice) View(width, height int) []string {
	return frame(n.Look, n.Title, widget.Wrap(n.Text, textWidth(width)), []string{n.Look.Strong("Press enter to go on.")}, width, height)
}
