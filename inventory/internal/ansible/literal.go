package ansible

import (
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

const pythonDigits = `[0-9](?:_?[0-9])*`

var (
	pythonFloat = regexp.MustCompile(`^[-+]?(?:(?:(?:` + pythonDigits + `)?\.` + pythonDigits + `|` + pythonDigits + `\.)(?:[eE][-+]?` + pythonDigits + `)?` +
		`|` + pythonDigits + `[eE][-+]?` + pythonDigits + `)`)
	pythonInt    = regexp.MustCompile(`^[-+]?(?:0[xX](?:_?[[:xdigit:]])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?[0-9])*|0(?:_?0)*)`)
	pythonString = regexp.MustCompile(`^([rRuUbB]?)(?:"""((?:\\.|[^\\])*?)"""|'''((?:\\.|[^\\])*?)'''|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)')`)
	pythonEscape = regexp.MustCompile(`\\([0-7]{1,3}|U[[:xdigit:]]{8}|u[[:xdigit:]]{4}|x[[:xdigit:]]{2}|[\\'"abfnrtv])`)
)

// parseLiteral reads an INI value: a Python literal if it is one, and else text.
func parseLiteral(text string, line int) *yaml.Node {
	switch { // the commonest values need no parser
	case isDecimal(text):
		return taggedNode("!!int", text)
	case looksLikeAddress(text):
		return textNode(text)
	}
	parser := literalParser{rest: text, line: line}
	node := parser.sequence("", 0)
	if node == nil || parser.rest != "" && parser.rest[0] != '#' {
		return textNode(text)
	}
	return node
}

// literalParser's methods return nil for what is not a literal.
type literalParser struct {
	rest string
	line int
}

func (p *literalParser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t"), token)
	p.rest = strings.TrimLeft(p.rest, " \t")
	return found
}

func (p *literalParser) ends(closer string) bool {
	if closer == "" {
		return p.take("") && (p.rest == "" || p.rest[0] == '#')
	}
	return p.take(closer)
}

// sequence reads values up to closer. Without a comma, only [ ] makes a list.
func (p *literalParser) sequence(closer string, depth int) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for !p.ends(closer) {
		item := p.value(depth)
		if item == nil {
			return nil
		}
		item.Line = p.line
		list.Content = append(list.Content, item)
		switch {
		case p.take(","):
		case !p.ends(closer):
			return nil
		case len(list.Content) == 1 && closer != "]":
			return item
		default:
			return list
		}
	}
	if closer == "" && len(list.Content) == 0 {
		return nil
	}
	return list
}

func (p *literalParser) mapping(depth int) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for !p.take("}") {
		key := p.value(depth)
		if key == nil || key.Kind != yaml.ScalarNode || !p.take(":") {
			return nil
		}
		value := p.value(depth)
		if value == nil || !p.take(",") && !strings.HasPrefix(p.rest, "}") {
			return nil
		}
		key.Line, value.Line = p.line, p.line
		mapping.Content = append(mapping.Content, key, value)
	}
	return mapping
}

func (p *literalParser) value(depth int) *yaml.Node {
	switch {
	case depth > 2*maxNesting || p.rest == "": // Python gives up at the same depth
		return nil
	case p.take("["):
		return p.sequence("]", depth+1)
	case p.take("("):
		return p.sequence(")", depth+1)
	case p.take("{"):
		return p.mapping(depth + 1)
	case p.take("True"):
		return plainNode("true")
	case p.take("False"):
		return plainNode("false")
	case p.take("None"):
		return plainNode("null")
	case strings.ContainsAny(p.rest[:min(len(p.rest), 2)], `"'`):
		return p.text()
	case p.rest == "" || !strings.ContainsRune("0123456789+-.", rune(p.rest[0])):
		return nil
	}
	if number := pythonFloat.FindString(p.rest); number != "" && p.take(number) {
		return taggedNode("!!float", number)
	}
	if number := pythonInt.FindString(p.rest); number != "" && p.take(number) {
		return taggedNode("!!int", number)
	}
	return nil
}

// text reads quoted strings, which join when they stand side by side.
func (p *literalParser) text() *yaml.Node {
	var text strings.Builder
	found, isBytes := false, false
	for parts := pythonString.FindStringSubmatch(p.rest); parts != nil; parts = pythonString.FindStringSubmatch(p.rest) {
		body := strings.Join(parts[2:], "")
		if !strings.EqualFold(parts[1], "r") {
			body = pythonEscape.ReplaceAllStringFunc(body, unescape)
		}
		text.WriteString(body)
		found, isBytes = p.take(parts[0]), strings.EqualFold(parts[1], "b")
	}
	if !found {
		return nil
	}
	if isBytes { // Ansible never takes bytes for a template
		return taggedNode(unsafeTag, text.String())
	}
	return textNode(text.String())
}

func unescape(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 16); err == nil {
		return string(rune(code))
	}
	// Go accepts an escaped quote only inside that same quote.
	r, _, _, err := strconv.UnquoteChar(sequence, sequence[1])
	if err != nil {
		return sequence
	}
	return string(r)
}
