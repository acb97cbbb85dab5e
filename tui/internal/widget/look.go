// Package widget draws the parts that screens and commands share. Widgets take
// plain values and a size, and return lines.
package widget

import (
	"cmp"
	"strings"

	"github.com/muesli/termenv"

	"github.com/k3deck/k3deck/themes"
)

// Style colours one line of text.
type Style func(string) string

// Plain is the style that changes nothing.
func Plain(text string) string { return text }

// Look is a theme as one terminal can show it.
type Look struct {
	Accent, Good, Warning, Bad, Muted, Strong Style
	Glyphs                                    themes.Glyphs
}

// NewLook fits a theme to an output. It reads the environment, and never
// queries the terminal.
func NewLook(theme themes.Theme, isTerminal bool, getenv func(string) string) Look {
	profile := termenv.ANSI
	switch term := getenv("TERM"); {
	case !isTerminal || getenv("NO_COLOR") != "" || term == "" || term == "dumb":
		profile = termenv.Ascii
	case strings.Contains(term, "256color") || getenv("COLORTERM") != "":
		profile = termenv.ANSI256
	}
	color := func(hex string) Style { return profile.String().Foreground(profile.Color(hex)).Styled }
	look := Look{
		Accent: color(theme.Colors.Accent), Good: color(theme.Colors.Good), Warning: color(theme.Colors.Warning),
		Bad: color(theme.Colors.Bad), Muted: color(theme.Colors.Muted), Strong: profile.String().Bold().Styled,
		Glyphs: theme.ASCII,
	}
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	if strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8") {
		look.Glyphs = theme.Unicode
	}
	return look
}

// Flow is Join on as many lines as the parts need. No part is split.
func (l Look) Flow(width int, parts ...string) []string {
	lines := []string{""}
	for _, part := range parts {
		last := &lines[len(lines)-1]
		if joined := l.Join(*last, part); *last == "" || part == "" || Width(joined) <= width {
			*last = joined
		} else {
			lines = append(lines, part)
		}
	}
	return lines
}

// Join puts a separator between the parts that are not empty.
func (l Look) Join(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " "+l.Muted(l.Glyphs.Separator)+" ")
}
