package screen

// Command is one line of the palette.
type Command struct {
	Name, About string
	// Key is the shorter way, if there is one.
	Key string
	Run func() Next
}

// Commander is a first screen that offers the palette more than its keys.
// The screens in front of it are closed before one of its commands runs.
type Commander interface{ Commands() []Command }

// Copier is a screen with something for the clipboard.
type Copier interface {
	// Selection is the selected row or the whole text, or nil. Colours are removed from it.
	Selection() []string
}
