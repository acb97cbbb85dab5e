package ansible

import (
	"bytes"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

var iniHeader = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?$`)

// iniReader turns an INI inventory into the tree of a YAML one: a list of
// sections, each a mapping of one group. A list keeps the file's order.
type iniReader struct {
	at       Position
	sections *yaml.Node
	kind     string     // hosts, vars or children
	body     *yaml.Node // of the current section
}

func parseINI(raw []byte, name string) (Data, error) {
	text, lossy := decodeText(raw)
	// As in checkDensity, memory grows with items. A section costs as much as several.
	items := 0
	for _, mark := range []string{"\n", "=", ",", "'", `"`, "[", "[", "["} {
		items += bytes.Count(text, []byte(mark))
	}
	if items > maxFileItems {
		return Data{}, tooDense(name)
	}
	r := iniReader{at: Position{File: name}, sections: &yaml.Node{Kind: yaml.SequenceNode}}
	r.open("ungrouped", "hosts")
	for line := range strings.SplitSeq(string(text), "\n") {
		r.at.Line++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if err := r.readLine(line); err != nil {
			return Data{}, err
		}
	}
	check := treeCheck{file: name, lossy: lossy}
	_, err := check.walk(r.sections, 0)
	return Data{node: r.sections, at: Position{name, 1}, isINI: true}, err
}

func (r *iniReader) add(mapping *yaml.Node, key string, value *yaml.Node) {
	keyNode := textNode(key)
	keyNode.Line, value.Line = r.at.Line, r.at.Line
	mapping.Content = append(mapping.Content, keyNode, value)
}

func (r *iniReader) open(group, kind string) {
	section, parts := &yaml.Node{Kind: yaml.MappingNode, Line: max(r.at.Line, 1)}, &yaml.Node{Kind: yaml.MappingNode}
	r.kind, r.body = kind, &yaml.Node{Kind: yaml.MappingNode}
	r.add(parts, kind, r.body)
	r.add(section, group, parts)
	r.sections.Content = append(r.sections.Content, section)
}

func (r *iniReader) readLine(line string) error {
	if line[0] == '[' {
		header := iniHeader.FindStringSubmatch(line)
		switch {
		case header != nil && header[2] == "":
			r.open(header[1], "hosts")
			return nil
		case header != nil && (header[2] == "hosts" || header[2] == "vars" || header[2] == "children"):
			r.open(header[1], header[2])
			return nil
		case header != nil:
			return r.at.Errorf(Suggest(header[2], groupKeys, "write [name], [name:vars] or [name:children]"), "the section has the unknown type %q", header[2])
		case strings.HasSuffix(line, "]") && !strings.Contains(line, "=") || !strings.Contains(line, "]"):
			return r.at.Errorf("write [name], [name:vars] or [name:children], with no spaces", "the section's name is not valid")
		}
	}
	switch r.kind {
	case "vars":
		key, value, found := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return r.at.Errorf("write name=value", "a line in a :vars section has no name or no =")
		}
		r.add(r.body, key, parseLiteral(strings.TrimSpace(value), r.at.Line))
		return nil
	case "children":
		name, _, _ := strings.Cut(line, "#")
		if name = strings.TrimSpace(name); strings.ContainsAny(name, " \t:]=") {
			return r.at.Errorf("write one group name a line", "a line in a :children section is not a group name")
		}
		r.add(r.body, name, plainNode(""))
		return nil
	}
	return r.readHost(line)
}

func (r *iniReader) readHost(line string) error {
	words, closed := splitShell(line)
	switch {
	case !closed:
		return r.at.Errorf("add the closing quote, or remove the backslash at the end", "a quote is never closed")
	case len(words) == 0 || words[0] == "---" || strings.HasSuffix(words[0], ":") && !isIPAddress(words[0]):
		return r.at.Errorf("write a host a line, or name the file .yml if it is YAML", "this is no host of an INI inventory")
	case strings.Contains(words[0], "="):
		return r.at.Errorf("put a host's name first, or move the line to a [name:vars] section", "the line starts with a variable")
	case strings.Contains(words[0], ","):
		return r.at.Errorf("write a host a line, and separate its variables with spaces", "a host name holds a comma")
	case strings.Contains(line, noBreakSpace+"ansible_"):
		return noBreakSpaces(r.at)
	}
	vars := &yaml.Node{Kind: yaml.MappingNode, Content: make([]*yaml.Node, 0, 2*len(words[1:]))}
	for _, word := range words[1:] {
		key, value, found := strings.Cut(word, "=")
		if !found || key == "" {
			return r.at.Errorf("write name=value with no spaces around =, quote a value that holds spaces, and start a comment with #",
				"a word after the host is not of the form name=value")
		}
		r.add(vars, key, parseLiteral(value, r.at.Line))
	}
	r.add(r.body, words[0], vars)
	return nil
}

// splitShell splits a line as Python's shlex does, where # starts a comment even inside a word.
func splitShell(line string) (words []string, closed bool) {
	if !strings.ContainsAny(line, `"'\#`) {
		return strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }), true
	}
	var word strings.Builder
	var quote rune
	inWord, escaped := false, false
	finish := func() {
		if inWord {
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	for _, r := range line {
		switch {
		case escaped:
			if escaped = false; quote == '"' && r != '"' && r != '\\' {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped, inWord = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote, inWord = r, true
		case r == '#':
			finish()
			return words, true
		case r == ' ' || r == '\t':
			finish()
		default:
			word.WriteRune(r)
			inWord = true
		}
	}
	finish()
	return words, quote == 0 && !escaped
}

// readINI adds the sections that parseINI found.
func (inv *Inventory) readINI(document Data) error {
	declared := map[string]bool{}
	var needed []Entry // groups that are only named: as a child, or by a :vars section
	for _, section := range document.Items() {
		group := section.Entries()[0]
		part := group.Value.Entries()[0]
		if part.Key == "vars" {
			needed = append(needed, group)
		} else {
			declared[group.Key] = true
		}
		if part.Key == "children" {
			needed = append(needed, part.Value.Entries()...)
		}
	}
	for _, group := range needed {
		if !declared[group.Key] && inv.groups[group.Key] == nil {
			known := groupNames(inv.Groups)
			for _, section := range document.Items() {
				if name := section.Entries()[0].Key; declared[name] {
					known = append(known, name)
				}
			}
			return group.Value.at.Errorf(Suggest(group.Key, known, "add a ["+group.Key+"] section, which may be empty"), "group %q is not defined", group.Key)
		}
	}
	for _, section := range document.Items() {
		if err := inv.readGroup(section.Entries()[0], nil); err != nil {
			return err
		}
	}
	return nil
}
