// Package widget draws the parts that screens and commands share. Widgets take
// plain values and a size, and return lines.
package widget

import (
	"cmp"
	"strings"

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
	Theme                                     themes.Theme
	// ASCII says that the terminal is sent nothing else.
	ASCII bool

	depth depth
}

// depth is how many colours a terminal shows.
type depth int

const (
	noColor depth = iota
	colors16
	colors256
	trueColor
)

// NewLook fits a theme to an output. It reads the environment, and never
// queries the terminal.
func NewLook(theme themes.Theme, isTerminal bool, getenv func(string) string) Look {
	return ChosenLook(theme, themes.Settings{}, isTerminal, getenv)
}

// ChosenLook is NewLook with the user's settings, which outrank all of the environment but NO_COLOR.
func ChosenLook(theme themes.Theme, settings themes.Settings, isTerminal bool, getenv func(string) string) Look {
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	isUTF8 := strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
	look := Look{Glyphs: theme.Unicode, ASCII: settings.Glyphs == "ascii" || settings.Glyphs != "unicode" && !isUTF8}
	if look.ASCII {
		look.Glyphs = theme.ASCII
	}
	if isTerminal && getenv("NO_COLOR") == "" {
		look.depth = depthOf(settings.Colors, getenv("TERM"), getenv("COLORTERM"))
	}
	return look.InTheme(theme)
}

func depthOf(setting, term, colorTerm string) depth {
	switch chosen, isChosen := map[string]depth{"none": noColor, "16": colors16, "256": colors256, "truecolor": trueColor}[setting]; {
	case isChosen:
		return chosen
	case term == "" || term == "dumb" || strings.HasPrefix(term, "vt1") || strings.HasPrefix(term, "vt2"):
		return noColor
	// GNU screen passes COLORTERM on, and garbles what it promises.
	case (colorTerm == "truecolor" || colorTerm == "24bit") && !strings.HasPrefix(term, "screen"):
		return trueColor
	case strings.Contains(term, "256color") || colorTerm != "":
		return colors256
	}
	return colors16
}

// InTheme returns the Look of another theme's colours, on the same terminal and with the same glyphs.
func (l Look) InTheme(theme themes.Theme) Look {
	l.Theme = theme
	return l.withInks(l.inks())
}

// HasColor is false under NO_COLOR, and for an output that shows none.
func (l Look) HasColor() bool { return l.depth != noColor }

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
