package widget

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/k3deck/k3deck/themes"
)

const (
	reset   = "\x1b[0m"
	bold    = "\x1b[1m"
	reverse = "\x1b[7m"
)

// inks are the escape sequences that begin each style, in the order of Look's fields.
type inks [6]string

// roleInks stand for the styles in a frame that has yet to be painted. They are
// colour codes, so that they take no width and survive being cut.
var roleInks = inks{"\x1b[38;5;1m", "\x1b[38;5;2m", "\x1b[38;5;3m", "\x1b[38;5;4m", "\x1b[38;5;5m", bold}

func (l Look) withInks(inks inks) Look {
	for i, style := range []*Style{&l.Accent, &l.Good, &l.Warning, &l.Bad, &l.Muted, &l.Strong} {
		*style = func(text string) string {
			if inks[i] == "" || text == "" {
				return text
			}
			return inks[i] + text + reset
		}
	}
	return l
}

func (l Look) inks() inks {
	if l.depth == noColor {
		return inks{}
	}
	many, few := l.Theme.Colors, l.Theme.Colors16
	return inks{
		l.ink(many.Accent, few.Accent), l.ink(many.Good, few.Good), l.ink(many.Warning, few.Warning),
		l.ink(many.Bad, few.Bad), l.ink(many.Muted, few.Muted), bold,
	}
}

func (l Look) ink(color, among16 string) string {
	if l.depth == colors16 {
		color = among16
	}
	switch number := slices.Index(themes.ColorNames(), color); {
	case l.depth == noColor:
		return ""
	case number >= 0:
		return ansi.Style{}.ForegroundColor(ansi.BasicColor(number)).String()
	case !strings.HasPrefix(color, "#"):
		return "\x1b[39m" // the terminal's own, even inside another style
	case l.depth == colors256:
		return fmt.Sprintf("\x1b[38;5;%dm", ansi.Convert256(ansi.XParseColor(color)))
	}
	return ansi.Style{}.ForegroundColor(ansi.XParseColor(color)).String()
}

// Unpainted returns a Look whose text names its styles and leaves their colours to Paint.
// So a screen can keep what it has drawn, and still take on the theme of each cluster.
func (l Look) Unpainted() Look { return l.withInks(roleInks) }

// Paint colours what an Unpainted Look drew. With no colour, what should stand out is bold.
func (l Look) Paint(frame string) string {
	colors := l.inks()
	if l.depth == noColor {
		colors = inks{bold, "", bold, bold, "", bold}
	}
	var pairs []string
	for i, role := range roleInks {
		pairs = append(pairs, role, colors[i])
	}
	return strings.NewReplacer(pairs...).Replace(frame)
}

// Banner makes a line a solid bar, by reverse video, which needs no colour.
func (l Look) Banner(line string) string {
	many, few := l.Theme.Colors, l.Theme.Colors16
	if many.Banner == "" {
		many.Banner = many.Accent
	}
	if few.Banner == "" {
		few.Banner = few.Accent
	}
	return l.ink(many.Banner, few.Banner) + bold + reverse + ansi.Strip(line) + reset
}
