package ansible

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// jsonReader builds YAML nodes from JSON. The YAML parser will not do: it
// refuses tabs and surrogate pairs, and YAML 1.1 takes 1e3 for text.
type jsonReader struct {
	decoder *json.Decoder
	text    []byte
	offset  int64
	at      Position
}

func parseJSON(text []byte, name string) (*yaml.Node, error) {
	reader := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, at: Position{name, 1}}
	reader.decoder.UseNumber()
	return reader.value()
}

func explainJSON(text []byte, name string) error {
	at := Position{name, 1}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		at.Line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return invalidJSON(at)
}

func invalidJSON(at Position) error {
	return at.Errorf("check the commas, quotes and brackets here, and remove any comment", "not valid JSON")
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, invalidJSON(r.at)
	}
	offset := r.decoder.InputOffset()
	r.at.Line += bytes.Count(r.text[r.offset:offset], []byte("\n"))
	r.offset = offset
	return token, nil
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.at.Line}
	switch token := token.(type) {
	case json.Delim:
		return node, r.fill(node, token)
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Value = token.String()
		if strings.ContainsAny(node.Value, ".eE") {
			node.Tag, node.Style = "!!float", yaml.TaggedStyle
		}
	case bool:
		node.Value = fmt.Sprint(token)
	}
	return node, nil
}

func (r *jsonReader) fill(node *yaml.Node, opening json.Delim) error {
	node.Kind = yaml.SequenceNode
	if opening == '{' {
		node.Kind = yaml.MappingNode
	}
	for r.decoder.More() {
		child, err := r.value()
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	if _, err := r.token(); err != nil {
		return err
	}
	// Ansible writes tagged values to JSON as mappings of one key.
	if opening == '{' && len(node.Content) == 2 {
		tags := map[string]string{"__ansible_vault": vaultTag, "__ansible_unsafe": unsafeTag}
		if tag, ok := tags[node.Content[0].Value]; ok {
			*node = *node.Content[1]
			node.Tag, node.Style = tag, node.Style|yaml.TaggedStyle
		}
	}
	return nil
}
