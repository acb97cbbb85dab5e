package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

func TestChoicesBeyondTheDigitsAreInTheMenu(t *testing.T) {
	m := New(screen.Env{Ctx: t.Context(), Look: widget.NewLook(themes.Default(), false, func(string) string { return "" })}, nil, Request{})
	for n := 1; n <= 30; n++ {
		choice := report.Choice{ID: fmt.Sprint("skip-node=", n), Label: fmt.Sprintf("leave %d out", n)}
		m.report.Findings = append(m.report.Findings, report.Finding{Choices: []report.Choice{choice}})
	}
	m.numberChoices()
	if ninth, tenth := m.choiceKey(m.choices()[8]), m.choiceKey(m.choices()[9]); ninth != "press 9:" || tenth != "press c:" {
		t.Errorf("the ninth has %q and the tenth %q", ninth, tenth)
	}
	menu := m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("c")}).Dialog
	menu.Update(tea.KeyMsg{Type: tea.KeyEnd})
	if lines := menu.View(80, 22); len(lines) > 22 || !strings.Contains(strings.Join(lines, "\n"), "> leave 30 out") {
		t.Errorf("the menu is:\n%s", strings.Join(lines, "\n"))
	}
	if next := menu.Update(tea.KeyMsg{Type: tea.KeyEnter}); next.Cmd == nil || !slices.Equal(ids(m.chosen), []string{"skip-node=30"}) {
		t.Errorf("chose %v; planning again: %t", m.chosen, next.Cmd != nil)
	}
}
