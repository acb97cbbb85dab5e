package guide

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// picker is the dialog that takes hosts from ssh_config.
type picker struct {
	guide  *Model
	table  widget.Table
	marked []string
}

func newPicker(guide *Model) *picker {
	p := &picker{guide: guide}
	p.fill()
	return p
}

func (p *picker) fill() {
	look := p.guide.env.Look
	var rows []widget.Row
	for _, alias := range p.guide.aliases {
		box, note := "[ ]", ""
		if slices.Contains(p.marked, alias) {
			box = look.Accent("[x]")
		}
		if slices.Contains(p.guide.given.Hosts, alias) {
			note = look.Muted("added")
		}
		rows = append(rows, widget.Row{Key: alias, Cells: []string{box + " " + alias, note}})
	}
	p.table.SetRows(rows)
}

type pickerKeys struct{ mark, add, back key.Binding }

func (p *picker) keys() pickerKeys {
	return pickerKeys{
		mark: widget.When(p.table.Selected() != "", widget.Bind("mark", " ")),
		add:  widget.Bind("add the marked, or this one", "enter"),
		back: widget.When(!p.table.Filter.Active(), screen.Back()),
	}
}

func (p *picker) Init() tea.Cmd     { return nil }
func (p *picker) Info() screen.Info { return screen.Info{Name: "Hosts of ssh_config", Typing: true} }

func (p *picker) Keys() []key.Binding {
	if p.table.Filter.Typing {
		return p.table.Filter.Keys()
	}
	keys := p.keys()
	return slices.Concat([]key.Binding{keys.mark, keys.add, keys.back}, p.table.Filter.Keys(), p.table.Keys())
}

func (p *picker) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	defer p.fill()
	switch keys, alias := p.keys(), p.table.Selected(); {
	case p.table.Filter.Press(press):
	case key.Matches(press, keys.back):
		return screen.Next{Close: true}
	case key.Matches(press, keys.add):
		if len(p.marked) == 0 {
			p.marked = []string{alias}
		}
		p.guide.newHosts = strings.TrimSpace(p.guide.newHosts + " " + strings.Join(p.marked, " "))
		cmd := p.guide.addTyped()
		p.guide.save()
		return screen.Next{Close: true, Cmd: cmd}
	case key.Matches(press, keys.mark):
		if at := slices.Index(p.marked, alias); at >= 0 {
			p.marked = slices.Delete(p.marked, at, at+1)
		} else {
			p.marked = append(p.marked, alias)
		}
	default:
		p.table.Press(press)
	}
	return screen.Next{}
}

func (p *picker) View(_, height int) []string {
	const width = 60
	look := p.guide.env.Look
	lines := p.table.View(look, true, width-widget.BoxColumns, height-widget.BoxRows)
	box := widget.Box{Title: look.Strong("Hosts of ssh_config"), Lines: lines, Footer: p.table.Footer(look), Focused: true}
	return box.View(look, width, len(lines)+widget.BoxRows)
}
