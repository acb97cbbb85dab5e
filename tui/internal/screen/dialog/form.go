package dialog

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Field is one line of a Form: a switch if it has On, and else a text.
type Field struct {
	Name, Hint string
	On         *bool
	// Text is what is typed, or filled in at the start.
	Text string
	// Set checks a text and stores it. It gets each text as it is typed, with no space around it.
	Set func(text string) error
}

// Form asks for the options of an operation.
type Form struct {
	Look  widget.Look
	Title string
	// Action says what enter leads to.
	Action string
	Fields []Field
	Then   func() screen.Next

	cursor int
	// tried says that enter was refused. Until then an empty field is no mistake.
	tried, refusedPaste bool
}

type formKeys struct{ submit, toggle, next, previous, cancel key.Binding }

func (f *Form) keys() formKeys {
	return formKeys{
		submit:   widget.Bind(f.Action, "enter"),
		toggle:   widget.When(f.Fields[f.cursor].On != nil, widget.Bind("switch", " ")),
		next:     widget.When(len(f.Fields) > 1, widget.Bind("next field", "tab", "down")),
		previous: widget.When(len(f.Fields) > 1, widget.Bind("previous field", "shift+tab", "up")),
		cancel:   widget.Bind("cancel", "esc"),
	}
}

func (f *Form) Init() tea.Cmd     { return nil }
func (f *Form) Info() screen.Info { return screen.Info{Name: "Options", Typing: true} }

func (f *Form) Keys() []key.Binding {
	keys := f.keys()
	return []key.Binding{keys.submit, keys.cancel, keys.toggle, keys.next, keys.previous}
}

func (f Field) check() error {
	if f.On != nil {
		return nil
	}
	return f.Set(strings.TrimSpace(f.Text))
}

// Given spells the fields that are switched on or filled in, but for those named.
func (f *Form) Given(except ...string) []string {
	var given []string
	for _, field := range f.Fields {
		switch text := strings.TrimSpace(field.Text); {
		case slices.Contains(except, field.Name):
		case field.On != nil && *field.On:
			given = append(given, field.Name)
		case text != "":
			given = append(given, field.Name+" "+text)
		}
	}
	return given
}

func (f *Form) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	// Pasted lines would be joined into one that means something else.
	f.refusedPaste = strings.ContainsAny(strings.TrimSpace(string(press.Runes)), "\r\n")
	switch keys, field := f.keys(), &f.Fields[f.cursor]; {
	case key.Matches(press, keys.submit):
		if i := slices.IndexFunc(f.Fields, func(field Field) bool { return field.check() != nil }); i >= 0 {
			f.cursor, f.tried = i, true
			break
		}
		next := f.Then()
		next.Close = true
		return next
	case key.Matches(press, keys.cancel):
		return screen.Next{Close: true}
	case key.Matches(press, keys.toggle):
		*field.On = !*field.On
	case key.Matches(press, keys.next):
		f.cursor = (f.cursor + 1) % len(f.Fields)
	case key.Matches(press, keys.previous):
		f.cursor = (f.cursor + len(f.Fields) - 1) % len(f.Fields)
	case field.On == nil && !f.refusedPaste:
		input := widget.Input{Text: field.Text}
		input.Press(press)
		field.Text = input.Text
	}
	return screen.Next{}
}

func (f *Form) View(width, height int) []string {
	const noteLines = 2 // fixed, so that the form does not jump
	look, inner, nameWidth := f.Look, textWidth(width), 0
	for _, field := range f.Fields {
		nameWidth = max(nameWidth, widget.Width(field.Name)+2)
	}
	var lines, note []string
	for i, field := range f.Fields {
		cursor, name, value := "  ", look.Fit(field.Name, nameWidth), field.Text
		err := field.check()
		wrong := err != nil && (f.tried || field.Text != "")
		if i == f.cursor {
			cursor, name = look.Accent(look.Glyphs.Cursor)+" ", look.Strong(look.Accent(name))
			value = (&widget.Input{Text: field.Text}).View(look, inner-nameWidth-4)
			if note = widget.Hang("", field.Hint, look.Muted, inner); wrong {
				note = widget.Hang("", err.Error(), look.Bad, inner)
			}
		}
		switch {
		case field.On != nil && *field.On:
			value = "[x]"
		case field.On != nil:
			value = "[ ]"
		case wrong:
			value += " " + look.Bad(look.Glyphs.Failed)
		}
		lines = append(lines, cursor+name+value)
	}
	if f.refusedPaste {
		note = []string{look.Bad("That paste has several lines; only one fits here.")}
	}
	lines = slices.Concat(lines, []string{""}, widget.Fill(note, noteLines))
	box := widget.Box{Title: look.Strong(f.Title), Lines: lines, Focused: true}
	return box.View(look, inner+widget.BoxColumns, min(height, len(lines)+widget.BoxRows))
}
