package ansible

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// isListing recognises what ansible-inventory --list and inventory scripts print.
func isListing(document Data) bool { return document.entry("_meta").IsMap() }

// readListing adds such a listing, in which hosts and children are lists of names.
func (inv *Inventory) readListing(document Data) error {
	for _, entry := range document.Entries() {
		if entry.Key == "_meta" {
			continue
		}
		group := &yaml.Node{Kind: yaml.MappingNode}
		sections := entry.Value.Entries()
		if entry.Value.IsList() {
			sections = []Entry{{"hosts", entry.Value}}
		}
		for _, section := range sections {
			key := textNode(section.Key)
			key.Line = section.Value.at.Line
			group.Content = append(group.Content, key, namesAsKeys(section.Value.node))
		}
		if len(sections) > 0 {
			entry.Value.node = group
		}
		if err := inv.readGroup(entry, nil); err != nil {
			return err
		}
	}
	for _, entry := range document.entry("_meta").entry("hostvars").Entries() {
		// A host that is directly in all appears nowhere else.
		if err := inv.readHosts(entry, inv.All); err != nil {
			return err
		}
	}
	return nil
}

func namesAsKeys(list *yaml.Node) *yaml.Node {
	if list.Kind != yaml.SequenceNode {
		return list
	}
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range list.Content {
		mapping.Content = append(mapping.Content, name, plainNode(""))
	}
	return mapping
}

// WriteListing writes what ansible-inventory --list does.
func (inv *Inventory) WriteListing(w io.Writer) error {
	// Whatever can fail is done before the first byte is written.
	encoder := listingEncoder{known: map[Data][]byte{}}
	for _, host := range inv.Hosts {
		if err := encoder.host(io.Discard, host); err != nil {
			return err
		}
	}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps the first error for Flush
	_, _ = out.WriteString("{\n    \"_meta\": {\n        \"hostvars\": {")
	separator := "\n"
	for _, name := range slices.Sorted(maps.Keys(inv.hosts)) {
		if host := inv.hosts[name]; len(host.Scope.layers) > 0 {
			_, _ = out.WriteString(separator + "            " + string(encodeJSON(name, "")) + ": ")
			if err := encoder.host(out, host); err != nil {
				return err
			}
			separator = ",\n"
		}
	}
	_, _ = out.WriteString("\n        }\n    }")
	for _, name := range slices.Sorted(slices.Values(groupNames(inv.Groups))) {
		if members := inv.members(inv.groups[name]); len(members) > 0 {
			_, _ = out.WriteString(",\n    " + string(encodeJSON(name, "")) + ": " + string(encodeJSON(members, "    ")))
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

func (inv *Inventory) members(group *Group) map[string][]string {
	members := map[string][]string{}
	if len(group.Children) > 0 {
		members["children"] = groupNames(group.Children)
	}
	seen := map[*Host]bool{}
	for _, host := range group.hosts {
		if !seen[host] && group != inv.All {
			seen[host] = true
			members["hosts"] = append(members["hosts"], host.Name)
		}
	}
	return members
}

// listingEncoder encodes a variable once, however many hosts inherit it.
type listingEncoder struct {
	known map[Data][]byte
}

const variableIndent = "                "

func (e listingEncoder) host(w io.Writer, host *Host) error {
	scope := host.Scope
	scope.viaHostvars = true // leaves out ansible.cfg
	text := []byte("{")
	for i, name := range scope.Names() {
		definition, _ := scope.Winner(name)
		line, ok := e.known[definition.Data]
		if !ok {
			value, err := listed(definition.Data)
			if fault, ok := err.(*Error); ok { //nolint:errorlint // listed never wraps
				return fault.Errorf(fault.Fix, "%s: %s", SafeKey(name), fault.Message)
			}
			line = encodeJSON(value, variableIndent)
			if definition.Data.under == nil {
				e.known[definition.Data] = line
			}
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(append(text, "\n"+variableIndent...), encodeJSON(name, "")...), ": "...), line...)
	}
	_, err := w.Write(append(text, "\n            }"...))
	return err
}

var wholeNumber = regexp.MustCompile(`^-?[1-9][0-9]*$`)

// listed returns a value with its templates and inline vaults as they were written.
func listed(d Data) (any, error) {
	if err := d.checkTag(); err != nil {
		return nil, err
	}
	d, err := d.openSOPS()
	switch {
	case err != nil:
		return nil, err
	case d.isVault():
		return map[string]string{"__ansible_vault": d.Literal()}, nil
	case d.IsList():
		list := []any{}
		for _, item := range d.Items() {
			value, err := listed(item)
			if err != nil {
				return nil, err
			}
			list = append(list, value)
		}
		return list, nil
	case d.IsMap():
		mapping := map[string]any{}
		for _, entry := range d.Entries() {
			if mapping[entry.Key], err = listed(entry.Value); err != nil {
				return nil, err
			}
		}
		return mapping, nil
	case !d.IsNull() && d.scalarType() == "!!int" && wholeNumber.MatchString(d.Literal()):
		return json.Number(d.Literal()), nil
	}
	switch value := d.jsonScalar().(type) {
	case float64:
		return json.Number(formatFloat(value)), nil
	case string:
		if d.isUnsafe() {
			return map[string]string{"__ansible_unsafe": value}, nil
		}
		return value, nil
	default:
		return value, nil
	}
}

// encodeJSON takes only values that cannot fail to encode.
func encodeJSON(value any, indent string) []byte {
	if text, ok := value.(string); ok && !strings.ContainsFunc(text, needsEscape) {
		return []byte(`"` + text + `"`)
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "    ")
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
}

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }
