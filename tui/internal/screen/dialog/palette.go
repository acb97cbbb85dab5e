package dialog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Palette finds a command by a few of its letters.
type Palette struct {
	look     widget.Look
	commands []screen.Command
	input    widget.Input
	found    []screen.Command
	table    widget.Table
}

// NewPalette returns a palette. Of commands that match equally well, the earlier comes first.
func NewPalette(look widget.Look, commands []screen.Command) *Palette {
	p := &Palette{look: look, commands: commands}
	p.find()
	return p
}

type paletteKeys struct{ run, next, previous, complete, cancel key.Binding }

func (p *Palette) keys() paletteKeys {
	return paletteKeys{
		run:      widget.When(len(p.found) > 0, widget.Bind("open", "enter")),
		next:     widget.Bind("next", "down", "ctrl+n"),
		previous: widget.Bind("previous", "up", "ctrl+p"),
		complete: widget.When(len(p.found) > 0, widget.Bind("complete", "tab")),
		cancel:   widget.Bind("cancel", "esc"),
	}
}

func (p *Palette) Init() tea.Cmd     { return nil }
func (p *Palette) Info() screen.Info { return screen.Info{Name: "Palette", Typing: true} }

func (p *Palette) Keys() []key.Binding {
	keys := p.keys()
	return []key.Binding{keys.run, keys.next, keys.previous, keys.complete, keys.cancel}
}

func (p *Palette) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	switch keys := p.keys(); {
	case key.Matches(press, keys.run):
		next := p.found[p.table.Cursor()].Run()
		next.Close = true
		return next
	case key.Matches(press, keys.cancel):
		return screen.Next{Close: true}
	case key.Matches(press, keys.next):
		p.table.Press(tea.KeyMsg{Type: tea.KeyDown})
	case key.Matches(press, keys.previous):
		p.table.Press(tea.KeyMsg{Type: tea.KeyUp})
	case press.Type == tea.KeyPgDown, press.Type == tea.KeyPgUp:
		p.table.Press(press)
	case key.Matches(press, keys.complete):
		p.input.Text = p.found[p.table.Cursor()].Name
		p.find()
	default:
		p.input.Press(press)
		p.find()
	}
	return screen.Next{}
}

func (p *Palette) find() {
	typed := strings.ToLower(strings.TrimSpace(p.input.Text))
	var ranks [noMatch + 1][]screen.Command
	for _, command := range p.commands {
		at := rank(typed, command)
		ranks[at] = append(ranks[at], command)
	}
	p.found, p.table = slices.Concat(ranks[:noMatch]...), widget.Table{}
}

// How well a command matches, the best first.
const (
	wholeName = iota
	startOfName
	startOfWord
	inName
	lettersOfName
	inAbout
	noMatch
)

func rank(typed string, command screen.Command) int {
	switch name := strings.ToLower(command.Name); {
	case typed == "" || name == typed:
		return wholeName
	case strings.HasPrefix(name, typed):
		return startOfName
	case strings.Contains(name, " "+typed):
		return startOfWord
	case strings.Contains(name, typed):
		return inName
	case hasInOrder(name, typed):
		return lettersOfName
	case strings.Contains(strings.ToLower(command.About), typed):
		return inAbout
	}
	return noMatch
}

func hasInOrder(text, letters string) bool {
	for _, letter := range letters {
		var found bool
		if _, text, found = strings.Cut(text, string(letter)); !found {
			return false
		}
	}
	return true
}

// View has a fixed size, so that the line being typed stays where it is.
func (p *Palette) View(width, height int) []string {
	const nameWidth, keyWidth, gaps, mostRows = 22, 10, 6, 20
	look, inner, room := p.look, textWidth(width), min(mostRows, height-8)
	var rows []widget.Row
	for i, command := range p.found {
		rows = append(rows, widget.Row{Key: strconv.Itoa(i), Cells: []string{
			look.Fit(command.Name, nameWidth), look.Muted(look.Fit(command.About, inner-nameWidth-keyWidth-gaps)), look.Accent(look.Cut(command.Key, keyWidth)),
		}})
	}
	p.table.SetRows(rows)
	lines := p.table.View(look, true, inner, room)
	if len(lines) == 0 {
		lines = []string{look.Muted("No cluster, view or operation has these letters.")}
	}
	box := widget.Box{Title: look.Strong("Go to, or do"), Footer: p.table.Footer(look), Focused: true,
		Lines: append([]string{look.Accent(":") + p.input.View(look, inner-1), ""}, lines...)}
	return box.View(look, inner+widget.BoxColumns, room+2+widget.BoxRows)
}
