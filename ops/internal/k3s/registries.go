package k3s

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/node"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

var registrySecretKeys = []string{"password", "auth", "token", "identity_token", "identitytoken"}

// decodeRegistries takes k3s's registries.yaml as a mapping, or as YAML in a string.
func (w *Wanted) decodeRegistries(host *inventory.Node) error {
	variable := FirstSet(host, registriesNames...)
	if custom, err := host.Var("custom_registries").Bool(); err != nil {
		return err
	} else if custom && !variable.Defined() {
		variable = host.Var("custom_registries_yaml")
	}
	if !variable.Defined() {
		return nil
	}
	if !variable.IsMap() {
		text, err := variable.Text()
		if err != nil {
			return err
		}
		if w.registries, err = ParseRegistries(text); err != nil {
			return variable.Errorf("write it as a mapping with mirrors and configs", "is not a YAML mapping%s", yamlLine(err))
		}
		return nil
	}
	if err := variable.CheckKeys("mirrors", "configs", "auths"); err != nil {
		return err
	}
	value, err := typedText(variable)
	w.registries, _ = value.(map[string]any)
	w.registries = withoutEmpty(w.registries)
	return err
}

// Registries is the registries.yaml that the inventory gives a host, or nil.
func Registries(host *inventory.Node) (map[string]any, error) {
	var w Wanted
	err := w.decodeRegistries(host)
	return w.registries, err
}

// typedText keeps numbers as they were typed: a password of 0123 is not 83.
func typedText(value inventory.Value) (any, error) {
	switch {
	case value.IsMap():
		entries, err := value.Map()
		mapping := map[string]any{}
		for i := 0; i < len(entries) && err == nil; i++ {
			mapping[entries[i].Key], err = typedText(entries[i].Value)
		}
		return mapping, err
	case value.IsList():
		items, err := value.List()
		list := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			list[i], err = typedText(items[i])
		}
		return list, err
	}
	plain, err := value.Any()
	if _, isBool := plain.(bool); isBool || plain == nil {
		return plain, err
	}
	return value.Text()
}

// ParseRegistries reads the text of a registries.yaml.
func ParseRegistries(text string) (map[string]any, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	numbersAsText(&document)
	var registries map[string]any
	err := document.Decode(&registries)
	return withoutEmpty(registries), err
}

// withoutEmpty drops a `mirrors:` with nothing under it. If that leaves nothing, the result is nil.
func withoutEmpty(registries map[string]any) map[string]any {
	if maps.DeleteFunc(registries, func(_ string, value any) bool { return value == nil }); len(registries) == 0 {
		return nil
	}
	return registries
}

func numbersAsText(n *yaml.Node) {
	if n.Tag == "!!int" || n.Tag == "!!float" || n.Tag == "!!timestamp" {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		numbersAsText(child)
	}
}

// replaceSecrets copies a registries mapping, with each secret passed through replace.
func replaceSecrets(value any, replace func(string) string) any {
	mapping, ok := value.(map[string]any)
	if !ok {
		return value
	}
	copied := map[string]any{}
	for key, child := range mapping {
		if _, nested := child.(map[string]any); !nested && slices.Contains(registrySecretKeys, strings.ToLower(key)) {
			copied[key] = replace(fmt.Sprint(child))
		} else {
			copied[key] = replaceSecrets(child, replace)
		}
	}
	return copied
}

func registrySecrets(registries map[string]any) []string {
	var found []string
	replaceSecrets(registries, func(text string) string {
		found = append(found, text)
		return text
	})
	return found
}

func renderRegistries(registries map[string]any) string {
	if len(registries) == 0 {
		return ""
	}
	return encodeYAML(registries)
}

// changeRegistries compares by meaning. A file that is not k3deck's stays,
// unless the inventory has its own.
func (c *change) changeRegistries(m *Member) {
	file := c.result.effective("private-registry")
	old := m.Live.facts.Files[file]
	live, err := ParseRegistries(old)
	before, after := renderRegistries(live), renderRegistries(m.Wanted.registries)
	if m.Wanted.registries == nil && !node.Owned(old) || err == nil && before == after {
		return
	}
	masked := func(registries map[string]any) string {
		copied, _ := replaceSecrets(registries, func(string) string { return secret.Mask }).(map[string]any)
		return renderRegistries(copied)
	}
	shown := node.File{Path: file, Old: masked(live), New: masked(m.Wanted.registries)}
	if c.diff += shown.Diff(); shown.Old == shown.New {
		c.diff += "+ a new password or token\n"
	}
	if after != "" {
		after = node.Header + after
	}
	c.files = append(c.files, node.File{Path: file, Mode: "600", Old: old, New: after})
	c.restart = true
}
