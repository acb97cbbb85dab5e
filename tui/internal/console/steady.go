package console

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// steady rewrites a frame so that each character starts in the column that it was laid out for.
// Terminals disagree on the width of emoji sequences, joined letters and recent characters.
func steady(frame string, ascii bool) string {
	var out strings.Builder
	out.Grow(len(frame))
	for line := range strings.Lines(frame) {
		if !strings.ContainsFunc(line, func(r rune) bool { return r >= utf8.RuneSelf && (ascii || !isSure(r)) }) {
			out.WriteString(line)
			continue
		}
		total := ansi.StringWidth(line)
		for column := 0; line != ""; {
			text, width, size, _ := ansi.DecodeSequence(line, ansi.NormalState, nil)
			if line[0] >= ' ' && line[0] < utf8.RuneSelf { // it may carry an accent, or be a keycap
				text, _ = ansi.FirstGraphemeCluster(line, ansi.GraphemeWidth)
				size, width = len(text), ansi.StringWidth(text) // as the layout measured it
			}
			line, column = line[size:], column+width
			switch {
			case text[0] < ' ' || len(text) == 1:
				out.WriteString(text)
			case ascii:
				out.WriteString(strings.Repeat("?", width))
			case !strings.ContainsFunc(text, func(r rune) bool { return !isSure(r) }):
				out.WriteString(text)
			case width > 0: // what has none, such as a mark that turns the writing direction, is dropped
				// The cells are cleared first, in case the terminal fills fewer.
				text = firstOfSequence(text)
				out.WriteString(ansi.EraseCharacter(width) + text)
				// The renderer ends a line that seems short with an erasure, which would take the last cell.
				out.WriteString(strings.Repeat(" ", max(0, width-ansi.StringWidth(text))))
				if column < total {
					out.WriteString(ansi.CursorHorizontalAbsolute(column + 1))
				}
			}
		}
	}
	return out.String()
}

// isSure reports whether all terminals give a character the same width. The themes' glyphs are such.
func isSure(r rune) bool {
	switch {
	case r < 0x300:
		return r != '\u00ad' // the soft hyphen
	case r >= '─' && r <= '◯', r >= '‐' && r <= '…', r >= '‰' && r <= '›':
		return true
	}
	return r == '✓' || r == '✗'
}

// firstOfSequence leaves of an emoji sequence only its first picture, as some terminals draw every part.
func firstOfSequence(cluster string) string {
	first, size := utf8.DecodeRuneInString(cluster)
	isFlag := unicode.Is(unicode.Regional_Indicator, first)
	if !isFlag && (unicode.IsSymbol(first) || strings.ContainsRune(cluster, '\ufe0f')) {
		return cluster[:size]
	}
	return cluster
}
