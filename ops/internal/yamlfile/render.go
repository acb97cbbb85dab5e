package yamlfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// otherTypes matches what some YAML 1.1 or 1.2 parser takes for a number, a
// date or a special key, though ours may not.
var otherTypes = regexp.MustCompile(`^(?:=|<<|[-+]?(?:0[box][0-9a-fA-F_]+|[0-9][0-9_]*(?::[0-5]?[0-9])*(?:\.[0-9_]*)?|\.[0-9_]+)(?:[eE][-+]?[0-9]+)?|\d{4}-\d\d?-\d\d?(?:(?:[Tt]| +)\d\d?:\d\d:\d\d.*)?)$`)

// renderString leaves text plain if every parser then reads that same string.
func renderString(text string, inFlow bool) string {
	_, isBoolean := booleans[text]
	if isBoolean || !isPrintable(text) || otherTypes.MatchString(text) || inFlow && strings.HasSuffix(text, ":") {
		return quote(text)
	}
	probe := text + ": " + text
	if inFlow {
		probe = "{" + probe + "}"
	}
	roots, err := parseDocuments(probe)
	if err != nil || len(roots) != 1 || len(roots[0].Content) != 2 {
		return quote(text)
	}
	for _, read := range roots[0].Content {
		if read.Tag != "!!str" || read.Value != text {
			return quote(text)
		}
	}
	return text
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// quote uses only the escapes that YAML and JSON share.
func quote(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"', r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case !unicode.IsPrint(r) && r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

func newline(indent int) string { return "\n" + strings.Repeat(" ", indent) }

// blockLayout is how a file indents, in columns.
type blockLayout struct {
	mapping int // from a key to the keys below it
	list    int // from a key to the dashes below it
	item    int // from a dash to its item
}

// blockLayout follows the first examples in n itself, or else as near to it as there are any.
func (n Node) blockLayout() blockLayout {
	f := n.file
	layout := blockLayout{list: -1}
	isBlock := func(n *yaml.Node) bool { return len(n.Content) > 0 && !isFlow(n) }
	var learn func(key, value *yaml.Node)
	learn = func(key, value *yaml.Node) {
		if !isBlock(value) {
			return
		}
		if value.Kind == yaml.MappingNode {
			if key != nil && layout.mapping <= 0 {
				layout.mapping = value.Content[0].Column - key.Column
			}
			for key, value := range pairs(value) {
				learn(key, value)
			}
			return
		}
		if key != nil && layout.list < 0 {
			layout.list = f.blockIndent(value) - (key.Column - 1)
			if first := value.Content[0]; !isEmpty(first) && !f.startsLine(f.start(first)) {
				layout.item = first.Column - 1 - f.blockIndent(value)
			}
		}
		for _, item := range value.Content {
			learn(nil, item)
		}
	}
	for near := &n; near != nil; near = near.parent {
		learn(near.key, near.written)
	}
	for _, root := range f.roots {
		learn(nil, root)
	}
	if layout.mapping <= 0 {
		layout.mapping = max(layout.list, 2)
	}
	if layout.list < 0 {
		layout.list = layout.mapping
	}
	layout.item = max(layout.item, 2)
	return layout
}

// member renders a key or an item that starts at column indent, down to the text.
func (l blockLayout) member(path []any, text string, indent int) string {
	key, isKey := path[0].(string)
	switch {
	case !isKey:
		return "-" + strings.Repeat(" ", l.item-1) + l.member(path[1:], text, indent+l.item)
	case len(path) == 1:
		return renderString(key, false) + ": " + renderString(text, false)
	}
	return renderString(key, false) + ":" + l.below(path[1:], text, indent)
}

// below renders a member on a new line, under a key at column indent.
func (l blockLayout) below(path []any, text string, indent int) string {
	if _, isKey := path[0].(string); isKey {
		indent += l.mapping
	} else {
		indent += l.list
	}
	return newline(indent) + l.member(path, text, indent)
}

// flowLayout is how a file writes inside brackets.
type flowLayout struct {
	quoted bool
	step   string // the indentation of JSON; empty keeps all on one line
}

var firstIndentation = regexp.MustCompile(`\n([ \t]+)\S`)

func (n Node) flowLayout() flowLayout {
	f := n.file
	layout := flowLayout{quoted: n.likeJSON()}
	example := cmp.Or(n.key, n.written)
	if len(n.written.Content) > 0 {
		example = lastMember(n.written)
		layout.quoted = layout.quoted || n.IsMap() && example.Style == yaml.DoubleQuotedStyle
	}
	if match := firstIndentation.FindStringSubmatch(f.text); match != nil && layout.quoted && f.startsLine(f.start(example)) {
		layout.step = match[1]
	}
	return layout
}

// likeJSON reports whether n is in a JSON file, or in a piece of JSON within YAML.
func (n Node) likeJSON() bool {
	return n.file.isJSON || n.inFlow() && n.key != nil && n.key.Style == yaml.DoubleQuotedStyle
}

// member renders a key or an item on a line with that indentation, down to the text.
func (l flowLayout) member(path []any, text, indent string) string {
	if key, isKey := path[0].(string); isKey {
		return l.value(nil, key, indent) + ": " + l.value(path[1:], text, indent)
	}
	return l.value(path[1:], text, indent)
}

func (l flowLayout) value(path []any, text, indent string) string {
	if len(path) == 0 && l.quoted {
		return quote(text)
	}
	if len(path) == 0 {
		return renderString(text, true)
	}
	inside := l.member(path, text, indent+l.step)
	if l.step != "" {
		inside = "\n" + indent + l.step + inside + "\n" + indent
	}
	if _, isKey := path[0].(string); isKey {
		return "{" + inside + "}"
	}
	return "[" + inside + "]"
}
