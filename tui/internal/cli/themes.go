package cli

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k3deck/k3deck/ops/report"
	"github.com/k3deck/k3deck/themes"
	"github.com/k3deck/k3deck/tui/internal/widget"
)

// chooseLook applies the settings and the theme. One that is bad stops no command: it is left out, with a warning.
func (c *cli) chooseLook() {
	folder := themes.UserFolder(os.Getenv)
	settings, _, err := folder.Settings()
	if err != nil {
		c.lookProblems = append(c.lookProblems, err.Error()+"\nThe default settings are in use.")
	}
	name, source := settings.Theme, ""
	if c.flags.theme != "" {
		name, source = c.flags.theme, "--theme: "
	} else if fromEnvironment := os.Getenv("K3DECK_THEME"); fromEnvironment != "" {
		name, source = fromEnvironment, "K3DECK_THEME: "
	}
	theme, _, err := folder.Theme(cmp.Or(name, "default"), c.out.Theme)
	if err != nil {
		c.lookProblems = append(c.lookProblems, source+err.Error()+"\nThe default theme is in use.")
	}
	for _, to := range []*output{c.out, c.err} {
		to.Look = widget.ChosenLook(theme, settings, to.isTerminal, os.Getenv)
	}
	for _, problem := range c.lookProblems {
		c.warn(problem)
	}
}

func (c *cli) warn(text string) {
	c.err.print(c.err.Warning("warning:") + " " + widget.Printable(text))
}

type listedTheme struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	File        string `json:"file,omitempty"`
	InUse       bool   `json:"in_use"`
	Error       string `json:"error,omitempty"`
}

func (c *cli) themesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "themes",
		Short: "List the themes with a sample of each, and check your own",
		Long: `List the themes with a sample of each, and check your own and your settings.
They are themes/NAME.yaml and settings.yaml in ~/.config/k3deck, or below XDG_CONFIG_HOME.`,
		Example: "  k3deck themes\n  k3deck themes -o json",
		Args:    atMost(0),
		RunE:    func(*cobra.Command, []string) error { return c.listThemes() },
	}
}

func (c *cli) listThemes() error {
	folder := themes.UserFolder(os.Getenv)
	settings, warnings, _ := folder.Settings() // chooseLook has given the error
	var listed []listedTheme
	var lines []string
	for _, name := range folder.Names() {
		theme, ignored, err := folder.Theme(name, themes.Default())
		entry := listedTheme{Name: name, Description: theme.Description, File: theme.File, InUse: name == c.out.Theme.Name}
		look := widget.ChosenLook(theme, settings, c.out.isTerminal, os.Getenv)
		sample := themeSample(look)
		if warnings = append(warnings, ignored...); err != nil {
			entry = listedTheme{Name: name, Error: err.Error()}
			sample = c.out.Severity(report.Error) + " " + widget.Printable(entry.Error)
		}
		mark := "  "
		if entry.InUse {
			mark = c.out.Glyphs.Mark + " "
		}
		listed = append(listed, entry)
		lines = append(lines, mark+c.out.Join(c.out.Strong(widget.Printable(name)), widget.OneLine(widget.Printable(entry.Description))), "    "+sample)
	}
	if c.flags.json() {
		c.out.json(listed)
	} else {
		c.out.print(append(lines, "", "Choose one with --theme NAME, with K3DECK_THEME, or by `theme: NAME` in", widget.Printable(string(folder))+"/settings.yaml")...)
	}
	for _, warning := range warnings {
		c.warn(warning)
	}
	if len(warnings)+len(c.lookProblems) > 0 || slices.ContainsFunc(listed, func(t listedTheme) bool { return t.Error != "" }) {
		return needsAttention
	}
	return nil
}

func themeSample(look widget.Look) string {
	sample := look.Health(report.HealthOK) + "  " + look.Severity(report.Warning) + "  " + look.State(report.Failed) + "  " +
		look.State(report.Running) + "  " + look.State(report.Pending)
	switch banner := look.Theme.Banner; {
	case banner == "":
		return sample
	case look.HasColor():
		return sample + "  " + look.Banner(" "+banner+" ")
	default:
		return sample + "  " + banner
	}
}
