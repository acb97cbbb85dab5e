package widget

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The cells that a box's border and padding take from its size.
const (
	BoxColumns = 4
	BoxRows    = 2
)

// Box is a border around lines, with a title in its top edge and a footer in
// its bottom edge.
type Box struct {
	Title, Footer string
	Lines         []string
	Focused       bool
}

// View returns exactly height lines of width cells.
func (b Box) View(look Look, width, height int) []string {
	g, border := look.Glyphs, look.Muted
	if b.Focused {
		border = look.Accent
	}
	label := func(text string) (padded, rule string) {
		if text != "" {
			text = " " + look.Cut(text, width-BoxColumns) + " "
		}
		return text, strings.Repeat(g.Horizontal, max(0, width-2-Width(text)))
	}
	title, rule := label(b.Title)
	if b.Focused && !look.HasColor() {
		rule = strings.Repeat(g.Focus, Width(rule))
	}
	lines := []string{border(g.TopLeft) + title + border(rule+g.TopRight)}
	side := border(g.Vertical)
	for _, line := range Fill(b.Lines, height-BoxRows) {
		lines = append(lines, side+" "+look.Fit(line, width-BoxColumns)+" "+side)
	}
	footer, rule := label(b.Footer)
	return append(lines, border(g.BottomLeft+rule)+footer+border(g.BottomRight))
}

// Fill returns exactly height lines.
func Fill(lines []string, height int) []string {
	filled := make([]string, max(0, height))
	copy(filled, lines)
	return filled
}

// Beside joins blocks of equal height, left to right.
func Beside(blocks ...[]string) []string {
	lines := make([]string, len(blocks[0]))
	for _, block := range blocks {
		for i := range lines {
			lines[i] += block[i]
		}
	}
	return lines
}

// Overlay draws front in the middle of a dimmed back.
func Overlay(look Look, back, front []string, width int) []string {
	top, left := (len(back)-len(front))/2, (width-Width(front[0]))/2
	lines := make([]string, len(back))
	for i, line := range back {
		if i < top || i >= top+len(front) {
			lines[i] = look.Muted(ansi.Strip(line))
		} else {
			// The rest of the row is left empty, so that no stray words read as part of the front.
			lines[i] = spaces(left) + front[i-top]
		}
	}
	return lines
}

// Bar draws how much of a total is done.
func Bar(look Look, style Style, done, total, width int) string {
	full := width * done / max(total, 1)
	return style(strings.Repeat(look.Glyphs.BarFull, full)) + look.Muted(strings.Repeat(look.Glyphs.BarEmpty, width-full))
}
