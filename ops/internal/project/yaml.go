package project

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/k3deck/k3deck/inventory"
	"github.com/k3deck/k3deck/ops/internal/secret"
)

// Var is a key with its value. A comment stands above it, after an empty line.
type Var struct {
	Name    string
	Value   any
	Comment string
}

// Vars is a mapping that keeps its order.
type Vars []Var

// MarshalYAML implements yaml.Marshaler.
func (vars Vars) MarshalYAML() (any, error) { return nodeOf(vars), nil }

// nodeOf builds nested Vars itself, as Encode would lose their comments.
func nodeOf(value any) *yaml.Node {
	node := &yaml.Node{}
	vars, isVars := value.(Vars)
	if !isVars {
		if _ = node.Encode(value); value == nil { // only maps, lists and scalars get here
			node.Value = ""
		}
		return node
	}
	node.Kind = yaml.MappingNode
	for _, v := range vars {
		key := nodeOf(v.Name)
		key.HeadComment = v.Comment
		node.Content = append(node.Content, key, nodeOf(v.Value))
	}
	return node
}

// With adds a key unless its value is empty, in place of one that has the name.
func (vars Vars) With(name string, value any) Vars {
	if value == "" || value == Text("") || value == 0 {
		return vars
	}
	return append(slices.DeleteFunc(slices.Clone(vars), func(v Var) bool { return v.Name == name }), Var{Name: name, Value: value})
}

func (vars Vars) get(name string) any {
	if i := slices.IndexFunc(vars, func(v Var) bool { return v.Name == name }); i >= 0 {
		return vars[i].Value
	}
	return nil
}

// YAML is the mapping as a document.
func (vars Vars) YAML() string {
	var text strings.Builder
	for _, v := range vars { // one at a time, for the empty lines
		if v.Comment != "" && text.Len() > 0 {
			text.WriteString("\n")
		}
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(Vars{v}); err != nil {
			panic(err) // only maps, lists and scalars get here
		}
		_ = encoder.Close()
	}
	return text.String()
}

// Flow is the mapping as -e takes it.
func (vars Vars) Flow() string {
	mapping := nodeOf(vars)
	mapping.Style = yaml.FlowStyle
	data, _ := yaml.Marshal(mapping)
	return string(data)
}

// Text is somebody's words, which are never to be read as a template.
type Text string

var startsTemplate = regexp.MustCompile(`\{[{%#]`)

// MarshalYAML implements yaml.Marshaler.
func (t Text) MarshalYAML() (any, error) {
	if text := strings.ToValidUTF8(string(t), "\uFFFD"); startsTemplate.MatchString(text) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Value: text, Style: yaml.DoubleQuotedStyle}, nil
	}
	return string(t), nil
}

// Vault collects the secrets of a cluster.
type Vault struct {
	// Password is empty if there is none, and then nothing can be kept.
	Password string
	secrets  Vars
}

var notInName = regexp.MustCompile(`\W+`)

// keep returns the template that stands for the secret.
func (v *Vault) keep(name, text string) string {
	base := "vault_" + notInName.ReplaceAllString(strings.TrimPrefix(name, "vault_"), "_")
	name = base
	for n := 2; v.secrets.get(name) != nil && v.secrets.get(name) != text; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	v.secrets = v.secrets.With(name, text)
	return "{{ " + name + " }}"
}

// hide puts into the vault each text of a tree that differs from its masked twin.
func (v *Vault) hide(name string, tree, masked any) any {
	switch tree := tree.(type) {
	case map[string]any:
		hidden := map[string]any{}
		for _, key := range sortedKeys(tree) {
			twin, isMap := masked.(map[string]any)
			hidden[key] = v.hide(name+"_"+key, tree[key], map[bool]any{true: twin[key], false: secret.Mask}[isMap])
		}
		return hidden
	case []any:
		hidden := make([]any, len(tree))
		for i := range tree {
			var twin any = secret.Mask
			if list, _ := masked.([]any); len(list) == len(tree) {
				twin = list[i]
			}
			hidden[i] = v.hide(name, tree[i], twin)
		}
		return hidden
	}
	text := fmt.Sprint(tree)
	if tree != nil && text != "" && text != fmt.Sprint(masked) || looksSecret(text) {
		return v.keep(name, text)
	} else if _, isText := tree.(string); isText {
		return Text(text)
	}
	return tree
}

// looksSecret goes by shape, as for the password in an address.
func looksSecret(text string) bool { return new(secret.Masker).Clean(text) != secret.Printable(text) }

// Secrets lists the texts that were kept.
func (v *Vault) Secrets() (texts []string) {
	for _, kept := range v.secrets {
		texts = append(texts, fmt.Sprint(kept.Value))
	}
	return texts
}

// file encrypts each value by itself, so that whatever needs none of them needs no password.
func (v *Vault) file() (text, shown string, err error) {
	text = "# Encrypted with Ansible Vault, so this file may be committed. To add to it:\n#   ansible-vault encrypt_string --stdin-name NAME\n"
	shown = text
	for _, kept := range v.secrets {
		encrypted, err := inventory.Encrypt(fmt.Sprint(kept.Value), v.Password)
		if err != nil {
			return "", "", err
		}
		text += kept.Name + ": !vault |\n  " + strings.ReplaceAll(strings.TrimSpace(encrypted), "\n", "\n  ") + "\n"
		shown += kept.Name + ": !vault " + secret.Mask + "\n"
	}
	return text, shown, nil
}
