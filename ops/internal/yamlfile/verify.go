package yamlfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"
)

// verify checks that the edited file's data is the old data with just these edits.
func verify(old, edited *File, sets []Edit) error {
	want := old.data()
	for _, set := range sets {
		if !set.target.holds(set.text) {
			want = put(want, set.target.path(), set.text)
		}
	}
	got := edited.data()
	if reflect.DeepEqual(want, got) {
		return nil
	}
	other := old.follow(difference(want, got))
	for _, set := range sets {
		changed, user := set.target.nearest(), other.nearest()
		if !changed.samePlace(user) && uses(user.value(), changed.value()) {
			cause := fmt.Sprintf("is shared through an anchor, so %s on line %d would change too", other.name(), other.useLine())
			return set.target.refuse(fault{cause, "change it by hand, or write the value out in place of the alias"})
		}
	}
	return sets[0].target.refuse(unsafeEdit)
}

// nearest returns n, or if it is absent the nearest parent that is not.
func (n Node) nearest() Node {
	for n.written == nil {
		n = *n.parent
	}
	return n
}

// uses reports whether a value is the other, or merges it.
func uses(value, other *yaml.Node) bool {
	if value.Kind == yaml.MappingNode {
		for key, merged := range pairs(value) {
			if isMerge(key) && slices.ContainsFunc(mergeSources(merged), func(source *yaml.Node) bool { return uses(source, other) }) {
				return true
			}
		}
	}
	return value == other
}

// useLine is the line of the first alias or merge key on the way to n, or else n's own.
func (n Node) useLine() int {
	for _, ancestor := range n.lineage() {
		if ancestor.merged {
			return ancestor.parent.Position().Line
		}
		if ancestor.written != ancestor.value() {
			return ancestor.written.Line
		}
	}
	return n.Position().Line
}

func (f *File) data() any {
	documents := make([]any, len(f.roots))
	for i := range documents {
		documents[i] = f.document(i).Any()
	}
	return documents
}

// put sets a value in plain data, and makes what is missing on the way.
func put(data any, path []any, text string) any {
	if len(path) == 0 {
		return text
	}
	if index, ok := path[0].(int); ok {
		list, _ := data.([]any)
		for len(list) <= index {
			list = append(list, nil)
		}
		list[index] = put(list[index], path[1:], text)
		return list
	}
	mapping, ok := data.(map[string]any)
	if !ok {
		mapping = map[string]any{}
	}
	key := path[0].(string)
	mapping[key] = put(mapping[key], path[1:], text)
	return mapping
}

// difference returns the path to the first place where unequal data differs.
func difference(want, got any) []any {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(got)) {
			if !reflect.DeepEqual(want[key], got[key]) {
				return append([]any{key}, difference(want[key], got[key])...)
			}
		}
	case []any:
		got, _ := got.([]any)
		for i := range min(len(want), len(got)) {
			if !reflect.DeepEqual(want[i], got[i]) {
				return append([]any{i}, difference(want[i], got[i])...)
			}
		}
	}
	return nil
}
