package widget

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
)

// keyNames has the names that people know. A terminal sends ctrl+space as ctrl+@.
var keyNames = strings.NewReplacer(" ", "space", "ctrl+@", "ctrl+space")

// Bind returns a binding whose help names the same keys that it matches.
func Bind(action string, keys ...string) key.Binding {
	names := make([]string, len(keys))
	for i, name := range keys {
		names[i] = keyNames.Replace(name)
	}
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(strings.Join(names, " "), action))
}

// When returns the binding, enabled only if the condition holds.
func When(condition bool, binding key.Binding) key.Binding {
	binding.SetEnabled(condition)
	return binding
}

// HelpBar lists as many enabled bindings as fit, and always those in last. The keys that move come after the others.
func HelpBar(look Look, bindings, last []key.Binding, width int) string {
	entry := func(b key.Binding) string {
		if !b.Enabled() {
			return ""
		}
		return " " + look.Accent(FirstKey(b)) + " " + b.Help().Desc + " "
	}
	var bar, end string
	for _, binding := range last {
		end += entry(binding)
	}
	moves := func(b key.Binding) bool {
		return slices.ContainsFunc(NewMotion().Keys(), func(move key.Binding) bool { return move.Help() == b.Help() })
	}
	others := slices.DeleteFunc(slices.Clone(bindings), moves)
	for _, binding := range append(others, slices.DeleteFunc(slices.Clone(bindings), func(b key.Binding) bool { return !moves(b) })...) {
		if Width(bar+entry(binding)+end) > width {
			break
		}
		bar += entry(binding)
	}
	return look.Cut(bar+end, width)
}

// Motion is the keys that move through a list or a text.
type Motion struct{ up, down, pageUp, pageDown, first, last key.Binding }

// NewMotion returns the keys that operators know from other tools.
func NewMotion() Motion {
	return Motion{
		up: Bind("up", "k", "up"), down: Bind("down", "j", "down"),
		pageUp: Bind("page up", "pgup", "ctrl+b"), pageDown: Bind("page down", "pgdown", "ctrl+f"),
		first: Bind("top", "g", "home"), last: Bind("bottom", "G", "end"),
	}
}

// Keys lists the bindings, for help.
func (m Motion) Keys() []key.Binding {
	return []key.Binding{m.down, m.up, m.pageDown, m.pageUp, m.first, m.last}
}

// Move returns the position, from 0 to last, that a key leads to.
func (m Motion) Move(msg tea.KeyMsg, position, page, last int) int {
	switch {
	case key.Matches(msg, m.up):
		position--
	case key.Matches(msg, m.down):
		position++
	case key.Matches(msg, m.pageUp):
		position -= page
	case key.Matches(msg, m.pageDown):
		position += page
	case key.Matches(msg, m.first):
		position = 0
	case key.Matches(msg, m.last):
		position = last
	}
	return max(0, min(position, last))
}

// FirstKey is the name of a binding's main key.
func FirstKey(binding key.Binding) string {
	first, _, _ := strings.Cut(binding.Help().Key, " ")
	return first
}

// Press is the message of a binding's main key. There is none for a binding that
// is disabled, that only moves, or whose keys mean different things, as 1-9 do.
func Press(binding key.Binding) (tea.KeyMsg, bool) {
	if !binding.Enabled() || strings.HasPrefix(FirstKey(binding), "1-") {
		return tea.KeyMsg{}, false
	}
	name := binding.Keys()[0]
	msg := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
	for kind := tea.KeyF20; kind <= tea.KeyBackspace; kind++ {
		if kind != tea.KeyRunes && kind.String() == name {
			msg = tea.KeyMsg{Type: kind}
		}
	}
	return msg, !key.Matches(msg, NewMotion().Keys()...)
}
