package remote

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Facts is what a script printed: "KEY VALUE" lines from the prelude's `say`,
// and files from its `show`.
type Facts struct {
	values map[string][]string
	// Files maps a path to its text. The last line always has its line end.
	Files map[string]string
}

// ParseFacts reads a script's output.
func ParseFacts(output string) Facts {
	facts := Facts{values: map[string][]string{}, Files: map[string]string{}}
	files := map[string]*strings.Builder{}
	var file *strings.Builder
	for line := range strings.Lines(output) {
		if text, ok := strings.CutPrefix(line, "|"); ok {
			if file != nil {
				file.WriteString(text)
			}
			continue
		}
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if key == "file" {
			file = &strings.Builder{}
			files[value] = file
		} else {
			facts.values[key] = append(facts.values[key], value)
		}
	}
	for path, text := range files {
		facts.Files[path] = text.String()
	}
	return facts
}

// All returns every value said for key.
func (f Facts) All(key string) []string { return f.values[key] }

// Has reports whether key was said at all.
func (f Facts) Has(key string) bool { return len(f.values[key]) > 0 }

// Get returns the first value said for key, or "".
func (f Facts) Get(key string) string {
	if !f.Has(key) {
		return ""
	}
	return f.values[key][0]
}

// Int returns the first value said for key as a number, or 0.
func (f Facts) Int(key string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(f.Get(key)), 10, 64)
	return n
}

// Paths lists the files in order of name.
func (f Facts) Paths() []string { return slices.Sorted(maps.Keys(f.Files)) }

// Printer writes facts as the prelude does, for hosts that have no shell.
type Printer struct{ strings.Builder }

// Say prints one fact.
func (p *Printer) Say(key string, value any) { fmt.Fprintf(&p.Builder, "%s %v\n", key, value) }

// Show prints one file.
func (p *Printer) Show(path, text string) {
	p.Say("file", path)
	for line := range strings.Lines(text) {
		p.WriteString("|" + strings.TrimSuffix(line, "\n") + "\n")
	}
}
