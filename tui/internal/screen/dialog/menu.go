package dialog

import (
	"strconv"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Item is one line of a Menu.
type Item struct {
	Cells []string
	Then  func() screen.Next
}

// Menu offers a list of any length.
type Menu struct {
	look  widget.Look
	title string
	items []Item
	table widget.Table
}

// NewMenu returns a menu of at least one item.
func NewMenu(look widget.Look, title string, items []Item) *Menu {
	m := &Menu{look: look, title: title, items: items}
	var rows []widget.Row
	for i, item := range items {
		rows = append(rows, widget.Row{Key: strconv.Itoa(i), Cells: item.Cells})
	}
	m.table.SetRows(rows)
	return m
}

func pickKey() key.Binding { return widget.Bind("choose", "enter") }

func (m *Menu) Init() tea.Cmd     { return nil }
func (m *Menu) Info() screen.Info { return screen.Info{Name: "Menu", Typing: true} }

func (m *Menu) Keys() []key.Binding {
	return append([]key.Binding{pickKey(), screen.Back()}, widget.NewMotion().Keys()...)
}

func (m *Menu) Update(msg tea.Msg) screen.Next {
	press, ok := msg.(tea.KeyMsg)
	if !ok {
		return screen.Next{}
	}
	if key.Matches(press, pickKey()) {
		next := m.items[m.table.Cursor()].Then()
		next.Close = true
		return next
	}
	m.table.Press(press)
	return screen.Next{Close: key.Matches(press, screen.Back())}
}

func (m *Menu) View(width, height int) []string {
	look, inner := m.look, textWidth(width)
	lines := m.table.View(look, true, inner, height-widget.BoxRows)
	box := widget.Box{Title: look.Strong(m.title), Lines: lines, Footer: m.table.Footer(look), Focused: true}
	return box.View(look, inner+widget.BoxColumns, len(lines)+widget.BoxRows)
}
