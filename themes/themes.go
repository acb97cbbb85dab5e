// Package themes names the colours and glyphs that k3deck draws with, and reads
// the user's choice of them.
package themes

import "embed"

//go:embed *.yaml
var builtIn embed.FS

// Theme is a colour for each role, and a glyph set for each kind of terminal.
type Theme struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	// File is where a user's theme was read. It is empty for a built-in one.
	File string `yaml:"-"`
	// Banner is a word that turns the top line of the UI into a bar.
	Banner string `yaml:"banner"`
	// Colors are written "#rrggbb", or by a name of Colors16.
	Colors Colors `yaml:"colors"`
	// Colors16 is for a terminal with no more: "default", or one of ColorNames.
	Colors16 Colors `yaml:"colors16"`
	Unicode  Glyphs `yaml:"unicode"`
	// ASCII is used when the locale is not UTF-8.
	ASCII Glyphs `yaml:"ascii"`
}

// Colors gives each role a colour.
type Colors struct {
	Accent  string `yaml:"accent"`
	Good    string `yaml:"good"`
	Warning string `yaml:"warning"`
	Bad     string `yaml:"bad"`
	Muted   string `yaml:"muted"`
	// Banner is the accent, if it is empty.
	Banner string `yaml:"banner"`
}

// ColorNames lists the terminal's sixteen colours, in the order of their numbers.
func ColorNames() []string {
	return []string{
		"black", "red", "green", "yellow", "blue", "magenta", "cyan", "white",
		"bright-black", "bright-red", "bright-green", "bright-yellow", "bright-blue", "bright-magenta", "bright-cyan", "bright-white",
	}
}

// Glyphs are the symbols of a theme. Each is one cell wide.
type Glyphs struct {
	Healthy string `yaml:"healthy"`
	Warning string `yaml:"warning"`
	Note    string `yaml:"note"`
	Pending string `yaml:"pending"`
	Running string `yaml:"running"`
	Done    string `yaml:"done"`
	Failed  string `yaml:"failed"`
	Stopped string `yaml:"stopped"`
	Waiting string `yaml:"waiting"`

	Cursor    string `yaml:"cursor"`
	Mark      string `yaml:"mark"`
	Separator string `yaml:"separator"`
	Ellipsis  string `yaml:"ellipsis"`
	BarFull   string `yaml:"bar_full"`
	BarEmpty  string `yaml:"bar_empty"`

	// Focus is the top edge of the box that has the keys, where there is no colour to tell it.
	Focus string `yaml:"focus"`

	Horizontal  string `yaml:"horizontal"`
	Vertical    string `yaml:"vertical"`
	TopLeft     string `yaml:"top_left"`
	TopRight    string `yaml:"top_right"`
	BottomLeft  string `yaml:"bottom_left"`
	BottomRight string `yaml:"bottom_right"`
}

// Default returns the built-in theme that suits light and dark terminals.
func Default() Theme {
	theme, _, err := Folder("").Theme("default", Theme{})
	if err != nil {
		panic("the built-in theme is damaged: " + err.Error())
	}
	return theme
}
