package themes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"gopkg.in/yaml.v3"
)

const widestBanner = 16

// Folder holds a user's settings.yaml, and themes/NAME.yaml. The empty one has only what is built in.
type Folder string

// UserFolder is k3deck's folder below XDG_CONFIG_HOME, or below ~/.config.
func UserFolder(getenv func(string) string) Folder {
	if dir := getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return Folder(filepath.Join(dir, "k3deck"))
	}
	if home := getenv("HOME"); home != "" {
		return Folder(filepath.Join(home, ".config", "k3deck"))
	}
	return ""
}

// find returns the path of the user's YAML file of this name, or "".
func (dir Folder) find(name string) string {
	for _, extension := range []string{".yaml", ".yml"} {
		path := filepath.Join(string(dir), name+extension)
		if _, err := os.Lstat(path); dir != "" && err == nil {
			return path
		}
	}
	return ""
}

// Names lists the themes, built in and the user's, with the default first.
func (dir Folder) Names() []string {
	entries, _ := builtIn.ReadDir(".")
	if dir != "" {
		own, _ := os.ReadDir(filepath.Join(string(dir), "themes")) // most users have none
		entries = append(entries, own...)
	}
	var names []string
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), extension)
		if (extension == ".yaml" || extension == ".yml") && name != "default" && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return append([]string{"default"}, slices.Compact(names)...)
}

// Theme reads a theme, and takes from base whatever it leaves out. A user's theme hides a built-in
// one of the same name. ignored has a line for each unknown field. With an error, it returns base.
func (dir Folder) Theme(name string, base Theme) (theme Theme, ignored []string, err error) {
	if problem := oneOf(dir.Names()...)(name); problem != "" {
		return base, nil, fmt.Errorf("the theme is %.40q, %s", name, problem)
	}
	own := dir.find(filepath.Join("themes", name))
	f := file{path: own}
	var data []byte
	if own != "" {
		data, err = readFile(own)
	} else {
		f.path = name + ".yaml"
		data, err = fs.ReadFile(builtIn, f.path)
	}
	if theme = base; err == nil {
		err = f.theme(data, &theme)
	}
	if err != nil {
		return base, nil, err
	}
	theme.Name, theme.File = name, own
	return theme, f.ignored, nil
}

func (f *file) theme(data []byte, theme *Theme) error {
	root, err := f.open(data)
	if err != nil {
		return err
	}
	if root == nil {
		return errors.New(f.path + ":1: the theme is empty; begin it with the line `format: 1`")
	}
	values, _ := f.mapping("", root) // open has read it
	if node, ok := values["extends"]; ok {
		var parent string
		if err := f.text(&parent, oneOf(Folder("").Names()...))("extends", &node); err != nil {
			return err
		}
		if *theme, _, err = Folder("").Theme(parent, *theme); err != nil {
			return err
		}
	}
	theme.Description = ""
	return f.read("", root, fields{
		"format": alreadyRead, "extends": alreadyRead, "name": alreadyRead,
		"description": f.text(&theme.Description, func(string) string { return "" }),
		"banner":      f.text(&theme.Banner, checkBanner),
		"colors":      f.section(&theme.Colors, checkColor),
		"colors16":    f.section(&theme.Colors16, oneOf(append(ColorNames(), "default")...)),
		"unicode":     f.section(&theme.Unicode, checkGlyph),
		"ascii":       f.section(&theme.ASCII, checkASCIIGlyph),
	})
}

// section reads a mapping into a struct of strings, by their yaml tags.
func (f *file) section(into any, check func(string) string) func(string, *yaml.Node) error {
	known := fields{}
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		known[field.Tag.Get("yaml")] = f.text(value.Addr().Interface().(*string), check)
	}
	return func(name string, node *yaml.Node) error { return f.read(name, node, known) }
}

var hexColor = regexp.MustCompile(`^#[0-9a-fA-F]{6}$`)

func checkColor(value string) string {
	if hexColor.MatchString(value) || value == "default" || slices.Contains(ColorNames(), value) {
		return ""
	}
	return `which is no colour; write "#rrggbb" in quotes, default, or a name such as red or bright-blue`
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

func checkBanner(value string) string {
	if ansi.StringWidth(value) > widestBanner || strings.ContainsFunc(value, unprintable) {
		return fmt.Sprintf("which does not fit the top line; give one line of at most %d cells", widestBanner)
	}
	return ""
}

func checkGlyph(value string) string {
	if ansi.StringWidth(value) != 1 || strings.ContainsFunc(value, unprintable) {
		return "which is not one cell wide; give one narrow character, and no emoji"
	}
	return ""
}

func checkASCIIGlyph(value string) string {
	if len(value) != 1 || checkGlyph(value) != "" {
		return "which is not one ASCII character; give one, and put any other under unicode"
	}
	return ""
}
