package yamlfile

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// splices returns the changes to the text that give n a string.
func (n Node) splices(text string) []splice {
	if n.merged {
		return n.parent.add([]any{n.step}, text)
	}
	if n.written != nil {
		return n.replace(text)
	}
	parent := n.nearest()
	return parent.add(n.path()[len(parent.path()):], text)
}

// source returns the place where n's value is written, which for an alias is the anchor's.
func (n Node) source() Node {
	if n.written.Kind != yaml.AliasNode {
		return n
	}
	return find(n.file.Documents(), func(other Node) bool { return other.written == n.value() })
}

func (n Node) inFlow() bool { return n.parent != nil && isFlow(n.parent.value()) }

// replace changes a scalar, or puts one in place of an alias.
func (n Node) replace(text string) []splice {
	f, old := n.file, n.written
	if old.Style&blockStyle != 0 {
		return f.replaceBlockScalar(old, text)
	}
	rendered := renderString(text, n.inFlow())
	switch {
	case old.Style&yaml.SingleQuotedStyle != 0 && isPrintable(text):
		rendered = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case old.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0, n.likeJSON():
		rendered = quote(text)
	}
	return n.overwrite(rendered)
}

// overwrite puts rendered text in the place of n's value, which may be empty.
func (n Node) overwrite(rendered string) []splice {
	f := n.file
	from, to := f.span(n.key, n.written)
	if from == to {
		rendered = " " + rendered
		if n.key != nil && from == f.end(n.key) { // as in {a, b}
			rendered = ":" + rendered
		}
	}
	return []splice{{from, to, rendered}}
}

func (f *File) replaceBlockScalar(old *yaml.Node, text string) []splice {
	from := f.content(old)
	headerEnd, bodyStart := f.skip(blockHeader, from), f.lineEnd(from)
	to := f.lineEnd(f.skipWords(old.Value, bodyStart))
	body, endsLine := strings.CutSuffix(text, "\n")
	lines := strings.Split(body, "\n")
	oldBody := strings.TrimLeft(f.text[bodyStart:to], whitespace)
	fits := oldBody != "" && !strings.ContainsAny(f.text[from:headerEnd], "123456789") &&
		(len(lines) == 1 || f.text[from] == '|') && (!endsLine || to < len(f.text))
	for _, line := range lines {
		fits = fits && line != "" && line[0] != ' ' && isPrintable(line)
	}
	if !fits {
		return []splice{{from, headerEnd, quote(text)}, {bodyStart, to, ""}}
	}
	chomping := "-"
	if endsLine {
		chomping = ""
	}
	indent := "\n" + f.indentation(to-len(oldBody))
	return []splice{{from + 1, headerEnd, chomping}, {bodyStart, to, indent + strings.Join(lines, indent)}}
}

// add puts a new member into n, which is a mapping, a list or null. The path
// leads from n to the text.
func (n Node) add(path []any, text string) []splice {
	if n = n.source(); n.file == nil {
		return nil // the anchor is on a key, or on a value that another hides
	}
	f, value := n.file, n.value()
	if len(value.Content) > 0 && !isFlow(value) {
		return n.addToBlock(path, text)
	}
	if len(value.Content) > 0 {
		return n.addToFlow(path, text)
	}
	from, to := f.span(n.key, value)
	layout := n.flowLayout()
	if strings.Contains(f.text[from:to], "#") { // brackets with only comments in them
		return []splice{{from + 1, from + 1, layout.member(path, text, "")}}
	}
	if n.parent == nil || n.inFlow() {
		return n.overwrite(layout.value(path, text, f.indentation(from)))
	}
	return n.startBlock(path, text)
}

// startBlock turns null, {} or [] into a block.
func (n Node) startBlock(path []any, text string) []splice {
	f, layout := n.file, n.blockLayout()
	from, to := f.span(n.key, n.written)
	if from < to && (n.key == nil || f.startsLine(from)) && n.written.Anchor == "" {
		return n.overwrite(layout.member(path, text, f.column(from)))
	}
	indent := f.blockIndent(n.parent.value())
	end := f.afterComments(to, indent)
	from = len(strings.TrimRight(f.text[:from], blank))
	return []splice{{from, to, ""}, {end, end, layout.below(path, text, indent)}}
}

func (n Node) addToBlock(path []any, text string) []splice {
	f, value := n.file, n.value()
	indent := f.blockIndent(value)
	end := f.afterComments(f.lastEnd(value), indent)
	added := splice{end, end, newline(indent) + n.blockLayout().member(path, text, indent)}

	last := value
	for len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	// A block scalar that ends the file without a newline must not gain one in its value.
	if last.Style&blockStyle != 0 && f.end(last) == len(f.text) && last.Value != "" && !strings.HasSuffix(last.Value, "\n") {
		from := f.content(last) + 1
		to := f.skip(blockHeader, from-1)
		if header := f.text[from:to]; !strings.Contains(header, "-") {
			return []splice{{from, to, strings.Trim(header, "+") + "-"}, added}
		}
	}
	return []splice{added}
}

func (n Node) addToFlow(path []any, text string) []splice {
	f, value := n.file, n.value()
	end, sibling := f.lastEnd(value), f.start(lastMember(value))
	layout, indent := n.flowLayout(), f.indentation(sibling)
	member := layout.member(path, text, indent)
	comma := ","
	if f.text[end-1] == ':' { // an empty value: the parser reads k:, as the key "k:"
		comma = " ,"
	}
	if !f.startsLine(sibling) {
		return []splice{{end, end, comma + " " + member}}
	}
	lineEnd := f.lineEnd(end)
	switch rest, _, _ := strings.Cut(f.text[end:lineEnd], "#"); strings.TrimSpace(rest) {
	case "":
		return []splice{{end, end, comma}, {lineEnd, lineEnd, "\n" + indent + member}}
	case ",":
		return []splice{{lineEnd, lineEnd, "\n" + indent + member + ","}}
	}
	return []splice{{end, end, comma + "\n" + indent + member}}
}

// lastMember returns a mapping's last key, or a list's last item.
func lastMember(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.MappingNode {
		return n.Content[len(n.Content)-2]
	}
	return n.Content[len(n.Content)-1]
}

// blockIndent returns the column of a block's keys or dashes.
func (f *File) blockIndent(n *yaml.Node) int {
	if n.Kind == yaml.MappingNode {
		return n.Content[0].Column - 1
	}
	return f.column(f.content(n))
}
