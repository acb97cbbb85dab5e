package themes

// Settings are the user's standing choices. The zero value leaves all to the terminal.
type Settings struct {
	// Theme is the name of a theme, or empty.
	Theme string
	// Glyphs is "unicode" or "ascii". Any other value follows the locale.
	Glyphs string
	// Colors is "none", "16", "256" or "truecolor". Any other value follows TERM and COLORTERM.
	Colors string
}

// Settings reads settings.yaml, if there is one. ignored has a line for each
// unknown field. With an error, it returns the zero value.
func (dir Folder) Settings() (settings Settings, ignored []string, err error) {
	f := file{path: dir.find("settings")}
	if f.path == "" {
		return Settings{}, nil, nil
	}
	data, err := readFile(f.path)
	if err != nil {
		return Settings{}, nil, err
	}
	root, err := f.open(data)
	if err != nil || root == nil {
		return Settings{}, nil, err
	}
	if err := f.read("", root, fields{
		"format": alreadyRead,
		"theme":  f.text(&settings.Theme, oneOf(dir.Names()...)),
		"glyphs": f.text(&settings.Glyphs, oneOf("auto", "unicode", "ascii")),
		"colors": f.text(&settings.Colors, oneOf("auto", "none", "16", "256", "truecolor")),
	}); err != nil {
		return Settings{}, nil, err
	}
	return settings, f.ignored, nil
}
