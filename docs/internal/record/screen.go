package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// style has empty colours where they are the terminal's own.
type style struct {
	foreground, background string
	bold, reverse          bool
}

// cell is one column wide: the demo has no wide characters.
type cell struct {
	char rune
	style
}

var (
	styleCode  = regexp.MustCompile(`\x1b\[[0-9;:]*m`)
	codeOrChar = regexp.MustCompile(`(?s)` + styleCode.String() + `|.`)
)

// parse reads what `tmux capture-pane -e` prints.
func parse(screen string) [][]cell {
	lines := [][]cell{nil}
	var current style
	for _, token := range codeOrChar.FindAllString(strings.TrimSuffix(screen, "\n"), -1) {
		if codes, isCode := strings.CutPrefix(token, "\x1b["); isCode {
			current.apply(strings.TrimSuffix(codes, "m"))
		} else if token == "\n" {
			lines = append(lines, nil)
		} else {
			lines[len(lines)-1] = append(lines[len(lines)-1], cell{[]rune(token)[0], current})
		}
	}
	return lines
}

// apply knows the codes that the UI sends to a terminal with 256 colours or more.
func (s *style) apply(text string) {
	var codes []int
	for field := range strings.SplitSeq(text, ";") {
		code, _ := strconv.Atoi(field)
		codes = append(codes, code)
	}
	for ; len(codes) > 0; codes = codes[1:] {
		switch code := codes[0]; code {
		case 0:
			*s = style{}
		case 1, 22:
			s.bold = code == 1
		case 7, 27:
			s.reverse = code == 7
		case 38:
			s.foreground, codes = colour(codes)
		case 39:
			s.foreground = ""
		case 48:
			s.background, codes = colour(codes)
		case 49:
			s.background = ""
		}
	}
}

// colour reads 38;2;R;G;B or 38;5;N. rest starts at the last code that it used.
func colour(codes []int) (hex string, rest []int) {
	if codes[1] == 2 {
		return fmt.Sprintf("#%02x%02x%02x", codes[2], codes[3], codes[4]), codes[4:]
	}
	r, g, b, _ := ansi.IndexedColor(codes[2]).RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8), codes[2:]
}
