package widget

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// Input is one line of typed text. Its cursor does not blink, so an idle
// screen writes nothing.
type Input struct {
	Text   string
	Secret bool
}

// Press types or erases.
func (in *Input) Press(msg tea.KeyMsg) {
	switch msg.Type {
	case tea.KeyRunes, tea.KeySpace:
		in.Text += strings.ReplaceAll(Printable(string(msg.Runes)), "\n", "")
	case tea.KeyBackspace, tea.KeyCtrlH:
		_, size := utf8.DecodeLastRuneInString(in.Text)
		in.Text = in.Text[:len(in.Text)-size]
	case tea.KeyCtrlU:
		in.Text = ""
	}
}

// View shows the end of the text and a cursor.
func (in *Input) View(look Look, width int) string {
	text := OneLine(in.Text)
	if in.Secret {
		text = strings.Repeat("*", utf8.RuneCountInString(text))
	}
	return ansi.TruncateLeft(text, Width(text)-width+2, "") + look.Accent("_")
}

// Filter narrows a list to what contains the typed text, in any letter case.
// A leading "!" keeps the rest instead.
type Filter struct {
	// Key opens it, in place of "/".
	Key    string
	input  Input
	Typing bool
}

type filterKeys struct{ open, keep, clear key.Binding }

func (f *Filter) opener() string { return cmp.Or(f.Key, "/") }

func (f *Filter) keys() filterKeys {
	return filterKeys{
		open:  When(!f.Typing, Bind("filter", f.opener())),
		keep:  When(f.Typing, Bind("keep filter", "enter")),
		clear: When(f.Active(), Bind("clear filter", "esc")),
	}
}

// Keys lists the bindings, for help.
func (f *Filter) Keys() []key.Binding {
	keys := f.keys()
	return []key.Binding{keys.keep, keys.clear, keys.open}
}

// Active reports whether the filter is being typed or is kept.
func (f *Filter) Active() bool { return f.Typing || f.input.Text != "" }

// Text is what has been typed.
func (f *Filter) Text() string { return f.input.Text }

// Press reports whether the key was meant for the filter.
func (f *Filter) Press(msg tea.KeyMsg) bool {
	switch keys := f.keys(); {
	case key.Matches(msg, keys.open):
		f.Typing = true
	case key.Matches(msg, keys.keep):
		f.Typing = false
	case key.Matches(msg, keys.clear):
		*f = Filter{Key: f.Key}
	case f.Typing:
		f.input.Press(msg)
	default:
		return false
	}
	return true
}

// Keeps reports whether a row of these cells passes the filter.
func (f *Filter) Keeps(cells ...string) bool {
	wanted, inverted := strings.CutPrefix(strings.ToLower(f.input.Text), "!")
	return wanted == "" || strings.Contains(strings.ToLower(ansi.Strip(strings.Join(cells, " "))), wanted) != inverted
}

// View is empty unless the filter is active.
func (f *Filter) View(look Look) string {
	const width = 24
	switch {
	case f.Typing:
		return look.Accent(f.opener()) + f.input.View(look, width)
	case f.Active():
		return look.Accent(f.opener() + look.Cut(f.input.Text, width))
	}
	return ""
}
