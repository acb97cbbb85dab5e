package release

import (
	"context"
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/live"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// long is a release with more revisions and values than fit.
func long(t *testing.T, manager string) *Model {
	detail := report.ReleaseDetail{Values: strings.Repeat("key: value\n", 50) + "last: value\n"}
	for n := 30; n > 0; n-- {
		detail.History = append(detail.History, report.Revision{Number: n, State: "superseded", Description: fmt.Sprint("change ", n)})
	}
	detail.Release = report.Release{Namespace: "shop", Name: "web", Revision: detail.History[0], Manager: manager}
	env := screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}
	m := New(env, live.NewTracker(env), "dev", detail.ID())
	m.Update(m.detail.Load(env.Ctx, func(context.Context) (report.ReleaseDetail, error) { return detail, nil })())
	return m
}

func frame(m *Model) string { return strings.Join(m.View(80, 22), "\n") }

func TestTheHistoryAndTheValuesScrollApart(t *testing.T) {
	m := long(t, "inventory")
	frame(m)
	m.Update(tea.KeyMsg{Type: tea.KeyEnd})
	if shown := frame(m); m.picked() != 1 || strings.Contains(shown, "last: value") {
		t.Errorf("revision %d is picked on:\n%s", m.picked(), shown)
	}
	m.Update(tea.KeyMsg{Type: tea.KeyTab})
	m.Update(tea.KeyMsg{Type: tea.KeyEnd})
	if shown := frame(m); m.picked() != 1 || !strings.Contains(shown, "last: value") || strings.Count(shown, "\n") != 21 {
		t.Errorf("revision %d is picked on:\n%s", m.picked(), shown)
	}
}

func TestAReleaseOfAnotherControllerIsLeftAlone(t *testing.T) {
	for manager, offered := range map[string]bool{"inventory": true, "": true, "flux": false, "k3s": false} {
		m := long(t, manager)
		opened := m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("R")}).Open != nil
		if shown := frame(m); opened != offered || strings.Contains(shown, "leaves it alone") == offered {
			t.Errorf("with the manager %q, R opens a plan: %t, on:\n%s", manager, opened, shown)
		}
	}
}
