package ansible

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"maps"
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
	encoder := listingEncoder{merge: inv.world.reader.Config.merge, known: map[*Data]string{}}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps the first error for Flush
	write := func(texts ...string) {
		for _, text := range texts {
			_, _ = out.WriteString(text)
		}
	}
	write("{\n    \"_meta\": {\n        \"hostvars\": {")
	hostSeparator := "\n"
	for _, name := range slices.Sorted(maps.Keys(inv.hosts)) {
		variables, err := encoder.variables(inv.hosts[name])
		if err != nil {
			return err
		}
		if len(variables) == 0 {
			continue
		}
		write(hostSeparator, "            ", encodeJSON(name, ""), ": {")
		separator := "\n"
		for _, variable := range variables {
			write(separator, variableIndent, variable.line)
			separator = ",\n"
		}
		write("\n            }")
		hostSeparator = ",\n"
	}
	write("\n        }\n    }")
	for _, name := range slices.Sorted(slices.Values(groupNames(inv.Groups))) {
		if members := inv.members(inv.groups[name]); len(members) > 0 {
			write(",\n    ", encodeJSON(name, ""), ": ", encodeJSON(members, "    "))
		}
	}
	write("\n}\n")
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
	merge  bool
	known  map[*Data]string
	buffer []listedVariable // reused from host to host
}

type listedVariable struct {
	name     string
	data     *Data
	isShared bool // other hosts inherit it too
	line     string
}

const variableIndent = "                "

// variables returns the host's, sorted by name. They are valid until the next call.
func (e *listingEncoder) variables(host *Host) ([]listedVariable, error) {
	all := e.buffer[:0]
	for _, layer := range slices.Backward(host.Scope.layers) {
		for name, definitions := range layer.vars {
			all = append(all, listedVariable{name: name, data: &definitions[len(definitions)-1], isShared: layer.kind != "host"})
		}
	}
	slices.SortStableFunc(all, func(a, b listedVariable) int { return strings.Compare(a.name, b.name) })
	e.buffer = slices.CompactFunc(all, func(a, b listedVariable) bool { return a.name == b.name })
	for i, variable := range e.buffer {
		line, isKnown := e.known[variable.data]
		if !isKnown {
			data := *variable.data
			isMerged := e.merge && data.IsMap()
			if isMerged {
				winner, _ := host.Scope.Winner(variable.name)
				data = winner.Data
			}
			value, err := listed(data)
			if fault, ok := errors.AsType[*Error](err); ok {
				return nil, fault.Errorf(fault.Fix, "%s: %s", SafeKey(variable.name), fault.Message)
			}
			if line = encodeJSON(variable.name, "") + ": " + encodeJSON(value, variableIndent); variable.isShared && !isMerged {
				e.known[variable.data] = line
			}
		}
		e.buffer[i].line = line
	}
	return e.buffer, nil
}

// listed returns a value with its templates and inline vaults as they were written.
func listed(d Data) (any, error) {
	if err := d.checkTag(); err != nil {
		return nil, err
	}
	d, err := d.openSOPS()
	switch {
	case err != nil:
		return nil, err
	case d.IsVault():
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
	case isDecimal(d.Literal()) && d.scalarType() == "!!int": // of any size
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
func encodeJSON(value any, indent string) string {
	switch value := value.(type) {
	case json.Number:
		return string(value)
	case string:
		if !strings.ContainsFunc(value, needsEscape) {
			return `"` + value + `"`
		}
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "    ")
	_ = encoder.Encode(value)
	return strings.TrimSuffix(encoded.String(), "\n")
}

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }
