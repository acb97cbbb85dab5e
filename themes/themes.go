// Package themes names the colours and glyphs that k3deck draws with.
package themes

import (
	_ "embed"
	"fmt"

	"gopkg.in/yaml.v3"
)

// format is the newest version of the theme file that this code can read.
const format = 1

//go:embed default.yaml
var defaultTheme []byte

// Theme is a colour for each role, and a glyph set for each kind of terminal.
type Theme struct {
	Name    string `yaml:"name"`
	Colors  Colors `yaml:"colors"`
	Unicode Glyphs `yaml:"unicode"`
	// ASCII is used when the locale is not UTF-8.
	ASCII Glyphs `yaml:"ascii"`
}

// Colors gives each role a colour, written "#rrggbb".
type Colors struct {
	Accent  string `yaml:"accent"`
	Good    string `yaml:"good"`
	Warning string `yaml:"warning"`
	Bad     string `yaml:"bad"`
	Muted   string `yaml:"muted"`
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

	Horizontal  string `yaml:"horizontal"`
	Vertical    string `yaml:"vertical"`
	TopLeft     string `yaml:"top_left"`
	TopRight    string `yaml:"top_right"`
	BottomLeft  string `yaml:"bottom_left"`
	BottomRight string `yaml:"bottom_right"`
}

// Default returns the built-in theme, which suits light and dark terminals.
func Default() Theme {
	theme, err := parse(defaultTheme)
	if err != nil {
		panic("the built-in theme is damaged: " + err.Error())
	}
	return theme
}

func parse(data []byte) (Theme, error) {
	var file struct {
		Format int `yaml:"format"`
		Theme  `yaml:",inline"`
	}
	if err := yaml.Unmarshal(data, &file); err != nil {
		return Theme{}, err
	}
	if file.Format < 1 || file.Format > format {
		return Theme{}, fmt.Errorf("the theme has format %d, and this k3deck reads format %d", file.Format, format)
	}
	return file.Theme, nil
}
