package dialog

import (
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Prompt asks for the one line that the next screen needs.
type Prompt struct {
	Look        widget.Look
	Title, Text string
	// Action says what enter leads to.
	Action string
	Then   func(typed string) screen.Screen

	input   widget.Input
	refused bool
}

type promptKeys struct{ submit, cancel key.Binding }

func (p *Prompt) keys() promptKeys {
	return promptKeys{
		submit: widget.When(strings.TrimSpace(p.input.Text) != "", widget.Bind(p.Action, "enter")),
		cancel: widget.Bind("cancel", "esc"),
	}
}

func (p *Prompt) Init() tea.Cmd     { return nil }
func (p *Prompt) Info() screen.Info { return screen.Info{Name: "Prompt", Typing: true} }

func (p *Prompt) Keys() []key.Binding {
	keys := p.keys()
	return []key.Binding{keys.submit, keys.cancel}
}

func (p *Prompt) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	switch keys := p.keys(); {
	case key.Matches(press, keys.submit):
		return screen.Next{Close: true, Open: p.Then(p.input.Text)}
	case key.Matches(press, keys.cancel):
		return screen.Next{Close: true}
	}
	// Pasted lines would be joined into one that means something else.
	if p.refused = strings.ContainsAny(strings.TrimSpace(string(press.Runes)), "\r\n"); !p.refused {
		p.input.Press(press)
	}
	return screen.Next{}
}

func (p *Prompt) View(width, height int) []string {
	look, inner := p.Look, textWidth(width)
	controls := []string{p.input.View(look, inner)}
	if p.refused {
		controls = append(controls, look.Bad("That paste has several lines; only one fits here."))
	}
	return frame(look, p.Title, widget.Wrap(p.Text, inner), controls, width, height)
}
