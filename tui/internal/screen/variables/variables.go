// Package variables is the screen of a node's variables and their sources.
package variables

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Model is the screen.
type Model struct {
	env           screen.Env
	cluster, node string
	table         widget.Table
	// width is the one that the table's rows were cut for.
	width  int
	loaded loadedMsg
	loads  int
}

type loadedMsg struct {
	screen *Model
	// load counts from 1, and keeps a slow read from replacing a newer one.
	load      int
	variables []inventory.Explanation
	err       error
}

// New returns the screen, which reads the variables as soon as it is shown.
func New(env screen.Env, cluster, node string) *Model {
	return &Model{env: env, cluster: cluster, node: node, table: widget.Table{Header: []string{"NAME", "VALUE", "SOURCE"}}}
}

// Init reads in the background, as a value may need the vault's password.
func (m *Model) Init() tea.Cmd {
	m.loads++
	load := m.loads
	return func() tea.Msg {
		variables, err := m.env.Session.Variables(m.cluster, m.node)
		return loadedMsg{m, load, variables, err}
	}
}

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Variables", Cluster: m.cluster, Title: "variables", Typing: m.table.Filter.Typing}
}

func (m *Model) explainKey() key.Binding {
	return widget.When(m.table.Selected() != "", widget.Bind("explain", "enter"))
}

func (m *Model) Keys() []key.Binding {
	filter := &m.table.Filter
	if filter.Typing {
		return filter.Keys()
	}
	return slices.Concat([]key.Binding{m.explainKey(), widget.When(!filter.Active(), screen.Back())}, filter.Keys(), m.table.Keys())
}

// Selection is the selected variable's value in full, which its row may have cut.
func (m *Model) Selection() []string {
	if i := slices.IndexFunc(m.loaded.variables, func(v inventory.Explanation) bool { return v.Name == m.table.Selected() }); i >= 0 {
		return []string{m.table.Selected() + ": " + widget.Value(m.loaded.variables[i].Value)}
	}
	return nil
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case screen.ReloadedMsg:
		return screen.Next{Cmd: m.Init()}
	case loadedMsg:
		if msg.screen == m && msg.load > m.loaded.load {
			m.loaded = msg
			m.fillTable()
		}
	case tea.KeyMsg:
		switch {
		case m.table.Filter.Press(msg):
			m.fillTable()
		case key.Matches(msg, screen.Back()):
			return screen.Next{Close: true}
		case key.Matches(msg, m.explainKey()):
			return screen.Next{Open: m.explanation(m.table.Selected())}
		default:
			m.table.Press(msg)
		}
	}
	return screen.Next{}
}

// explanation looks the variable up for every frame, and so follows a reload.
func (m *Model) explanation(name string) screen.Screen {
	look := m.env.Look
	return page.New(look, m.cluster, widget.OneLine(widget.Printable(name))+" on "+m.node, func(width int) []string {
		if m.loaded.err != nil {
			return page.Error(look, m.loaded.err)(width)
		}
		i := slices.IndexFunc(m.loaded.variables, func(v inventory.Explanation) bool { return v.Name == name })
		if i < 0 {
			return []string{look.Muted("It is not set any more.")}
		}
		return widget.Explanation(look, m.loaded.variables[i], width)
	})
}

// fillTable cuts the cells so that all three columns stay in sight. A source keeps its end, where the line is.
func (m *Model) fillTable() {
	const gaps = 6
	look, room := m.env.Look, m.width-widget.BoxColumns-gaps
	var rows []widget.Row
	nameWidth, sourceWidth := len("NAME"), len("SOURCE")
	for _, variable := range m.loaded.variables {
		name, value, source := widget.OneLine(widget.Printable(variable.Name)), widget.Value(variable.Value), ""
		if variable.Error != "" {
			value = look.Bad(look.Glyphs.Failed + " " + widget.OneLine(widget.Printable(variable.Error)))
		}
		if len(variable.Definitions) > 0 {
			source = widget.Place(variable.Definitions[0])
		}
		nameWidth, sourceWidth = max(nameWidth, widget.Width(name)), max(sourceWidth, widget.Width(source))
		rows = append(rows, widget.Row{Key: variable.Name, Cells: []string{name, value, source}, Search: name + " " + value + " " + source})
	}
	nameWidth, sourceWidth = min(nameWidth, room/3), min(sourceWidth, room*2/5)
	for _, row := range rows {
		row.Cells[0], row.Cells[1] = look.Cut(row.Cells[0], nameWidth), look.Cut(row.Cells[1], room-nameWidth-sourceWidth)
		if extra := widget.Width(row.Cells[2]) - sourceWidth; extra > 0 {
			row.Cells[2] = ansi.TruncateLeft(row.Cells[2], extra+widget.Width(look.Glyphs.Ellipsis), look.Glyphs.Ellipsis)
		}
	}
	m.table.SetRows(rows)
}

func (m *Model) View(width, height int) []string {
	if width != m.width {
		m.width = width
		m.fillTable()
	}
	look, inner := m.env.Look, width-widget.BoxColumns
	box := widget.Box{Title: look.Strong(m.node), Focused: true}
	switch {
	case m.loaded.load == 0:
		box.Lines = []string{look.Muted("Reading the variables.")}
	case m.loaded.err != nil:
		box.Lines = page.Error(look, m.loaded.err)(inner)
	default:
		box.Title = look.Join(box.Title, widget.Count(len(m.loaded.variables), "variable"))
		box.Lines = m.table.View(look, true, inner, height-widget.BoxRows)
		box.Footer = m.table.Footer(look)
	}
	return box.View(look, width, height)
}
