package ansible

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory/internal/jinja"
)

// omitText is the value of omit inside a template, and omitted is what it becomes.
const omitText = "\x00omit\x00"

var omitted = &yaml.Node{Kind: yaml.ScalarNode}

// spend bounds templates that double each other's size.
func (f *frame) spend(depth int) error {
	if f.values++; f.values > maxTemplateValues || depth > maxNesting {
		return &Error{Fix: "check for a value that holds itself", Cause: jinja.ErrLimit,
			Message: fmt.Sprintf("is a template that works through more than %d values or %d levels", maxTemplateValues, maxNesting)}
	}
	return nil
}

// read evaluates a value on behalf of the template.
func (f *frame) read(s Scope, d Data, depth int) (Data, error) {
	if err := f.spend(depth); err != nil {
		return d, err
	}
	d, err := f.evaluate(s, d)
	f.secret = f.secret || d.secret
	return d, err
}

// noteName marks the result as secret if the name of a value that went into it is.
func (f *frame) noteName(name string, d Data) {
	f.secret = f.secret || (d.IsMap() || d.IsList() || d.isMaskable()) && namesSecret(name)
}

// copyNode evaluates d and all that it holds.
func (f *frame) copyNode(s Scope, d Data, depth int) (*yaml.Node, error) {
	d, err := f.read(s, d, depth)
	if err != nil || !d.IsList() && !d.IsMap() {
		return d.node, err
	}
	node := &yaml.Node{Kind: d.node.Kind}
	for _, item := range d.Items() {
		child, err := f.copyNode(s, item, depth+1)
		if err != nil {
			return nil, err
		}
		appendItem(node, child)
	}
	for _, entry := range d.Entries() {
		child, err := f.copyNode(s, entry.Value, depth+1)
		if err != nil {
			return nil, err
		}
		appendEntry(node, entry.Key, child)
	}
	return node, nil
}

func appendItem(list, item *yaml.Node) {
	if item != omitted {
		list.Content = append(list.Content, item)
	}
}

func appendEntry(mapping *yaml.Node, key string, value *yaml.Node) {
	if value != omitted {
		mapping.Content = append(mapping.Content, textNode(key), value)
	}
}

// toJinja hands a value to a template. A mapping stays lazy, so that one of
// its entries may use another, or be broken and unused.
func (f *frame) toJinja(s Scope, name string, d Data) (any, error) {
	d, err := f.read(s, d, 0)
	if err != nil {
		return nil, traced(err, name)
	}
	f.noteName(name, d)
	switch {
	case d.node == omitted:
		return omitText, nil
	case d.IsMap():
		return &lazyMapping{frame: f, scope: s, entries: d.Entries()}, nil
	case d.IsList():
		items := d.Items()
		list := make([]any, len(items))
		for i, item := range items {
			if list[i], err = f.toJinja(s, name, item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	value, err := d.Scalar()
	switch scalar := value.(type) {
	case int:
		return int64(scalar), nil
	case float64:
		if f.typed == nil {
			f.typed = map[float64]*yaml.Node{}
		}
		f.typed[scalar] = d.node
	case string:
		if f.texts == nil {
			f.texts = map[*yaml.Node]bool{}
		}
		f.texts[d.node] = true
	}
	return value, traced(err, name)
}

type lazyMapping struct {
	frame   *frame
	scope   Scope
	entries []Entry
	byKey   map[string]Data
}

func (m *lazyMapping) Get(key string) (any, bool, error) {
	if m.byKey == nil {
		m.byKey = make(map[string]Data, len(m.entries))
		for _, entry := range m.entries {
			m.byKey[entry.Key] = entry.Value
		}
	}
	data, found := m.byKey[key]
	if !found {
		return nil, false, nil
	}
	value, err := m.frame.toJinja(m.scope, key, data)
	return value, true, err
}

func (m *lazyMapping) Keys() ([]string, error) {
	keys := make([]string, len(m.entries))
	for i, entry := range m.entries {
		keys[i] = entry.Key
	}
	return keys, nil
}

// toNode takes a template's result.
func (f *frame) toNode(value any, depth int) (*yaml.Node, error) {
	if err := f.spend(depth); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case nil:
		return plainNode(""), nil
	case bool, int64:
		return plainNode(fmt.Sprint(value)), nil
	case float64:
		if typed := f.typed[value]; typed != nil {
			return typed, nil
		}
		return taggedNode("!!float", formatFloat(value)), nil
	case string:
		if value == omitText {
			return omitted, nil
		}
		if strings.Contains(value, omitText) {
			return nil, Position{}.Errorf("use default('') there", "is a template that puts omit inside a text")
		}
		return textNode(value), nil
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			child, err := f.toNode(item, depth+1)
			if err != nil {
				return nil, err
			}
			appendItem(node, child)
		}
		return node, nil
	case jinja.Mapping:
		return f.mappingToNode(value, depth)
	}
	return nil, Position{}.Errorf("end it with | list or | string", "is a template whose result is not plain data")
}

func (f *frame) mappingToNode(mapping jinja.Mapping, depth int) (*yaml.Node, error) {
	keys, err := mapping.Keys()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range keys {
		value, _, err := mapping.Get(key)
		if err != nil {
			return nil, err
		}
		child, err := f.toNode(value, depth+1)
		if err != nil {
			return nil, err
		}
		appendEntry(node, key, child)
	}
	return node, nil
}

// formatFloat writes a number as Python does.
func formatFloat(number float64) string {
	if size := math.Abs(number); number != 0 && !(size >= 1e-4 && size < 1e16) {
		return strconv.FormatFloat(number, 'e', -1, 64)
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// fromGo converts a fact to the types of templates.
func fromGo(value any) any {
	switch value := value.(type) {
	case int:
		return int64(value)
	case []string:
		return listFromGo(value)
	case []any:
		return listFromGo(value)
	case []map[string]any:
		return listFromGo(value)
	case map[string]string:
		return dictFromGo(value)
	case map[string]any:
		return dictFromGo(value)
	}
	return value
}

func listFromGo[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = fromGo(item)
	}
	return list
}

func dictFromGo[T any](mapping map[string]T) *jinja.Dict {
	dict := jinja.NewDict()
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		dict.Set(key, fromGo(mapping[key]))
	}
	return dict
}
