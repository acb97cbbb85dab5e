package jinja

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The parsers' own messages would quote the text.
var (
	errNotJSON = errors.New("the text is not valid JSON")
	errNotYAML = errors.New("the text is not one valid YAML document")
)

// jsonEscape finds a surrogate pair, half of one, or an escaped backslash.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\\\`)

func fromJSON(c *call) (any, error) {
	text := c.mustText(c.input)
	if err := c.spend(len(text) * stepCost); err != nil {
		return nil, err
	}
	if !json.Valid([]byte(text)) {
		return nil, errNotJSON
	}
	for _, escape := range jsonEscape.FindAllString(text, -1) {
		if len(escape) == len(`\ud800`) { // Python keeps it; Go would replace it
			return nil, unsupported("JSON with half a surrogate pair")
		}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return c.readJSON(decoder, 0)
}

// readJSON goes token by token to keep the order of keys.
func (c *call) readJSON(decoder *json.Decoder, depth int) (any, error) {
	if err := c.visit(depth); err != nil {
		return nil, err
	}
	next, err := decoder.Token()
	if err != nil {
		return nil, errNotJSON
	}
	switch next := next.(type) {
	case json.Number:
		return parseNumber(next.String())
	case string:
		if strings.HasPrefix(next, "__ansible_") {
			return nil, unsupported("JSON with one of Ansible's own tags")
		}
	case json.Delim:
		parts := []any{}
		for decoder.More() {
			part, err := c.readJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
		if _, err := decoder.Token(); err != nil {
			return nil, errNotJSON
		}
		if next == '{' {
			return c.newDict(parts)
		}
		return parts, nil
	}
	return next, nil
}

func parseNumber(text string) (any, error) {
	if !strings.ContainsAny(text, ".eE") {
		return parseInteger(text)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, errNotFinite
	}
	return f, nil
}

var (
	yamlNumber = regexp.MustCompile(`^[-+]?(0|[1-9]\d*)(\.\d+)?$`)
	// The other plain scalars that YAML 1.1 does not read as text.
	yamlSpecial = regexp.MustCompile(`^([-+]?(0b[01_]+|0x[[:xdigit:]_]+|\.(?i:inf|nan)|` +
		`(\d[\d_]*(:[0-5]?\d)*(\.[\d_]*([eE][-+]\d+)?)?|\.[\d_]+([eE][-+]\d+)?))|\d{4}-\d\d?-\d\d?([Tt\s].*)?|=|<<)$`)
	yamlWords = map[string]any{
		"": nil, "~": nil, "null": nil, "Null": nil, "NULL": nil,
		"yes": true, "Yes": true, "YES": true, "no": false, "No": false, "NO": false,
		"true": true, "True": true, "TRUE": true, "false": false, "False": false, "FALSE": false,
		"on": true, "On": true, "ON": true, "off": false, "Off": false, "OFF": false,
	}
	// The parser forgets a tag that is a lone "!".
	yamlBareTag = regexp.MustCompile(`(^|[\s\[{,])!(\s|$)`)
)

func fromYAML(c *call) (any, error) {
	text, ok := c.input.(string)
	if !ok {
		return c.input, nil
	}
	if err := c.spend(len(text) * 4 * stepCost); err != nil {
		return nil, err
	}
	if yamlBareTag.MatchString(text) {
		return nil, unsupported("YAML with a lone !")
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, extra yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil || len(document.Content) != 1 || !errors.Is(decoder.Decode(&extra), io.EOF) {
		return nil, errNotYAML
	}
	return c.readYAML(document.Content[0], 0)
}

func (c *call) readYAML(n *yaml.Node, depth int) (any, error) {
	if err := c.visit(depth); err != nil {
		return nil, err
	}
	if n.Kind == yaml.AliasNode || n.Style&yaml.TaggedStyle != 0 {
		return nil, unsupported("YAML with aliases or tags")
	}
	if n.Kind != yaml.ScalarNode {
		parts, err := each(n.Content, func(child *yaml.Node) (any, error) { return c.readYAML(child, depth+1) })
		if err != nil || n.Kind == yaml.SequenceNode {
			return parts, err
		}
		return c.newDict(parts)
	}
	word, isWord := yamlWords[n.Value]
	switch {
	case n.Style != 0:
	case isWord:
		return word, nil
	case yamlNumber.MatchString(n.Value):
		return parseNumber(n.Value)
	case yamlSpecial.MatchString(n.Value):
		return nil, unsupported("YAML with a date, a merge key or a number that is not plain decimal")
	}
	return n.Value, nil
}
