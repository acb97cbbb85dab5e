package dialog

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Confirm asks before an act. Only "y" agrees or, if Name is set, typing that name.
type Confirm struct {
	Look  widget.Look
	Title string
	Body  func(width int) []string
	Name  string
	// Then does the act. It gets the name as it was typed.
	Then func(typed string) screen.Next

	input widget.Input
	wrong bool
}

type confirmKeys struct{ yes, submit, decline key.Binding }

func (c *Confirm) keys() confirmKeys {
	return confirmKeys{
		yes:     widget.When(c.Name == "", widget.Bind("go ahead", "y")),
		submit:  widget.When(c.Name != "", widget.Bind("go ahead, with the name typed", "enter")),
		decline: widget.Bind("decline", "esc"),
	}
}

func (c *Confirm) Init() tea.Cmd     { return nil }
func (c *Confirm) Info() screen.Info { return screen.Info{Name: "Confirmation", Typing: true} }

func (c *Confirm) Keys() []key.Binding {
	keys := c.keys()
	return []key.Binding{keys.yes, keys.submit, keys.decline}
}

func (c *Confirm) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	keys := c.keys()
	submitted := key.Matches(press, keys.submit)
	switch {
	case key.Matches(press, keys.yes), submitted && c.input.Text == c.Name:
		next := c.Then(c.input.Text)
		next.Close = true
		return next
	case c.Name == "", key.Matches(press, keys.decline):
		return screen.Next{Close: true}
	}
	c.wrong = submitted
	c.input.Press(press)
	return screen.Next{}
}

func (c *Confirm) View(width, height int) []string {
	look, inner := c.Look, textWidth(width)
	controls := []string{look.Strong("Go ahead? (y/N)")}
	if c.Name != "" {
		controls = append(widget.Hang("", "Type "+c.Name+" and press enter to go ahead.", look.Strong, inner), c.input.View(look, inner))
	}
	if c.wrong {
		controls = append(controls, look.Bad("That is not the name; nothing was changed."))
	}
	return frame(look, c.Title, c.Body(inner), controls, width, height)
}
