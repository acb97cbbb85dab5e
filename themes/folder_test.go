package themes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func folderWith(t *testing.T, name, text string) Folder {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "themes"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Folder(dir)
}

func TestFormat1(t *testing.T) {
	dir := Folder("testdata/format-1")
	settings, ignored, err := dir.Settings()
	if settings != (Settings{Theme: "harbour", Glyphs: "ascii", Colors: "256"}) || ignored != nil || err != nil {
		t.Errorf("got %+v, %q, %v", settings, ignored, err)
	}
	want := builtInTheme(t, "dark")
	want.Name, want.File, want.Description, want.Banner = "harbour", "testdata/format-1/themes/harbour.yaml", "Dark, with a teal bar", "STAGING"
	want.Colors.Accent, want.Colors.Muted, want.Colors.Banner, want.Colors16.Accent = "#00afaf", "default", "cyan", "bright-cyan"
	want.Unicode.Cursor, want.ASCII.Healthy = "▶", "@"
	if theme, ignored, err := dir.Theme("harbour", Default()); theme != want || ignored != nil || err != nil {
		t.Errorf("got %+v, %q, %v\nwant %+v", theme, ignored, err, want)
	}
}

func TestABadThemeGivesItsPlaceAndTheBase(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        ":1: the theme is empty; begin",
		"- a":                                     ":1: the file is not a mapping",
		"\nbanner: X":                             ":2: the file does not give its format; add",
		"format: 2\ncolors: [new]":                `:1: the file has format "2", and this k3deck reads format 1; upgrade`,
		"format: 1\ncolors:\n\tgood: red":         ":3: found character that cannot start any token; mend",
		"format: 1\nbanner: A\nbanner: B":         `:3: mapping key "banner" already defined at line 2`,
		"format: 1\n---\nbanner: A":               ":2: a second document",
		"format: 1\nextends: drak":                "did you mean dark?",
		"format: 1\ncolors: red":                  ":2: colors is not a mapping",
		"format: 1\ncolors:\n  good: #00ff00":     ":3: colors.good has no value; give one, in quotes",
		"format: 1\ncolors:\n  good: [0, 255, 0]": ":3: colors.good is a list",
		"format: 1\ncolors: {bad: '#f00'}":        `:2: colors.bad is "#f00", which is no colour; write`,
		"format: 1\ncolors16: {bad: '#ff0000'}":   "use one of black, red",
		"format: 1\nunicode: {done: ✅}":           "not one cell wide",
		"format: 1\nunicode: {done: \"\\e[2Jx\"}": `"\x1b[2Jx", which is not one cell wide`,
		"format: 1\nascii: {done: ✓}":             "not one ASCII character",
		"format: 1\nbanner: \"a\\nb\"":            "does not fit the top line",
		strings.Repeat("#", largestFile+1):        "at most 64 KB",
	} {
		dir := folderWith(t, "themes/mine.yml", text)
		theme, _, err := dir.Theme("mine", Default())
		if theme != Default() || err == nil || !strings.HasPrefix(err.Error(), string(dir)+"/themes/mine.yml:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q gave %v, want %s", text, err, want)
		}
	}
}

func TestBadSettingsCountForNothing(t *testing.T) {
	for text, want := range map[string]string{
		"format: 1\nglyphs: ascii\ntheme: ligth": `settings.yaml:3: theme is "ligth", which is unknown; use one of default, `,
		"format: 1\nglyphs: true":                "settings.yaml:2: glyphs is \"true\", which is unknown; use one of auto, unicode, ascii",
		"format: 1\ncolors: 88":                  "settings.yaml:2: colors",
	} {
		if settings, _, err := folderWith(t, "settings.yaml", text).Settings(); settings != (Settings{}) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %+v, %v", text, settings, err)
		}
	}
}

func TestUnknownFieldsAreNamedAndIgnored(t *testing.T) {
	dir := folderWith(t, "themes/dark.yaml", "\ufeffformat: 1\r\nextends: dark\r\ncolors:\r\n  acent: &c red\r\n  good: *c\r\n---\r\n")
	theme, ignored, err := dir.Theme("dark", Default())
	want := []string{theme.File + `:4: "colors.acent" is unknown, and is ignored; did you mean accent?`}
	if err != nil || !slices.Equal(ignored, want) || theme.Colors.Good != "red" || theme.Colors.Accent != builtInTheme(t, "dark").Colors.Accent {
		t.Errorf("got %+v, %q, %v", theme.Colors, ignored, err)
	}
}

func TestANameIsNoPath(t *testing.T) {
	if _, _, err := Folder("testdata/format-1").Theme("../settings", Default()); err == nil || !strings.Contains(err.Error(), "which is unknown") {
		t.Errorf("got %v", err)
	}
}

func TestUserFolder(t *testing.T) {
	for env, want := range map[[2]string]Folder{{"/x", "/h"}: "/x/k3deck", {"relative", "/h"}: "/h/.config/k3deck", {}: ""} {
		values := map[string]string{"XDG_CONFIG_HOME": env[0], "HOME": env[1]}
		if got := UserFolder(func(name string) string { return values[name] }); got != want {
			t.Errorf("%q gave %q", env, got)
		}
	}
}
