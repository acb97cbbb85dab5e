package plan

import (
	"fmt"
	"slices"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/tui/internal/screen"
	"github.com/k3deck/k3deck/tui/internal/screen/dialog"
)

// digits is how many choices have a key of their own. The menu has all.
const digits = 9

func ids(choices []report.Choice) []string {
	var all []string
	for _, choice := range choices {
		all = append(all, choice.ID)
	}
	return all
}

// choices lists what this plan offers, once each: several findings may offer the same.
func (m *Model) choices() []report.Choice {
	var choices []report.Choice
	for _, finding := range m.report.Findings {
		for _, choice := range finding.Choices {
			if !slices.Contains(choices, choice) && !slices.Contains(m.chosen, choice) {
				choices = append(choices, choice)
			}
		}
	}
	return choices
}

func (m *Model) numberChoices() {
	for _, choice := range m.choices() {
		if !slices.Contains(m.numbered, choice.ID) {
			m.numbered = append(m.numbered, choice.ID)
		}
	}
}

func (m *Model) choiceKey(choice report.Choice) string {
	if i := slices.Index(m.numbered, choice.ID); i >= 0 && i < digits {
		return fmt.Sprintf("press %d:", i+1)
	}
	return "press c:"
}

// toggle makes a choice or takes it back, and plans again.
func (m *Model) toggle(choice report.Choice) screen.Next {
	if i := slices.Index(m.chosen, choice); i >= 0 {
		m.chosen = slices.Delete(m.chosen, i, i+1)
	} else {
		m.chosen = append(m.chosen, choice)
	}
	return screen.Next{Cmd: m.Init()}
}

func (m *Model) menu() screen.Screen {
	var items []dialog.Item
	for _, choice := range slices.Concat(m.choices(), m.chosen) {
		label := choice.Label
		if slices.Contains(m.chosen, choice) {
			label = "take back: " + label
		}
		items = append(items, dialog.Item{Cells: []string{label}, Then: func() screen.Next { return m.toggle(choice) }})
	}
	return dialog.NewMenu(m.env.Look, "Plan again with a choice", items)
}
