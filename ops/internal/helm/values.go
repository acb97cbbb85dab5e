package helm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/localfile"
)

// Values is a tree of Helm values. Its methods take paths such as "ipam.mode", and change nothing in place.
type Values map[string]any

// Get returns nil for what is not set.
func (v Values) Get(path string) any {
	var at any = map[string]any(v)
	for key := range strings.SplitSeq(path, ".") {
		table, _ := at.(map[string]any)
		at = table[key]
	}
	return at
}

// Has also holds for a value that is null.
func (v Values) Has(path string) bool {
	table := v
	if i := strings.LastIndex(path, "."); i >= 0 {
		inner, _ := v.Get(path[:i]).(map[string]any)
		table, path = inner, path[i+1:]
	}
	_, has := table[path]
	return has
}

// Text is Get as text.
func (v Values) Text(path string) string {
	if value := v.Get(path); value != nil {
		return fmt.Sprint(whole(value))
	}
	return ""
}

// With sets one value.
func (v Values) With(path string, value any) Values {
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		value = map[string]any{key: value}
	}
	return v.Merge(value.(map[string]any))
}

// Merge lays other over v as Helm does: mappings merge, and all else replaces.
func (v Values) Merge(other Values) Values { return loader.MergeMaps(v, other) }

// Keep returns the leaves whose paths pass. A list is one leaf.
func (v Values) Keep(pass func(path string) bool) Values {
	kept := Values{}
	for key, value := range v {
		if table, ok := value.(map[string]any); ok && len(table) > 0 {
			if inner := Values(table).Keep(func(path string) bool { return pass(key + "." + path) }); len(inner) > 0 {
				kept[key] = map[string]any(inner)
			}
		} else if pass(key) {
			kept[key] = value
		}
	}
	return kept
}

// Paths lists the leaves, sorted.
func (v Values) Paths() (paths []string) {
	v.Keep(func(path string) bool {
		paths = append(paths, path)
		return false
	})
	slices.Sort(paths)
	return paths
}

// Equal compares as Helm stores: in JSON, where 1 and 1.0 are the same.
func (v Values) Equal(other Values) bool {
	ours, _ := json.Marshal(v)
	theirs, _ := json.Marshal(other)
	return len(v)+len(other) == 0 || bytes.Equal(ours, theirs)
}

// mapLeaves copies a tree.
func mapLeaves(value any, convert func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		table := make(map[string]any, len(value))
		for key, inner := range value {
			table[key] = mapLeaves(inner, convert)
		}
		return table
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			list[i] = mapLeaves(inner, convert)
		}
		return list
	}
	return convert(value)
}

// copy is for Helm, whose templates may write to their values.
func (v Values) copy() map[string]any {
	return mapLeaves(map[string]any(v), func(leaf any) any { return leaf }).(map[string]any)
}

// decodeValues follows Helm's precedence: files in order, values, set, set_string.
func decodeValues(item inventory.Value, dir string) (Values, error) {
	files := []inventory.Value{item.Get("values_files")}
	if files[0].IsList() || !files[0].Defined() {
		files, _ = files[0].List()
	}
	values := Values{}
	for _, file := range files {
		name, err := file.Text()
		if err != nil {
			return nil, err
		}
		read, err := readValues(localfile.Resolve(name, dir))
		if err != nil {
			return nil, file.Errorf("", "%s: %s", name, err)
		}
		values = values.Merge(read)
	}
	inline, err := DecodeValues(item.Get("values"))
	values = values.Merge(inline).copy()
	return values, cmp.Or(err, set(values, item.Get("set"), strvals.ParseInto), set(values, item.Get("set_string"), strvals.ParseIntoString))
}

// DecodeValues reads a mapping, or its YAML as text.
func DecodeValues(variable inventory.Value) (Values, error) {
	value, err := variable.Any()
	if err != nil || value == nil {
		return Values{}, err
	}
	text, isText := value.(string)
	if !isText && !variable.IsMap() {
		return nil, variable.Errorf("write them as in a values.yaml", "values must be a mapping")
	}
	data := []byte(text)
	if !isText {
		data, err = json.Marshal(value) // and back, so that numbers get the type that Helm gives them
	}
	var values Values
	if err == nil {
		values, err = parseValues(data)
	}
	if err != nil {
		return nil, variable.Errorf("", "%s", err)
	}
	return values, nil
}

// A value is text, so what --set would read as its own syntax is escaped.
var setEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`)

var bareSeparator = regexp.MustCompile(`(^|[^\\])[=,]`)

func set(values Values, variable inventory.Value, parse func(string, map[string]any) error) error {
	entries, err := variable.Map()
	for _, e := range entries {
		var text string
		var setErr error
		switch {
		case e.Key == "" || bareSeparator.MatchString(e.Key):
			return e.Value.Errorf(`write one path as the key, with \ before a comma, dot or = that is part of a name`, "it is not a path")
		case e.Value.IsMap() || e.Value.IsList() || !e.Value.Defined():
			var value any
			value, err = e.Value.Any()
			data, _ := json.Marshal(value)
			setErr = strvals.ParseJSON(e.Key+"="+string(data), values)
		default:
			text, err = e.Value.Text()
			setErr = parse(e.Key+"="+setEscapes.Replace(text), values)
		}
		if err != nil {
			return err
		}
		if setErr != nil { // its message may quote the value
			return e.Value.Errorf("write a path such as a.b[0].c, which does not lead through a value that is set already", "it cannot be set")
		}
	}
	return err
}

// sortedKeys is for walks whose order shows.
func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }
