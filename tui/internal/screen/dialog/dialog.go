// Package dialog has the modal questions: confirmations, choices and secrets.
package dialog

import (
	"github.com/k3deck/k3deck/tui/internal/widget"
)

const widest = 76

func textWidth(width int) int { return min(width-4, widest) - widget.BoxColumns }

// frame draws a dialog. If it is too tall the body is cut, never the controls.
func frame(look widget.Look, title string, body, controls []string, width, height int) []string {
	room := height - widget.BoxRows
	lines := widget.Paragraphs(look.Head(body, room-len(controls)-1), look.Head(controls, room))
	box := widget.Box{Title: look.Strong(title), Lines: lines, Focused: true}
	return box.View(look, textWidth(width)+widget.BoxColumns, len(lines)+widget.BoxRows)
}
