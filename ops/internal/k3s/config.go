package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/ops/internal/node"
)

// k3deck's drop-ins are named to be read last, the inventory's after the kept one.
const (
	ownDropIn  = "zz-k3deck.yaml"
	keptDropIn = "zz-k3deck-kept.yaml"

	keptHeader    = "# Written by k3deck (format 1). Settings that this node had, and the inventory does not name.\n"
	clusterMarker = "# cluster: "
)

// configFiles lists, in k3s's order, the main file and the drop-ins that exist.
func configFiles(files map[string]string, mainFile string) []string {
	var found []string
	if _, ok := files[mainFile]; ok {
		found = append(found, mainFile)
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if extension := strings.ToLower(path.Ext(file)); path.Dir(file) == mainFile+".d" && (extension == ".yaml" || extension == ".yml") {
			found = append(found, file)
		}
	}
	return found
}

// readConfig merges files as k3s does: a key replaces what earlier files gave
// it, and `key+` adds to that.
func readConfig(files map[string]string, order []string) (settings, error) {
	var all settings
	for _, file := range order {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(files[file]), &document); err != nil {
			return nil, fmt.Errorf("%s is not valid YAML%s", file, yamlLine(err))
		}
		if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
			continue
		}
		mapping := document.Content[0]
		if mapping.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("%s is not a mapping of k3s settings", file)
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, appends := strings.CutSuffix(pair[0].Value, "+")
			key = cmp.Or(aliases[key], key)
			values, isList, err := configValues(pair[1])
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %s %w", file, pair[0].Line, key, err)
			}
			if !appends {
				all = all.without(key)
			}
			for _, value := range values {
				all = all.add(setting{Key: key, Value: value, Item: isList || appends, From: file})
			}
		}
	}
	return all, nil
}

func configValues(value *yaml.Node) (values []string, isList bool, err error) {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	items := []*yaml.Node{value}
	if isList = value.Kind == yaml.SequenceNode; isList {
		items = value.Content
	}
	for _, item := range items {
		if item.Kind == yaml.AliasNode {
			item = item.Alias
		}
		if item.Kind != yaml.ScalarNode {
			return nil, false, errors.New("is neither a value nor a list of values")
		}
		if item.Tag != "!!null" {
			values = append(values, item.Value)
		}
	}
	return values, isList, nil
}

var lineInError = regexp.MustCompile(`line \d+`)

// yamlLine takes only the line from a parser's error, whose text may quote a secret.
func yamlLine(err error) string {
	if line := lineInError.FindString(err.Error()); line != "" {
		return " near " + line
	}
	return ""
}

// renderConfig writes settings as a drop-in. The keys in appends add to what
// earlier files say. With no settings there is no file.
func renderConfig(header string, all settings, appends func(key string) bool) string {
	if len(all) == 0 {
		return ""
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range all.keys() {
		name := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}
		value := configScalar(all.find(key))
		if all.find(key).Item {
			if appends(key) {
				name.Value += "+"
			}
			value = &yaml.Node{Kind: yaml.SequenceNode}
			for _, s := range all.only(key) {
				value.Content = append(value.Content, configScalar(s))
			}
		}
		mapping.Content = append(mapping.Content, name, value)
	}
	return header + encodeYAML(mapping)
}

// configScalar quotes every text: k3s reads YAML 1.1, where a bare 0644 is 420.
func configScalar(s setting) *yaml.Node {
	if flags[s.Key].kind == boolean && (s.Value == "true" || s.Value == "false") {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: s.Value}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ToValidUTF8(s.Value, "\uFFFD"), Style: yaml.DoubleQuotedStyle}
}

func encodeYAML(value any) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(value), encoder.Close()); err != nil {
		panic(err) // only maps, lists and scalars get here
	}
	return text.String()
}

func ownHeader(cluster string) string { return node.Header + clusterMarker + cluster + "\n" }

// markedCluster returns the cluster name in the heading of k3deck's drop-in.
func markedCluster(dropIn string) string {
	for line := range strings.Lines(dropIn) {
		if name, ok := strings.CutPrefix(line, clusterMarker); ok {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
