// Package page is a screen of text to read: a result, an error or the help.
package page

import (
	"context"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// Text draws a page's content at a width.
type Text func(width int) []string

// Model is the screen.
type Model struct {
	look           widget.Look
	cluster, title string
	text           Text
	load           tea.Cmd
	cancel         context.CancelFunc
	pager          widget.Reader
}

type loadedMsg struct {
	page *Model
	text Text
}

// New returns a page that shows a text.
func New(look widget.Look, cluster, title string, text Text) *Model {
	return &Model{look: look, cluster: cluster, title: title, text: text, cancel: func() {}}
}

// Loading returns a page that says what it waits for, and then shows the
// outcome of load. Leaving the page cancels load.
func Loading(env screen.Env, cluster, title, waiting string, load func(context.Context) (Text, error)) *Model {
	m := New(env.Look, cluster, title, func(width int) []string { return widget.Hang("", waiting, env.Look.Muted, width) })
	ctx, cancel := context.WithCancel(env.Ctx)
	m.cancel = cancel
	m.load = func() tea.Msg {
		text, err := load(ctx)
		if err != nil {
			text = Error(env.Look, err)
		}
		return loadedMsg{m, text}
	}
	return m
}

// Plain is a text from outside, wrapped once for each width, as it may be long.
func Plain(text string) Text {
	var lines []string
	wrappedAt := 0
	return func(width int) []string {
		if width != wrappedAt {
			lines, wrappedAt = widget.Wrap(widget.Printable(text), width), width
		}
		return lines
	}
}

// Error is the text of a failure.
func Error(look widget.Look, err error) Text {
	return func(width int) []string {
		return widget.Hang(look.Bad(look.Glyphs.Failed+" error")+" ", widget.Printable(err.Error()), widget.Plain, width)
	}
}

func (m *Model) Init() tea.Cmd       { return m.load }
func (m *Model) Keys() []key.Binding { return m.pager.Keys(screen.Back()) }
func (m *Model) Selection() []string { return m.text(widget.Unwrapped) }

func (m *Model) Info() screen.Info {
	return screen.Info{Name: "Page", Cluster: m.cluster, Title: m.title, Typing: m.pager.Typing()}
}

func (m *Model) Update(msg tea.Msg) screen.Next {
	switch msg := msg.(type) {
	case loadedMsg:
		if msg.page == m {
			m.text = msg.text
		}
	case tea.KeyMsg:
		if m.pager.Search(msg) {
			break
		}
		if key.Matches(msg, screen.Back()) {
			m.cancel()
			return screen.Next{Close: true}
		}
		m.pager.Press(msg)
	}
	return screen.Next{}
}

func (m *Model) View(width, height int) []string {
	lines := m.pager.View(m.text(width-widget.BoxColumns), height-widget.BoxRows)
	box := widget.Box{Title: m.look.Strong(m.title), Lines: lines, Footer: m.pager.Footer(m.look), Focused: true}
	return box.View(m.look, width, height)
}
