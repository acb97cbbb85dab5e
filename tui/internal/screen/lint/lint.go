// Package lint is the screen that lists the inventory's mistakes.
package lint

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/page"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// model is a page that loads again whenever the inventory does.
type model struct{ *page.Model }

// New returns the screen, which checks as soon as it is shown.
func New(env screen.Env) screen.Screen {
	return &model{page.Loading(env, "", "lint", "Checking the inventory.", func(context.Context) (page.Text, error) {
		findings := env.Session.Lint()
		return func(width int) []string {
			return widget.Paragraphs([]string{widget.FindingsSummary(env.Look, findings)}, widget.Findings(env.Look, findings, nil, width))
		}, nil
	})}
}

func (m *model) Update(msg tea.Msg) screen.Next {
	if _, ok := msg.(screen.ReloadedMsg); ok {
		return screen.Next{Cmd: m.Init()}
	}
	return m.Model.Update(msg)
}
