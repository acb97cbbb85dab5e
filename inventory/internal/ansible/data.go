package ansible

import (
	"slices"

	"gopkg.in/yaml.v3"
)

const (
	mergeTag  = "!!merge"
	unsafeTag = "!unsafe"
	vaultTag  = "!vault"
)

// Data is a value as it was written, not yet typed or evaluated. The zero Data is null.
type Data struct {
	node   *yaml.Node // never an alias
	at     Position
	unsafe bool // inside a list or mapping tagged !unsafe
	final  bool // a result, which is never evaluated again
	secret bool // decrypted, or made from a secret
	isINI  bool
	sops   *sopsFile
	under  *Data // with hash_behaviour=merge, the mapping that this one adds to
}

// Entry is a key of a mapping and its value, whose position is the key's.
type Entry struct {
	Key   string
	Value Data
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}

func plainNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func taggedNode(tag, text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle, Tag: tag, Value: text}
}

func textData(text string, at Position) Data { return Data{node: textNode(text), at: at} }

func plainData(text string, at Position) Data { return Data{node: plainNode(text), at: at} }

// Position returns where the value was written.
func (d Data) Position() Position { return d.at }

// IsList reports whether d is a list.
func (d Data) IsList() bool { return d.node != nil && d.node.Kind == yaml.SequenceNode }

// IsMap reports whether d is a mapping.
func (d Data) IsMap() bool { return d.node != nil && d.node.Kind == yaml.MappingNode }

// IsNull reports whether d is absent, empty, ~ or null.
func (d Data) IsNull() bool {
	if d.node == nil || d.tag() == "!!null" {
		return true
	}
	if d.node.Kind != yaml.ScalarNode || d.node.Style != 0 {
		return false
	}
	return slices.Contains([]string{"", "~", "null", "Null", "NULL"}, d.node.Value)
}

// Shape names the kind of value, for messages.
func (d Data) Shape() string {
	switch {
	case d.IsNull():
		return "empty"
	case d.IsList():
		return "a list"
	case d.IsMap():
		return "a mapping"
	}
	return "a single value"
}

// Literal returns a scalar's characters, without quotes.
func (d Data) Literal() string {
	if d.node == nil {
		return ""
	}
	return d.node.Value
}

// tag returns only a tag that was written; the parser's own guesses follow YAML 1.2.
func (d Data) tag() string {
	if d.node == nil || d.node.Style&yaml.TaggedStyle == 0 {
		return ""
	}
	return d.node.Tag
}

func (d Data) isUnsafe() bool { return d.unsafe || d.tag() == unsafeTag }

// IsVault reports a value that is encrypted with Ansible Vault.
func (d Data) IsVault() bool { return d.tag() == vaultTag || d.tag() == "!vault-encrypted" }

func (d Data) isEncrypted() bool { return d.IsVault() || isSOPSValue(d) }

func (d Data) child(node *yaml.Node, line int) Data {
	// An argument has no lines, and the parts of a result are where its template is.
	if d.at.Line != 0 && !d.final {
		d.at.Line = line
	}
	d.node, d.unsafe, d.under = follow(node), d.isUnsafe(), nil
	return d
}

// entry returns the value of one key of a mapping, or null.
func (d Data) entry(key string) Data {
	for _, pair := range slices.Backward(d.appendPairs(nil)) {
		if pair.Key == key {
			return pair.Value
		}
	}
	return Data{}
}

// Items returns the items of a list.
func (d Data) Items() []Data {
	if !d.IsList() {
		return nil
	}
	items := make([]Data, 0, len(d.node.Content))
	for _, item := range d.node.Content {
		if !isSOPSComment(item) {
			items = append(items, d.child(item, item.Line))
		}
	}
	return items
}

// Entries returns a mapping in file order with merge keys applied. A
// repeated key keeps its first place and its last value.
func (d Data) Entries() []Entry {
	entries := lastOfEach(d.appendPairs(nil), false)
	if d.under != nil {
		return lastOfEach(append(d.under.Entries(), entries...), true)
	}
	return entries
}

func lastOfEach(pairs []Entry, merge bool) []Entry {
	entries := pairs[:0]
	places := make(map[string]int, len(pairs))
	for _, pair := range pairs {
		place, repeated := places[pair.Key]
		if !repeated {
			places[pair.Key] = len(entries)
			entries = append(entries, pair)
			continue
		}
		if merge {
			pair.Value = pair.Value.over(entries[place].Value)
		}
		entries[place] = pair
	}
	return entries
}

// over returns d merged into weaker, if both are mappings.
func (d Data) over(weaker Data) Data {
	if d.IsMap() && weaker.IsMap() {
		d.under = &weaker
	}
	return d
}

// appendPairs adds every key of a mapping, repeats too, weakest first.
func (d Data) appendPairs(pairs []Entry) []Entry {
	if !d.IsMap() {
		return pairs
	}
	content := d.node.Content
	pairs = slices.Grow(pairs, len(content)/2)
	for i := 0; i < len(content); i += 2 {
		if content[i].Tag == mergeTag {
			for _, source := range slices.Backward(mergeSources(content[i+1])) {
				pairs = d.child(source, source.Line).appendPairs(pairs)
			}
		}
	}
	for i := 0; i < len(content); i += 2 {
		if key := content[i]; key.Tag != mergeTag {
			pairs = append(pairs, Entry{follow(key).Value, d.child(content[i+1], key.Line)})
		}
	}
	return pairs
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if list := follow(value); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{value}
}

func follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
