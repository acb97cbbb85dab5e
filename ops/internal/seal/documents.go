package seal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/yamlfile"
)

// maxEntries bounds a mapping. Each sealed value takes 700 bytes or more, and etcd stores 1.5 MiB an object.
const maxEntries = 2000

func fault(at inventory.Position, fix, format string, args ...any) error {
	return &inventory.Error{Position: at, Message: fmt.Sprintf(format, args...), Fix: fix}
}

var (
	quotedKey = regexp.MustCompile(`^the key ".*"`)
	// jsonComment matches JSON up to its first line of comment.
	jsonComment = regexp.MustCompile(`^\s*(\{(?s:.*?)\n\s*)?/[/*]`)
)

func parse(name string, raw []byte) ([]yamlfile.Node, error) {
	file, err := yamlfile.Parse(name, joinJSON(raw))
	if placed, ok := errors.AsType[*inventory.Error](err); ok {
		placed.Message = quotedKey.ReplaceAllString(placed.Message, "this key")
		if text := jsonComment.Find(raw); text != nil {
			return nil, fault(inventory.Position{File: name, Line: 1 + bytes.Count(text, []byte("\n"))}, "remove it, as JSON has none", "the line is a comment")
		}
	}
	if err != nil {
		return nil, err
	}
	if line := firstTag(file.Text()); line > 0 {
		return nil, fault(inventory.Position{File: name, Line: line}, "put a value that starts with ! in quotes, and decrypt one of Ansible Vault first", "the line holds a YAML tag")
	}
	return file.Documents(), nil
}

// joinJSON makes a list of JSON objects that follow each other, as several runs of kubectl print them. Lines keep their numbers.
func joinJSON(raw []byte) []byte {
	var objects [][]byte
	for decoder := json.NewDecoder(bytes.NewReader(raw)); ; {
		start := decoder.InputOffset()
		if err := decoder.Decode(&struct{}{}); errors.Is(err, io.EOF) && len(objects) > 1 {
			return slices.Concat([]byte("["), bytes.Join(objects, []byte(",")), []byte("]"))
		} else if err != nil {
			return raw
		}
		objects = append(objects, raw[start:decoder.InputOffset()])
	}
}

// firstTag returns the line of a tag, or 0. The parser takes the start of a password such as !abc for one, and drops it.
func firstTag(text []byte) (line int) {
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if line == 0 && node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!map", "!!seq"}, node.Tag) {
			line = node.Line
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); line == 0; {
		var document yaml.Node
		if decoder.Decode(&document) != nil { // the end, or JSON that only yamlfile can read
			break
		}
		visit(&document)
	}
	return line
}

// keysOf returns a mapping's keys. One that is absent has none.
func keysOf(mapping yamlfile.Node, what string) ([]string, error) {
	if mapping.Exists() && !mapping.IsMap() {
		return nil, fault(mapping.Position(), "write it as indented lines of key: value, with a space after the colon", "%s is not a mapping", what)
	}
	keys := mapping.Keys()
	if len(keys) > maxEntries {
		return nil, fault(mapping.Position(), "split the Secret", "%s has more than %d keys", what, maxEntries)
	}
	return keys, nil
}

// checkFields refuses an unknown field, without quoting it.
func checkFields(mapping yamlfile.Node, what string, usual []string, others ...string) error {
	keys, err := keysOf(mapping, what)
	known := slices.Concat(usual, others)
	for _, key := range keys {
		if slices.Contains(known, key) {
			continue
		}
		fix := "check its indentation, or remove it; the usual fields are " + strings.Join(usual, ", ")
		if i := slices.IndexFunc(known, func(field string) bool { return resembles(key, field) }); i >= 0 {
			fix = "did you mean " + known[i] + "?"
		}
		return fault(mapping.Get(key).Position(), fix, "%s has an unknown field", what)
	}
	return err
}

func resembles(typed, field string) bool {
	return len(typed) < 2*len(field) && levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(field)) <= min(2, len(field)/3)
}

// textOf returns a value as it was typed, so that 0123 and yes stay what they are.
func textOf(value yamlfile.Node, what string) (string, error) {
	if value.IsMap() || value.IsList() {
		return "", fault(value.Position(), "put it in quotes, or below a |", "%s is a mapping or a list, not text", what)
	}
	return value.Text(), nil
}
