package ansible

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory/internal/vault"
)

// parseDocument reads JSON or YAML. Like Ansible it tries JSON first,
// whatever the file is called.
func parseDocument(raw []byte, name string) (Data, error) {
	text, lossy := decodeText(raw)
	if err := checkDensity(text, name); err != nil {
		return Data{}, err
	}
	parse := parseYAML
	if json.Valid(text) {
		parse = parseJSON
	}
	root, err := parse(text, name)
	if err != nil || root == nil {
		return Data{}, err
	}
	if vault.IsEncrypted([]byte(root.Value)) {
		return Data{}, Position{name, root.Line}.Errorf("remove what comes before $ANSIBLE_VAULT, or give the value a name: name: !vault |",
			"an Ansible Vault starts here, and not on the first line")
	}
	check := treeCheck{file: name, lossy: lossy, anchors: map[*yaml.Node]extent{}}
	if _, err := check.walk(root, 0); err != nil {
		return Data{}, err
	}
	return Data{node: root, at: Position{name, root.Line}}, nil
}

// itemSeparators ends with the Unicode line breaks, which YAML 1.1 honours.
var itemSeparators = []string{": ", ":\t", ":\n", "- ", "-\n", "? ", "?\t", "?\n", ",", "[", "{", "\u0085", "\u2028", "\u2029"}

// checkDensity bounds the parser's memory, which grows with the number of
// items rather than with bytes.
func checkDensity(text []byte, name string) error {
	items := 0
	for _, separator := range itemSeparators {
		items += bytes.Count(text, []byte(separator))
	}
	if items > maxFileItems {
		return tooDense(name)
	}
	return nil
}

func tooDense(name string) error {
	return Position{File: name}.Errorf("split it into several files", "the file holds more than %d items", maxFileItems)
}

func notUTF8(at Position) error {
	return at.Errorf("save the file as UTF-8", "the text is not UTF-8 (the encoding may be Latin-1 or Windows-1252)")
}

func parseYAML(text []byte, name string) (*yaml.Node, error) {
	documents, err := decodeYAML(text)
	switch {
	case err != nil:
		return nil, explainSyntax(err, text, name)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, Position{name, documents[1].Line}.Errorf("remove this --- line", "a second YAML document starts here, and a file may hold only one")
	}
	return documents[0].Content[0], nil
}

// decodeYAML returns the first two documents that are not empty.
func decodeYAML(text []byte) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var documents []*yaml.Node
	for len(documents) < 2 {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !(Data{node: document.Content[0]}).IsNull() {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// extent is the size of a value with its aliases expanded.
type extent struct{ values, depth int }

// treeCheck proves once that a document is finite and well formed, so that
// the methods of Data need no guards.
type treeCheck struct {
	file    string
	lossy   bool
	anchors map[*yaml.Node]extent
	aliased int
}

func (c *treeCheck) walk(node *yaml.Node, depth int) (extent, error) {
	at := Position{c.file, node.Line}
	size := extent{values: 1}
	if node.Kind == yaml.AliasNode {
		var finished bool
		if size, finished = c.anchors[node.Alias]; !finished {
			return size, at.Errorf("move the alias out of its anchor", "an alias refers to the value that holds it")
		}
		if c.aliased += size.values; c.aliased > maxAliasedValues {
			return size, at.Errorf("put shared values in group variables", "aliases expand to more than %d values", maxAliasedValues)
		}
	}
	if depth+size.depth > maxNesting {
		return size, tooDeep(at)
	}
	if c.lossy && strings.ContainsRune(node.Value, utf8.RuneError) {
		return size, notUTF8(at)
	}
	for _, child := range node.Content {
		inner, err := c.walk(child, depth+1)
		if err != nil {
			return size, err
		}
		size = extent{size.values + inner.values, max(size.depth, inner.depth+1)}
	}
	if node.Anchor != "" {
		c.anchors[node] = size
	}
	if node.Kind == yaml.MappingNode {
		return size, c.checkKeys(node)
	}
	return size, nil
}

func (c *treeCheck) checkKeys(mapping *yaml.Node) error {
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		at := Position{c.file, key.Line}
		switch follow(key).Kind {
		case yaml.MappingNode:
			return unquotedTemplate(at)
		case yaml.SequenceNode:
			return at.Errorf("put the key in quotes", "a key that starts with [ is read as a list")
		}
		if strings.HasPrefix(key.Value, noBreakSpace) {
			return noBreakSpaces(at)
		}
		if key.Tag != mergeTag {
			continue
		}
		for _, source := range mergeSources(value) {
			if follow(source).Kind != yaml.MappingNode {
				return at.Errorf("give << an alias of a mapping, or a list of them", "only mappings can be merged")
			}
		}
	}
	return nil
}
