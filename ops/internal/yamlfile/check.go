package yamlfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	maxDepth = 200
	nodeSize = 32 // what a node counts for besides its text, when aliases are expanded
)

// checker refuses what the parser accepts but nothing can use. After it, a
// walk that follows aliases is sure to end soon.
type checker struct {
	name    string
	lossy   bool
	lines   []lineOrigin
	anchors map[*yaml.Node]extent // those of this document that have ended
	aliased int                   // the size of all that aliases stand for
}

// extent measures a node with its aliases expanded.
type extent struct{ size, depth int }

func (c *checker) document(root *yaml.Node) error {
	c.anchors = map[*yaml.Node]extent{}
	_, err := c.node(root, 0)
	return err
}

func (c *checker) node(n *yaml.Node, depth int) (extent, error) {
	if n.Line <= len(c.lines) {
		origin := c.lines[n.Line-1]
		n.Line, n.Column = origin.line, origin.column+n.Column
	}
	whole := extent{size: nodeSize + len(n.Value)}
	if n.Kind == yaml.AliasNode {
		var ended bool
		if whole, ended = c.anchors[n.Alias]; !ended {
			return whole, unknownAnchor.at(c.name, n.Line)
		}
		if c.aliased += whole.size; c.aliased > MaxSize {
			return whole, fault{"the aliases expand to too much data", "use fewer aliases of values that hold aliases"}.at(c.name, n.Line)
		}
	}
	if depth+whole.depth > maxDepth {
		return whole, tooDeep.at(c.name, n.Line)
	}
	for _, child := range n.Content {
		part, err := c.node(child, depth+1)
		if err != nil {
			return whole, err
		}
		whole = extent{whole.size + part.size, max(whole.depth, part.depth+1)}
	}
	if n.Anchor != "" {
		c.anchors[n] = whole
	}
	if n.Kind == yaml.MappingNode {
		return whole, c.keys(n)
	}
	return whole, c.scalar(n)
}

func (c *checker) scalar(n *yaml.Node) error {
	if c.lossy && strings.ContainsRune(n.Value, utf8.RuneError) {
		return fault{"a value holds bytes that are not UTF-8", "save the file as UTF-8"}.at(c.name, n.Line)
	}
	// The parser takes no-break spaces for text, and so reads other keys than were meant.
	if n.Style == 0 && (strings.HasPrefix(strings.TrimPrefix(n.Value, "-"), noBreakSpace) || strings.Contains(n.Value, ":"+noBreakSpace)) {
		return noBreakSpaces.at(c.name, n.Line)
	}
	return nil
}

func (c *checker) keys(mapping *yaml.Node) error {
	seen := map[string]int{}
	for key, value := range pairs(mapping) {
		name := resolve(key)
		switch {
		case name.Kind == yaml.MappingNode && isFlow(name) && isFlow(mapping):
			return unrendered.at(c.name, key.Line)
		case name.Kind != yaml.ScalarNode:
			return fault{"a key is a list or a mapping", "put the key in quotes"}.at(c.name, key.Line)
		case isMerge(key):
			for _, source := range mergeSources(value) {
				if source.Kind != yaml.MappingNode {
					return fault{"<< merges something that is not a mapping", "give it the alias of a mapping, or a list of them"}.at(c.name, key.Line)
				}
			}
		case seen[name.Value] > 0:
			cause := fmt.Sprintf("the key %q is already set on line %d", name.Value, seen[name.Value])
			return fault{cause, "remove one of the two, or put --- between two documents"}.at(c.name, key.Line)
		default:
			seen[name.Value] = key.Line
		}
	}
	return nil
}

// lineOrigin is where one of the parser's lines starts, as an editor counts.
type lineOrigin struct{ line, column int }

// parserLines is empty unless the text holds characters that end a line only for the parser.
func parserLines(text string) []lineOrigin {
	const breaks = "\u0085\u2028\u2029"
	if !strings.ContainsAny(text, breaks) {
		return nil
	}
	at := lineOrigin{line: 1}
	origins := []lineOrigin{at}
	for _, r := range text {
		if at.column++; r == '\n' {
			at = lineOrigin{line: at.line + 1}
		}
		if r == '\n' || strings.ContainsRune(breaks, r) {
			origins = append(origins, at)
		}
	}
	return origins
}
