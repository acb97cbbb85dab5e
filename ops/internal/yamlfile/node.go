package yamlfile

import (
	"iter"
	"math"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory"
)

// Node is a place in a file, which may hold no value yet. The zero Node is
// absent and belongs to no file; every method works on it.
type Node struct {
	file    *File
	parent  *Node      // nil for a document
	step    any        // a key (string), or the index (int) of an item or a document
	key     *yaml.Node // nil unless it is a mapping's value
	written *yaml.Node // may be an alias; nil if absent
	merged  bool       // the parent has it through a merge key
}

// Get follows keys, through aliases and merge keys. An absent Node remembers
// its path, so that it can be set.
func (n Node) Get(keys ...string) Node {
	for _, key := range keys {
		n = n.child(key)
	}
	return n
}

func (n Node) child(step any) Node {
	child := Node{file: n.file, parent: &n, step: step}
	if index, ok := step.(int); ok && n.IsList() && index < len(n.value().Content) {
		child.written = n.value().Content[index]
	}
	if name, ok := step.(string); ok && n.IsMap() {
		visitMembers(n.value(), false, func(key, value *yaml.Node, merged bool) {
			if child.written == nil && resolve(key).Value == name {
				child.key, child.written, child.merged = key, value, merged
			}
		})
	}
	return child
}

// Exists reports whether the value is present and not null.
func (n Node) Exists() bool { return n.written != nil && n.value().Tag != "!!null" }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.is(yaml.MappingNode) }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.is(yaml.SequenceNode) }

func (n Node) is(kind yaml.Kind) bool { return n.Exists() && n.value().Kind == kind }

// Text returns a scalar as it was typed, without its quotes. It is "" for
// anything else, null included.
func (n Node) Text() string {
	if !n.is(yaml.ScalarNode) {
		return ""
	}
	return n.value().Value
}

// Items returns a list's items.
func (n Node) Items() []Node {
	if !n.IsList() {
		return nil
	}
	items := make([]Node, len(n.value().Content))
	for i, item := range n.value().Content {
		items[i] = Node{file: n.file, parent: &n, step: i, written: item}
	}
	return items
}

// Keys returns a mapping's own keys in their order, and then the merged ones.
func (n Node) Keys() []string {
	var keys []string
	for _, member := range n.members() {
		keys = append(keys, resolve(member.key).Value)
	}
	return keys
}

func (n Node) members() []Node {
	if !n.IsMap() {
		return nil
	}
	var members []Node
	seen := map[string]bool{}
	visitMembers(n.value(), false, func(key, value *yaml.Node, merged bool) {
		if name := resolve(key).Value; !seen[name] {
			seen[name] = true
			members = append(members, Node{file: n.file, parent: &n, step: name, key: key, written: value, merged: merged})
		}
	})
	return members
}

// Any returns the value as Kubernetes reads it: nil, bool (yes is true), int64,
// float64, string, []any or map[string]any. Keys, dates and unknown tags stay text.
func (n Node) Any() any {
	switch {
	case !n.Exists():
		return nil
	case n.IsMap():
		data := map[string]any{}
		for _, member := range n.members() {
			data[resolve(member.key).Value] = member.Any()
		}
		return data
	case n.IsList():
		data := []any{}
		for _, item := range n.Items() {
			data = append(data, item.Any())
		}
		return data
	}
	return scalarValue(n.value())
}

var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true, "true": true, "True": true, "TRUE": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false, "false": false, "False": false, "FALSE": false,
}

func scalarValue(n *yaml.Node) any {
	if truth, ok := booleans[n.Value]; ok && (n.Style == 0 || n.Tag == "!!bool") {
		return truth
	}
	var whole int64
	if n.Tag == "!!int" && n.Decode(&whole) == nil {
		return whole
	}
	// JSON has no .inf or .nan, so they stay text.
	var number float64
	if (n.Tag == "!!int" || n.Tag == "!!float") && n.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
		if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return int64(number) // as 1.0 becomes on its way through JSON
		}
		return number
	}
	return n.Value
}

// Position returns the line of a scalar, and that of the key for anything
// else. An absent Node has the position of its nearest parent.
func (n Node) Position() inventory.Position {
	switch {
	case n.file == nil:
		return inventory.Position{}
	case n.written == nil:
		return n.parent.Position()
	case n.key != nil && !n.is(yaml.ScalarNode):
		return inventory.Position{File: n.file.Name, Line: n.key.Line}
	}
	return inventory.Position{File: n.file.Name, Line: n.written.Line}
}

// File returns the node's file, or nil for the zero Node.
func (n Node) File() *File { return n.file }

func (n Node) value() *yaml.Node { return resolve(n.written) }

// lineage returns the nodes from the document down to n.
func (n Node) lineage() []Node {
	if n.parent == nil {
		return []Node{n}
	}
	return append(n.parent.lineage(), n)
}

// path returns the steps to n, of which the first is the document's index.
func (n Node) path() []any {
	var path []any
	for _, ancestor := range n.lineage() {
		path = append(path, ancestor.step)
	}
	return path
}

func (f *File) follow(path []any) Node {
	n := f.document(path[0].(int))
	for _, step := range path[1:] {
		n = n.child(step)
	}
	return n
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isFlow(n *yaml.Node) bool  { return n.Style&yaml.FlowStyle != 0 }
func isMerge(n *yaml.Node) bool { return n.Tag == "!!merge" }

func pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// visitMembers visits own and merged keys. Of two with one name, the first counts.
func visitMembers(mapping *yaml.Node, merged bool, visit func(key, value *yaml.Node, merged bool)) {
	var merges []*yaml.Node
	for key, value := range pairs(mapping) {
		if isMerge(key) {
			merges = append(merges, value)
		} else {
			visit(key, value, merged)
		}
	}
	for _, value := range slices.Backward(merges) {
		for _, source := range mergeSources(value) {
			visitMembers(source, true, visit)
		}
	}
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if value = resolve(value); value.Kind != yaml.SequenceNode {
		return []*yaml.Node{value}
	}
	var sources []*yaml.Node
	for _, item := range value.Content {
		sources = append(sources, resolve(item))
	}
	return sources
}
