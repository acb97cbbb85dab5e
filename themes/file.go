package themes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"gopkg.in/yaml.v3"
)

const (
	// format is the newest version of theme and settings files that this code can read.
	format      = 1
	largestFile = 64 << 10
)

// file is a theme or settings file that is being read.
type file struct {
	path string
	// ignored names the unknown fields. They are no error, as a later k3deck may know them.
	ignored []string
}

// fields says how to read each field of a mapping.
type fields map[string]func(name string, value *yaml.Node) error

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > largestFile) {
		return nil, fmt.Errorf("%s: it is not a plain file of at most %d KB; replace or remove it", path, largestFile>>10)
	}
	data, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w; make it readable, or remove it", path, failure.Err)
	}
	return data, err
}

func (f *file) errorAt(node *yaml.Node, message string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.path, node.Line, fmt.Sprintf(message, args...))
}

var yamlError = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)

func (f *file) syntaxError(err error) error {
	line, cause := "", err.Error()
	if match := yamlError.FindStringSubmatch(cause); match != nil {
		line, cause = match[1], match[2]
	}
	// The parser gives no number for the first line.
	return fmt.Errorf("%s:%s: %s; mend the YAML there: UTF-8, indented by spaces, each key once", f.path, cmp.Or(line, "1"), cause)
}

// open returns the file's mapping, once its format is known to be readable. A file with only comments gives nil.
func (f *file) open(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, nil
		case errors.Is(err, io.EOF):
			return root, f.checkFormat(root)
		case err != nil:
			return nil, f.syntaxError(err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, f.errorAt(&document, "a second document begins here; remove the ---")
		default:
			root = document.Content[0]
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (f *file) checkFormat(root *yaml.Node) error {
	values, err := f.mapping("the file", root)
	switch version, found := values["format"]; {
	case err != nil:
		return err
	case !found:
		return f.errorAt(root, "the file does not give its format; add the line `format: %d`", format)
	case version.Value != fmt.Sprint(format):
		return f.errorAt(&version, "the file has format %q, and this k3deck reads format %d; upgrade k3deck, or write `format: %[2]d`", version.Value, format)
	}
	return nil
}

func (f *file) mapping(name string, node *yaml.Node) (values map[string]yaml.Node, err error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, f.errorAt(node, "%s is not a mapping; write one `key: value` a line", name)
	}
	if err := node.Decode(&values); err != nil {
		return nil, f.syntaxError(err)
	}
	for key, value := range values {
		if value.Alias != nil {
			values[key] = *value.Alias
		}
	}
	return values, nil
}

// read goes through a mapping in the order of its lines. section is empty for the file's own.
func (f *file) read(section string, node *yaml.Node, known fields) error {
	values, err := f.mapping(section, node)
	if err != nil {
		return err
	}
	byLine := func(a, b string) int { return cmp.Or(values[a].Line-values[b].Line, cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(values), byLine) {
		name, value := strings.TrimPrefix(section+"."+key, "."), values[key]
		if read := known[key]; read == nil {
			f.ignored = append(f.ignored, f.errorAt(&value, "%q is unknown, and is ignored%s", name, suggest(key, slices.Sorted(maps.Keys(known)))).Error())
		} else if err := read(name, &value); err != nil {
			return err
		}
	}
	return nil
}

// text reads a value of one line. check returns what is wrong with it and the fix, or "".
func (f *file) text(into *string, check func(string) string) func(string, *yaml.Node) error {
	return func(name string, node *yaml.Node) error {
		switch problem := check(node.Value); {
		case node.Kind != yaml.ScalarNode:
			return f.errorAt(node, "%s is a list or a mapping; give one value", name)
		case isNull(node):
			return f.errorAt(node, "%s has no value; give one, in quotes if it begins with # or ~, or remove the line", name)
		case problem != "":
			return f.errorAt(node, "%s is %.40q, %s", name, node.Value, problem)
		}
		*into = node.Value
		return nil
	}
}

// alreadyRead is for a field that was needed before the others.
func alreadyRead(string, *yaml.Node) error { return nil }

func oneOf(choices ...string) func(string) string {
	return func(value string) string {
		if slices.Contains(choices, value) {
			return ""
		}
		return "which is unknown; use one of " + strings.Join(choices, ", ") + suggest(value, choices)
	}
}

func suggest(typed string, known []string) string {
	nearest, distance := "", 3
	for _, name := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), name); d < distance {
			nearest, distance = "; did you mean "+name+"?", d
		}
	}
	return nearest
}
