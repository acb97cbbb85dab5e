// Package shell is the screen that connects to a node, and then steps aside for its shell.
package shell

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// model is a page that says what it waits for, or why there is no shell.
type model struct {
	*page.Model
	env           screen.Env
	ctx           context.Context
	cancel        context.CancelFunc
	cluster, node string
	err           error
}

type outcomeMsg struct {
	screen *model
	// ended tells the end of the shell from the end of connecting.
	ended bool
	err   error
}

// New returns the screen. It closes itself when the shell has ended.
func New(env screen.Env, cluster, node string) screen.Screen {
	m := &model{env: env, cluster: cluster, node: node}
	m.ctx, m.cancel = context.WithCancel(env.Ctx)
	m.Model = page.New(env.Look, cluster, "shell on "+node, func(width int) []string {
		if m.err != nil {
			return page.Error(env.Look, m.err)(width)
		}
		return widget.Hang("", "Connecting to "+node+".", env.Look.Muted, width)
	})
	return m
}

// Init connects first, so that any question is asked in a dialog.
func (m *model) Init() tea.Cmd {
	return func() tea.Msg { return outcomeMsg{screen: m, err: m.env.Session.Connect(m.ctx, m.cluster, m.node)} }
}

func (m *model) Update(msg tea.Msg) screen.Next {
	var next screen.Next
	switch outcome, _ := msg.(outcomeMsg); {
	case outcome.screen != m:
		next = m.Model.Update(msg)
	case outcome.err != nil:
		m.err = outcome.err
	case outcome.ended:
		next.Close = true
	default:
		next.Cmd = screen.StepAside(func() error { return m.env.Shell(m.ctx, m.cluster, m.node) },
			func(err error) tea.Msg { return outcomeMsg{screen: m, ended: true, err: err} })
	}
	if next.Close {
		m.cancel()
	}
	return next
}
