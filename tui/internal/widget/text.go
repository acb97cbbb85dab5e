package widget

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Unlimited is the width at which nothing is wrapped or cut.
const Unlimited = 1 << 20

// Unwrapped is the width of text for the clipboard. Unlike Unlimited, a line can be padded to it.
const Unwrapped = 4096

// Width is the number of cells that a line takes.
func Width(line string) int {
	for i := range len(line) { // a table measures thousands of plain cells for every frame
		if line[i] < ' ' || line[i] > '~' {
			return ansi.StringWidth(line)
		}
	}
	return len(line)
}

// Printable removes what could command a terminal from text that did not come
// through ops, such as typed input.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, ansi.Strip(text))
}

// OneLine joins the lines of a text.
func OneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", " "), "\t", " ")
}

// Cut makes text one line of at most width cells.
func (l Look) Cut(text string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(OneLine(text), width, l.Glyphs.Ellipsis)
}

// Fit makes text one line of exactly width cells.
func (l Look) Fit(text string, width int) string {
	text = l.Cut(text, width)
	return text + spaces(width-Width(text))
}

// Spread puts left and right at the ends of a line. Left is cut first.
func (l Look) Spread(left, right string, width int) string {
	right = l.Cut(right, width)
	return l.Fit(l.Cut(left, width-Width(right)-1), width-Width(right)) + right
}

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// Wrap breaks unstyled text at spaces. Unlike the wrappers of the ansi
// package it never breaks at a hyphen, which would split names and flags.
func Wrap(text string, width int) []string {
	width = max(width, 2) // room for one wide character
	var lines []string
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "    "), "\n") {
		for len(line) > width && Width(line) > width {
			head := ansi.Truncate(line, width, "")
			if head == "" || !strings.HasPrefix(line, head) {
				break
			}
			if at := strings.LastIndexByte(line[:len(head)+1], ' '); at > 0 && strings.TrimSpace(line[:at]) != "" {
				head = line[:at]
			}
			lines, line = append(lines, head), strings.TrimPrefix(line[len(head):], " ")
		}
		lines = append(lines, line)
	}
	return lines
}

// Hang wraps text behind a prefix, and indents the later lines to match.
func Hang(prefix, text string, style Style, width int) []string {
	indent := Width(prefix)
	lines := Wrap(text, width-indent)
	for i, line := range lines {
		lines[i] = prefix + style(line)
		prefix = spaces(indent)
	}
	return lines
}

// Head keeps at most n lines, the last of which then says how many are left out.
func (l Look) Head(lines []string, n int) []string {
	if len(lines) <= n {
		return lines
	}
	if n <= 1 {
		return lines[:max(n, 0)]
	}
	return append(lines[:n-1:n-1], l.Muted(l.Glyphs.Ellipsis+" "+Count(len(lines)-n+1, "more line")))
}

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Names lists the first few names and counts the rest.
func Names(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Elapsed is the time from start to end, or to now if there is no end yet.
func Elapsed(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = time.Now()
	}
	return max(end.Sub(start), 0).Round(time.Second).String()
}
